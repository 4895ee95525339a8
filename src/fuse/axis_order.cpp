#include "fuse/axis_order.h"

#include <algorithm>
#include <map>
#include <utility>

#include "fuse/costs.h"
#include "fuse/operands.h"
#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Buffer;
using structured::Dimension;
using structured::Program;

/// A buffer that the program sees as [any, channels, pixels] lies as [any, pixels, channels].
struct Rotation {
  Size channels, pixels;
};

/// Where the channels are among the dimensions of an access.
struct ChannelDims {
  int first = 0, end = 0;
};

std::optional<ChannelDims> channel_dims(const Access& access, const Rotation& rotation) {
  ChannelDims dims{length(access.dims)};
  for (const Size& count : {rotation.pixels, rotation.channels}) {
    dims.end = dims.first;
    for (Size covered = 1; covered != count; covered = covered * access.dims[--dims.first].size) {
      if (dims.first == 0) return std::nullopt;
    }
  }
  return dims;
}

/// The rotation that puts these axes last, if they are neighbours and are not last already.
std::optional<Rotation> rotation_for(const Access& access, const AxisSet& axes) {
  Rotation rotation{1, 1};
  auto dim = access.dims.rbegin();
  const auto is_channel = [&](const Dimension& it) { return (axes_of(it.index) & axes).any(); };
  for (; dim != access.dims.rend() && !is_channel(*dim); ++dim)
    rotation.pixels = rotation.pixels * dim->size;
  for (; dim != access.dims.rend() && is_channel(*dim); ++dim)
    rotation.channels = rotation.channels * dim->size;
  if (rotation.pixels == 1 || estimate(rotation.channels) < kLeastInnermostChannels ||
      std::any_of(dim, access.dims.rend(), is_channel))
    return std::nullopt;
  return rotation;
}

Access rotated(Access access, const ChannelDims& dims) {
  std::rotate(access.dims.begin() + dims.first, access.dims.begin() + dims.end, access.dims.end());
  return access;
}

/// Splits axes until each access to the buffer shows its channels.
std::optional<Nest> showing_channels(Nest nest, BufferId buffer, const Rotation& rotation) {
  const Access view{.dims = {{0, 0}, {rotation.channels, 0}, {rotation.pixels, 0}}};
  for (const Access* access : accesses(nest)) {
    if (access->buffer != buffer || channel_dims(*access, rotation)) continue;
    const std::optional<Split> split = align(*access, nest.axes, view).split;
    if (!split) return std::nullopt;
    return showing_channels(split_axis(nest, *split), buffer, rotation);
  }
  return nest;
}

bool slides(const Access& access, const Nest& nest) { return sliding_axes(access, nest).any(); }

/// The kept axes of what a product multiplies its image by.
AxisSet filter_axes(const Nest& nest, NodeId image) {
  const std::vector<AxisSet> varies = dependence(nest);
  AxisSet axes;
  for (const NodeId load : sweep_loads(nest, varies)) {
    if ((varies[load] & ~varies[image]).any()) axes |= varies[load] & kept_axes(nest);
  }
  return axes;
}

/// The reduced axes along which a padded operand has no border.
AxisSet unpadded_axes(const Nest& nest, NodeId image) {
  const auto& [access, predicate] = load_at(nest, image);
  AxisSet axes;
  for (const Dimension& dim : access.dims) {
    const std::optional<int> axis = plain_axis(dim, nest.axes);
    if (axis && nest.axes[*axis].reduced && !axes_of(predicate)[*axis]) axes.set(*axis);
  }
  return axes;
}

bool counts_positions(const Nest& nest) {
  return std::ranges::any_of(nodes_of<structured::Reducer>(nest), [&](NodeId id) {
    return has_index(std::get<structured::Reducer>(nest.body[id].op));
  });
}

