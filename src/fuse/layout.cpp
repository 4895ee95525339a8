#include "fuse/layout.h"

#include <algorithm>

#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

void collapse_in_stage(Stage& stage, int outer, int inner) {
  stage.nest = collapse_axes(stage.nest, outer, inner);
  std::erase(stage.outer, outer);
  for (int& axis : stage.outer) axis -= axis > outer ? 1 : 0;
}

bool collapse_one_outer_pair(Kernel& kernel) {
  for (int a = 0; a < length(kernel.outer); ++a) {
    for (int b = 0; b < length(kernel.outer); ++b) {
      const auto allows = [&](const Stage& stage) {
        return can_collapse(stage.nest, stage.outer[a], stage.outer[b]);
      };
      if (!std::ranges::all_of(kernel.stages, allows)) continue;
      for (Stage& stage : kernel.stages) collapse_in_stage(stage, stage.outer[a], stage.outer[b]);
      kernel.outer[b] = kernel.outer[a] * kernel.outer[b];
      kernel.outer.erase(kernel.outer.begin() + a);
      return true;
    }
  }
  return false;
}

bool collapse_one_inner_pair(Stage& stage) {
  for (int a = 0; a < length(stage.nest.axes); ++a) {
    for (int b = 0; b < length(stage.nest.axes); ++b) {
      if (contains(stage.outer, a) || contains(stage.outer, b)) continue;
      if (!can_collapse(stage.nest, a, b)) continue;
      collapse_in_stage(stage, a, b);
      return true;
    }
  }
  return false;
}

void shrink_scratch(Stage& stage, const std::vector<BufferId>& scratch, Kernels& kernels) {
  const Nest& nest = stage.nest;
  Nest result{.axes = nest.axes};
  Copier copier(nest, result, same_axes(length(nest.axes)));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* load = std::get_if<Load>(&nest.body[id].op);
    if (!load || !contains(scratch, load->access.buffer)) return std::nullopt;
    return result.body.load(in_block(copier.copy(load->access), stage, kernels), nest.body[id].type,
                            copier.copy(load->predicate));
  };
  copier.copy_effects();
  for (structured::Store& store : result.stores) {
    if (!contains(scratch, store.access.buffer)) continue;
    store.access = in_block(std::move(store.access), stage, kernels);
    kernels.buffers[store.access.buffer].count = element_count(store.access);
  }
  stage.nest = std::move(result);
}

/// For each buffer, how many steps use it.
std::vector<int> count_users(const Kernels& kernels) {
  std::vector<int> users(kernels.buffers.size());
  for (const Step& step : kernels.steps) {
    std::vector<BufferId> used;
    if (const auto* kernel = std::get_if<Kernel>(&step)) {
      for (const Stage& stage : kernel->stages) {
        for (const Access* access : accesses(stage.nest)) intern(used, access->buffer);
      }
    } else {
      used = buffers_read(std::get<structured::Call>(step));
    }
    for (const BufferId buffer : used) ++users[buffer];
  }
  return users;
}

}  // namespace

Access in_block(Access access, const Stage& stage, const Kernels& kernels) {
  for (structured::Dimension& dim : access.dims) {
    for (int outer = 0; outer < length(stage.outer); ++outer) {
      if (dim.index == Symbol::axis(stage.outer[outer])) dim.size = block_size(kernels, outer);
    }
  }
  return access;
}

void collapse_axes(Kernel& kernel) {
  while (collapse_one_outer_pair(kernel)) {
  }
  for (Stage& stage : kernel.stages) {
    while (collapse_one_inner_pair(stage)) {
    }
  }
}

void assign_scratch(Kernels& kernels) {
  const std::vector<int> users = count_users(kernels);
  for (Step& step : kernels.steps) {
    auto* kernel = std::get_if<Kernel>(&step);
    if (!kernel) continue;
    for (const Stage& stage : kernel->stages) {
      for (const structured::Store& store : stage.nest.stores) {
        const BufferId buffer = store.access.buffer;
        const auto is_reader = [&](const Stage& other) {
          return !loads_of(other.nest, buffer).empty();
        };
        if (users[buffer] == 1 &&
            kernels.buffers[buffer].role == structured::Buffer::Role::Intermediate &&
            std::ranges::any_of(kernel->stages, is_reader)) {
          kernel->scratch.push_back(buffer);
        }
      }
    }
    if (kernel->scratch.empty()) continue;
    for (Stage& stage : kernel->stages) shrink_scratch(stage, kernel->scratch, kernels);
  }
}

}  // namespace tilefold::fuse
