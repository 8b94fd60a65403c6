// A value of the language: a tensor of the graph, or something that exists only at compile time.
#pragma once

#include "compiler/syntax/Source.h"
#include "dialects/cof/Cof.h"

namespace cofactor {

class Callable;

/// Cheap to copy, and a change never shows through another copy.
class Object {
public:
  enum class Kind : uint8_t {
    /// No value: an argument that was left out, or a variable that is not assigned. text() may say why.
    Unset,
    None,
    Ellipsis,
    Bool,
    Int,
    Float,
    Tensor,
    String,
    DType,
    Function,
    /// text() is the key under which it was loaded.
    Module,
    Tuple,
    List,
    Dict,
    /// Start, stop and step.
    Slice,
    Range,
    /// Views of their items, at least one of which is iterated at run time.
    Zip,
    Enumerate,
    Reversed,
    /// An f-string with tensors in it. Its items are strings and tensors.
    Text,
  };

  Object() = default;
  /// A weak tensor is a bool, i64 or f64 scalar that promotes like a Python number.
  Object(Value tensor, bool weak = false) : tag(Kind::Tensor), weak(weak), value(tensor) {}
  static Object unset(std::string reason) { return withText(Kind::Unset, std::move(reason)); }
  static Object none() { return Object(Kind::None); }
  static Object ellipsis() { return Object(Kind::Ellipsis); }
  static Object boolean(bool truth);
  static Object integer(WideInt number);
  static Object real(double number);
  static Object string(std::string text) { return withText(Kind::String, std::move(text)); }
  static Object dtype(DType dtype);
  static Object function(std::shared_ptr<Callable> callable);
  static Object module(std::string key) { return withText(Kind::Module, std::move(key)); }
  static Object compound(Kind kind, std::vector<Object> items);
  static Object tuple(std::vector<Object> items) { return compound(Kind::Tuple, std::move(items)); }
  static Object list(std::vector<Object> items) { return compound(Kind::List, std::move(items)); }
  static Object dict() { return compound(Kind::Dict, {}); }

  Kind kind() const { return tag; }
  bool is(Kind kind) const { return tag == kind; }
  bool isUnset() const { return tag == Kind::Unset; }
  /// Left out, or None.
  bool isAbsent() const { return tag == Kind::Unset || tag == Kind::None; }
  bool isTensor() const { return tag == Kind::Tensor; }
  /// A bool, an int or a float that is known at compile time.
  bool isConstant() const { return tag >= Kind::Bool && tag <= Kind::Float; }
  bool isNumeric() const { return isConstant() || isTensor(); }
  bool isWeak() const { return isConstant() || (isTensor() && weak); }
  bool isSequence() const { return tag == Kind::Tuple || tag == Kind::List; }
  /// A node of a tree.
  bool isContainer() const { return isSequence() || tag == Kind::Dict; }
  bool hasItems() const { return tag >= Kind::Tuple; }

  Value tensor() const { return value; }
  /// For a scalar that got its narrow integer dtype from a join, a run-time bool that says whether Python
  /// would have a plain integer here. It is null for any other object. See JoinedIntegers.h.
  Value weakFlag() const { return isWeakAtRunTime; }
  Object withWeakFlag(Value flag) const;
  /// The rank of a tensor, and 0 for a constant.
  int64_t rank() const { return isTensor() ? rankOf(value) : 0; }
  /// The dtype of a tensor or a constant, or the one that a DType names.
  DType dtype() const { return isTensor() ? dtypeOf(value) : element; }
  /// The value of a Bool or an Int.
  WideInt integer() const { return whole; }
  /// The value of any constant.
  double real() const { return tag == Kind::Float ? fraction : static_cast<double>(whole); }
  const std::string &text() const;
  Callable &callable() const { return *contents->callable; }
  const std::vector<Object> &items() const { return contents->items; }
  const Object &operator[](size_t index) const { return contents->items[index]; }
  size_t size() const { return contents->items.size(); }
  /// A dict's keys, one for each item.
  const std::vector<std::string> &keys() const { return contents->keys; }
  const Object *find(StringRef key) const;

  /// A container's text is a mark that its copies keep. On a tuple it names the items, with spaces between.
  void setText(std::string text) { edit().text = std::move(text); }
  std::vector<Object> &editItems() { return edit().items; }
  void set(StringRef key, Object item);
  void erase(StringRef key);

  /// Whether the two are the same compile-time value, or the same value of the graph. It does not compare
  /// items.
  bool isIdentical(const Object &other) const;

private:
  struct Contents {
    std::string text;
    std::vector<Object> items;
    std::vector<std::string> keys;
    std::shared_ptr<Callable> callable;
  };

  explicit Object(Kind kind) : tag(kind) {}
  static Object withText(Kind kind, std::string text);
  Contents &edit();

  Kind tag = Kind::Unset;
  bool weak = false;
  DType element = DType::F64;
  double fraction = 0;
  WideInt whole = 0;
  Value value, isWeakAtRunTime;
  std::shared_ptr<Contents> contents;
};

} // namespace cofactor
