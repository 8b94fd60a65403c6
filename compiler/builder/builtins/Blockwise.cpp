// `blockwise`: a function broadcast over leading dimensions, with core ranks from annotations or a signature.
#include "compiler/builder/ControlFlow.h"
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Text.h"
#include "compiler/builder/Trees.h"
#include "compiler/builder/builtins/Natives.h"
#include "compiler/syntax/Parser.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Args = NativeTable::Args;
using ast::Expr;

/// A gufunc signature such as `(m,n),(p,q)->(m*p,n*q)`.
class CoreSignature {
public:
  CoreSignature(Builder &builder, StringRef text) : builder(builder), text(text) {
    auto [left, right] = text.split("->");
    inputs = parseGroups(left);
    outputs = parseGroups(right);
  }

  Object ranks(const Arguments &arguments) const {
    if (arguments.positional.size() != inputs.size())
      builder.error("the signature \"{}\" is for {}, but got {}", text, countOf(inputs.size(), "argument"),
                    arguments.positional.size());
    std::vector<Object> all;
    all.reserve(inputs.size());
    for (const Expr *group : inputs)
      all.push_back(Object::integer(group->operands.size()));
    return Object::tuple(std::move(all));
  }

  void checkArguments(Args arguments) { check(inputs, arguments, "argument"); }

  void checkResult(const Object &result) {
    Args results = result.isSequence() ? ArrayRef(result.items()) : ArrayRef(result);
    if (results.size() != outputs.size())
      builder.error("the signature \"{}\" has {}, but the function gives {}", text,
                    countOf(outputs.size(), "result"), results.size());
    check(outputs, results, "result");
  }

private:
  [[noreturn]] void refuse() const {
    builder.error("\"{}\" is not a signature; write one like \"(m,n),(n)->(m)\"", text);
  }

  /// With square brackets for the outer round ones, each side is a Python list of lists.
  std::vector<const Expr *> parseGroups(StringRef side) {
    std::string source = "[";
    int depth = 0;
    for (char c : side) {
      depth -= c == ')';
      source += depth == 0 && c == '(' ? '[' : depth == 0 && c == ')' ? ']' : c;
      depth += c == '(';
    }
    try {
      const Expr &groups = parseExpression(source + "]", syntax);
      auto isList = [](const Expr *group) { return group->kind == Expr::Kind::List; };
      if (isList(&groups) && !groups.operands.empty() && llvm::all_of(groups.operands, isList))
        return groups.operands;
    } catch (const SyntaxError &) {
      refuse();
    }
    refuse();
  }

  Object evaluate(const Expr &size) {
    if (size.kind == Expr::Kind::Integer)
      return Object::integer(size.integer);
    if (size.kind == Expr::Kind::Name && !symbols.count(size.text))
      builder.error("`{}` stands alone nowhere in the signature \"{}\"", size.text, text);
    if (size.kind == Expr::Kind::Name)
      return symbols[size.text];
    if (size.kind == Expr::Kind::Binary)
      return binary(builder, size.text, evaluate(size[0]), evaluate(size[1]));
    if (size.kind != Expr::Kind::Call || size.operands.size() != 3 ||
        (size[0].text != "min" && size[0].text != "max"))
      refuse();
    return elementwise(builder, size[0].text + "imum", {evaluate(size[1]), evaluate(size[2])});
  }

  void check(ArrayRef<const Expr *> groups, Args values, StringRef role) {
    for (auto [i, group, value] : llvm::enumerate(groups, values)) {
      if (!value.isNumeric() || value.rank() != static_cast<int64_t>(group->operands.size()))
        builder.error("the signature \"{}\" gives {} {} {}, but it is {}", text, role, i,
                      countOf(group->operands.size(), "core dimension"), builder.describe(value));
      for (auto [axis, size] : llvm::enumerate(group->operands))
        if (size->kind == Expr::Kind::Name && !symbols.count(size->text))
          symbols[size->text] = sizeOfAxis(builder, value.tensor(), axis);
    }
    for (auto [i, group, value] : llvm::enumerate(groups, values)) {
      for (auto [axis, size] : llvm::enumerate(group->operands)) {
        if (size->text == "_")
          continue;
        Object wanted = evaluate(*size);
        builder.check(binary(builder, "==", sizeOfAxis(builder, value.tensor(), axis), wanted),
                      {Object::string(fmt::format("by the signature \"{}\", core axis {} of {} {} has size ",
                                                  text, axis, role, i)),
                       wanted, Object::string(", but that is "), value});
      }
    }
  }

  Builder &builder;
  StringRef text;
  ast::File syntax;
  std::vector<const Expr *> inputs, outputs;
  llvm::StringMap<Object> symbols;
};

Object callBlockwise(Builder &builder, Args captures, Arguments arguments) {
  Builder::Call frame(builder, "blockwise", true);
  const Object &function = captures[0];
  std::optional<CoreSignature> signature;
  if (!captures[1].isAbsent())
    signature.emplace(builder, captures[1].text());

  // Keyword arguments follow the others. A signature says nothing of them, so with one they are passed as
  // they are.
  size_t positionalCount = arguments.positional.size();
  std::vector<Object> inputs = arguments.positional, coreRanks;
  if (signature)
    coreRanks = signature->ranks(arguments).items();
  for (size_t i = 0; i < positionalCount && !signature; ++i)
    coreRanks.push_back(function.callable().coreRanks(builder, i, ""));
  for (auto &[keyword, argument] : arguments.keywords) {
    if (signature)
      break;
    inputs.push_back(argument);
    coreRanks.push_back(function.callable().coreRanks(builder, 0, keyword));
  }

  SmallVector<int64_t> batchRanks;
  for (auto [i, input, ranks] : llvm::enumerate(inputs, coreRanks)) {
    if (ranks.is(Kind::Int) && input.isSequence())
      input = toNumeric(builder, input);
    mapWithPrefix(
        builder, input, ranks, "the annotation", [&, i = i](const Object &leaf, const Object &rank) {
          batchRanks.push_back(leaf.rank() - static_cast<int64_t>(rank.integer()));
          if (batchRanks.back() < 0)
            builder.error("argument {} of `{}` needs at least {}, but is {}", i, function.callable().name(),
                          countOf(rank.integer(), "dimension"), builder.describe(leaf));
          return leaf;
        });
  }

  auto callOnce = [&](const Object &elements) {
    Arguments core = arguments;
    for (auto [i, element] : llvm::enumerate(elements.items()))
      (i < positionalCount ? core.positional[i] : core.keywords[i - positionalCount].second) = element;
    if (signature)
      signature->checkArguments(core.positional);
    Object result = call(builder, function, std::move(core));
    if (signature)
      signature->checkResult(result);
    return result;
  };
  if (llvm::all_of(batchRanks, [](int64_t rank) { return rank == 0; }))
    return callOnce(Object::tuple(inputs));
  return mapOverBatch(builder, Object::tuple(inputs), batchRanks, false, callOnce);
}

} // namespace

void defineBlockwise(NativeTable &table) {
  table.define("blockwise", "f, signature?", [](Builder &builder, Args a) {
    if (!a[0].is(Kind::Function))
      builder.error("the first argument must be a function, but is {}; write `blockwise(f, signature)`",
                    builder.describe(a[0]));
    if (!a[1].isAbsent())
      CoreSignature(builder, toString(builder, a[1], "the signature"));
    return makeFunction(a[0].callable().name().str(), {a[0], a[1]}, callBlockwise);
  });
}

} // namespace cofactor
