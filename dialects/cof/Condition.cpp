#include "dialects/cof/Condition.h"

#include "dialects/cof/Diagnostics.h"

#include "llvm/ADT/STLExtras.h"

namespace cofactor {

size_t Condition::nodeCount() const {
  size_t count = 1;
  for (const Condition &part : parts)
    count += part.nodeCount();
  return count;
}

bool Condition::anySymbol(const std::function<bool(SymbolId)> &predicate) const {
  return lhs.anySymbol(predicate) || rhs.anySymbol(predicate) ||
         llvm::any_of(parts, [&](const Condition &part) { return part.anySymbol(predicate); });
}

Condition Condition::negated() const {
  if (isComparison())
    return kind == Kind::Equal      ? notEqual(lhs, rhs)
           : kind == Kind::NotEqual ? equal(lhs, rhs)
                                    : lessEqual(rhs + 1, lhs);
  Condition result = kind == Kind::All ? any({}) : all({});
  for (const Condition &part : parts)
    result.parts.push_back(part.negated());
  return result;
}

static Truth opposite(Truth truth) {
  return truth == Truth::Unknown ? truth : truth == Truth::True ? Truth::False : Truth::True;
}

Truth Condition::decide(const SizeFacts &facts) const {
  if (kind == Kind::LessEqual)
    return facts.isLessEqual(lhs, rhs);
  if (isComparison())
    return kind == Kind::Equal ? facts.isEqual(lhs, rhs) : opposite(facts.isEqual(lhs, rhs));
  Truth decisive = kind == Kind::Any ? Truth::True : Truth::False;
  Truth result = opposite(decisive);
  for (const Condition &part : parts) {
    Truth truth = part.decide(facts);
    if (truth == decisive)
      return truth;
    if (truth == Truth::Unknown)
      result = truth;
  }
  return result;
}

Condition Condition::simplified(const SizeFacts &facts) const {
  if (Truth truth = decide(facts); truth != Truth::Unknown)
    return truth == Truth::True ? all({}) : any({});
  if (isComparison())
    return {kind, facts.simplify(lhs), facts.simplify(rhs), {}};
  Condition result{kind, 0, 0, {}};
  for (const Condition &part : parts)
    if (part.decide(facts) == Truth::Unknown)
      result.parts.push_back(part.simplified(facts));
  return result.parts.size() == 1 ? Condition(result.parts.front()) : result;
}

void Condition::assume(SizeFacts &facts) const {
  if (kind == Kind::Equal) {
    facts.assumeEqual(lhs, rhs);
  } else if (kind == Kind::LessEqual) {
    facts.assumeLessEqual(lhs, rhs);
  } else if (kind == Kind::NotEqual) {
    if (facts.isLessEqual(lhs, rhs) == Truth::True)
      facts.assumeLessEqual(lhs + 1, rhs);
    else if (facts.isLessEqual(rhs, lhs) == Truth::True)
      facts.assumeLessEqual(rhs + 1, lhs);
  } else if (kind == Kind::All) {
    for (const Condition &part : parts)
      part.assume(facts);
  }
}

std::string Condition::str(const SymbolNames &names) const {
  if (isComparison()) {
    auto isNegated = [](const Size &size) {
      return llvm::all_of(size.terms(), [](const SizeTerm &term) { return term.coefficient < 0; });
    };
    // `-n <= -1` reads better as `n >= 1`.
    if (isNegated(lhs) && isNegated(rhs) && !(lhs.terms().empty() && rhs.terms().empty()))
      return Condition{kind, -rhs, -lhs, {}}.str(names);
    bool swapped = lhs.constant().has_value();
    const char *sign = kind == Kind::Equal      ? " == "
                       : kind == Kind::NotEqual ? " != "
                       : swapped                ? " >= "
                                                : " <= ";
    return (swapped ? rhs : lhs).str(names) + sign + (swapped ? lhs : rhs).str(names);
  }
  std::string text;
  for (const Condition &part : parts) {
    if (!text.empty())
      text += kind == Kind::All ? " and " : " or ";
    text += part.isComparison() ? part.str(names) : "(" + part.str(names) + ")";
  }
  return !text.empty() ? text : kind == Kind::All ? "True" : "False";
}

Message &Message::operator<<(llvm::StringRef text) {
  texts.back() += text;
  return *this;
}

Message &Message::operator<<(const Size &size) {
  if (auto constant = size.constant())
    return *this << std::to_string(*constant);
  values.push_back(size);
  texts.emplace_back();
  return *this;
}

Message &Message::operator<<(const Message &other) {
  for (size_t i = 0; i < other.values.size(); ++i)
    *this << other.texts[i] << other.values[i];
  return *this << other.texts.back();
}

std::string Message::str(const SymbolNames &names) const {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i)
    text += texts[i] + values[i].str(names);
  return text + texts.back();
}

std::string Message::format() const {
  std::string text;
  for (size_t i = 0; i < texts.size(); ++i) {
    text += doubleBraces(texts[i]);
    if (i < values.size())
      text += "{" + std::to_string(i) + "}";
  }
  return text;
}

Message Message::fromFormat(llvm::StringRef format, llvm::function_ref<Message(size_t)> argument) {
  Message message;
  while (!format.empty()) {
    llvm::StringRef rest = format;
    size_t index = 0;
    if (rest.consume_front("{") && !rest.consumeInteger(10, index) && rest.consume_front("}")) {
      message << argument(index);
      format = rest;
      continue;
    }
    message << format.take_front();
    format = format.drop_front(format.starts_with("{{") || format.starts_with("}}") ? 2 : 1);
  }
  return message;
}

} // namespace cofactor
