// ONNX files, mutated mostly by fields, so that they still parse. The numbers are onnx.proto's.

#include <algorithm>
#include <array>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "formats/onnx/read.h"
#include "harness.h"

namespace tilefold::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

/// What a field holds. Those before `Name` are messages.
enum class Role : std::uint8_t {
  Model,
  Graph,
  Function,
  Node,
  Attribute,
  Tensor,
  Sparse,
  Input,
  Output,
  Type,
  TensorType,
  Shape,
  Dimension,
  Entry,
  Opset,
  Name,
  Op,
  Word,
  Element,
  Version,
  Other,
};

Role role_of(Role parent, std::uint32_t number) {
  using enum Role;
  struct Row {
    Role parent;
    std::uint32_t number;
    Role role;
  };
  static constexpr auto kRows = std::to_array<Row>({
      {Model, 7, Graph},        {Model, 8, Opset},      {Model, 25, Function},
      {Opset, 2, Version},      {Graph, 1, Node},       {Graph, 5, Tensor},
      {Graph, 11, Input},       {Graph, 12, Output},    {Graph, 15, Sparse},
      {Function, 1, Op},        {Function, 4, Name},    {Function, 5, Name},
      {Function, 7, Node},      {Function, 9, Opset},   {Function, 11, Attribute},
      {Node, 1, Name},          {Node, 2, Name},        {Node, 4, Op},
      {Node, 5, Attribute},     {Attribute, 4, Word},   {Attribute, 5, Tensor},
      {Attribute, 6, Graph},    {Attribute, 9, Word},   {Attribute, 22, Sparse},
      {Tensor, 2, Element},     {Tensor, 8, Name},      {Tensor, 13, Entry},
      {Sparse, 1, Tensor},      {Sparse, 2, Tensor},    {Input, 1, Name},
      {Input, 2, Type},         {Output, 1, Name},      {Type, 1, TensorType},
      {TensorType, 1, Element}, {TensorType, 2, Shape}, {Shape, 1, Dimension},
  });
  for (const Row& row : kRows) {
    if (row.parent == parent && row.number == number) return row.role;
  }
  return Other;
}

struct Field {
  std::uint32_t number = 0;
  Role role = Role::Other;
  Wire wire = Wire::length_delimited;
  std::int64_t integer = 0;
  std::string bytes;
  std::vector<Field> fields;
};

/// Keeps what comes before any damage.
std::vector<Field> parse(std::string_view bytes, Role parent) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      Field field{reader.tag(), role_of(parent, reader.tag()), reader.wire_type()};
      if (field.wire == Wire::varint) {
        field.integer = reader.get_int64();
      } else if (field.wire == Wire::fixed32) {
        field.integer = reader.get_sfixed32();
      } else if (field.wire == Wire::fixed64) {
        field.integer = reader.get_sfixed64();
      } else if (const protozero::data_view view = reader.get_view(); field.role < Role::Name) {
        field.fields = parse({view.data(), view.size()}, field.role);
      } else {
        field.bytes = view.to_string();
      }
      fields.push_back(std::move(field));
    }
  } catch (const protozero::exception&) {
    return fields;
  }
  return fields;
}

std::string print(const std::vector<Field>& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    switch (field.wire) {
      case Wire::varint: writer.add_int64(field.number, field.integer); break;
      case Wire::fixed32: writer.add_sfixed32(field.number, field.integer); break;
      case Wire::fixed64: writer.add_sfixed64(field.number, field.integer); break;
      default:
        writer.add_bytes(field.number, field.fields.empty() ? field.bytes : print(field.fields));
    }
  }
  return bytes;
}

Field integer_field(std::uint32_t number, std::int64_t value) {
  return {number, Role::Other, Wire::varint, value};
}

Field* child(Field& parent, std::uint32_t number) {
  const auto found = std::ranges::find(parent.fields, number, &Field::number);
  return found == parent.fields.end() ? nullptr : &*found;
}

class Model {
 public:
  Model(std::string_view bytes, Random& random)
      : root_{.role = Role::Model, .fields = parse(bytes, Role::Model)}, random_(random) {
    list(root_);
  }

  std::string bytes() const { return print(root_.fields); }

  void mutate() {
    using enum Role;
    Field* field = any(random_.pick(std::array{Node, Node, Attribute, Attribute, Attribute, Tensor,
                                               Tensor, Input, Shape, Dimension, Dimension, Name, Op,
                                               Word, Element, Version, Graph, Other}));
    if (field == nullptr) field = random_.pick(all_);
    if (field->role == Input && random_.one_in(2)) return make_constant(*field);
    if (field->role == Tensor && !random_.one_in(4)) return change_tensor(*field);
    if (field->role == Dimension) {
      field->fields = {random_.one_in(3)
                           ? Field{.number = 2, .bytes = std::string(1, "nh"[random_.below(2)])}
                           : integer_field(1, random_.integer())};
    } else if (field->role == Attribute && field->fields.size() > 2 && !random_.one_in(4)) {
      // Between its name and its type.
      change(field->fields[1 + random_.below(field->fields.size() - 2)]);
    } else {
      change(*field);
    }
  }

  /// Takes a field of the other's in place of a like one, or beside it.
  void borrow(Model& other) {
    const Field& given = *random_.pick(other.all_);
    Field* like = any(given.role);
    if (like == nullptr || like == &root_) return;
    if (given.fields.empty() || random_.one_in(2)) {
      *like = {like->number, given.role, given.wire, given.integer, given.bytes, given.fields};
    } else {
      like->fields.push_back(random_.pick(given.fields));
    }
  }

