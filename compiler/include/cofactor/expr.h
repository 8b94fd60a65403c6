// Expressions: the values of the language, built from C++.
#pragma once

#include "cofactor/callback.h"
#include "cofactor/export.h"
#include "cofactor/signature.h"

#include <array>
#include <concepts>
#include <functional>
#include <utility>

#if __has_builtin(__builtin_COLUMN)
#define COF_COLUMN __builtin_COLUMN()
#else
#define COF_COLUMN 1
#endif

namespace cofactor {

class Expr;
struct ExprNode;
struct Operand;

/// A dtype and the sizes, as `f64[4*p, 6]`.
using Type = LeafType;

/// Where the host wrote something, for messages. Made as a default argument, it is the place of the call.
struct Place {
  Place(const char *file = __builtin_FILE(), unsigned line = __builtin_LINE(), unsigned column = COF_COLUMN)
      : file(file), line(line), column(column) {}

  const char *file;
  unsigned line, column;
};

/// A declared size: a number, a symbol, an expression such as `m*n`, or `_`.
struct Dim {
  template <std::integral T>
  Dim(T size) : text(std::to_string(size)) {}
  Dim(const char *text) : text(text) {}
  Dim(std::string text) : text(std::move(text)) {}

  std::string text;
};

namespace detail {

/// The call operators of a function. The first five arguments may be lists in braces.
template <typename Self>
struct Calls {
  Expr operator()() const;
  Expr operator()(const Operand &a) const;
  Expr operator()(const Operand &a, const Operand &b) const;
  Expr operator()(const Operand &a, const Operand &b, const Operand &c) const;
  Expr operator()(const Operand &a, const Operand &b, const Operand &c, const Operand &d) const;
  template <typename... More>
  Expr operator()(const Operand &a, const Operand &b, const Operand &c, const Operand &d, const Operand &e,
                  const More &...more) const;
};

template <typename F, size_t... I>
constexpr bool takes(std::index_sequence<I...>) {
  return std::is_invocable_v<const F &, decltype((void)I, std::declval<const Expr &>())...>;
}

constexpr size_t mostParameters = 8;

template <typename F, size_t N = 0>
constexpr bool isCallback() {
  if constexpr (N > mostParameters)
    return false;
  else if constexpr (takes<F>(std::make_index_sequence<N>()))
    return true;
  else
    return isCallback<F, N + 1>();
}

} // namespace detail

/// A builtin of the language, by its name. cofactor/builtins.h has one for each.
struct Builtin : detail::Calls<Builtin> {
  constexpr explicit Builtin(const char *name) : name(name) {}

  /// `kron`, or a function of the standard library such as `tree.map`.
  const char *name;
};

/// A tensor, a tree of them, a compile-time constant or a function. It never changes, copies are cheap, and
/// any thread may use it. Whatever makes one infers its shape at once, and throws Error if that finds a
/// fault.
class [[nodiscard, gnu::visibility("default")]] Expr : public detail::Calls<Expr> {
public:
  using Callback = std::function<Expr(const std::vector<Expr> &)>;

  /// `None`.
  Expr();
  COF_ASSIGNS_TO_VARIABLES(Expr);
  /// Numbers are weak, as in the language.
  template <typename T>
    requires std::is_arithmetic_v<T>
  Expr(T number)
      : Expr(std::is_same_v<T, bool>       ? ofBool(number != 0)
             : std::is_floating_point_v<T> ? ofReal(static_cast<double>(number))
                                           : ofInteger(static_cast<uint64_t>(number), std::is_signed_v<T>)) {}
  Expr(const char *text) : Expr(std::string(text)) {}
  Expr(const std::string &text);
  Expr(DType dtype);
  /// A constant. The elements are copied.
  Expr(const Tensor &tensor);
  Expr(const Builtin &builtin);
  /// A function of up to eight Exprs. It runs while an expression that calls it is made, and that expression
  /// replays what it did from then on. Only one that has asked for the type or the value of an Expr runs
  /// again, for arguments of other types. That is an error if it refers to variables of the thread that made
  /// it.
  template <typename F>
    requires(!std::derived_from<F, detail::Calls<Expr>> && !std::is_same_v<F, Builtin> &&
             !std::is_same_v<F, Operand> && detail::isCallback<F>())
  Expr(F f) : Expr(ofLambda(std::move(f))) {}
  /// The same, for any number of arguments. What it refers to must stay as it is if it may run again.
  static Expr function(Callback callback);
  /// A function whose arguments may have keywords, for a host in another language. It runs once for each
  /// combination of argument types, whichever expression calls it.
  static Expr functionWithKeywords(std::function<Expr(const std::vector<Operand> &)> callback);

  /// A Number is known at compile time. Other is a slice, a range and the like.
  enum class Kind : uint8_t { None, Number, String, DType, Tensor, Tuple, List, Dict, Function, Other };
  Kind kind() const;
  /// The value of a number or a string, the name of a dtype, or the value of a scalar that the known sizes
  /// decide. For anything else it is None.
  Metadata known() const;
  /// Whether it promotes like a Python number.
  bool isWeak() const;
  /// A label on a container, which its copies and the results of transforms keep. On a tuple, the words
  /// before any `@` name the items. Loops and branches refuse to mix containers whose marks differ after the
  /// `@`.
  std::string mark() const;
  Expr withMark(const std::string &mark) const;

