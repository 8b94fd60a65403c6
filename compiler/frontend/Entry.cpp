#include "compiler/frontend/Entry.h"

#include "cofactor/error.h"
#include "compiler/builder/Trees.h"
#include "compiler/frontend/Closure.h"
#include "compiler/frontend/EntryParameters.h"

namespace cofactor {
namespace {

using ast::Stmt;

struct EntrySyntax {
  Module *module = nullptr;
  const ast::Function *definition = nullptr;
};

/// Follows imports and plain assignments to the `def` or the lambda that `name` stands for, if any.
EntrySyntax findDefinition(Modules &modules, Module &file, StringRef name) {
  Module *module = &file;
  for (int hops = 0; hops < 100; ++hops) {
    const Stmt *stmt = module->isLibrary ? nullptr : module->statementOf(name);
    if (stmt && stmt->function)
      return {module, stmt->function};
    if (stmt && stmt->kind == Stmt::Kind::ImportFrom) {
      module = &modules.import(*module, *stmt);
      name = stmt->member == "*" ? name : StringRef(stmt->member);
    } else if (stmt && stmt->kind == Stmt::Kind::Assign && stmt->value->function) {
      return {module, stmt->value->function};
    } else if (stmt && stmt->kind == Stmt::Kind::Assign && stmt->value->kind == ast::Expr::Kind::Name) {
      name = stmt->value->text;
    } else {
      break;
    }
  }
  return {};
}

EntrySyntax findEntry(Modules &modules, Module &file, StringRef entryName) {
  if (EntrySyntax found = findDefinition(modules, file, entryName); found.definition)
    return found;
  if (const Stmt *stmt = file.statementOf(entryName))
    modules.fail(file, stmt->position,
                 fmt::format("the entry `{}` must be a `def`, whose parameters give the inputs", entryName));
  std::vector<std::string> functions;
  for (const Stmt *stmt : file.syntax.body)
    if (stmt->function)
      functions.push_back(stmt->function->name);
  std::string remedy = didYouMean(entryName, functions);
  if (remedy.empty() && !functions.empty())
    remedy = fmt::format("; name one of `{}` with `--entry`", fmt::join(functions, "`, `"));
  modules.fail(file, {}, fmt::format("there is no function `{}`{}", entryName, remedy));
}

/// Lets constants be evaluated before the entry's types are known.
class ScratchFunction {
public:
  ScratchFunction(mlir::ModuleOp graph, Modules &modules, Module &module)
      : builder(graph, modules), evaluator(builder, modules, module, std::make_shared<Scope>(), nullptr) {
    builder.beginFunction("", {}, {});
  }
  void erase() { entryOf(builder.module()).erase(); }

