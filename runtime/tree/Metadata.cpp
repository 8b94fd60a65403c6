#include "cofactor/metadata.h"

#include "cofactor/error.h"
#include "runtime/tree/Hash.h"
#include "runtime/tree/Wording.h"

#include <bit>
#include <cmath>
#include <fmt/format.h>
#include <limits>
#include <typeinfo>
#include <variant>

namespace cofactor {
namespace {

using HostPointer = std::shared_ptr<const HostObject>;

/// With one NaN only, floats compare and hash by their bits, and their text loses nothing.
template <typename T>
T canonical(T value) {
  return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
}

std::string_view bytesOf(const Tensor &tensor) {
  return {static_cast<const char *>(tensor.bytes()), tensor.byteCount()};
}

} // namespace

HostObject::~HostObject() = default;

struct Metadata::Contents {
  Kind kind;
  int depth;
  std::variant<bool, int64_t, double, std::string, Tensor, std::vector<Metadata>, HostPointer> value;
};

template <typename T>
void Metadata::hold(Kind kind, T value, int depth) {
  contents = std::make_shared<const Contents>(Contents{kind, depth, std::move(value)});
}

template <typename T>
const T &Metadata::held(std::string_view wanted) const {
  const T *value = contents ? std::get_if<T>(&contents->value) : nullptr;
  if (!value)
    throw Error::plain(fmt::format("the metadata {} is not {}", trees::describe(*this), wanted));
  return *value;
}

Metadata::Metadata(double value) { hold(Kind::Float, canonical(value)); }

Metadata::Metadata(std::string text) { hold(Kind::String, std::move(text)); }

Metadata::Metadata(const char *text) {
  if (!text)
    throw Error::plain("metadata cannot be a null pointer");
  hold(Kind::String, std::string(text));
}

Metadata::Metadata(const Tensor &tensor) {
  Tensor copy = Tensor::copyOf(tensor.ref());
  visitDType(copy.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_floating_point_v<T>)
      for (T &element : std::span(copy.data<T>(), copy.size()))
        element = canonical(element);
  });
  hold(Kind::Tensor, std::move(copy));
}

Metadata Metadata::ofBool(bool value) {
  Metadata made;
  made.hold(Kind::Bool, value);
  return made;
}

Metadata Metadata::ofSigned(int64_t value) {
  Metadata made;
  made.hold(Kind::Integer, value);
  return made;
}

Metadata Metadata::ofUnsigned(uint64_t value) {
  if (!std::in_range<int64_t>(value))
    throw Error::plain(fmt::format("an integer in metadata must fit i64, and {} does not", value));
  return ofSigned(static_cast<int64_t>(value));
}

Metadata Metadata::ofItems(Kind kind, std::vector<Metadata> items) {
  int depth = 1;
  for (const Metadata &item : items)
    depth = std::max(depth, item.contents ? item.contents->depth + 1 : 1);
  if (depth > maxDepth)
    throw Error::plain(fmt::format("metadata cannot be nested more than {} deep", maxDepth));
  Metadata made;
  made.hold(kind, std::move(items), depth);
  return made;
}

Metadata Metadata::list(std::vector<Metadata> items) { return ofItems(Kind::List, std::move(items)); }

Metadata Metadata::gathered(std::vector<Metadata> items) { return ofItems(Kind::Gathered, std::move(items)); }

Metadata Metadata::opaque(HostPointer object) {
  if (!object)
    throw Error::plain("metadata cannot be a null pointer");
  Metadata made;
  made.hold(Kind::Opaque, std::move(object));
  return made;
}

Metadata::Kind Metadata::kind() const { return contents ? contents->kind : Kind::None; }
bool Metadata::asBool() const { return held<bool>("a bool"); }
int64_t Metadata::asInteger() const { return held<int64_t>("an integer"); }
double Metadata::asFloat() const { return held<double>("a float"); }
const std::string &Metadata::asString() const { return held<std::string>("a string"); }
const Tensor &Metadata::asTensor() const { return held<Tensor>("a tensor"); }
const std::vector<Metadata> &Metadata::items() const { return held<std::vector<Metadata>>("a list"); }
const HostObject &Metadata::asOpaque() const { return *held<HostPointer>("a host object"); }

size_t Metadata::hash() const {
  auto state = static_cast<size_t>(kind());
  switch (kind()) {
  case Kind::None:
    break;
  case Kind::Bool:
    return trees::mixHash(state, asBool());
  case Kind::Integer:
    return trees::mixHash(state, asInteger());
  case Kind::Float:
    return trees::mixHash(state, std::bit_cast<uint64_t>(asFloat()));
  case Kind::String:
    return trees::mixHash(state, std::hash<std::string>()(asString()));
  case Kind::Tensor:
    state = trees::mixHash(state, static_cast<size_t>(asTensor().dtype()));
    for (int64_t size : asTensor().shape())
      state = trees::mixHash(state, size);
    return trees::mixHash(state, std::hash<std::string_view>()(bytesOf(asTensor())));
  case Kind::List:
  case Kind::Gathered:
    for (const Metadata &item : items())
      state = trees::mixHash(state, item.hash());
    break;
  case Kind::Opaque:
    return trees::mixHash(state, asOpaque().hash());
  }
  return state;
}

bool operator==(const Metadata &a, const Metadata &b) {
  using Kind = Metadata::Kind;
  if (a.contents == b.contents || a.kind() != b.kind())
    return a.contents == b.contents;
  switch (a.kind()) {
  case Kind::None:
    return true;
  case Kind::Bool:
    return a.asBool() == b.asBool();
  case Kind::Integer:
    return a.asInteger() == b.asInteger();
  case Kind::Float:
    return std::bit_cast<uint64_t>(a.asFloat()) == std::bit_cast<uint64_t>(b.asFloat());
  case Kind::String:
    return a.asString() == b.asString();
  case Kind::Tensor:
    return a.asTensor().dtype() == b.asTensor().dtype() && a.asTensor().shape() == b.asTensor().shape() &&
           bytesOf(a.asTensor()) == bytesOf(b.asTensor());
  case Kind::List:
  case Kind::Gathered:
    return a.items() == b.items();
  case Kind::Opaque:
    break;
  }
  const HostObject &one = a.asOpaque(), &other = b.asOpaque();
  return typeid(one) == typeid(other) && one.equals(other);
}

} // namespace cofactor
