#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "formats/mlir/syntax.h"
#include "support/containers.h"
#include "support/overloaded.h"
#include "support/scalar.h"

namespace tilefold::mlir {
namespace {

using Names = std::vector<std::string>;

/// The text is copied to memory of just its size, so that a sanitizer sees any read past its end.
Module parsed(std::string_view text) {
  const auto copy = std::make_shared<const std::vector<char>>(text.begin(), text.end());
  return parse({{copy->data(), copy->size()}, copy});
}

std::string error_of(std::string_view text) {
  try {
    entry_function(parsed(text), "");
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_REFUSED(text, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, error_of(text))

std::string repeated(std::string_view text, int times) {
  return fmt::to_string(fmt::join(std::vector(times, text), ""));
}

std::string shown(const Dictionary& dictionary);

std::string shown(const Attribute& attribute) {
  return match(
      attribute.value, [](std::monostate) { return std::string("unit"); },
      [](const std::string& text) { return fmt::format("'{}'", text); },
      [](std::int64_t number) { return fmt::to_string(number); },
      [](double number) { return fmt::format("{}f", number); },
      [](const Type& type) { return to_string(type); },
      [](const Dictionary& dictionary) { return shown(dictionary); },
      [](const List& list) {
        const auto items = mapped(list, [](const Attribute& item) { return shown(item); });
        return fmt::format("[{}]", fmt::join(items, " "));
      },
      [](const Constant& constant) {
        const Tensor& tensor = constant.elements;
        std::string text = tensor.shape().empty() ? "all" : "each";
        for (std::int64_t i = 0; i < tensor.count(); ++i) {
          text += fmt::format(" {}", Scalar::read(tensor.type(), tensor.data(), i).as_double());
        }
        return text;
      });
}

std::string shown(const Dictionary& dictionary) {
  Names entries = mapped(dictionary, [](const NamedAttribute& entry) {
    return fmt::format("{}={}", entry.name, shown(entry.attribute));
  });
  std::ranges::sort(entries);
  return fmt::format("{{{}}}", fmt::join(entries, " "));
}

std::string shown(const Region& region) {
  std::string text = fmt::format("<{}|", fmt::join(region.arguments, " "));
  for (const Operation& op : region.operations) {
    text += fmt::format("{}={}({}){}", fmt::join(op.results, " "), op.name,
                        fmt::join(op.operands, " "), shown(op.attributes));
    for (const Region& inner : op.regions) text += shown(inner);
    text += '|';
  }
  return fmt::format("{}{}>", text, fmt::join(region.results, " "));
}

/// A function with the values %c (0) and %x (1). `!c` and `!t` are their types.
std::string function_of(std::string_view body) {
  return fmt::format(
      "func.func @f(%c: !c, %x: !t) {{\n{}\nreturn }}\n"
      "!c = tensor<i1>\n!t = tensor<4x?xf16>\n",
      body);
}

std::string body_of(std::string_view body) {
  return shown(*parsed(function_of(body)).functions.at(0).body);
}

std::string with_attribute(std::string_view attribute, std::string_view rest = "") {
  return fmt::format("func @f() {{ \"a.b\"() {{a = {}}} : () -> ()\nreturn }}\n{}", attribute,
                     rest);
}

Operation first_operation(const std::string& text) {
  return parsed(text).functions.at(0).body->operations.at(0);
}

Attribute attribute_of(std::string_view attribute, std::string_view rest = "") {
  return first_operation(with_attribute(attribute, rest)).attributes.at(0).attribute;
}

Type type_of(std::string_view text) { return std::get<Type>(attribute_of(text).value); }

void expect_attributes(std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& [text, expected] : cases) EXPECT_EQ(shown(attribute_of(text)), expected) << text;
}

TEST(Mlir, AllSpellingsOfAnOperationAreAlike) {
  for (const std::string head : {
           "tosa.argmin %x axis(1) nan_mode<IGNORE>",
           "tosa.argmin %x axis(1) {nan_mode = IGNORE}",
           "tosa.argmin %x {axis = 1 : i32, nan_mode = IGNORE}",
           "tosa.argmin %x {axis = 1 : i64, nan_mode = \"IGNORE\"}",
           "tosa.argmin %x <{axis = 1 : i32}> {nan_mode = #tosa<nan_mode IGNORE>}",
           "\"tosa.argmin\"(%x) <{axis = 1 : i32, nan_mode = #tosa.nan_mode<IGNORE>}>",
           "\"tosa.argmin\"(%x) {\"axis\" = 1, nan_mode = \"IGNORE\"}",
       }) {
    EXPECT_EQ(body_of("%0 = " + head + " : (!t) -> tensor<4xi64>"),
              "<0 1|2=tosa.argmin(1){axis=1 nan_mode='IGNORE'}|>");
  }
}

TEST(Mlir, AllFormsOfControlFlowAreAlike) {
  const auto expect_forms = [](const std::string& tree, const Names& forms) {
    for (const std::string& form : forms) EXPECT_EQ(body_of(form), tree) << form;
  };
  const std::string outer = "{ tosa.yield %x : !t }", own = "{ ^bb0(%a: !t): tosa.yield %a : !t }";
  const std::string named = "{ tosa.yield %a : !t }", test = "tosa.yield %c : !c }";
  expect_forms("<0 1|2=tosa.cond_if(0){}<|1><|1>|>",
               {"%0 = tosa.cond_if %c -> (!t) " + outer + " else " + outer,
                "%0 = tosa.cond_if %c : !c -> !t " + outer + " else " + outer,
                "%0 = \"tosa.cond_if\"(%c) (" + outer + ", " + outer + ") : (!c) -> !t"});
  expect_forms("<0 1|4=tosa.cond_if(0 1){}<2|2><3|3>|>",
               {"%0 = tosa.cond_if %c (%a = %x) : !c (!t) -> !t " + own + " else " + own,
                "%0 = tosa.cond_if %c (%a = %x) : !c (!t) -> !t " + named + " else " + named,
                "%0 = \"tosa.cond_if\"(%c, %x) (" + own + ", " + own + ") : (!c, !t) -> !t"});
  expect_forms(
      "<0 1|4=tosa.while_loop(1){a.b=unit}<2|0><3|3>|>",
      {"%0 = tosa.while_loop (%a = %x) : (!t) -> !t { " + test + " do " + own + " attributes {a.b}",
       "%0 = \"tosa.while_loop\"(%x) ({ ^bb0(%a: !t): " + test + ", " + own +
           ") {a.b} : (!t) -> (!t)"});
}

TEST(Mlir, AllFormsOfAFunctionAreAlike) {
  for (const char* text : {
           R"(module @m attributes {a.b = 1} { module { func.func private @g(i1)
              func.func @f(%x: f32 {a.b} loc("x")) -> (f32 {a.b}, f32) attributes {a.b} {
              %0:2 = call @g(%x) : (f32) -> (f32, f32)
              return %0#1, %0 : f32, f32 } } })",
           R"(func private @g(i1) builtin.func @f(f32) -> (f32, f32) { ^bb0(%x: f32):
              %a, %b = "std.call"(%x) {callee = @g} : (f32) -> (f32, f32)
              "std.return"(%b, %a) : (f32, f32) -> () })",
           R"("builtin.module"() ({
              "func.func"() <{function_type = (i1) -> (), sym_name = "g"}> ({}) : () -> ()
              "func.func"() <{function_type = (f32) -> (f32, f32), sym_name = "f"}> ({
              ^bb0(%x: f32): %0:2 = "func.call"(%x) <{callee = @g}> : (f32) -> (f32, f32)
              "func.return"(%0#1, %0#0) : (f32, f32) -> () }) : () -> () }) : () -> ())",
           R"("module"() ( { "func"() ( { }) {sym_name = "g", type = (i1) -> ()} : () -> ()
              "func"() ( { ^bb0(%x: f32):  // no predecessors
              %0:2 = "std.call"(%x) {callee = @g} : (f32) -> (f32, f32)
              "std.return"(%0#1, %0#0) : (f32, f32) -> ()
              }) {sym_name = "f", type = (f32) -> (f32, f32)} : () -> ()
              "module_terminator"() : () -> () }) : () -> ())",
       }) {
    const Module module = parsed(text);
    EXPECT_FALSE(module.functions.at(0).body);
    EXPECT_EQ(shown(*entry_function(module, "").body), "<0|1 2=func.call(0){callee='g'}|2 1>");
  }
}

TEST(Mlir, Attributes) {
  expect_attributes({
      {"array<i64: 1, -2>", "[1 -2]"},
      {"[1, -2 : i32]", "[1 -2]"},
      {"array<i8>", "[]"},
      {"255 : i8", "-1"},
      {"255 : ui8", "255"},
      {"-9223372036854775808 : i64", "-9223372036854775808"},
      {"[true, false]", "[1 0]"},
      {"0.1 : f16", "0.0999755859375f"},
      {"[0xFF800000 : f32, 0x7C00 : f16, -0.0, 1.5E+2]", "[-inff inff -0f 150f]"},
      {R"("a\22\\\n\C3\A9")", "'a\"\\\n\u00e9'"},
      {"bf16", "bf16"},
      {"{input_zp = -3 : i32, weight_zp = 2 : i32}", "{input_zp=-3 weight_zp=2}"},
      {"#tosa.conv_quant<input_zp = -3, weight_zp = 2>", "{input_zp=-3 weight_zp=2}"},
      {"#tosa<conv_quant input_zp = -3, weight_zp = 2>", "{input_zp=-3 weight_zp=2}"},
      {"[#other.thing<[a -> \">\"]>, affine_map<(d0) -> (d0)>, @m::@\"f g\"]", "[unit unit 'f g']"},
  });
  for (const char* text : {"256 : i8", "-129 : i8", "-1 : ui8", "128 : si8", "1.5 : i32",
                           "0x10000 : f16", "18446744073709551616", "1.0e999"}) {
    EXPECT_REFUSED(with_attribute(text), "is no value of type");
  }
  EXPECT_REFUSED(function_of("%0 = tosa.argmax %x axis(0) {axis = 1} : (!t) -> !t"),
                 "`axis` is given twice");
}

TEST(Mlir, Constants) {
  expect_attributes({
      {"dense<1.5> : tensor<1000000000x1000xf32>", "all 1.5"},
      {"dense<[[1, 2], [3, -4]]> : tensor<2x2xindex>", "each 1 2 3 -4"},
      {"dense<[0xFF80, 2.0]> : tensor<2xbf16>", "each -inf 2"},
      {"dense<[200, 1]> : tensor<2xui8>", "each 200 1"},
      {"dense<[true, false]> : tensor<2xi1>", "each 1 0"},
      {"dense<> : tensor<0xindex>", "each"},
      {"dense<0> : tensor<0xindex>", "each"},
      {"dense<[[], []]> : tensor<2x0xf32>", "each"},
      {"dense<\"0x0000803F000000c0\"> : tensor<2xf32>", "each 1 -2"},
      {"dense<\"0x0000803F\"> : tensor<2xf32>", "all 1"},
      {"dense<\"0xFD02\"> : tensor<10xi1>", "each 1 0 1 1 1 1 1 1 0 1"},
      {"dense<\"0x010001\"> : tensor<3xi1>", "each 1 0 1"},
      {"dense<\"0xFF\"> : tensor<10xi1>", "all 1"},
      {"dense<\"0x010E08\"> : tensor<3xi4>", "each 1 -2 -8"},
      {"dense<\"0x000000000100FEFFFFFFFFFF\"> : tensor<2xi48>", "each 4294967296 -2"},
  });
  for (const auto& [text, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"dense<[1, 2, 3]> : tensor<2xi8>", "this list is longer"},
           {"dense<[[1, 2], [3]]> : tensor<2x2xi8>", "axis 1 of tensor<2x2xi8> has size 2"},
           {"dense<[1]> : tensor<100000000000xi8>", "too few elements"},
           {"dense<> : tensor<1xi8>", "too few elements"},
           {"dense<\"0x0102\"> : tensor<100000000000xi8>", "but the constant has 2"},
           {"dense<\"0x01GG\"> : tensor<2xi8>", "pairs of hex digits"},
           {"dense<\"0x012\"> : tensor<2xi8>", "pairs of hex digits"},
           {"dense<1> : tensor<4294967296x4294967296xi8>", "larger than the memory"},
           {"dense<1> : tensor<?xi8>", "needs a fixed shape"},
           {"dense<1.0> : tensor<f8E5M2>", "f8E5M2 is unsupported"},
           {"dense_resource<__elided__> : tensor<2xi8>", "were left out of this file"},
       }) {
    EXPECT_REFUSED(with_attribute(text), words);
  }
}

TEST(Mlir, AResourceIsDecodedOnce) {
  const std::string section = R"({-# external_resources: {other: {w.1: "no"}},
      dialect_resources: {builtin: {w.1: "0x040000000100FEFF", "a b": "0x0100000007"}} #-})";
  const Attribute uses =
      attribute_of(R"([dense_resource<w.1> : tensor<2xi16>, dense_resource<w.1> : tensor<1x2xi16>,
                   dense_resource<w.1> : tensor<4xi8>, dense_resource<"a b"> : tensor<1xi8>])",
                   section);
  EXPECT_EQ(shown(uses), "[each 1 -2 each 1 -2 each 1 0 -2 -1 each 7]");
  const List& list = std::get<List>(uses.value);
  EXPECT_EQ(get<Constant>(&list.at(0))->elements.data(),
            get<Constant>(&list.at(1))->elements.data());
  EXPECT_REFUSED(with_attribute("dense_resource<w.1> : tensor<3xi16>", section), "takes 6 bytes");
}

