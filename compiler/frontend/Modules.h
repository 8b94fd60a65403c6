// The modules of one program, the standard library among them. A statement of a top level runs when one of
// its names is first read, so only what the entry reaches is compiled.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/frontend/Names.h"
#include "compiler/frontend/Scope.h"

#include "llvm/ADT/StringMap.h"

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
  /// While a statement of the top level runs, it sees only the definitions before it.
  size_t horizon = SIZE_MAX;

  /// The statement that gives `name` its value, or null.
  const ast::Stmt *statementOf(StringRef name);
  Definition *definitionOf(StringRef name);
};

/// What is worked out once about a function's syntax.
struct FunctionFacts {
  NameList locals;
  std::optional<Liveness> liveness, livenessWithoutDeadWrites;
};

class Modules : public BuiltinTable {
public:
  /// The graph keeps the text of each file that is loaded.
  explicit Modules(mlir::ModuleOp graph);
  ~Modules() override;

  /// Parses a file, and loads what it imports.
  Module &load(const std::string &path, StringRef bytes);
  /// The module that the statement `import ...` or `from ... import ...` in `importer` names.
  Module &import(Module &importer, const ast::Stmt &stmt);
  /// A module of the standard library, or null.
  Module *library(StringRef name);
  Module &moduleOf(const Object &object) { return *loaded.at(object.text()); }
  static Object objectOf(const Module &module) {
    return Object::module(module.isLibrary ? module.name : module.path);
  }

  /// Both are Unset if there is no such name. The second goes on to the builtins.
  Object member(Builder &builder, Module &module, StringRef name);
  Object global(Builder &builder, Module &module, StringRef name);
  Object findBuiltin(Builder &builder, StringRef name) override;
  std::vector<std::string> builtinNames() const override;

  Location locate(const Module &module, Position position) const;
  [[noreturn]] void fail(const Module &module, Position position, StringRef message) const;
  FunctionFacts &factsOf(const ast::Function &function);
  /// Notes that a closure holds the scope, which may hold the closure in turn.
  void capture(const std::shared_ptr<Scope> &scope);

private:
  void addStatement(Module &module, const ast::Stmt &stmt);

  mlir::ModuleOp graph;
  Module builtins;
  llvm::StringMap<std::unique_ptr<Module>> loaded;
  /// The keys in `loaded` of files, by their real paths.
  llvm::StringMap<std::string> keysOfFiles;
  llvm::DenseMap<const ast::Function *, std::unique_ptr<FunctionFacts>> facts;
  std::vector<std::shared_ptr<Scope>> capturedScopes;
};

} // namespace cofactor
