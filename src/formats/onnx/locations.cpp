// Finds the files of a model's external data without reading the model, which may be one that only
// ONNX Runtime takes.

#include <cstdint>
#include <map>
#include <utility>

#include "formats/onnx/read.h"
#include "formats/onnx/storage.h"
#include "formats/onnx/wire.h"

namespace tilefold::onnx {
namespace {

enum class Part : std::uint8_t { Model, Function, Graph, Node, Attribute, Sparse, Tensor, Entry };

/// The fields of onnx.proto that lead to a tensor's `external_data`.
const std::map<std::pair<Part, std::uint32_t>, Part> kPartsWithin = {
    {{Part::Model, 7}, Part::Graph},       {{Part::Model, 25}, Part::Function},
    {{Part::Function, 7}, Part::Node},     {{Part::Function, 11}, Part::Attribute},
    {{Part::Graph, 1}, Part::Node},        {{Part::Graph, 5}, Part::Tensor},
    {{Part::Graph, 15}, Part::Sparse},     {{Part::Node, 5}, Part::Attribute},
    {{Part::Attribute, 5}, Part::Tensor},  {{Part::Attribute, 6}, Part::Graph},
    {{Part::Attribute, 10}, Part::Tensor}, {{Part::Attribute, 11}, Part::Graph},
    {{Part::Attribute, 22}, Part::Sparse}, {{Part::Attribute, 23}, Part::Sparse},
    {{Part::Sparse, 1}, Part::Tensor},     {{Part::Sparse, 2}, Part::Tensor},
    {{Part::Tensor, 13}, Part::Entry}};

void add_location(Message entry, std::set<std::string>& locations) {
  std::string key, value;
  while (entry.next()) {
    switch (entry.field()) {
      case 1: key = entry.bytes(); break;
      case 2: value = entry.bytes(); break;
      default: entry.skip();
    }
  }
  if (key == "location" && stays_within_folder(value)) locations.insert(value);
}

}  // namespace

std::set<std::string> external_locations(std::string_view bytes) {
  std::set<std::string> locations;
  std::vector<std::pair<Part, Message>> open{{Part::Model, Message(bytes)}};
  try {
    while (!open.empty()) {
      auto& [part, message] = open.back();
      if (!message.next()) {
        open.pop_back();
      } else if (const auto within = kPartsWithin.find({part, message.field()});
                 within == kPartsWithin.end()) {
        message.skip();
      } else if (const Message inner(message.bytes()); within->second == Part::Entry) {
        add_location(inner, locations);
      } else {
        open.emplace_back(within->second, inner);
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return locations;
}

}  // namespace tilefold::onnx
