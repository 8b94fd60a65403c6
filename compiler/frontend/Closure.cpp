#include "compiler/frontend/Closure.h"

#include "compiler/builder/Conversions.h"

namespace cofactor {

using Role = ast::Parameter::Kind;

Closure::Closure(Modules &modules, Module &module, const ast::Function &definition,
                 std::shared_ptr<Scope> outer, std::vector<Object> defaults)
    : modules(modules), module(module), definition(definition), outer(std::move(outer)),
      defaults(std::move(defaults)),
      title(module.isLibrary && !module.name.empty() ? module.name + "." + definition.name
                                                     : definition.name) {
  for (const ast::Parameter &parameter : definition.parameters)
    parameters.push_back({parameter.name, parameter.kind, parameter.defaultValue != nullptr});
}

const std::vector<Annotation> &Closure::annotations(Builder &builder) {
  if (resolved.empty()) {
    Evaluator evaluator(builder, modules, module, std::make_shared<Scope>(outer), nullptr);
    std::vector<Annotation> all;
    all.reserve(parameters.size() + 1);
    for (const ast::Parameter &parameter : definition.parameters)
      all.push_back(resolveAnnotation(evaluator, module.isLibrary ? nullptr : parameter.annotation));
    all.push_back(resolveAnnotation(evaluator, definition.resultAnnotation));
    resolved = std::move(all);
  }
  return resolved;
}

bool Closure::isTensorMethod(Builder &) { return !parameters.empty() && definition.parameters[0].annotation; }

static Object ranksOf(const Annotation &annotation) {
  if (annotation.kind == Annotation::Kind::Tensor)
    return Object::integer(annotation.sizes.size());
  if (!annotation.isContainer())
    return Object::none();
  Object ranks = annotation.kind == Annotation::Kind::Dict ? Object::dict() : Object::tuple({});
  for (auto [i, child] : llvm::enumerate(annotation.children)) {
    if (annotation.keys.empty())
      ranks.editItems().push_back(ranksOf(child));
    else
      ranks.set(annotation.keys[i], ranksOf(child));
  }
  return ranks;
}

Object Closure::coreRanks(Builder &builder, size_t position, StringRef keyword) {
  Builder::Call frame(builder, title, module.isLibrary);
  for (auto [i, parameter] : llvm::enumerate(parameters))
    if (keyword.empty() ? i == position || parameter.kind == Role::Rest : parameter.name == keyword)
      return ranksOf(annotations(builder)[i]);
  return Object::none();
}

void Closure::rewriteCaptures(TensorRewriter &rewriter) {
  for (Object &value : defaults)
    rewriter.rewrite(value);
  for (Scope *scope = outer.get(); scope && rewriter.isNew(scope); scope = scope->parent.get())
    for (auto &variable : scope->variables)
      rewriter.rewrite(variable.second);
}

void Closure::convertArguments(Builder &builder, std::vector<Object> &arguments) {
  for (auto [parameter, argument] : llvm::zip_equal(definition.parameters, arguments)) {
    StringRef conversion = parameter.annotation ? parameter.annotation->text : StringRef();
    if (argument.isUnset() || (argument.is(Object::Kind::None) && parameter.defaultValue))
      continue;
    if (conversion == "tensor")
      argument = toTensor(builder, argument);
    else if (conversion == "number")
      argument = toNumeric(builder, argument);
  }
}

void Closure::checkArguments(Evaluator &evaluator, AnnotationChecker &checker) {
  for (auto [parameter, annotation, fallback] :
       llvm::zip_first(definition.parameters, annotations(evaluator.builder), defaults)) {
    Object value = evaluator.scope->variables[parameter.name];
    if (annotation.kind == Annotation::Kind::Any ||
        (value.is(Object::Kind::None) && fallback.is(Object::Kind::None)))
      continue;
    if (parameter.kind == Role::Rest || parameter.kind == Role::RestKeywords) {
      for (Object &item : value.editItems())
        item = checker.accept(annotation, item, parameter.name);
    } else {
      value = checker.accept(annotation, value, parameter.name);
    }
    evaluator.scope->variables[parameter.name] = value;
  }
}

Object Closure::call(Builder &builder, Arguments given) {
  Builder::Nesting nesting(builder);
  std::vector<Object> arguments = bindArguments(builder, title, parameters, std::move(given));
  Builder::Call frame(builder, title, module.isLibrary);
  bool isComposite =
      !definition.isLambda && !(module.isLibrary && (outer || definition.name.starts_with("_")));
  if (module.isLibrary)
    convertArguments(builder, arguments);
  for (auto [argument, fallback] : llvm::zip_equal(arguments, defaults))
    if (argument.isUnset())
      argument = fallback;
  auto body = [&] {
    return runBody(builder, arguments, [&](Evaluator &evaluator, AnnotationChecker &checker) {
      checkArguments(evaluator, checker);
    });
  };
  if (!isComposite)
    return body();
  return composite(builder, title, module.isLibrary, arguments, body);
}

Object Closure::runBody(Builder &builder, std::vector<Object> arguments,
                        llvm::function_ref<void(Evaluator &, AnnotationChecker &)> checkParameters) {
  auto scope = std::make_shared<Scope>(outer);
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments))
    scope->variables[parameter.name] = std::move(argument);
  Evaluator evaluator(builder, modules, module, scope, &definition);
  AnnotationChecker checker(evaluator, definition.parameters);
  checkParameters(evaluator, checker);
  checker.checkSizes();

  // The result's annotation refers to the parameters and symbols as they are now, whatever the body assigns.
  std::shared_ptr<Scope> onEntry = definition.resultAnnotation ? std::make_shared<Scope>(*scope) : nullptr;
  for (StringRef name : modules.factsOf(definition).locals)
    scope->variables.try_emplace(name);
  Object result = evaluator.runFunction();
  if (!onEntry)
    return result;
  evaluator.scope = onEntry;
  return checker.checkOne(annotations(builder).back(), result, "the result");
}

} // namespace cofactor