class AxisOrderer {
 public:
  AxisOrderer(Program& program, std::vector<bool>& is_constant)
      : program_(program), is_constant_(is_constant), users_(program.buffers.size()) {
    for (int at = 0; at < length(program.steps); ++at) {
      for (const BufferId buffer : buffers_read(program.steps[at])) users_[buffer].push_back(at);
      for (const BufferId buffer : buffers_written(program.steps[at])) users_[buffer].push_back(at);
    }
  }

  void run() {
    for (const structured::Step& step : program_.steps) {
      if (const auto* nest = std::get_if<Nest>(&step)) choose_for_results(Nest(*nest));
    }
    for (structured::Step& step : std::exchange(program_.steps, {})) {
      if (auto* nest = std::get_if<Nest>(&step)) *nest = reordered(*nest);
      program_.steps.push_back(std::move(step));
    }
  }

 private:
  /// The axes that walk the channels, if the buffer is rotated.
  AxisSet channel_axes(const Access& access) const {
    const auto found = rotations_.find(access.buffer);
    if (found == rotations_.end()) return {};
    const ChannelDims dims = channel_dims(access, found->second).value();
    AxisSet axes;
    for (int d = dims.first; d < dims.end; ++d) axes |= axes_of(access.dims[d].index);
    return axes;
  }

  bool feeds_windows(const Nest& nest) const {
    const BufferId result = nest.stores.front().access.buffer;
    return std::ranges::any_of(users_[result], [&](int at) {
      const auto* user = std::get_if<Nest>(&program_.steps[at]);
      return user && std::ranges::any_of(loads_of(*user, result), [&](NodeId load) {
               return slides(load_at(*user, load).access, *user);
             });
    });
  }

  /// The kept axes that the nest would best have innermost in its results.
  AxisSet wanted_innermost(const Nest& nest) const {
    const AxisSet kept = kept_axes(nest);
    if (is_contraction(nest)) {
      for (const NodeId load : sweep_loads(nest, dependence(nest))) {
        const Access& image = load_at(nest, load).access;
        if (slides(image, nest) || (channel_axes(image) & ~kept).any())
          return filter_axes(nest, load);
      }
    }
    if (is_contraction(nest) && feeds_windows(nest)) {
      const std::vector<AxisSet> varies = dependence(nest);
      const std::vector<NodeId> weights = weight_loads(nest, varies, is_constant_);
      if (!weights.empty()) return varies[weights.front()] & kept;
    }
    for (const NodeId load : nodes_of<Load>(nest)) {
      const AxisSet axes = channel_axes(load_at(nest, load).access);
      if (axes.any()) return axes & kept;
    }
    return {};
  }

  void choose_for_results(const Nest& nest) {
    const AxisSet innermost = wanted_innermost(nest);
    for (const structured::Store& store : nest.stores) {
      if (const std::optional<Rotation> rotation = rotation_for(store.access, innermost))
        try_rotating(store.access.buffer, *rotation);
    }
  }

  void try_rotating(BufferId buffer, const Rotation& rotation) {
    if (program_.buffers[buffer].role != Buffer::Role::Intermediate || is_constant_[buffer] ||
        rotations_.contains(buffer))
      return;
    std::vector<Nest> users;
    for (const int at : users_[buffer]) {
      const auto* nest = std::get_if<Nest>(&program_.steps[at]);
      if (!nest || is_tiled(*nest)) return;
      std::optional<Nest> split = showing_channels(*nest, buffer, rotation);
      if (!split) return;
      users.push_back(std::move(*split));
    }
    for (int k = 0; k < length(users); ++k) program_.steps[users_[buffer][k]] = std::move(users[k]);
    rotations_.emplace(buffer, rotation);
  }