  /// These three are for a tensor or a number.
  Type type() const;
  DType dtype() const { return type().dtype; }
  size_t rank() const { return type().dims.size(); }
  /// The structure, with a leaf for each tensor and number.
  TreeDef tree() const;
  /// The items of a tuple or a list, or the values of a dict.
  std::vector<Expr> items() const;
  /// The same, for `auto [q, r] = qr(a).unpack<2>()`.
  template <size_t N>
  std::array<Expr, N> unpack() const {
    std::vector<Expr> all = items();
    requireCount(N, all.size(), "items");
    std::array<Expr, N> result;
    std::copy(all.begin(), all.end(), result.begin());
    return result;
  }

  /// The sizes are expressions even where they are known, so replace() updates them with this tensor.
  Expr shape(Place place = {}) const { return attribute("shape", place); }
  Expr shape(int axis, Place place = {}) const;
  Expr T(Place place = {}) const { return attribute("T", place); }
  Expr mT(Place place = {}) const { return attribute("mT", place); }
  Expr attribute(const std::string &name, Place place = {}) const;
  /// Python's subscript. Several indices go in braces: `x[{slice(), 0}]`.
  Expr operator[](const Operand &index) const;
  /// The value after `x[index] = value`.
  Expr with(const Operand &index, const Operand &value) const;
  Expr call(const std::vector<Operand> &arguments) const;

  /// `op` is spelt as in Python, which also gives `//`, `**` and `@`.
  static Expr binary(const char *op, const Operand &a, const Operand &b);
  static Expr unary(const char *op, const Operand &a);

#define COF_OPERATOR(op)                                                                                     \
  friend Expr operator op(const Operand &a, const Operand &b) { return binary(#op, a, b); }
  COF_OPERATOR(+)
  COF_OPERATOR(-)
  COF_OPERATOR(*)
  COF_OPERATOR(/)
  COF_OPERATOR(%)
  COF_OPERATOR(&)
  COF_OPERATOR(|)
  COF_OPERATOR(^)
  COF_OPERATOR(<<)
  COF_OPERATOR(>>)
  COF_OPERATOR(<)
  COF_OPERATOR(<=)
  COF_OPERATOR(>)
  COF_OPERATOR(>=)
  COF_OPERATOR(==)
  COF_OPERATOR(!=)
#undef COF_OPERATOR
  friend Expr operator-(const Operand &a) { return unary("-", a); }
  friend Expr operator~(const Operand &a) { return unary("~", a); }
  Expr &operator+=(const Operand &other) &;
  Expr &operator-=(const Operand &other) &;
  Expr &operator*=(const Operand &other) &;
  Expr &operator/=(const Operand &other) &;

  /// Whether the two are copies of one expression.
  bool isSameAs(const Expr &other) const { return node == other.node; }

private:
  friend struct ExprNode;
  explicit Expr(std::shared_ptr<const ExprNode> node) : node(std::move(node)) {}
  static Expr ofBool(bool truth);
  static Expr ofInteger(uint64_t bits, bool isSigned);
  static Expr ofReal(double number);
  static void requireCount(size_t wanted, size_t count, const char *what);

  /// Whether some word of `closure` is an address on this thread's stack, outside `closure` itself.
  static bool refersToLocals(const void *closure, size_t bytes);
  static Expr function(Callback callback, bool refersToLocals);

  template <typename F>
  static Expr ofLambda(F f) {
    bool refers = false;
    // A std::function hides its closure.
    if constexpr (requires { f.target_type(); })
      refers = true;
    else if constexpr (std::is_class_v<F>)
      refers = refersToLocals(std::addressof(f), sizeof f);
    return function([f = std::move(f)](const std::vector<Expr> &all) { return spread(f, all); }, refers);
  }

  template <typename F, size_t N = 0>
  static Expr spread(const F &f, const std::vector<Expr> &all) {
    if constexpr (detail::takes<F>(std::make_index_sequence<N>())) {
      requireCount(N, all.size(), "arguments");
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return Expr(f(all[I]...));
      }(std::make_index_sequence<N>());
    } else {
      return spread<F, N + 1>(f, all);
    }
  }

  std::shared_ptr<const ExprNode> node;
};

COF_API Expr tuple(const std::vector<Expr> &items);
COF_API Expr list(const std::vector<Expr> &items);
COF_API Expr dict(const std::vector<std::pair<std::string, Expr>> &items);
/// `start:stop:step`. Each may be None.
COF_API Expr slice(const Expr &start = {}, const Expr &stop = {}, const Expr &step = {});
/// `...`.
COF_API Expr ellipsis();

/// An argument, with the place where it was written. A list in braces is a tuple.
struct Operand {
  template <std::convertible_to<Expr> T>
  Operand(const T &value, Place place = {}) : value(value), place(place) {}
  Operand(std::initializer_list<Expr> items, Place place = {}) : value(tuple(items)), place(place) {}