  /// Adds the other's graph, with a value of this one for its first input.
  void feed(Model& other) {
    Field *graph = any(Role::Graph), *added = child(other.root_, 7);
    if (graph == nullptr || added == nullptr) return;
    Field *input = child(*added, 11), *output = child(*graph, 12);
    if (input == nullptr || output == nullptr || !child(*input, 1) || !child(*output, 1)) return;
    const std::string fed = child(*input, 1)->bytes, result = child(*output, 1)->bytes;
    const char suffix = static_cast<char>('A' + random_.below(26));
    for (Field* name : other.all_) {
      if (name->role == Role::Name && !name->bytes.empty())
        name->bytes = name->bytes == fed ? result : name->bytes + suffix;
    }
    const bool is_body = graph != child(root_, 7);
    if (Field* last = child(*added, 12)) output->fields = last->fields;
    Field* outermost = child(root_, 7);
    std::vector<Field> inputs;
    for (const Field& field : added->fields) {
      if (&field == input || field.role == Role::Output) continue;
      (is_body && field.role == Role::Input ? inputs : graph->fields).push_back(field);
    }
    if (outermost != nullptr)
      outermost->fields.insert(outermost->fields.end(), inputs.begin(), inputs.end());
  }

 private:
  void list(Field& field) {
    all_.push_back(&field);
    for (Field& inner : field.fields) list(inner);
  }

  Field* any(Role role) {
    std::vector<Field*> like = all_;
    std::erase_if(like, [&](const Field* field) { return field->role != role; });
    return like.empty() ? nullptr : random_.pick(like);
  }

  void change(Field& field) {
    static const std::vector<onnx::SupportedOp> kOps = onnx::supported_ops();
    if (!field.fields.empty()) {
      const auto place = field.fields.begin() + random_.below(field.fields.size());
      if (random_.one_in(2)) {
        field.fields.erase(place);
      } else {
        field.fields.insert(place, Field(*place));
      }
    } else if (field.role == Role::Element) {
      field.integer = random_.below(17);
    } else if (field.role == Role::Version) {
      field.integer = 1 + random_.below(onnx::kNewestOpset);
    } else if (field.wire == Wire::fixed32) {
      field.integer = std::bit_cast<std::int32_t>(static_cast<float>(random_.real()));
    } else if (field.wire != Wire::length_delimited) {
      field.integer = random_.integer();
    } else if (field.role == Role::Name) {
      field.bytes = random_.one_in(8) ? "" : any(Role::Name)->bytes;
    } else if (field.role == Role::Op) {
      field.bytes = random_.pick(kOps).name;
      field.bytes.erase(0, field.bytes.rfind('.') + 1);
    } else {
      if (field.role == Role::Word && random_.one_in(2)) field.bytes.clear();
      mutate_bytes(field.bytes);
    }
  }

  std::string element(bool is_float) {
    const std::int64_t integer = random_.integer();
    const auto real = static_cast<float>(random_.real());
    return is_float ? std::string(reinterpret_cast<const char*>(&real), sizeof real)
                    : std::string(reinterpret_cast<const char*>(&integer), sizeof integer);
  }

  /// Gives it a new scalar, vector or matrix of float32 or int64, and leaves its name.
  void fill_tensor(Field& tensor, bool is_float) {
    std::erase_if(tensor.fields, [](const Field& field) { return field.role != Role::Name; });
    std::size_t count = 1;
    for (std::size_t rank = random_.pick(std::array{0, 1, 1, 1, 2}); rank > 0; --rank) {
      count *= tensor.fields.emplace_back(integer_field(1, random_.below(5))).integer;
    }
    tensor.fields.push_back(integer_field(2, is_float ? 1 : 7));
    std::string& raw = tensor.fields.emplace_back(Field{9}).bytes;
    while (count-- > 0) raw += element(is_float);
  }

  void change_tensor(Field& tensor) {
    const bool is_float = child(tensor, 2) != nullptr && child(tensor, 2)->integer == 1;
    const std::string bytes = element(is_float);
    Field* raw = child(tensor, 9);
    if (raw == nullptr || raw->bytes.size() < bytes.size() || random_.one_in(4))
      return fill_tensor(tensor, is_float);
    raw->bytes.replace(random_.below(raw->bytes.size() / bytes.size()) * bytes.size(), bytes.size(),
                       bytes);
  }

  void make_constant(Field& input) {
    input.number = 5;
    if (Field* name = child(input, 1)) name->number = 8;
    fill_tensor(input, random_.one_in(2));
  }

  Field root_;
  std::vector<Field*> all_;  ///< until the first change
  Random& random_;
};

}  // namespace

void try_input(std::string_view bytes) {
  lower_model(onnx::read_bytes(bytes, private_folder()), bytes.size());
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  Random random(seed);
  std::string bytes(as_text(data, size));
  if (random.one_in(12)) {
    mutate_bytes(bytes);
  } else {
    Model model(bytes, random);
    model.mutate();
    bytes = model.bytes();
  }
  return hand_back(bytes, data, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size,
                                                 const std::uint8_t* other_data,
                                                 std::size_t other_size, std::uint8_t* into,
                                                 std::size_t room, unsigned seed) {
  Random random(seed);
  Model model(as_text(data, size), random), other(as_text(other_data, other_size), random);
  if (random.one_in(2)) {
    model.feed(other);
  } else {
    model.borrow(other);
  }
  return hand_back(model.bytes(), into, room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tilefold::fuzz
