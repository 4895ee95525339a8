#include "formats/linalg/buffers.h"

namespace tilefold::linalg {

Shape shape_of(const structured::Access& access) {
  return mapped(access.dims, [](const structured::Dimension& dim) { return dim.size; });
}

std::optional<std::vector<Size>> indices_in(const Shape& shape, const structured::Access& access) {
  std::vector<Size> indices;
  auto next = access.dims.begin();
  for (const Size& size : shape) {
    const bool matches = next != access.dims.end() && next->size == size;
    if (!matches && size != 1) return std::nullopt;
    indices.push_back(matches ? (next++)->index : 0);
  }
  if (next != access.dims.end()) return std::nullopt;
  return indices;
}

std::optional<TensorValue> Buffers::stored(BufferId id) {
  const structured::Buffer& buffer = program_.buffers[id];
  if (!contents_.contains(id)) {
    if (buffer.role != structured::Buffer::Role::Constant) return std::nullopt;
    const std::vector<std::int64_t>& sizes = buffer.constant.shape();
    set(id, TensorValue{block_.constant(buffer.constant), buffer.type,
                        Shape(sizes.begin(), sizes.end())});
  }
  if (const auto* view = std::get_if<View>(&contents_.at(id))) {
    Generic copy(block_, parallel_axes(view->shape));
    set(id, copy.finish_map(copy.read(view->source)));
  }
  return std::get<TensorValue>(contents_.at(id));
}

TensorValue Buffers::tensor(BufferId id, const Shape& shape) {
  const std::optional<TensorValue> written = contains(shape, 0) ? std::nullopt : stored(id);
  return written ? reshape(block_, *written, shape)
                 : empty(block_, program_.buffers[id].type, shape);
}

Element Buffers::element(const structured::Access& access) {
  const auto found = contents_.find(access.buffer);
  const View* view = found == contents_.end() ? nullptr : std::get_if<View>(&found->second);
  if (const auto point = view ? indices_in(view->shape, access) : std::nullopt) {
    const auto at_point = [&](Symbol symbol) -> Size {
      return symbol.kind == Symbol::Kind::Axis ? (*point)[symbol.id] : symbol;
    };
    return {view->source.tensor, mapped(view->source.indices, [&](const Size& index) {
              return substitute(index, at_point);
            })};
  }
  const std::optional<TensorValue> written = stored(access.buffer);
  if (auto indices = written ? indices_in(written->shape, access) : std::nullopt) {
    return {*written, std::move(*indices)};
  }
  return {tensor(access.buffer, shape_of(access)),
          mapped(access.dims, [](const structured::Dimension& dim) { return dim.index; })};
}

}  // namespace tilefold::linalg
