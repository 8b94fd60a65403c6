// The modules of one program, the standard library among them. A statement of a top level runs when one of
// its names is first read, so only what the entry reaches is compiled.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/frontend/Names.h"
#include "compiler/frontend/Scope.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace cofactor {

struct Module {
  struct Definition {
    /// Null in the library until `text` is parsed.
    const ast::Stmt *stmt = nullptr;
    StringRef text;
    /// What the statement set, once it has run. With tensors in it, it is good only while `region` is open.
    std::shared_ptr<Scope> values;
    std::optional<uint64_t> region;
    bool isRunning = false;
  };

  /// The name in `import`, which is empty for the builtins, and the path of a file that is not the library's.
  std::string name, path;
  bool isLibrary = false;
  ast::File syntax;
  std::deque<Definition> definitions;
  /// For each name, the definitions that set it, in order.
  llvm::StringMap<SmallVector<size_t, 1>> bindings;
  /// How many definitions are visible. While a statement of the top level runs, it sees only those before it.
  size_t visibleCount = SIZE_MAX;

  /// The statement that gives `name` its value, or null.
  const ast::Stmt *statementOf(StringRef name);
  /// The message for a name that it does not have.
  std::string missingNameMessage(StringRef member) const;
  Definition *definitionOf(StringRef name);
};

/// The analyses of a function's syntax, which are computed once for all its calls.
struct FunctionFacts {
  NameList locals;
  std::optional<Liveness> liveness, livenessWithoutDeadWrites;
};

class Modules : public BuiltinTable {
public:
  /// The contents of each, by path.
  using Files = std::map<std::string, std::string>;

  /// The graph keeps the text of each file that is loaded. An import looks in `files` first.
  explicit Modules(mlir::ModuleOp graph, Files files = {}, bool readsDisk = true);
  ~Modules() override;

  /// Parses a file, and loads what it imports.
  Module &load(const std::string &path, StringRef bytes);
  /// The module that the statement `import ...` or `from ... import ...` in `importer` names.
  Module &import(Module &importer, const ast::Stmt &stmt);
  /// The files that were given, and those that imports have read.
  const Files &files() const { return contents; }
  /// A module of the standard library, or null.
  Module *library(StringRef name);
  Module &moduleOf(const Object &object) { return *loaded.at(object.text()); }
  static Object objectOf(const Module &module) {
    return Object::module(module.isLibrary ? module.name : module.path);
  }

  /// These look up a name, and return Unset if there is none. global() also searches the builtins.
  Object member(Builder &builder, Module &module, StringRef name);
  Object global(Builder &builder, Module &module, StringRef name);
  /// The default of a parameter of a top-level function, evaluated as at its definition. Unset if there is
  /// none.
  Object defaultOf(Builder &builder, Module &module, const ast::Function &function,
                   const ast::Parameter &parameter);
  Object findBuiltin(Builder &builder, StringRef name) override;
  std::vector<std::string> builtinNames() const override;

  Location locate(const Module &module, Position position) const;
  [[noreturn]] void fail(const Module &module, Position position, StringRef message) const;
  FunctionFacts &factsOf(const ast::Function &function);
  /// Notes that a closure holds the scope. The scope may hold the closure too, so the destructor clears it.
  void capture(const std::shared_ptr<Scope> &scope);

private:
  void addStatement(Module &module, const ast::Stmt &stmt);

  mlir::ModuleOp graph;
  Files contents;
  bool readsDisk;
  Module builtins;
  llvm::StringMap<std::unique_ptr<Module>> loaded;
  /// The keys in `loaded` of files, by their real paths.
  llvm::StringMap<std::string> keysOfFiles;
  llvm::DenseMap<const ast::Function *, std::unique_ptr<FunctionFacts>> facts;
  std::vector<std::shared_ptr<Scope>> capturedScopes;
};

} // namespace cofactor