  Expr value;
  Place place;
  /// Empty for an argument that goes by position.
  std::string keyword;
};

/// A keyword argument: `sum(x, kw("axis", 0))`.
inline Operand kw(std::string keyword, Operand argument) {
  argument.keyword = std::move(keyword);
  return argument;
}

/// A parameter of a function that is still to be compiled.
COF_API Expr input(const std::string &name, DType dtype, const std::vector<Dim> &dims = {}, Place place = {});
/// A parameter that is a tree, with a type for each leaf.
COF_API Expr input(const std::string &name, const TreeDef &tree, const std::vector<Type> &leaves,
                   Place place = {});

/// `value`, computed after each of `steps` in order. A graph keeps only what its outputs depend on, so this
/// is how a host keeps the checks and prints of expressions whose values it does not use.
COF_API Expr after(const std::vector<Expr> &steps, const Expr &value);

/// The inputs that `output` depends on, in the order in which they were made.
COF_API std::vector<Expr> inputsOf(const Expr &output);

using Replacements = std::vector<std::pair<Expr, Expr>>;
/// `output` as it would be with other values in the place of some inputs or inner values. Every shape is
/// inferred again, so the new values may have other shapes. One that breaks a pin throws an Error that points
/// at the pin.
COF_API Expr replace(const Expr &output, const Replacements &replacements, Place place = {});

/// A function with the graph from `inputs` to `outputs` as its body. It is generic in its shapes: only the
/// inputs' ranks are fixed, and blockwise() takes them as the core ranks. Several outputs make a tuple.
class [[nodiscard, gnu::visibility("default")]] Composite : public Expr {
public:
  Composite(const std::vector<Expr> &inputs, const std::vector<Expr> &outputs,
            const std::string &name = "composite");
};

/// The gradient of the scalar `cost` in `wrt`, which is an input or an inner value.
COF_API Expr gradient(const Expr &cost, const Expr &wrt, Place place = {});

/// The first argument of the builtin `callback`, as in `callback(hostFunction("bessel", f), x, x)`. It stands
/// for `name`, and a Graph binds `function` to that name whenever it is compiled. If several functions in one
/// graph have one name, the later ones get `name.2` and so on.
COF_API Expr hostFunction(const std::string &name, HostFunction function);

/// `on_true(operands...) if condition else on_false(operands...)`. Only one side runs.
inline constexpr Builtin cond{"_cond"};
/// `while_loop(condition, body, init)`: `state = body(state)` for as long as `condition(state)`.
inline constexpr Builtin while_loop{"_while_loop"};
/// `for_loop(start, stop, body, init)`: `state = body(i, state)` for each i. Shapes in the body may depend on
/// i.
inline constexpr Builtin for_loop{"_for_loop"};
/// `checked(value, condition, message)`: `value`, after `assert condition, message`.
inline constexpr Builtin checked{"_checked"};
/// `printed(value, more...)`: `value`, after `print(value, more...)`.
inline constexpr Builtin printed{"_printed"};

inline Expr pow(const Operand &a, const Operand &b) { return Expr::binary("**", a, b); }
inline Expr floor_divide(const Operand &a, const Operand &b) { return Expr::binary("//", a, b); }

inline Expr Expr::shape(int axis, Place place) const { return shape(place)[Operand(axis, place)]; }
inline Expr &Expr::operator+=(const Operand &other) & {
  return *this = binary("+", Operand(*this, other.place), other);
}
inline Expr &Expr::operator-=(const Operand &other) & {
  return *this = binary("-", Operand(*this, other.place), other);
}
inline Expr &Expr::operator*=(const Operand &other) & {
  return *this = binary("*", Operand(*this, other.place), other);
}
inline Expr &Expr::operator/=(const Operand &other) & {
  return *this = binary("/", Operand(*this, other.place), other);
}

#define COF_CALL(...) return Expr(static_cast<const Self &>(*this)).call({__VA_ARGS__})
template <typename Self>
Expr detail::Calls<Self>::operator()() const {
  COF_CALL();
}
template <typename Self>
Expr detail::Calls<Self>::operator()(const Operand &a) const {
  COF_CALL(a);
}
template <typename Self>
Expr detail::Calls<Self>::operator()(const Operand &a, const Operand &b) const {
  COF_CALL(a, b);
}
template <typename Self>
Expr detail::Calls<Self>::operator()(const Operand &a, const Operand &b, const Operand &c) const {
  COF_CALL(a, b, c);
}
template <typename Self>
Expr detail::Calls<Self>::operator()(const Operand &a, const Operand &b, const Operand &c,
                                     const Operand &d) const {
  COF_CALL(a, b, c, d);
}
template <typename Self>
template <typename... More>
Expr detail::Calls<Self>::operator()(const Operand &a, const Operand &b, const Operand &c, const Operand &d,
                                     const Operand &e, const More &...more) const {
  COF_CALL(a, b, c, d, e, Operand(more)...);
}
#undef COF_CALL

} // namespace cofactor