TEST(Mlir, Types) {
  for (const char* text : {"tensor<0x0xf32>", "tensor<?x1xbf16>", "tensor<*xi1>", "tensor<i48>",
                           "tensor<1xindex>", "!tosa.shape<0>"}) {
    EXPECT_EQ(to_string(type_of(text)), text);
  }
  EXPECT_EQ(type_of("tensor< 4 x ? x ui8 >"), type_of("tensor<4x?xui8>"));
  EXPECT_EQ(type_of("tensor<2x!quant.uniform<u8:f32, 5.0e-01:128>>").element,
            (ElementType{"ui8", DType::UInt8, 8, Quantization{std::nullopt, {0.5}, {128}}}));
  EXPECT_EQ(type_of("!quant.uniform<i4<-7:7>:f32:3, {2.0:-1,0.25}>").element,
            (ElementType{"i4", DType::Int8, 4, Quantization{3, {2, 0.25}, {-1, 0}}}));
}

TEST(Mlir, LocationsGiveTheirFirstName) {
  const auto name_of = [](const std::string& location) {
    return first_operation("func @f() { \"a.b\"() : () -> () " + location + R"( return }
                  #file = loc("f.py":1:2 to :9) #name = loc("conv"(#file)) #loop = loc(#loop))")
        .location;
  };
  EXPECT_EQ(name_of("loc(#name)"), "conv");
  EXPECT_EQ(name_of("loc(fused<\"why\">[callsite(#name at \"b\"), \"c\"])"), "conv");
  for (const char* nameless : {"", "loc(unknown)", "loc(#file)", "loc(#loop)"}) {
    EXPECT_EQ(name_of(nameless), "");
  }
}

TEST(Mlir, NamesOfInputsAndOutputs) {
  const auto names_of = [](std::string_view first, std::string_view result, std::string_view own) {
    const Function function =
        parsed(fmt::format("func.func @f(%x: f32 {{{}}}, %arg7: f32) -> (f32 {{{}}}) "
                           "attributes {{{}}} {{ return %x : f32 }}",
                           first, result, own))
            .functions.at(0);
    return Names{function.input_names.at(0), function.input_names.at(1),
                 function.output_names.at(0)};
  };
  const char* entry = R"(tf.entry_function = {inputs = "a:0,b:0", outputs = "c:0"})";
  EXPECT_EQ(names_of("", "", ""), (Names{"x", "arg1", "output0"}));
  EXPECT_EQ(names_of("", "", entry), (Names{"a:0", "b:0", "c:0"}));
  EXPECT_EQ(
      names_of(R"(tf_saved_model.index_path = ["p"])", R"(ml_program.identifier = "q")", entry),
      (Names{"p", "arg1", "q"}));
  EXPECT_EQ(names_of("", "", R"(tf.entry_function = {inputs = "a,a", outputs = "b,c"})"),
            (Names{"x", "arg1", "output0"}));
}

TEST(Mlir, ErrorsShowTheirPlace) {
  EXPECT_EQ(error_of("\xEF\xBB\xBF// a comment\r\nfunc.func @f() {\r\n\treturn %y : f32\r\n}"),
            "3:9: %y is not defined here\n   return %y : f32\n          ^");
  EXPECT_EQ(error_of("func @\"\u00e9\"( {"),
            "1:13: expected a type, but found `{`\n  func @\"\u00e9\"( {\n             ^");
  const std::string ones = repeated("1, ", 1000);
  const std::string message = error_of(with_attribute("[" + ones + "?, " + ones + "1]"));
  EXPECT_LT(message.size(), 400);
  const std::size_t line = message.find('\n'), caret_line = message.rfind('\n');
  EXPECT_EQ(message.find('?', line) - line, message.find('^') - caret_line);

  EXPECT_REFUSED(function_of("%0 = tosa.abs %x : (!c) -> !c"),
                 "2:15: %x has type tensor<4x?xf16>, but is used as tensor<i1>");
  EXPECT_REFUSED(function_of("%x = tosa.abs %x : (!t) -> !t"), "%x is defined twice");
  EXPECT_REFUSED(function_of("%0 = tosa.abs %x#1 : (!t) -> !t"), "%x has no result 1");
  EXPECT_REFUSED(function_of("%0:99999999999 = tosa.abs %x : (!t) -> !t"), "types for 1 results");
  EXPECT_REFUSED(function_of("%0 = tosa.add %x, %x : (!t) -> !t"), "2 operands, but types for 1");
  EXPECT_REFUSED(function_of("%0 = tosa.abs %x : (!u) -> !t"), "alias `!u` is not defined");
  EXPECT_REFUSED(function_of("%0 = linalg.fill ins(%x : !t) outs(%x : !t) -> !t"),
                 "2:6: linalg.fill is no TOSA operation");
  EXPECT_REFUSED(function_of("%0 = arith.constant dense_resource<__elided__> : tensor<4xf32>"),
                 "were left out of this file");
  EXPECT_REFUSED(function_of("") + "WARNING: a tool's own words",
                 "expected an operation, but found `WARNING`");
  EXPECT_REFUSED(
      "func @f(%x: !quant.uniform<i8:f32, 0.5>) -> !quant.uniform<i8:f32, 0.5:3> { "
      "return %x : !quant.uniform<i8:f32, 0.5> }",
      "0.5:3>, but %x has type !quant.uniform<i8:..., 0.5:0>");
  EXPECT_REFUSED(function_of("%0 = tosa.cond_if %c -> (!t) { tosa.yield %arg2 : !t }"),
                 "only with --mlir-print-op-generic");
  EXPECT_REFUSED(function_of("^bb0: ^bb1:"), "more than one block");
  EXPECT_REFUSED("func @f() -> f32 { return }", "@f has 1 results, but its body has 0");
  EXPECT_REFUSED("func @f() func @f()", "@f is defined twice");
}

TEST(Mlir, NestingAndExpansionHaveLimits) {
  const auto branches = [](int depth) {
    return function_of(repeated("tosa.cond_if %c {", depth) + repeated("}", depth));
  };
  EXPECT_EQ(error_of(branches(64)), "no error");
  constexpr int kDeep = 100'000;
  for (const std::string& text :
       {branches(65), repeated("module {", kDeep), with_attribute(repeated("[", kDeep)),
        with_attribute(repeated("{a = ", kDeep)), with_attribute(repeated("tensor<", kDeep)),
        with_attribute(repeated("#tosa.a<a = ", kDeep)), std::string("#a = #a"),
        std::string("!a = tensor<!a>")}) {
    EXPECT_REFUSED(text, "deeper than the limit of 64");
  }
  EXPECT_REFUSED(with_attribute("tensor<" + repeated("1x", 33) + "f32>"), "limit of 32");
  std::string doubling = "#a0 = 1\n";
  for (int k = 1; k < 30; ++k) doubling += fmt::format("#a{0} = [#a{1}, #a{1}, #a{1}]\n", k, k - 1);
  EXPECT_REFUSED(doubling, "the aliases expand to more than");
}

TEST(Mlir, DamagedTextParsesOrIsAnError) {
  const std::string text = function_of(R"(
      %0:2 = tosa.while_loop (%a = %x, %b = %c) : (!t, !c) -> (!t, !c) { tosa.yield %b : !c } do {
        ^bb0(%a: !t loc(#l), %b: !c): "tosa.yield"(%a, %b) : (!t, !c) -> () } // comment
      %1 = tosa.cond_if %0#1 (%a = %x) : !c (!t) -> !t { tosa.yield %a : !t } loc("\41\"")
      %2 = tosa.a %1 b(-1.5e+3 : f16) c<D> {e = array<i8: 1>, f = #tosa.g<h = [@i, "\n"]>,
        j = dense<[[1, 0x2], [3, 4]]> : tensor<2x2xi48>, k = dense<"0x0F01"> : tensor<9xi1>,
        l = dense_resource<w> : tensor<2x!quant.uniform<u4<0:9>:f32:0, {1.0:2, 3.0}>>}
        : (!t) -> !tosa.shape<2>)") +
                           R"(#l = loc(fused<"a">["b"("c":1:2)])
      {-# dialect_resources: {builtin: {w: "0x010000000102"}} #-})";
  ASSERT_EQ(error_of(text), "no error");
  std::mt19937 random(text.size());
  for (std::size_t place = 0; place < text.size(); ++place) {
    const std::string start = text.substr(0, place), rest = text.substr(place + 1);
    const auto damaged = {start, start + rest, start + text[random() % text.size()] + rest,
                          start + static_cast<char>(random()) + rest};
    for (const std::string& each : damaged) {
      EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "internal error", error_of(each));
    }
  }
}

}  // namespace
}  // namespace tilefold::mlir
