#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/arena.h"
#include "runtime/binding.h"

namespace tilefold::runtime {

/// Gives the code of some of a plan's functions.
using Resolver = std::function<std::vector<void*>(const std::vector<int>& functions)>;

/// The addresses that `Address::base` refers to.
using Bases = std::span<const std::intptr_t>;
using Dims = std::span<const std::int64_t>;

/// Is told how long a step took, each time that it has run. A branch or a loop includes its bodies.
using Observer = std::function<void(const Step& step, Dims dims, double seconds)>;

/// What all calls of a plan share.
struct Services {
  Resolver resolve;
  Poll poll;
  ArenaPool arenas;  ///< for the bodies that are bound when they run
};

/// What a call, or one trip of a loop in it, runs with.
struct Context {
  Services& services;
  Dims dims;
  int threads = 1;
  const Observer* observer = nullptr;  ///< in a profiled call
  Queue queue;
  Depot* depot = nullptr;
  const Poll* poll = &services.poll;  ///< another where trips run on several threads
};

inline std::intptr_t locate(const Address& address, Bases bases) {
  return bases[address.base] + address.offset;
}

/// The pass's sizes, with those that move brought up to date.
std::vector<std::int64_t> sizes_at(const BoundPass& pass, Dims dims);

/// Sets the code of the binding's passes.
Binding link(Binding binding, const Resolver& resolve);

/// Does the binding's work.
void execute(const Binding& binding, Bases bases, const Context& context);

}  // namespace tilefold::runtime
