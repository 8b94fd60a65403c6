#include "tools/cofactor/CommandLine.h"

#include "cofactor/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace cofactor {

const char *const helpText = R"(Cofactor compiles tensor programs for statistical linear algebra.

usage: cofactor run     FILE [INPUTS] [-o OUT.npz]   compile and run; print the result unless -o is given
       cofactor check   FILE                         print the entry's signature, with inferred shapes
       cofactor compile FILE -o OUT [--emit STAGE]   compile ahead of time, to a shared library by default
       cofactor explain FILE [INPUTS]                say which rewrites fired, with flops and memory before and after
       cofactor bench   FILE [INPUTS] [--json]       time the compiled function

FILE is a .cof program, or a graph saved by --emit graph (.mlir).
STAGE is graph, optimized, loops, llvm, asm, ptx, dot, object or header. Without --emit, the extension of OUT
chooses it: .mlir, .ll, .s, .ptx, .dot, .o or .h.

INPUTS
  --inputs all.npz      arrays by name; a tree's leaves are named by path, as in params.w
  a=a.npy               one array from a file
  a='[[1, 2], [3, 4]]'  a literal
  k=3                   a scalar, or a compile-time constant, which check and compile take too

options
  -o, --output OUT      the file to write; - is standard output
  --entry NAME          the function to compile (default: main)
  --retype 'x: f64[6]'  give a parameter another type, and infer again (repeatable)
  --generic             keep sizes symbolic instead of specializing to the inputs
  --specialize          make compile fix the sizes to those of the inputs, as run does
  -O0                   no rewrites and no fusion: the program as written
  --threads N           the most threads that a call uses (default: one for each CPU)
  --target NAME         where the program runs: cpu (the default), cuda, or cuda-sim, a simulated GPU
  --gpu-arch NAME       the oldest GPU that must run the code, such as sm_90 (default: sm_75)
  --cpu NAME            the CPU that compile writes code for, such as x86-64-v3 (default: native)
  --name PREFIX         what the C symbols of a compiled file start with (default: from FILE)
  --seconds S           how long bench goes on calling (default: 1)
  --json                make bench print JSON
  --no-cache            neither read nor write the cache of compiled code
  --timings             print the time of each phase of the compilation
  --help, --version

environment
  COFACTOR_CACHE        the folder of the cache, or off (default: ~/.cache/cofactor)
  COFACTOR_CACHE_SIZE   its bound (default: 256M)

The exit status is 0, 1 for a fault in the program or its inputs, or 2 for wrong usage.
)";

