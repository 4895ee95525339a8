// The command line: it fills in a Request and hands it to one of the commands.

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <limits>
#include <map>

#include "commands.h"
#include "inputs.h"

namespace tilefold::cli {
namespace {

constexpr int kUsageError = 2;

template <typename Number>
CLI::Validator at_least(Number least) {
  const std::string bound = CLI::detail::to_string(least);
  return {[=](const std::string& text) {
            Number value{};
            const bool valid = CLI::detail::lexical_cast(text, value) && value >= least &&
                               value <= std::numeric_limits<Number>::max();
            return valid ? "" : "must be a number of at least " + bound + ", but is " + text;
          },
          ""};
}

void set_size(Invention& invention, const std::string& setting) {
  const std::size_t split = setting.rfind('=');
  const char* last = setting.data() + setting.size();
  std::int64_t size = -1;
  if (split == std::string::npos ||
      std::from_chars(setting.data() + split + 1, last, size).ptr != last || size < 0) {
    throw CLI::ValidationError("must be NAME=N, as in batch=8, but is " + setting);
  }
  invention.sizes[setting.substr(0, split)] = size;
}

void add_model_options(CLI::App& command, Request& request) {
  command
      .add_option("model", request.model,
                  "An ONNX file or MLIR text with TOSA ops, or to run, a library")
      ->required()
      ->type_name("FILE");
  command.add_option("--entry", request.options.entry, "The function of an MLIR module to compile")
      ->type_name("NAME");
  command.add_option("--only", request.options.outputs, "Compute only this output; may repeat")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--assume", request.options.assume, "A fact such as 'n <= 64'; may repeat")
      ->type_name("FACT")
      ->allow_extra_args(false);
  command.add_flag("--assume-finite", request.options.assume_finite,
                   "Promise that no NaN or infinity occurs; this is not checked");
  command
      .add_option("--device", request.options.device, "cpu, cuda or opencl, or one such as cuda:1")
      ->type_name("NAME")
      ->capture_default_str();
  command.add_option("--threads", request.options.threads, "The most threads for a call")
      ->check(at_least(1));
  command.add_option("--isa", request.options.isa, "A cap on the instruction set")
      ->check(CLI::IsMember({"avx2", "avx512"}));
}

void add_inputs_option(CLI::App& command, Request& request) {
  command
      .add_option("inputs", request.inputs,
                  "NAME=FILE.npy, a .npy file for the next input, or a .npz file of named inputs")
      ->type_name("FILE");
}

void add_saving_options(CLI::App& command, Request& request) {
  command.add_option("-o,--output", request.output, "A .so or .o file. A header goes beside it")
      ->required()
      ->type_name("FILE");
  command.add_option("--target", request.saving.target, "The processor; by default, this one")
      ->check(CLI::IsMember({"avx2", "avx512", "neon"}));
  command.add_flag("--weights-beside", request.saving.weights_beside,
                   "Give the weights a file of their own");
}

void add_invention_options(CLI::App& command, Invention& invention) {
  command.footer("Inputs that no file gives are random.");
  command.add_option("--size")
      ->description("A named size; may repeat. For random inputs the default is " +
                    std::to_string(Invention::kDefaultSize))
      ->type_name("NAME=N")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each([&](const std::string& setting) { set_size(invention, setting); });
  command.add_option("--int-below", invention.int_below, "Bounds random int32 and int64 elements")
      ->check(at_least<std::int64_t>(1))
      ->capture_default_str();
  command.add_option("--seed", invention.seed, "Seeds the random inputs")->capture_default_str();
}

void add_output_option(CLI::App& command, Request& request) {
  command
      .add_option(
          "-o,--output", request.output,
          "A .npz or .npy file for the outputs. Without it their first elements are printed")
      ->type_name("FILE")
      ->check([](const std::string& path) {
        const bool known = has_extension(path, ".npz") || has_extension(path, ".npy");
        return known ? "" : "must end in .npz or .npy, but is " + path;
      });
}

void add_explain_options(CLI::App& command, Request& request) {
  command.add_flag("--json", request.json, "Print JSON");
  command.add_option("--html", request.output, "Write a page that draws the graph and its kernels")
      ->type_name("FILE")
      ->check([](const std::string& path) {
        const bool known = has_extension(path, ".html") || has_extension(path, ".htm");
        return known ? "" : "must end in .html or .htm, but is " + path;
      });
  command.add_flag("--profile", request.profile,
                   "Run the model, and set each kernel's time against the machine's floor");
  add_invention_options(command, request.invention);
  command.footer("With --profile, inputs that no file gives are random.");
}

void add_level_option(CLI::App& command, Request& request) {
  static const std::vector<std::string> kNames{"graph",  "structured", "kernels", "tile", "llvm",
                                               "linalg", "cuda",       "opencl",  "onnx"};
  const auto set_level = [&](const std::string& name) {
    request.level = static_cast<Level>(std::ranges::find(kNames, name) - kNames.begin());
  };
  command.add_option_function<std::string>("--to", set_level, "The level to print")
      ->required()
      ->check(CLI::IsMember(kNames));
  command.add_option("-o,--output", request.output, "A file to write, in place of printing")
      ->type_name("FILE");
}

int execute(int argc, char** argv) {
  CLI::App app("Compiles an ONNX or TOSA model to fused CPU or GPU code, once for all sizes.",
               "tilefold");
  app.set_version_flag("--version", "tilefold " TILEFOLD_VERSION);
  app.footer(
      "The exit status is 0 for success, 1 for an error or a disagreement, 2 for bad usage.");
  app.require_subcommand(0, 1);

  Request request;
  int (*chosen)(const Request&) = nullptr;
  const auto add = [&](const char* name, decltype(chosen) command, const char* help) -> CLI::App& {
    CLI::App& added = *app.add_subcommand(name, help)->footer("");
    added.callback([&chosen, command] { chosen = command; });
    add_model_options(added, request);
    if (command != compile_library) add_inputs_option(added, request);
    return added;
  };

  add_output_option(add("run", run, "Run a model on arrays from files"), request);
  add_explain_options(
      add("explain", explain, "Show the kernels, what each computes, and why they are apart"),
      request);
  CLI::App& checking = add("check", check, "Compare generated code with the reference evaluator");
  add_invention_options(checking, request.invention);
  checking
      .add_option("--tolerance", request.tolerance,
                  "How far a float may be off, as a share of its output's largest magnitude")
      ->check(at_least(0.0));
  CLI::App& timing = add("bench", bench, "Time compiling, the first call and later calls");
  add_invention_options(timing, request.invention);
  timing.add_option("--seconds", request.seconds, "How long to go on calling")
      ->check(at_least(0.0))
      ->capture_default_str();
  add_level_option(add("lower", lower, "Print the model at one level of the compiler, or as ONNX"),
                   request);
  add_saving_options(add("compile", compile_library, "Write a library that needs no compiler"),
                     request);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  if (chosen != nullptr) return chosen(request);
  std::fputs(app.help().c_str(), stderr);
  return kUsageError;
}

}  // namespace
}  // namespace tilefold::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file that may grow no more is then an error like any other.
  try {
    const int status = tilefold::cli::execute(argc, argv);
    if (std::fflush(stdout) == 0) return status;
    std::perror("tilefold: standard output");
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "tilefold: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
