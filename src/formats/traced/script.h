#pragma once

// The ops that a Python function or a C++ program asked for, as data. A model has several
// compilations, each with a graph of its own, so these are replayed for each.

#include <string>
#include <vector>

#include "formats/common/model.h"
#include "formats/traced/ops/table.h"

namespace tilefold::traced {

/// Names an input, a result of an instruction or an argument of a body.
using Id = int;
using Ids = std::vector<Id>;

struct Instruction;

struct Region {
  Ids arguments;
  std::vector<Instruction> instructions;
  Ids results;
};

struct Instruction {
  const OpBuilder* op = nullptr;
  Ids operands;
  Attributes attributes;
  std::string origin;
  std::vector<Region> bodies;
  Ids results;
};

struct Script {
  std::vector<formats::Declaration> inputs, outputs;  ///< one for each argument and result
  Region main;
  int id_count = 0;
};

/// Adds the instruction's op to `graph`. `values` is by id.
Values apply(const Instruction& instruction, graph::Graph& graph, const Values& values,
             std::function<Values(int, const Values&)> body);

formats::Model to_model(Script script);

}  // namespace tilefold::traced