namespace {

using Words = std::vector<std::string>;

void setOption(CommandLine &line, const std::string &option, const std::string &value) {
  if (option == "-o" || option == "--output")
    line.output = value;
  else if (option == "--entry")
    line.entry = value;
  else if (option == "--cpu")
    line.cpu = value;
  else if (option == "--gpu-arch")
    line.gpuArch = value;
  else if (option == "--name")
    line.name = value;
  else if (option == "--inputs")
    line.inputs.archives.push_back(value);
  else if (option == "--threads")
    line.threads = threadCountOf(value);
  else if (option == "--seconds")
    line.seconds = secondsOf(value);
  else if (option == "--target")
    line.target = oneOf(value, "target", {"cpu", "cuda", "cuda-sim"});
  else if (option == "--emit")
    line.emit = oneOf(value, "stage",
                      {"graph", "optimized", "loops", "llvm", "asm", "dot", "ptx", "object", "header"});
  else if (value.find(':') == value.npos)
    throw UsageError(fmt::format("--retype takes a name and a type, as in 'x: f64[6]', but got `{}`", value));
  else
    line.retypes.push_back(value);
}

void addOperand(CommandLine &line, const std::string &word) {
  bool isProgram = word.ends_with(".cof") || word.ends_with(".mlir");
  size_t equals = word.find('=');
  if (line.command.empty())
    line.command = oneOf(word, "command", {"run", "check", "compile", "explain", "bench", "help"});
  else if (line.file.empty() && (isProgram || equals == word.npos))
    line.file = word;
  else
    line.inputs.addOperand(word);
}

/// The stage that a file's extension stands for. Any other name is that of a shared library.
std::string stageOfFile(const std::string &path) {
  static const std::map<std::string, std::string> stages = {
      {".mlir", "graph"}, {".ll", "llvm"},  {".s", "asm"},     {".asm", "asm"},
      {".ptx", "ptx"},    {".dot", "dot"},  {".gv", "dot"},    {".o", "object"},
      {".obj", "object"}, {".h", "header"}, {".hh", "header"}, {".hpp", "header"}};
  static const Words others = {".a",     ".bc",  ".c",   ".cc",     ".cof", ".cpp", ".cu",
                               ".cubin", ".csv", ".exe", ".json",   ".lib", ".npy", ".npz",
                               ".pdf",   ".png", ".py",  ".mlirbc", ".svg", ".txt", ".wasm"};
  std::string extension = std::filesystem::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (std::ranges::count(others, extension))
    throw UsageError(fmt::format(
        "`compile` writes no {} file; name a shared library .so, or choose a stage with --emit", extension));
  auto found = stages.find(extension);
  return found == stages.end() ? "" : found->second;
}

void checkCombination(const CommandLine &line) {
  auto allow = [&](bool isGiven, std::string_view option, bool isAllowed) {
    if (isGiven && !isAllowed)
      throw UsageError(fmt::format("`{}` does not take {}", line.command, option));
  };
  if (line.command.empty())
    throw UsageError("no command was given");
  if (line.command == "help")
    return;
  if (line.file.empty())
    throw UsageError(fmt::format("`{}` needs a FILE", line.command));
  allow(line.json, "--json", line.command == "bench");
  allow(line.seconds.has_value(), "--seconds", line.command == "bench");
  allow(!line.emit.empty(), "--emit", line.command == "compile");
  allow(line.cpu != "native", "--cpu", line.command == "compile");
  allow(line.specialize, "--specialize", line.command == "compile");
  if (line.specialize && line.generic)
    throw UsageError("--specialize and --generic contradict each other");
  if (line.specialize && (line.emit == "graph" || line.emit == "dot"))
    throw UsageError(fmt::format(
        "--emit {} does not take --specialize; --retype changes the sizes of a graph", line.emit));
  allow(!line.name.empty(), "--name", line.command == "compile");
  allow(!line.output.empty(), "-o", line.command == "compile" || line.command == "run");
  if (line.command == "compile" && line.output.empty())
    throw UsageError("`compile` needs `-o OUT`; `-o -` is standard output");
}

} // namespace

CommandLine CommandLine::parse(std::span<char *const> words) {
  CommandLine line;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    if (word == "--help" || word == "-h" || word == "--version")
      return {word == "--version" ? "version" : "help"};
    if (!word.starts_with("-")) {
      addOperand(line, word);
    } else if (word == "-O0" || word == "-O1" || word == "-O2" || word == "-O3") {
      line.optimize = word != "-O0";
    } else if (word == "--no-cache") {
      line.cache = false;
    } else if (word == "--specialize") {
      line.specialize = true;
    } else if (word == "--timings") {
      line.timings = true;
    } else if (word == "--generic" || word == "--json") {
      (word == "--json" ? line.json : line.generic) = true;
    } else {
      size_t equals = word.find('=');
      std::string option =
          oneOf(word.substr(0, equals), "option",
                {"-o",       "--output",  "--entry",    "--inputs", "--threads",  "--target",  "--emit",
                 "--retype", "--cpu",     "--gpu-arch", "--name",   "--no-cache", "--generic", "--specialize",
                 "--json",   "--seconds", "--timings",  "--help",   "--version",  "-O0"});
      if (std::ranges::count(Words{"--no-cache", "--generic", "--specialize", "--json", "--timings", "--help",
                                   "--version", "-O0"},
                             option))
        throw UsageError(fmt::format("{} takes no value", option));
      std::string value = equals != word.npos ? word.substr(equals + 1) : ++i < words.size() ? words[i] : "";
      if (value.empty())
        throw UsageError(fmt::format("{} needs a value", option));
      setOption(line, option, value);
    }
  }
  if (line.command == "compile" && line.emit.empty())
    line.emit = stageOfFile(line.output);
  if (line.target.empty())
    line.target = line.emit == "ptx" ? "cuda" : "cpu";
  checkCombination(line);
  return line;
}

} // namespace cofactor
