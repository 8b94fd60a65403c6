#include "compiler/frontend/Modules.h"

#include "cofactor/error.h"
#include "compiler/builder/Remedies.h"
#include "compiler/builder/builtins/Natives.h"
#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/StandardLibrary.h"
#include "compiler/syntax/Parser.h"
#include "dialects/cof/Diagnostics.h"
#include "runtime/io/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <filesystem>

namespace cofactor {

using ast::Stmt;
namespace fs = std::filesystem;

static constexpr StringRef notAtTopLevel =
    "the top level holds only `def`s, constants and imports; move this into a function, "
    "such as `main`, which `cofactor run` calls";

Module::Definition *Module::definitionOf(StringRef name) {
  auto found = bindings.find(name);
  if (found == bindings.end())
    return nullptr;
  for (size_t index : llvm::reverse(found->second)) {
    if (index >= visibleCount && !isLibrary)
      continue;
    Definition &definition = definitions[index];
    if (!definition.stmt)
      definition.stmt = parseStatements(definition.text, syntax).front();
    return &definition;
  }
  return nullptr;
}

const Stmt *Module::statementOf(StringRef name) {
  Definition *definition = definitionOf(name);
  return definition ? definition->stmt : nullptr;
}

std::string Module::missingNameMessage(StringRef member) const {
  std::vector<std::string> names;
  for (StringRef each : bindings.keys())
    if (!each.starts_with("_"))
      names.push_back(each.str());
  llvm::sort(names);
  return fmt::format("the module `{}` has no `{}`{}", name, member, didYouMean(member, names));
}

/// Finds a library file's definitions without parsing it. Each is a `def`, with any decorators, `import NAME`
/// or `NAME = ...`, and only their first lines and decorators start with a letter, `_` or `@`.
static void indexLibraryFile(Module &module, StringRef text) {
  bool afterDecorator = false;
  for (StringRef rest = text; !rest.empty(); rest = rest.split('\n').second) {
    if (!llvm::isAlpha(rest[0]) && rest[0] != '_' && rest[0] != '@')
      continue;
    if (!afterDecorator) {
      if (rest.size() < text.size() && !module.definitions.empty() &&
          module.definitions.back().text.end() == text.end())
        module.definitions.back().text = module.definitions.back().text.drop_back(rest.size());
      module.definitions.push_back({nullptr, rest});
    }
    afterDecorator = rest[0] == '@';
    StringRef head = rest.starts_with("def ") || rest.starts_with("import ") ? rest.split(' ').second : rest;
    if (!afterDecorator)
      module.bindings[head.substr(0, head.find_first_of("( \n"))].push_back(module.definitions.size() - 1);
  }
}

Modules::Modules(mlir::ModuleOp graph, Files files, bool readsDisk)
    : graph(graph), contents(std::move(files)), readsDisk(readsDisk) {
  builtins.isLibrary = true;
  for (const LibraryFile &file : standardLibrary())
    if (file.name.starts_with("builtins/"))
      indexLibraryFile(builtins, file.text);
}

Modules::~Modules() {
  for (const std::shared_ptr<Scope> &scope : capturedScopes)
    scope->variables.clear();
}

void Modules::capture(const std::shared_ptr<Scope> &scope) {
  if (scope && !std::exchange(scope->isCaptured, true))
    capturedScopes.push_back(scope);
}

Location Modules::locate(const Module &module, Position position) const {
  return sourceLocation(mlir::ModuleOp(graph).getContext(), module.path, position.line, position.column);
}

void Modules::fail(const Module &module, Position position, StringRef message) const {
  throw errorAt(graph, locate(module, position), message);
}

static std::string realPath(const fs::path &path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored).string();
}

Module &Modules::load(const std::string &path, StringRef bytes) {
  Module &module = *(loaded[path] = std::make_unique<Module>());
  module.path = path;
  module.name = fs::path(path).stem().string();
  keysOfFiles[realPath(path)] = path;
  try {
    std::string text = normalizeSource(bytes);
    addSource(graph, path, text);
    module.syntax.body = parseStatements(text, module.syntax);
  } catch (const SyntaxError &error) {
    fail(module, error.position, error.what());
  }
  for (const Stmt *stmt : module.syntax.body)
    addStatement(module, *stmt);
  for (const Stmt *stmt : module.syntax.body)
    if (!stmt->alias.empty())
      import(module, *stmt);
  return module;
}

void Modules::addStatement(Module &module, const Stmt &stmt) {
  NameList names = namesSetBy(&stmt, true);
  if (stmt.member == "*") {
    for (const auto &binding : import(module, stmt).bindings)
      if (!binding.getKey().starts_with("_"))
        names.insert(binding.getKey());
  } else if (!stmt.body.empty() || stmt.kind == Stmt::Kind::Delete || names.empty()) {
    bool isDocstring = stmt.kind == Stmt::Kind::Expression && stmt.value->kind == ast::Expr::Kind::String;
    if (!isDocstring && stmt.kind != Stmt::Kind::Pass)
      fail(module, stmt.position, notAtTopLevel);
  }
  module.definitions.push_back({&stmt});
  for (StringRef name : names)
    module.bindings[name].push_back(module.definitions.size() - 1);
}

