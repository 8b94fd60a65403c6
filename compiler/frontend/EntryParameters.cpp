#include "compiler/frontend/EntryParameters.h"

#include "cofactor/error.h"
#include "compiler/builder/Conversions.h"
#include "compiler/syntax/Parser.h"
#include "dialects/cof/Diagnostics.h"

namespace cofactor {

using ast::Expr;
using Kind = Annotation::Kind;
using Role = ast::Parameter::Kind;

std::vector<TypeOverride> parseOverrides(Evaluator &evaluator, ArrayRef<std::string> texts) {
  std::vector<TypeOverride> overrides;
  llvm::SaveAndRestore unplaced(evaluator.hasPlaces, false);
  evaluator.builder.moveTo(mlir::UnknownLoc::get(evaluator.builder.context()));
  Builder::Call frame(evaluator.builder, "--retype", true);
  for (StringRef text : texts) {
    auto [path, type] = text.split(':');
    try {
      const Expr &expr = parseExpression(normalizeSource(type.trim()), evaluator.module.syntax);
      std::erase_if(overrides, [&](const TypeOverride &earlier) { return earlier.path == path.trim(); });
      overrides.push_back({path.trim().str(), resolveAnnotation(evaluator, &expr)});
    } catch (const SyntaxError &error) {
      throw Error::plain(
          fmt::format("cannot read --retype '{}': {}; write it like 'x: f64[m, 6]'", text, error.what()));
    }
  }
  return overrides;
}

EntryParameters::EntryParameters(Evaluator &evaluator, const ast::Function &definition,
                                 const EntryOptions &options)
    : evaluator(evaluator), scratch(evaluator.builder), definition(definition), options(options),
      names(evaluator, definition.parameters), overrides(parseOverrides(evaluator, options.retypes)),
      place(scratch.location()) {
  for (const ast::Parameter &parameter : definition.parameters)
    annotations.push_back(resolveAnnotation(evaluator, parameter.annotation));
  for (auto [parameter, annotation] : llvm::zip_equal(definition.parameters, annotations))
    addParameter(parameter, annotation);
  for (const TypeOverride &change : overrides) {
    std::vector<std::string> paths;
    paths.reserve(leaves.size());
    for (const Leaf &leaf : leaves)
      paths.push_back(leaf.type.path);
    if (!change.isUsed)
      throw Error::plain(fmt::format("cannot retype `{}`: `{}` has no such parameter{}", change.path,
                                     definition.name, didYouMean(change.path, paths)));
  }
  for (Leaf &leaf : leaves) {
    const Annotation *type = leaf.replacement ? leaf.replacement : leaf.declared;
    leaf.type.dims.resize(leaf.type.dims.size() + (type ? type->sizes.size() : 0));
  }
  chooseBindings();
  for (Leaf &leaf : leaves)
    writeSizes(leaf);
}

bool EntryParameters::isGiven(StringRef path) const { return options.inputs && options.inputs->treeOf(path); }

void EntryParameters::addParameter(const ast::Parameter &parameter, const Annotation &annotation) {
  evaluator.moveTo(parameter.position);
  place = scratch.location();
  const std::string &name = parameter.name;
  if (parameter.kind == Role::Rest || parameter.kind == Role::RestKeywords)
    scratch.error("an entry cannot take `*{}`; take a list or a dict instead", name);
  bool isRetyped = llvm::any_of(
      overrides, [&](const TypeOverride &change) { return StringRef(change.path).split('.').first == name; });
  Object fallback = evaluator.modules.defaultOf(scratch, evaluator.module, definition, parameter);
  evaluator.moveTo(parameter.position);

  bool isOpen = annotation.kind == Kind::Any && !isRetyped;
  if (!fallback.isUnset() && !isGiven(name) && !isRetyped &&
      (options.willRun || isOpen || annotation.isConstant())) {
    values.emplace_back();
    evaluator.scope->variables[name] = fallback.isConstant() ? fallback : Object();
    return;
  }
  Part result;
  const Input *input = options.inputs ? options.inputs->find(name) : nullptr;
  bool isScalar = input && input->tensor && input->tensor->rank() == 0;
  if (isOpen && input &&
      (!input->tensor || (isScalar && (fallback.isConstant() || (input->isLiteral && !options.willRun)))))
    result = {constantFromInputs(Kind::Any, name), TreeDef::none()};
  else
    result = part(&annotation, nullptr, name);
  values.emplace_back(result.value);
  evaluator.scope->variables[name] = result.value;
  if (result.tree.leafCount() > 0)
    trees.insert(trees.end(), {name, result.tree.str()});
}

EntryParameters::Part EntryParameters::part(const Annotation *declared, const Annotation *replacement,
                                            const std::string &path) {
  for (TypeOverride &change : overrides) {
    if (change.path == path) {
      replacement = &change.type;
      change.isUsed = true;
    }
  }
  const Annotation &type = replacement ? *replacement : *declared;
  if (type.isContainer())
    return containerPart(declared, replacement, path);
  if (type.kind == Kind::None)
    return {Object::none(), TreeDef::none()};
  if (type.isConstant())
    return {constantFromInputs(type.kind, path), TreeDef::none()};
  if (type.kind == Kind::Any) {
    if (!isGiven(path))
      scratch.error("`{0}` has no type; annotate it, as in `{0}: f64[n]`, or give {1}", path,
                    options.willRun ? "an input for it" : fmt::format("`--retype '{}: f64[n]'`", path));
    return partFromInputs(*options.inputs->treeOf(path), path);
  }

  Leaf leaf{{path, type.dtype, {}, place},
            declared && declared->kind == Kind::Tensor ? declared : nullptr,
            replacement};
  // Under a decorator such as `blockwise`, the inputs may have more dimensions than the annotations.
  const Input *input = options.inputs ? options.inputs->find(path) : nullptr;
  if (input && input->tensor && (type.hasLeading || !definition.decorators.empty())) {
    ArrayRef<int64_t> shape = input->tensor->shape();
    for (int64_t size : shape.drop_back(std::min(shape.size(), type.sizes.size())))
      leaf.type.dims.push_back(std::to_string(size));
  } else if (type.hasLeading) {
    scratch.error("the rank of `{0}` comes from its input; give {1}", path,
                  options.willRun ? "one"
                                  : fmt::format("a type without `...` by `--retype '{}: ...'`", path));
  }
  leaves.push_back(std::move(leaf));
  return {};
}

static TreeDef treeOf(const Object &container, std::vector<TreeDef> children) {
  if (container.is(Object::Kind::Dict))
    return TreeDef::dict(container.keys(), std::move(children));
  return container.is(Object::Kind::List) ? TreeDef::list(std::move(children))
                                          : TreeDef::tuple(std::move(children));
}

static void addChild(Object &container, StringRef key, Object child) {
  if (container.is(Object::Kind::Dict))
    container.set(key, std::move(child));
  else
    container.editItems().push_back(std::move(child));
}

EntryParameters::Part EntryParameters::containerPart(const Annotation *declared,
                                                     const Annotation *replacement, const std::string &path) {
  const Annotation &type = replacement ? *replacement : *declared;
  Object value = type.kind == Kind::Dict   ? Object::dict()
                 : type.kind == Kind::List ? Object::list({})
                                           : Object::tuple({});
  std::vector<TreeDef> trees;
  for (auto [i, child] : llvm::enumerate(type.children)) {
    std::string key = type.keys.empty() ? std::to_string(i) : type.keys[i];
    size_t partner =
        declared && !type.keys.empty() ? llvm::find(declared->keys, key) - declared->keys.begin() : i;
    bool hasPartner = declared && partner < declared->children.size();
    Part result = part(hasPartner ? &declared->children[partner] : nullptr, replacement ? &child : nullptr,
                       path + "." + key);
    addChild(value, key, std::move(result.value));
    trees.push_back(std::move(result.tree));
  }
  return {value, treeOf(value, std::move(trees))};
}

EntryParameters::Part EntryParameters::partFromInputs(const TreeDef &tree, const std::string &path) {
  if (tree.kind() == TreeDef::Kind::Leaf) {
    const Input &input = *options.inputs->find(path);
    if (!input.tensor)
      return {constantFromInputs(Kind::Str, path), TreeDef::none()};
    leaves.push_back({{path, input.tensor->dtype(), {}, place}});
    for (int64_t size : input.tensor->shape())
      leaves.back().type.dims.push_back(std::to_string(size));
    return {};
  }
  static const Annotation open;
  Object value = tree.kind() == TreeDef::Kind::Dict ? Object::dict() : Object::list({});
  std::vector<TreeDef> trees;
  for (size_t i = 0; i < tree.children().size(); ++i) {
    std::string key = tree.keys().empty() ? std::to_string(i) : tree.keys()[i];
    Part result = part(&open, nullptr, path + "." + key);
    addChild(value, key, std::move(result.value));
    trees.push_back(std::move(result.tree));
  }
  return {value, treeOf(value, std::move(trees))};
}

Object EntryParameters::constantFromInputs(Kind kind, const std::string &path) {
  const Input *input = options.inputs ? options.inputs->find(path) : nullptr;
  if (!input)
    scratch.error("`{0}` is a compile-time constant, and has no value; give one, as in `{0}={1}`", path,
                  kind == Kind::Str   ? "text"
                  : kind == Kind::Int ? "3"
                                      : "0.5");
  Object value;
  DType dtype = input->tensor ? input->tensor->dtype() : DType::F64;
  if (kind == Kind::Str ? !input->tensor || input->isLiteral : kind == Kind::Any && !input->tensor)
    value = Object::string(input->text);
  else if (!input->tensor || input->tensor->rank() > 0 || kind == Kind::Str ||
           (kind == Kind::Int && isFloat(dtype)))
    scratch.error("`{}` is declared as {}, but its input is {}", path, Annotation{kind}.str(),
                  input->isLiteral || !input->tensor ? input->text : input->tensor->typeText());
  else
    value = visitDType(dtype, [&](auto zero) {
      auto number = *input->tensor->data<decltype(zero)>();
      return isFloat(dtype) || kind == Kind::Float       ? Object::real(static_cast<double>(number))
             : dtype == DType::Bool && kind == Kind::Any ? Object::boolean(number != zero)
                                                         : Object::integer(static_cast<WideInt>(number));
    });
  options.inputs->remove(path);
  return value;
}

int64_t EntryParameters::axisOf(const Leaf &leaf, size_t index) {
  return static_cast<int64_t>(leaf.type.dims.size() + index) -
         static_cast<int64_t>(leaf.declared->sizes.size());
}

/// Chooses the axis that gives each symbol its value. It prefers a parameter that has not been retyped.
void EntryParameters::chooseBindings() {
  for (bool retyped : {false, true})
    for (auto [number, leaf] : llvm::enumerate(leaves))
      for (size_t i = 0;
           leaf.declared && retyped == (leaf.replacement != nullptr) && i < leaf.declared->sizes.size(); ++i)
        if (const Expr &size = *leaf.declared->sizes[i];
            size.kind == Expr::Kind::Name && names.isFreeSymbol(size.text) && axisOf(leaf, i) >= 0)
          bindings.insert({size.text, {number, axisOf(leaf, i)}});
}

std::optional<std::string> EntryParameters::textOf(const Expr &size, bool isReplacement) {
  auto varies = [&](auto &self, const Expr &e) -> bool {
    if (e.kind == Expr::Kind::Name) {
      Object *parameter = evaluator.scope->find(e.text);
      return parameter ? parameter->isUnset() : e.text == "_" || names.isFreeSymbol(e.text);
    }
    return llvm::any_of(ArrayRef(e.operands).drop_front(e.kind == Expr::Kind::Call),
                        [&](const Expr *operand) { return self(self, *operand); });
  };
  auto isExtremum = [&](const Expr &e) {
    return e.kind == Expr::Kind::Name && (e.text == "min" || e.text == "max") && !bindings.count(e.text);
  };
  auto isPositional = [](const Expr *e) {
    return !llvm::is_contained({Expr::Kind::Starred, Expr::Kind::DoubleStarred, Expr::Kind::Keyword},
                               e->kind);
  };
  bool isWritable = true;
  std::string text = sizeText(size, [&](const Expr &e) -> std::optional<std::string> {
    if (isExtremum(e) || !isWritable)
      return e.text;
    if (!varies(varies, e)) {
      Object value = evaluator.evaluate(e);
      evaluator.moveTo(e.position);
      if (&e != &size && (!value.isNumeric() || isFloat(value.dtype()))) {
        isWritable = false;
        return "";
      }
      int64_t number = toInteger(scratch, value, "a size");
      if (number < 0 && &e == &size)
        scratch.error("a size cannot be negative, but this is {}; `_` is any size", number);
      return number < 0 ? fmt::format("(0 - {})", -number) : std::to_string(number);
    }
    if (e.kind == Expr::Kind::Name) {
      auto *bound = bindings.find(e.text);
      isWritable &= e.text == "_" ? &e == &size
                                  : isReplacement ||
                                        (bound != bindings.end() && !leaves[bound->second.first].replacement);
    } else {
      isWritable &= e.kind == Expr::Kind::Binary
                        ? llvm::is_contained({"+", "-", "*", "//", "%"}, e.text)
                        : e.kind == Expr::Kind::Call && e.operands.size() > 2 && isExtremum(e[0]) &&
                              llvm::all_of(e.operands, isPositional);
    }
    return std::nullopt;
  });
  return isWritable ? std::optional(text) : std::nullopt;
}

void EntryParameters::writeSizes(Leaf &leaf) {
  const Annotation *type = leaf.replacement ? leaf.replacement : leaf.declared;
  if (!type)
    return;
  llvm::SaveAndRestore unplaced(evaluator.hasPlaces, !leaf.replacement);
  scratch.moveTo(leaf.type.loc);
  for (auto [text, size] : llvm::zip(llvm::reverse(leaf.type.dims), llvm::reverse(type->sizes))) {
    std::optional<std::string> written = textOf(*size, leaf.replacement != nullptr);
    if (!written && leaf.replacement)
      scratch.error("cannot retype `{}` to {}: sizes are built from `+ - * // % min max`", leaf.type.path,
                    type->str());
    text = written.value_or("_");
  }
}

static void fillLeaves(Object &value, ValueRange &tensors) {
  if (value.isUnset()) {
    value = tensors.front();
    tensors = tensors.drop_front();
  } else if (value.isContainer()) {
    for (Object &item : value.editItems())
      fillLeaves(item, tensors);
  }
}

std::vector<Object> EntryParameters::begin(Builder &builder, StringRef name) const {
  ValueRange tensors = builder.beginFunction(
      name, trees, llvm::map_to_vector(leaves, [](const Leaf &leaf) { return leaf.type; }));
  std::vector<Object> arguments;
  for (const std::optional<Object> &value : values) {
    arguments.push_back(value.value_or(Object()));
    if (value)
      fillLeaves(arguments.back(), tensors);
  }
  return arguments;
}

void EntryParameters::bindSymbols(Evaluator &body, AnnotationChecker &checker) const {
  ValueRange tensors = entryOf(body.builder.module()).getBody().getArguments();
  for (auto [symbol, source] : bindings) {
    const Leaf &leaf = leaves[source.first];
    body.builder.moveTo(leaf.type.loc);
    bool keepsName = leaf.type.dims[source.second] == symbol;
    checker.bind(
        symbol,
        Object(body.builder.dim(tensors[source.first], source.second, keepsName ? symbol : ""), true));
  }
  for (auto [leaf, tensor] : llvm::zip_equal(leaves, tensors))
    for (size_t i = 0; leaf.declared && !leaf.replacement && i < leaf.declared->sizes.size(); ++i)
      if (const Expr &size = *leaf.declared->sizes[i];
          size.text != "_" && leaf.type.dims[axisOf(leaf, i)] == "_")
        checker.expectSize(*leaf.declared, size, tensor, axisOf(leaf, i), leaf.type.path);
  for (auto [parameter, value, annotation] : llvm::zip_equal(definition.parameters, values, annotations)) {
    Object argument = body.scope->variables[parameter.name];
    if (!value && !argument.is(Object::Kind::None)) {
      argument = checker.accept(annotation, argument, parameter.name);
      body.scope->variables[parameter.name] = argument;
    }
  }
}

} // namespace cofactor
