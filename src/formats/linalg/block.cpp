#include "formats/linalg/block.h"

#include <algorithm>
#include <numeric>

#include "shape/exact.h"
#include "shape/scope.h"

namespace tilefold::linalg {
namespace {

std::string indent(int depth) { return std::string(2 * static_cast<std::size_t>(depth), ' '); }

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char character) { return character < ' '; }, ' ');
  return text;
}

}  // namespace

bool varies(const Size& size) {
  return uses(size, Symbol::Kind::Axis) || uses(size, Symbol::Kind::Node);
}

Block::Block(Block* parent, SymbolSource axes_and_nodes)
    : parent_(parent),
      function_(parent->function_),
      symbols_(std::move(axes_and_nodes)),
      depth_(parent->depth_ + 1),
      is_scalar_(symbols_ || parent->is_scalar_) {}

Block::Block(Block* parent, int dim, std::string name) : Block(parent) {
  symbols_ = [name = std::move(name)](Block&, Symbol) { return name; };
  dim_ = dim;
}

bool Block::belongs_to_parent(const Size& size) const {
  return parent_ != nullptr && !varies(size) && !uses_dim(size, dim_);
}

std::string Block::fresh_name(std::string_view prefix) {
  return fmt::format("%{}{}", prefix, function_->names_taken_[std::string(prefix)]++);
}

std::string Block::intern(std::string op) {
  for (const Block* block = this; block != nullptr; block = block->parent_) {
    if (const auto found = block->defined_.find(op); found != block->defined_.end()) {
      return found->second;
    }
  }
  std::string name = add(op, 1).front();
  defined_.emplace(std::move(op), name);
  return name;
}

std::vector<std::string> Block::add(std::string_view op, int results) {
  if (!comment_.empty() && comment_ != last_comment_) {
    last_comment_ = comment_;
    text_ += fmt::format("{}// {}\n", indent(depth_), on_one_line(comment_));
  }
  std::vector<std::string> names(results);
  for (std::string& name : names) name = fresh_name(is_scalar_ ? "s" : "");
  text_ += fmt::format("{}{}{}{}\n", indent(depth_), listed(names), results == 0 ? "" : " = ", op);
  return names;
}

std::string Block::intern_constant(std::string attribute,
                                   const std::function<std::string()>& name) {
  const auto [entry, is_new] = function_->defined_.try_emplace(std::move(attribute));
  if (is_new) {
    entry->second = name();
    function_->constants_ += fmt::format("  {} = arith.constant {}\n", entry->second, entry->first);
  }
  return entry->second;
}

Value Block::constant(Scalar scalar) {
  std::string attribute = literal(scalar);
  if (scalar.type != DType::Bool) attribute += " : " + element_type(scalar.type);
  return {intern_constant(std::move(attribute), [&] { return fresh_name("cst"); }), scalar.type,
          scalar};
}

std::string Block::constant(const Tensor& tensor) {
  const Shape shape(tensor.shape().begin(), tensor.shape().end());
  return intern_constant(dense_literal(tensor) + " : " + tensor_type(tensor.type(), shape),
                         [&] { return fresh_name("cst"); });
}

std::string Block::index(const Size& size) {
  if (const auto number = size.constant()) {
    return intern_constant(fmt::format("{} : index", *number),
                           [&] { return fmt::format("%c{}", *number); });
  }
  if (belongs_to_parent(size)) return parent_->index(size);
  const Size plain = cancelled(size);
  std::vector<std::string> summands =
      mapped(plain.terms(), [&](auto& term) { return index(term); });
  if (plain.offset() != 0 || summands.empty()) summands.push_back(index(plain.offset()));
  return std::accumulate(summands.begin() + 1, summands.end(), summands.front(),
                         [&](const std::string& a, const std::string& b) {
                           return define("arith.addi {}, {} : index", a, b);
                         });
}

std::string Block::index(const Term& term) {
  std::vector<std::string> factors =
      mapped(term.factors, [&](auto& factor) { return index(factor); });
  if (term.coefficient != 1) factors.push_back(index(term.coefficient));
  return std::accumulate(factors.begin() + 1, factors.end(), factors.front(),
                         [&](const std::string& a, const std::string& b) {
                           return define("arith.muli {}, {} : index", a, b);
                         });
}

std::string Block::index(const Factor& factor) {
  if (belongs_to_parent(Size(factor))) return parent_->index(factor);
  if (factor.op == Factor::Op::Symbol) return symbols_(*this, factor.symbol);
  const std::string left = index(factor.left);
  const std::string right = index(factor.right);
  switch (factor.op) {
    case Factor::Op::Min: return define("arith.minsi {}, {} : index", left, right);
    case Factor::Op::Max: return define("arith.maxsi {}, {} : index", left, right);
    case Factor::Op::Broadcast: return choose(compare("eq", factor.left, 1), right, left);
    default: break;
  }
  if (factor.right.constant() && factor.right != 0) {
    return define("arith.floordivsi {}, {} : index", left, right);
  }
  const Value is_zero = compare("eq", factor.right, 0);
  const std::string quotient =
      define("arith.floordivsi {}, {} : index", left, choose(is_zero, index(1), right));
  return choose(is_zero, index(0), quotient);
}

std::string Block::choose(const Value& condition, const std::string& then,
                          const std::string& otherwise) {
  return define("arith.select {}, {}, {} : index", condition.name, then, otherwise);
}

std::string Block::number_or_index(const Size& size) {
  return size.constant() ? fmt::format("{}", size.offset()) : index(size);
}

Value Block::integer(const Size& size, DType type) {
  if (size.constant()) return constant(type, size.offset());
  return {define("arith.index_cast {} : index to {}", index(size), element_type(type)), type};
}

Value Block::compare(std::string_view predicate, const Size& left, const Size& right) {
  const std::string first = index(left);
  return {define("arith.cmpi {}, {}, {} : index", predicate, first, index(right)), DType::Bool};
}

void Block::assert_that(const Value& condition, std::string_view message) {
  add(fmt::format("cf.assert {}, {}", condition.name, string_literal(message)));
}

std::string Block::region(const std::vector<std::string>& arguments) const {
  const std::string outer = indent(depth_ - 1);
  const std::string label =
      arguments.empty() ? "" : fmt::format("{}^bb0({}):\n", outer, listed(arguments));
  return fmt::format("{{\n{}{}{}{}}}", label, constants_, text_, outer);
}

std::string Block::line_break() const { return '\n' + indent(depth_ + 2); }

}  // namespace tilefold::linalg