  /// Adds a nest that copies the operand in the rotated order, and gives the access to the copy.
  Access rotated_copy(const Access& operand, const Rotation& rotation, const Nest& user) {
    const ChannelDims dims = channel_dims(operand, rotation).value();
    const Access copy =
        for_whole_operand(operand, user, program_, [](Nest&, Expr element) { return element; });
    Access& stored = std::get<Nest>(program_.steps.back()).stores.front().access;
    stored = rotated(stored, dims);
    is_constant_.push_back(is_constant_[operand.buffer] && element_count(operand).constant());
    return rotated(copy, dims);
  }

  /// The nest on the rotated buffers, with its channels as the last of its kept or reduced axes.
  Nest reordered(const Nest& nest) {
    AxisSet channels;
    for (const Access* access : accesses(nest)) channels |= channel_axes(*access);
    const auto is_rotated = [&](const Access* it) { return rotations_.contains(it->buffer); };
    const Access* padded = nullptr;
    if (is_padded_convolution(nest)) {
      const NodeId image = padded_operand(nest).value();
      padded = &load_at(nest, image).access;
      channels = (channels & kept_axes(nest)) | unpadded_axes(nest, image);
    } else if (std::ranges::none_of(accesses(nest), is_rotated)) {
      return nest;
    }
    if (is_ordered(nest) || counts_positions(nest)) channels &= kept_axes(nest);

    std::vector<int> order = members(all_axes(nest));
    std::ranges::stable_sort(order, {}, [&](int axis) {
      return std::pair(nest.axes[axis].reduced, bool(channels[axis]));
    });
    std::vector<Size> values(order.size());
    for (int k = 0; k < length(order); ++k) values[order[k]] = Symbol::axis(k);
    const std::vector<Axis> axes = mapped(order, [&](int axis) { return nest.axes[axis]; });

    // A product packs its weights itself. Another sweep loads them again for each pixel.
    const AxisSet lanes = is_contraction(nest) ? AxisSet() : channels & kept_axes(nest);
    const auto serves_all_pixels = [&](const Access& access) {
      const auto is_result = [&](const structured::Store& it) { return &it.access == &access; };
      return (axes_of(access) & kept_axes(nest) & ~lanes).none() &&
             !uses(offset(access), Symbol::Kind::Node) &&
             std::ranges::none_of(nest.stores, is_result);
    };
    const auto renumbered = [&](const AxisSet& old) {
      return set_of(mapped(members(old), [&](int axis) { return position(order, axis); }));
    };
    return relocated(nest, axes, values, [&](const Access& old, Access copied) {
      if (const auto found = rotations_.find(old.buffer); found != rotations_.end())
        return rotated(copied, channel_dims(copied, found->second).value());
      const auto rotation =
          rotation_for(copied, renumbered(&old == padded           ? channels & reduced_axes(nest)
                                          : serves_all_pixels(old) ? lanes
                                                                   : AxisSet()));
      return rotation ? rotated_copy(copied, *rotation, nest) : copied;
    });
  }

  Program& program_;
  std::vector<bool>& is_constant_;
  std::vector<std::vector<int>> users_;  ///< steps, by buffer
  std::map<BufferId, Rotation> rotations_;
};

}  // namespace

bool is_padded_convolution(const Nest& nest) {
  const std::optional<NodeId> image = padded_operand(nest);
  if (!image || !is_contraction(nest) || is_tiled(nest) || is_ordered(nest) ||
      counts_positions(nest) || !nodes_of<structured::Holds>(nest).empty() ||
      !slides(load_at(nest, *image).access, nest))
    return false;
  const AxisSet channel = unpadded_axes(nest, *image);
  const AxisSet filters = filter_axes(nest, *image) & ~dependence(nest)[*image];
  return channel.count() == 1 &&
         volume(nest, channel).constant().value_or(0) >= 2 * kLeastInnermostChannels &&
         estimated_volume(nest, filters) >= kLeastInnermostChannels;
}

void choose_axis_orders(Program& program, std::vector<bool>& is_constant) {
  AxisOrderer(program, is_constant).run();
}

}  // namespace tilefold::fuse
