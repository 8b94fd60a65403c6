// The static values that a tree carries beside its tensors.
#pragma once

#include "cofactor/tensor.h"

#include <concepts>
#include <functional>
#include <utility>

namespace cofactor {

/// The base of a host's own metadata. An object must not change while a Metadata holds it.
class COF_API HostObject {
public:
  virtual ~HostObject();
  /// `other` has the dynamic type of this object.
  virtual bool equals(const HostObject &other) const = 0;
  /// The same for equal objects.
  virtual size_t hash() const = 0;
  virtual std::string str() const = 0;
};

/// An immutable value. Values of different kinds differ, and so do 0.0 and -0.0. NaN equals NaN.
class COF_API Metadata {
public:
  /// Gathered is what stacking makes of values that differ, and unstacking hands out. A List stays whole.
  enum class Kind : uint8_t { None, Bool, Integer, Float, String, Tensor, List, Gathered, Opaque };
  /// The most lists that may stand inside one another.
  static constexpr int maxDepth = 200;

  COF_ASSIGNS_TO_VARIABLES(Metadata);
  Metadata() = default;
  template <std::integral T>
  Metadata(T value) {
    if constexpr (std::same_as<T, bool>)
      *this = ofBool(value);
    else if constexpr (std::is_signed_v<T>)
      *this = ofSigned(value);
    else
      *this = ofUnsigned(value);
  }
  Metadata(double value);
  Metadata(std::string text);
  Metadata(const char *text);
  /// Copies the elements.
  Metadata(const Tensor &tensor);
  static Metadata list(std::vector<Metadata> items);
  static Metadata gathered(std::vector<Metadata> items);
  static Metadata opaque(std::shared_ptr<const HostObject> object);

  Kind kind() const;
  // Each of these throws Error for a value of another kind.
  bool asBool() const;
  int64_t asInteger() const;
  double asFloat() const;
  const std::string &asString() const;
  /// Its elements must not be written.
  const Tensor &asTensor() const;
  /// Of a list, or of a gathered value.
  const std::vector<Metadata> &items() const;
  const HostObject &asOpaque() const;

  /// `None`, `True`, `3`, `2.0`, `"abc"`, `f64[2]{1.0, 2.0}`, `list[1, 2]`, `gathered[1, 2]` or `<object>`.
  std::string str() const;
  size_t hash() const;
  friend COF_API bool operator==(const Metadata &a, const Metadata &b);

private:
  struct Contents;
  static Metadata ofBool(bool value);
  static Metadata ofSigned(int64_t value);
  static Metadata ofUnsigned(uint64_t value);
  static Metadata ofItems(Kind kind, std::vector<Metadata> items);
  template <typename T>
  void hold(Kind kind, T value, int depth = 0);
  template <typename T>
  const T &held(std::string_view wanted) const;

  /// Null for None.
  std::shared_ptr<const Contents> contents;
};

using NamedMetadata = std::vector<std::pair<std::string, Metadata>>;

COF_API std::ostream &operator<<(std::ostream &stream, const Metadata &value);

} // namespace cofactor

template <>
struct std::hash<cofactor::Metadata> {
  size_t operator()(const cofactor::Metadata &value) const { return value.hash(); }
};
