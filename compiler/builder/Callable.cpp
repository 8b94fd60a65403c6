#include "compiler/builder/Callable.h"

#include "compiler/builder/Remedies.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Operators.h"

namespace cofactor {

using Role = ast::Parameter::Kind;

void TensorRewriter::rewrite(Object &object) {
  if (object.isTensor())
    object = Object(replace(object.tensor()), object.isWeak())
                 .withWeakFlag(object.weakFlag() ? replace(object.weakFlag()) : nullptr);
  else if (object.hasItems())
    for (Object &item : object.editItems())
      rewrite(item);
  else if (object.is(Object::Kind::Function) && isNew(&object.callable()))
    object.callable().rewriteCaptures(*this);
}

Object call(Builder &builder, const Object &callee, Arguments arguments) {
  if (callee.is(Object::Kind::Function))
    return callee.callable().call(builder, std::move(arguments));
  if (!callee.is(Object::Kind::DType))
    builder.error("{} cannot be called{}", builder.describe(callee),
                  callee.isNumeric() ? "; a product needs `*`, and an index square brackets" : "");
  Object input =
      bindArguments(builder, nameOf(callee.dtype()), parseParameterSpecs("x"), std::move(arguments))[0];
  if (callee.dtype() == DType::Bool && !(input.isTensor() && input.rank() > 0))
    return pythonBool(builder, input);
  return toTensor(builder, input, callee.dtype());
}

Object makeFunction(std::string name, std::vector<Object> captures, FunctionBody body) {
  struct Made : Callable {
    StringRef name() const override { return title; }
    Object call(Builder &builder, Arguments arguments) override {
      Builder::Nesting nesting(builder);
      return body(builder, captures, std::move(arguments));
    }
    void rewriteCaptures(TensorRewriter &rewriter) override {
      for (Object &capture : captures)
        rewriter.rewrite(capture);
    }
    std::string title;
    std::vector<Object> captures;
    FunctionBody body;
  };
  auto function = std::make_shared<Made>();
  function->title = std::move(name);
  function->captures = std::move(captures);
  function->body = std::move(body);
  return Object::function(std::move(function));
}

SmallVector<ParameterSpec> parseParameterSpecs(StringRef text) {
  SmallVector<ParameterSpec> specs;
  Role role = Role::Ordinary;
  while (!text.empty()) {
    auto [name, rest] = text.split(", ");
    text = rest;
    if (name.consume_front("*")) {
      specs.push_back({name, Role::Rest, true});
      role = Role::KeywordOnly;
    } else {
      bool isOptional = name.consume_back("?");
      specs.push_back({name, role, isOptional});
    }
  }
  return specs;
}

static bool takesKeyword(const ParameterSpec &parameter) {
  return parameter.kind == Role::Ordinary || parameter.kind == Role::KeywordOnly;
}

[[noreturn]] static void refuseKeyword(Builder &builder, StringRef function,
                                       ArrayRef<ParameterSpec> parameters, StringRef keyword) {
  std::vector<std::string> names;
  for (const ParameterSpec &parameter : parameters)
    if (takesKeyword(parameter))
      names.push_back(parameter.name.str());
  std::string remedy = remedyForKeyword(keyword, names);
  if (remedy.empty() && !names.empty())
    remedy = fmt::format("; it takes `{}`", fmt::join(names, "`, `"));
  builder.error("`{}` has no keyword argument `{}`{}", function, keyword, remedy);
}

std::vector<Object> bindArguments(Builder &builder, StringRef function, ArrayRef<ParameterSpec> parameters,
                                  Arguments arguments) {
  std::vector<Object> bound(parameters.size());
  std::vector<Object> &positional = arguments.positional;
  size_t used = 0;
  Object *otherKeywords = nullptr;
  for (auto [parameter, slot] : llvm::zip_equal(parameters, bound)) {
    if (parameter.kind == Role::Rest) {
      slot = Object::tuple({positional.begin() + used, positional.end()});
      used = positional.size();
    } else if (parameter.kind == Role::RestKeywords) {
      otherKeywords = &(slot = Object::dict());
    } else if (parameter.kind != Role::KeywordOnly && used < positional.size()) {
      slot = std::move(positional[used++]);
    }
  }
  if (used < positional.size())
    builder.error("`{}` takes at most {}, but got {}", function, countOf(used, "positional argument"),
                  positional.size());

  for (auto &[keyword, argument] : arguments.keywords) {
    auto *found = llvm::find_if(parameters,
                                [&](const ParameterSpec &p) { return p.name == keyword && takesKeyword(p); });
    bool isKnown = found != parameters.end();
    if (!isKnown && !otherKeywords)
      refuseKeyword(builder, function, parameters, keyword);
    if (isKnown ? !bound[found - parameters.begin()].isUnset() : otherKeywords->find(keyword) != nullptr)
      builder.error("`{}` got two values for `{}`", function, keyword);
    if (isKnown)
      bound[found - parameters.begin()] = std::move(argument);
    else
      otherKeywords->set(keyword, std::move(argument));
  }
  for (auto [parameter, slot] : llvm::zip_equal(parameters, bound))
    if (slot.isUnset() && !parameter.isOptional)
      builder.error("`{}` needs the argument `{}`", function, parameter.name);
  return bound;
}

} // namespace cofactor
