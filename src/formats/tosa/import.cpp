#include "formats/tosa/import.h"

#include "formats/tosa/ops/table.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::tosa {
namespace {

/// As in `line 3:10 "conv1" (tosa.conv2d)`.
std::string describe(const mlir::Operation& op) {
  const std::string location = op.location.empty() ? "" : fmt::format(" \"{}\"", op.location);
  return fmt::format("line {}:{}{} ({})", op.position.line, op.position.column, location, op.name);
}

/// A declared size teaches nothing, since producers write what one example showed them. But where
/// it contradicts a size that is certain, the producer meant something else than we would compute.
bool contradicts(const mlir::Type& type, Value value) {
  if (type.element.storage != value.type()) return true;
  if (!type.shape) return false;
  if (length(*type.shape) != value.rank()) return true;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const std::int64_t declared = (*type.shape)[axis];
    if (declared != mlir::kDynamic && declared != value.size(axis).constant().value_or(declared)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Importer::Importer(const mlir::Module& module, const Survey& survey, const mlir::Function& function,
                   graph::Graph& graph)
    : module_(module),
      survey_(survey),
      function_(function),
      graph_(graph),
      values_(function.values.size()) {}

std::vector<Value> Importer::import(const mlir::Region& region, std::span<const Value> arguments) {
  define(region.arguments, arguments, "argument");
  const std::string origin = graph_.origin();
  for (const mlir::Operation& op : region.operations) {
    if (survey_.needed.contains(&op)) import(op);
  }
  graph_.set_origin(origin);
  return mapped(region.results, [&](mlir::ValueId id) { return values_[id]; });
}

std::vector<Value> Importer::import_callee(const mlir::Operation& call,
                                           std::span<const Value> arguments) {
  const mlir::Function& callee = *survey_.callees.at(&call);
  return Importer(module_, survey_, callee, graph_).import(*callee.body, arguments);
}

void Importer::import(const mlir::Operation& op) {
  graph_.set_origin(describe(op));
  try {
    Call call(*this, op);
    const std::vector<Value> results = match(find_importer(op.name)->import, [&](auto import) {
      return std::vector<Value>{import(call)};
    });
    call.check_all_used();
    define(op.results, results, "result");
  } catch (const InternalError&) {
    throw;
  } catch (const mlir::SourceError&) {
    throw;
  } catch (const Error& error) {
    // The position takes the place of the origin.
    const std::string prefix = describe(op) + ": ";
    std::string_view message = error.what();
    if (message.starts_with(prefix)) message.remove_prefix(prefix.size());
    fail_at(module_, op.position, fmt::format("{}: {}", op.name, message));
  }
}

void Importer::define(std::span<const mlir::ValueId> ids, std::span<const Value> values,
                      std::string_view what) {
  if (ids.size() != values.size()) {
    graph_.fail("the number of {}s is {}, but is declared as {}", what, values.size(), ids.size());
  }
  for (int k = 0; k < length(ids); ++k) {
    if (contradicts(type(ids[k]), values[k])) {
      graph_.fail("{} {} is {} {}, but is declared as {}", what, k, name(values[k].type()),
                  to_string(values[k].shape(), graph_.facts().dim_names()),
                  to_string(type(ids[k])));
    }
    values_[ids[k]] = values[k];
  }
}

}  // namespace tilefold::tosa
