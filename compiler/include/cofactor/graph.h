// Whole programs: built from expressions or read from files, and then saved or compiled.
#pragma once

#include "cofactor/expr.h"
#include "cofactor/function.h"

namespace cofactor {

/// How a `.cof` program or a saved graph is read.
struct LoadOptions {
  /// Empty for `main`, or for the entry that a graph was saved with.
  std::string entry;
  /// As for `--retype`: `x: f64[6]`. A parameter without an annotation needs one.
  std::vector<std::string> types;
  /// The compile-time constants, as on the command line: `k=3`.
  std::vector<std::string> constants;
};

struct Options {
  /// False is `-O0`.
  bool optimize = true;
  /// Whether the cache on disk may be used.
  bool cache = true;
  /// `cpu`, `cuda` or `cuda-sim`.
  std::string target = "cpu";
  /// LLVM's name for the CPU. Only compiled files can be for another one than this.
  std::string cpu = "native";
  /// If not empty, the shape of each leaf of the parameters. The code then serves those alone, and is faster.
  std::vector<Extents> shapes;
  /// The oldest GPU that must run the code.
  std::string gpuArch = "sm_75";
};

/// A function with all its shapes inferred. It never changes, copies are cheap, and any thread may use it.
class COF_API Graph {
public:
  /// Each input comes from input(). One output is the result, and several make a tuple.
  Graph(const std::vector<Expr> &inputs, const std::vector<Expr> &outputs, const std::string &name = "main");
  /// A `.cof` program, or a saved graph if the path ends in `.mlir`.
  static Graph load(const std::string &path, const LoadOptions &options = {});
  /// The same from memory. `path` tells which it is, is shown in messages, and is where imports start.
  static Graph parse(const std::string &text, const std::string &path = "program.cof",
                     const LoadOptions &options = {});

  const Signature &signature() const;
  /// What the inputs' sizes must meet besides, such as `m == n`.
  const std::vector<std::string> &conditions() const;
  const std::vector<std::string> &warnings() const;
  /// With other sizes for some parameters, as in `x: f64[6]`, and every shape inferred again.
  [[nodiscard]] Graph retyped(const std::vector<std::string> &types) const;

  /// The saved form, which parse() reads.
  std::string str() const;
  /// Writes that, whole or not at all.
  void save(const std::string &path) const;
  /// A drawing, in Graphviz's language.
  std::string dot() const;

  Function compile(const Options &options = {}) const;
  /// Writes a shared library, which `Cofactor::Runtime` loads.
  void saveLibrary(const std::string &path, const Options &options = {}) const;

private:
  struct State;
  explicit Graph(std::shared_ptr<State> state) : state(std::move(state)) {}

  std::shared_ptr<State> state;
};

COF_API Function compile(const std::vector<Expr> &inputs, const std::vector<Expr> &outputs,
                         const Options &options = {});
/// Compiles a `.cof` program or a saved graph, or opens a compiled library if the path ends in `.so`.
COF_API Function load(const std::string &path, const LoadOptions &how = {}, const Options &options = {});

} // namespace cofactor