Module *Modules::library(StringRef name) {
  auto file =
      llvm::find_if(standardLibrary(), [&](const LibraryFile &each) { return name == StringRef(each.name); });
  if (file == standardLibrary().end())
    return nullptr;
  std::unique_ptr<Module> &slot = loaded[name];
  if (!slot) {
    slot = std::make_unique<Module>();
    slot->name = name;
    slot->isLibrary = true;
    indexLibraryFile(*slot, file->text);
  }
  return slot.get();
}

Module &Modules::import(Module &importer, const Stmt &stmt) {
  std::string relative = stmt.text;
  std::ranges::replace(relative, '.', '/');
  fs::path beside = fs::path(importer.path).parent_path() / (relative + ".cof");
  std::error_code ignored;
  Module *module = nullptr;
  if (!importer.isLibrary && readsDisk && !contents.contains(beside) && fs::is_regular_file(beside, ignored))
    contents[beside] = readFile(beside);
  if (!importer.isLibrary && contents.contains(beside)) {
    auto known = keysOfFiles.find(realPath(beside));
    module = known != keysOfFiles.end() ? loaded.at(known->second).get() : &load(beside, contents.at(beside));
  }
  if (!module && !(module = library(stmt.text))) {
    std::vector<std::string> libraryNames;
    for (const LibraryFile &file : standardLibrary())
      libraryNames.emplace_back(file.name);
    std::string reason = remedyForImport(stmt.text);
    if (reason.empty())
      reason = fmt::format(": {} does not exist, and the standard library has none of that name{}",
                           beside.string(), didYouMean(stmt.text, libraryNames));
    fail(importer, stmt.position, fmt::format("there is no module `{}`{}", stmt.text, reason));
  }
  if (stmt.kind == Stmt::Kind::Import && StringRef(stmt.alias).contains('.'))
    fail(importer, stmt.position,
         fmt::format("a module in a folder needs a name; write `import {} as name`", stmt.text));
  if (!stmt.member.empty() && stmt.member != "*" && !module->bindings.count(stmt.member))
    fail(importer, stmt.position, module->missingNameMessage(stmt.member));
  return *module;
}

Object Modules::member(Builder &builder, Module &module, StringRef name) {
  Module::Definition *definition = module.definitionOf(name);
  if (!definition)
    return {};
  const Stmt &stmt = *definition->stmt;
  if (definition->isRunning)
    fail(module, stmt.position, fmt::format("`{}` is defined in terms of itself", name));
  llvm::SaveAndRestore running(definition->isRunning, true);
  if (stmt.member == "*")
    return member(builder, import(module, stmt), name);

  if (!definition->values || (definition->region && !builder.isOpen(*definition->region))) {
    size_t index =
        *llvm::find_if(module.bindings[name], [&](size_t i) { return &module.definitions[i] == definition; });
    llvm::SaveAndRestore visibleCount(module.visibleCount, index);
    auto values = std::make_shared<Scope>();
    uint64_t iteratorsBefore = builder.iterators.count;
    Evaluator(builder, *this, module, values, nullptr).execute(stmt);
    definition->region.reset();
    // Each builder numbers its own iterators, so a value that may hold one must not pass to the next builder.
    if (builder.iterators.count != iteratorsBefore)
      definition->region = builder.outermostRegion();
    auto note = [&](Value tensor) {
      definition->region = builder.currentRegion();
      return tensor;
    };
    for (auto &variable : values->variables)
      TensorRewriter(note).rewrite(variable.second);
    definition->values = std::move(values);
  }
  // `m.update(1)` looks like a change to a dict, but may be a call of a module's function.
  Object *value = definition->values->find(name);
  if (!value)
    fail(module, stmt.position, notAtTopLevel);
  return *value;
}

Object Modules::global(Builder &builder, Module &module, StringRef name) {
  Object value = member(builder, module, name);
  return value.isUnset() && (module.isLibrary || !name.starts_with("_")) ? findBuiltin(builder, name) : value;
}

Object Modules::defaultOf(Builder &builder, Module &module, const ast::Function &function,
                          const ast::Parameter &parameter) {
  if (!parameter.defaultValue)
    return {};
  auto defining = llvm::find_if(module.definitions, [&](const Module::Definition &definition) {
    const Stmt &stmt = *definition.stmt;
    return stmt.function == &function || (stmt.value && stmt.value->function == &function);
  });
  llvm::SaveAndRestore<size_t> visibleCount(module.visibleCount, defining - module.definitions.begin());
  return Evaluator(builder, *this, module, std::make_shared<Scope>(), nullptr)
      .evaluate(*parameter.defaultValue);
}

Object Modules::findBuiltin(Builder &builder, StringRef name) {
  Object native = NativeTable::get().entries().lookup(name);
  return native.isUnset() ? member(builder, builtins, name) : native;
}

std::vector<std::string> Modules::builtinNames() const {
  std::vector<std::string> names;
  for (StringRef name : NativeTable::get().entries().keys())
    names.push_back(name.str());
  for (StringRef name : builtins.bindings.keys())
    names.push_back(name.str());
  std::erase_if(names, [](const std::string &name) { return name.starts_with("_"); });
  llvm::sort(names);
  return names;
}

FunctionFacts &Modules::factsOf(const ast::Function &function) {
  std::unique_ptr<FunctionFacts> &slot = facts[&function];
  if (!slot)
    slot = std::make_unique<FunctionFacts>(FunctionFacts{namesSetBy(function.body, false)});
  return *slot;
}

} // namespace cofactor