  Builder builder;
  Evaluator evaluator;
};

/// Reading `x.shape[0]` or calling a builtin leaves scalars behind that nothing uses.
void eraseUnusedScalars(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (Region &region : op.getRegions())
      eraseUnusedScalars(region.front());
    bool isScalar = op.hasTrait<cof::Elementwise>() && rankOf(op.getResult(0)) == 0;
    if ((isScalar || llvm::isa<cof::ConstantOp, cof::DimOp>(op)) && op.use_empty())
      op.erase();
  }
}

Object callEntry(Evaluator &evaluator, const ast::Function &definition, const EntryParameters &parameters,
                 std::vector<Object> arguments, const Object &decorated) {
  Builder &builder = evaluator.builder;
  if (!definition.decorators.empty()) {
    Arguments given;
    bool byKeyword = false;
    for (auto [parameter, argument] : llvm::zip_equal(definition.parameters, arguments)) {
      byKeyword |= argument.isUnset() || parameter.kind == ast::Parameter::Kind::KeywordOnly;
      if (!byKeyword)
        given.positional.push_back(argument);
      else if (!argument.isUnset())
        given.keywords.emplace_back(parameter.name, argument);
    }
    evaluator.moveTo(definition.position);
    return call(builder, decorated, std::move(given));
  }
  for (auto [parameter, argument] : llvm::zip_equal(definition.parameters, arguments))
    if (argument.isUnset())
      argument = evaluator.modules.defaultOf(builder, evaluator.module, definition, parameter);
  return Closure(evaluator.modules, evaluator.module, definition, nullptr, {})
      .runBody(builder, std::move(arguments),
               [&](Evaluator &body, AnnotationChecker &checker) { parameters.bindSymbols(body, checker); });
}

void addRetypes(const Annotation &type, const std::string &path, std::vector<Retype> &changes) {
  for (auto [i, child] : llvm::enumerate(type.children))
    addRetypes(child, path + "." + (type.keys.empty() ? std::to_string(i) : type.keys[i]), changes);
  if (type.isContainer())
    return;
  if (type.kind != Annotation::Kind::Tensor || type.hasLeading)
    throw Error::plain(fmt::format("cannot retype `{}` to {}: in a saved graph only the sizes may change",
                                   path, type.str()));
  changes.push_back({path, {type.dtype, {}}});
  for (const ast::Expr *size : type.sizes)
    changes.back().type.dims.push_back(sizeText(*size));
}

TreeDef outlineOf(const Annotation &type) {
  std::vector<TreeDef> children;
  llvm::transform(type.children, std::back_inserter(children), outlineOf);
  if (type.isContainer())
    return type.kind == Annotation::Kind::Dict ? TreeDef::dict(type.keys, children)
                                               : TreeDef::tuple(children);
  if (type.kind != Annotation::Kind::Tensor)
    return TreeDef::string(type.isConstant() ? type.str() : "");
  std::string words(nameOf(type.dtype));
  for (const ast::Expr *size : type.sizes)
    words += " " + (size->kind == ast::Expr::Kind::Name ? size->text : "_");
  return TreeDef::string(words);
}

} // namespace

TreeDef::Fields declaredParameters(mlir::ModuleOp graph, Modules &modules, Module &file, StringRef name) {
  auto [module, definition] = findDefinition(modules, file, name);
  if (!definition)
    return {};
  ScratchFunction scratch(graph, modules, *module);
  TreeDef::Fields declared;
  for (const ast::Parameter &parameter : definition->parameters) {
    if (parameter.kind == ast::Parameter::Kind::Rest || parameter.kind == ast::Parameter::Kind::RestKeywords)
      break;
    declared.emplace_back(parameter.name,
                          outlineOf(resolveAnnotation(scratch.evaluator, parameter.annotation)));
  }
  return declared;
}

BuiltGraph buildGraph(mlir::MLIRContext &context, const std::string &path, StringRef text,
                      const EntryOptions &options) {
  mlir::OwningOpRef<mlir::ModuleOp> graph = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  Modules modules(*graph);
  Module &file = modules.load(path, text);
  auto [module, definition] = findEntry(modules, file, options.name);

  ScratchFunction scratch(*graph, modules, *module);
  EntryParameters parameters(scratch.evaluator, *definition, options);
  scratch.erase();

  Builder builder(*graph, modules);
  Evaluator evaluator(builder, modules, *module, std::make_shared<Scope>(), nullptr);
  evaluator.moveTo(definition->position);
  std::vector<Object> arguments = parameters.begin(builder, options.name);
  Object decorated = definition->decorators.empty() ? Object() : modules.member(builder, file, options.name);
  Object result = callEntry(evaluator, *definition, parameters, std::move(arguments), decorated);

  evaluator.moveTo(definition->position);
  SmallVector<Value> leaves;
  TreeDef tree = flattenResult(builder, result, leaves);
  eraseUnusedScalars(builder.finishFunction(tree.str(), leaves).getBody().front());
  return {std::move(graph), builder.warnings()};
}

std::vector<Retype> parseRetypes(mlir::MLIRContext &context, ArrayRef<std::string> retypes) {
  mlir::OwningOpRef<mlir::ModuleOp> graph = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  Modules modules(*graph);
  Module empty;
  ScratchFunction scratch(*graph, modules, empty);
  std::vector<Retype> changes;
  for (const TypeOverride &change : parseOverrides(scratch.evaluator, retypes))
    addRetypes(change.type, change.path, changes);
  return changes;
}

} // namespace cofactor
