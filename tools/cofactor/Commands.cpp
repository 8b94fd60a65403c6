#include "tools/cofactor/Commands.h"

#include "cofactor/error.h"
#include "compiler/aot/Library.h"
#include "compiler/pipeline/Explain.h"
#include "compiler/pipeline/Timings.h"
#include "compiler/program/Graphviz.h"
#include "compiler/program/Program.h"
#include "runtime/command/Results.h"
#include "runtime/command/Timing.h"
#include "runtime/io/Files.h"
#include "runtime/library/Description.h"

#include "llvm/ADT/StringSwitch.h"

#include <fmt/format.h>

#include <chrono>
#include <filesystem>

namespace cofactor {
namespace {

using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Program loadProgram(const CommandLine &line, Inputs &inputs, bool willRun) {
  Program program = Program::load(line.file, {line.entry, line.retypes, &inputs, willRun});
  for (const std::string &warning : program.warnings())
    fmt::print(stderr, "{}\n", warning);
  return program;
}

GraphInterface checkedInterface(const Program &program, const Inputs &inputs) {
  GraphInterface interface = interfaceOf(program.graph());
  requireParameters(interface.signature, inputs);
  return interface;
}

CompileOptions optionsFor(const CommandLine &line) {
  return {line.optimize, std::nullopt, line.target, line.cpu, line.cache && line.command == "run",
          line.gpuArch};
}

CompileOptions optionsFor(const CommandLine &line, const std::vector<Tensor> &tensors) {
  CompileOptions options = optionsFor(line);
  if (!line.generic) {
    options.inputShapes.emplace();
    for (const Tensor &tensor : tensors)
      options.inputShapes->push_back(tensor.shape());
  }
  return options;
}

/// For a command that runs nothing. With `takesSizes`, all the inputs must be given.
std::pair<Signature, CompileOptions> signatureAndOptions(const CommandLine &line, const Program &program,
                                                         const Inputs &inputs, bool takesSizes) {
  if (!takesSizes)
    return {checkedInterface(program, inputs).signature, optionsFor(line)};
  Signature signature = interfaceOf(program.graph()).signature;
  CompileOptions options = optionsFor(line, inputs.bind(signature));
  return {signatureFor(std::move(signature), options), options};
}

void check(const CommandLine &line) {
  Inputs inputs = line.inputs.read();
  GraphInterface interface = checkedInterface(loadProgram(line, inputs, false), inputs);
  std::string text = interface.signature.str() + "\n";
  for (const std::string &condition : interface.conditions)
    text += "requires " + condition + "\n";
  writeFileAtomically("-", text);
}

std::string compiled(const CommandLine &line, mlir::ModuleOp graph, const Signature &signature,
                     const CompileOptions &options) {
  if (line.emit == "graph" || line.emit == "dot")
    return line.emit == "graph" ? saveGraph(graph) : drawGraph(graph);
  if (std::optional<Stage> stage = llvm::StringSwitch<std::optional<Stage>>(line.emit)
                                       .Case("optimized", Stage::Optimized)
                                       .Case("loops", Stage::Loops)
                                       .Case("ptx", Stage::Ptx)
                                       .Case("llvm", Stage::Llvm)
                                       .Case("asm", Stage::Asm)
                                       .Default(std::nullopt))
    return emitStage(graph, *stage, options);

  std::string prefix = line.name.empty() ? symbolPrefix(line.file, signature.name) : line.name;
  if (prefix != symbolPrefix(prefix, "main"))
    throw UsageError(fmt::format(
        "--name takes a C identifier that starts with a letter, and not with `cof_`, but got `{}`", prefix));
  if (line.emit == "header")
    return headerFor(signature, prefix);
  return (line.emit == "object" ? compileToObject : compileToLibrary)(graph, options, prefix);
}

void compile(const CommandLine &line) {
  Inputs inputs = line.inputs.read();
  Program program = loadProgram(line, inputs, line.specialize);
  auto [signature, options] = signatureAndOptions(line, program, inputs, line.specialize);
  writeFileAtomically(line.output, compiled(line, program.graph(), signature, options));
}

void explain(const CommandLine &line) {
  Inputs inputs = line.inputs.read();
  // Scalars alone leave the sizes symbolic.
  bool givesSizes =
      llvm::any_of(inputs.all(), [](const Input &input) { return input.tensor && input.tensor->rank() > 0; });
  Program program = loadProgram(line, inputs, givesSizes);
  CompileOptions options = signatureAndOptions(line, program, inputs, givesSizes).second;
  writeFileAtomically("-", explainRewrites(program.graph(), options));
}

struct Call {
  Function function;
  std::vector<Tensor> inputs;
  /// From source text to callable code. Reading and converting the inputs does not count.
  double compileSeconds;
};

Call prepareCall(const CommandLine &line) {
  Inputs inputs = line.inputs.read();
  Clock::time_point start = Clock::now();
  Program program = loadProgram(line, inputs, true);
  Signature signature = interfaceOf(program.graph()).signature;
  double seconds = secondsSince(start);
  std::vector<Tensor> tensors = inputs.bind(signature);

  start = Clock::now();
  Function function = compileForHost(program.graph(), optionsFor(line, tensors));
  return {std::move(function), std::move(tensors), seconds + secondsSince(start)};
}

void run(const CommandLine &line) {
  Call call = prepareCall(line);
  callAndWrite(call.function, call.inputs, line.output);
}

void bench(const CommandLine &line) {
  Call call = prepareCall(line);
  Timing timing(call.function, call.inputs, line.seconds.value_or(1));
  timing.compileSeconds = call.compileSeconds;
  writeFileAtomically("-", timing.text(line.json));
}

} // namespace

void runCommand(const CommandLine &line) {
  if (line.command == "help")
    return writeFileAtomically("-", helpText);
  if (line.command == "version")
    return writeFileAtomically("-", "cofactor " COFACTOR_VERSION "\n");
  bool retypesInPlace = line.file.ends_with(".mlir") && line.emit == "graph";
  if (std::error_code ignored;
      std::filesystem::equivalent(line.file, line.output, ignored) && !retypesInPlace)
    throw Error::plain(fmt::format("the output would overwrite the program {}", line.file));
  if (line.timings)
    enableTimings();
  if (line.threads)
    setThreadCount(*line.threads);
  auto *command = line.command == "check"     ? check
                  : line.command == "compile" ? compile
                  : line.command == "explain" ? explain
                  : line.command == "run"     ? run
                                              : bench;
  withLargeStack([&] { command(line); });
}

} // namespace cofactor
