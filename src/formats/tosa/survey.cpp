#include "formats/tosa/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "formats/common/model.h"
#include "formats/tosa/ops/table.h"
#include "support/containers.h"
#include "support/limits.h"

namespace tilefold::tosa {
namespace {

/// Of a region, once its calls are inlined.
struct Extent {
  std::int64_t size = 0;  ///< its operations and values
  int depth = 0;          ///< of the regions and calls within it
};

/// What makes `op` impossible to import, if anything does: its name, or an element type.
std::optional<std::string> unsupported_part(const mlir::Function& function,
                                            const mlir::Operation& op) {
  if (find_importer(op.name) == nullptr) return op.name;
  for (const auto* ids : {&op.operands, &op.results}) {
    for (const mlir::ValueId id : *ids) {
      const mlir::ElementType& element = function.values[id].type.element;
      if (!element.storage) return fmt::format("{} on {}", op.name, element.name);
    }
  }
  return std::nullopt;
}

class Surveyor {
 public:
  explicit Surveyor(const mlir::Module& module) : module_(module) {
    for (const mlir::Function& function : module.functions) by_name_[function.name] = &function;
  }

  Survey run(const mlir::Function& entry, const std::vector<mlir::ValueId>& results) {
    visit(entry, results, 0);
    if (first_unsupported_) {
      fail_at(module_, *first_unsupported_, formats::list_unsupported(unsupported_));
    }
    return std::move(survey_);
  }

 private:
  Extent visit(const mlir::Function& function, const std::vector<mlir::ValueId>& results,
               int depth) {
    extents_[&function] = std::nullopt;
    std::vector<bool> used(function.values.size());
    Extent extent = visit(function, *function.body, results, used, depth);
    extent.size += length(function.body->arguments);
    extents_[&function] = extent;
    return extent;
  }

  Extent visit(const mlir::Function& function, const mlir::Region& region,
               const std::vector<mlir::ValueId>& results, std::vector<bool>& used, int depth) {
    for (const mlir::ValueId id : results) used[id] = true;
    Extent extent;
    const auto is_used = [&](mlir::ValueId id) -> bool { return used[id]; };
    for (auto op = region.operations.rbegin(); op != region.operations.rend(); ++op) {
      extent.size += std::max(length(op->results), 1);
      // An op without results is there for its effect.
      if (!op->results.empty() && std::ranges::none_of(op->results, is_used)) continue;
      survey_.needed.insert(&*op);
      for (const mlir::ValueId id : op->operands) used[id] = true;
      if (const auto what = unsupported_part(function, *op)) note_unsupported(*what, op->position);
      for (const mlir::Region& inner : op->regions) {
        include(extent, visit(function, inner, inner.results, used, depth + 1), *op, depth);
      }
      if (op->name == "func.call") include(extent, visit_callee(*op, depth + 1), *op, depth);
    }
    return extent;
  }

  Extent visit_callee(const mlir::Operation& call, int depth) {
    const auto* name = mlir::get<std::string>(find(call.attributes, "callee"));
    if (name == nullptr) fail_at(module_, call.position, "the call names no function");
    const mlir::Function* callee = by_name_[*name];
    if (callee == nullptr || !callee->body) {
      fail_at(module_, call.position, fmt::format("function \"{}\" is not defined", *name));
    }
    survey_.callees[&call] = callee;
    const auto known = extents_.find(callee);
    if (known == extents_.end()) {
      check_depth(call, depth);
      return visit(*callee, callee->body->results, depth);
    }
    if (!known->second) {
      fail_at(module_, call.position,
              fmt::format("function \"{}\" is recursive, which is unsupported", *name));
    }
    return *known->second;
  }

  /// Adds a region or callee of `op`, which stands at `depth`.
  void include(Extent& extent, const Extent& inner, const mlir::Operation& op, int depth) const {
    extent = {extent.size + inner.size, std::max(extent.depth, inner.depth + 1)};
    check_depth(op, depth + extent.depth);
    if (extent.size > kMaxNodes) {
      fail_at(
          module_, op.position,
          fmt::format("with its calls inlined, the program is larger than the limit of {} nodes",
                      kMaxNodes));
    }
  }

  void check_depth(const mlir::Operation& op, int depth) const {
    if (depth <= kMaxNesting) return;
    fail_at(module_, op.position,
            fmt::format("calls and regions nest deeper than the limit of {}", kMaxNesting));
  }

  void note_unsupported(const std::string& what, mlir::Position position) {
    ++unsupported_[what];
    if (!first_unsupported_ || position.offset < first_unsupported_->offset)
      first_unsupported_ = position;
  }

  const mlir::Module& module_;
  std::map<std::string_view, const mlir::Function*> by_name_;
  std::map<const mlir::Function*, std::optional<Extent>> extents_;  // none while it is visited
  std::map<std::string, int> unsupported_;
  std::optional<mlir::Position> first_unsupported_;
  Survey survey_;
};

}  // namespace

Survey survey(const mlir::Module& module, const mlir::Function& entry,
              const std::vector<int>& outputs) {
  return Surveyor(module).run(entry,
                              mapped(outputs, [&](int k) { return entry.body->results[k]; }));
}

}  // namespace tilefold::tosa
