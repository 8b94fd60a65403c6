// Conditions on symbolic sizes, such as `m == n or m == 1`, and the error messages that report a failed one.
#pragma once

#include "dialects/size/SizeFacts.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace cofactor {

using SymbolNames = std::function<std::string(SymbolId)>;

struct Condition {
  enum class Kind : uint8_t { Equal, NotEqual, LessEqual, All, Any };
  Kind kind = Kind::All;
  Size lhs, rhs;
  /// Of All and Any. With none, they are true and false.
  std::vector<Condition> parts;

  static Condition equal(Size a, Size b) { return {Kind::Equal, std::move(a), std::move(b), {}}; }
  static Condition notEqual(Size a, Size b) { return {Kind::NotEqual, std::move(a), std::move(b), {}}; }
  static Condition lessEqual(Size a, Size b) { return {Kind::LessEqual, std::move(a), std::move(b), {}}; }
  static Condition all(std::vector<Condition> parts) { return {Kind::All, 0, 0, std::move(parts)}; }
  static Condition any(std::vector<Condition> parts) { return {Kind::Any, 0, 0, std::move(parts)}; }

  bool isComparison() const { return kind != Kind::All && kind != Kind::Any; }
  size_t nodeCount() const;
  bool anySymbol(const std::function<bool(SymbolId)> &predicate) const;
  Condition negated() const;
  /// An equivalent condition without the parts that the facts decide.
  Condition simplified(const SizeFacts &facts) const;
  Truth decide(const SizeFacts &facts) const;
  /// Adds as much of the condition as facts can hold.
  void assume(SizeFacts &facts) const;
  std::string str(const SymbolNames &names) const;
};

/// Text with sizes in it, which show as expressions at compile time and as numbers at run time.
class Message {
public:
  Message &operator<<(llvm::StringRef text);
  Message &operator<<(const char *text) { return *this << llvm::StringRef(text); }
  Message &operator<<(const std::string &text) { return *this << llvm::StringRef(text); }
  Message &operator<<(const Size &size);
  Message &operator<<(const Message &other);

  std::string str(const SymbolNames &names) const;
  /// The text with `{0}`, `{1}`, ... for sizes(), and its own braces doubled.
  std::string format() const;
  const std::vector<Size> &sizes() const { return values; }

  /// The reverse of format(), with `argument(i)` in place of `{i}`.
  static Message fromFormat(llvm::StringRef format, llvm::function_ref<Message(size_t)> argument);

private:
  /// One more than `values`, which stand between them.
  std::vector<std::string> texts = {""};
  std::vector<Size> values;
};

} // namespace cofactor
