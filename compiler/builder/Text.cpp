#include "compiler/builder/Text.h"

#include "compiler/builder/Iteration.h"
#include "dialects/cof/Diagnostics.h"

namespace cofactor {

using Kind = Object::Kind;

std::string reprOf(const Object &object) {
  switch (object.kind()) {
  case Kind::Ellipsis:
    return "...";
  case Kind::Bool:
    return object.integer() ? "True" : "False";
  case Kind::Int:
    return fmt::format("{}", object.integer());
  case Kind::Float: {
    std::string text = fmt::format("{}", object.real());
    return text == "-nan" ? "nan" : text.find_first_of(".en") == text.npos ? text + ".0" : text;
  }
  case Kind::String:
    return fmt::format("'{}'", object.text());
  case Kind::DType:
    return std::string(nameOf(object.dtype()));
  case Kind::Function:
    return fmt::format("<function {}>", object.callable().name());
  case Kind::Module:
    return "<module>";
  default:
    return "None";
  }
}

namespace {

class TextWriter {
public:
  explicit TextWriter(Builder &builder) : builder(builder) {}

  void write(const Object &object, bool asRepr) {
    Builder::Nesting nesting(builder);
    if (object.isTensor()) {
      pieces.push_back(Object::string(std::exchange(pending, "")));
      pieces.push_back(object);
    } else if (object.is(Kind::Text)) {
      for (const Object &piece : object.items())
        write(piece, false);
    } else if (object.hasItems()) {
      writeItems(object);
    } else {
      pending += object.is(Kind::String) && !asRepr ? object.text() : reprOf(object);
    }
    checkUnrollLength(builder, std::max(pending.size(), pieces.size()));
  }

  Object finish() {
    pieces.push_back(Object::string(std::move(pending)));
    return pieces.size() == 1 ? pieces[0] : Object::compound(Kind::Text, std::move(pieces));
  }

private:
  void writeItems(const Object &object) {
    Kind kind = object.kind();
    pending += kind == Kind::Tuple   ? "("
               : kind == Kind::List  ? "["
               : kind == Kind::Dict  ? "{"
               : kind == Kind::Slice ? "slice("
               : kind == Kind::Range ? "range("
                                     : "iterator(";
    for (auto [i, item] : llvm::enumerate(object.items())) {
      pending += i ? ", " : "";
      if (kind == Kind::Dict)
        pending += fmt::format("'{}': ", object.keys()[i]);
      write(item, true);
    }
    pending += kind == Kind::List                          ? "]"
               : kind == Kind::Dict                        ? "}"
               : kind == Kind::Tuple && object.size() == 1 ? ",)"
                                                           : ")";
  }

  Builder &builder;
  std::vector<Object> pieces;
  std::string pending;
};

/// Adapts a format specification for a float. Without a type letter, fmt may write `1` where Python writes
/// `1.0`.
std::string specOfFloat(StringRef spec, double number) {
  auto [layout, precision] = spec.rsplit('.');
  int most = 17;
  bool hasPrecision = !precision.getAsInteger(10, most);
  most = std::max(most, 1);
  std::string plain = hasPrecision ? fmt::format("{:.{}g}", number, most) : fmt::format("{}", number);
  StringRef digits = StringRef(plain).ltrim('-');
  if (llvm::isAlpha(spec.back()) || !llvm::all_of(digits, llvm::isDigit))
    return spec.str();
  if (std::cmp_less(digits.size(), most))
    return fmt::format("{}.1f", hasPrecision ? layout : spec);
  return fmt::format("{}.{}e", layout, digits.drop_front().rtrim('0').size());
}

} // namespace

Object toText(Builder &builder, const Object &object, bool asRepr) {
  TextWriter writer(builder);
  writer.write(object, asRepr);
  return writer.finish();
}

Object joinText(Builder &builder, ArrayRef<Object> pieces) {
  TextWriter writer(builder);
  for (const Object &piece : pieces)
    writer.write(piece, false);
  return writer.finish();
}

Object formatField(Builder &builder, const Object &object, StringRef spec) {
  if (spec.empty())
    return toText(builder, object);
  if (!object.isConstant() && !object.is(Kind::String))
    builder.error("the format `:{}` needs a compile-time value, but this is {}; drop the format, or write "
                  "`round(x, 3)`",
                  spec, builder.describe(object));
  for (StringRef rest = spec; !(rest = rest.drop_until(llvm::isDigit)).empty();) {
    int32_t width = 0;
    if (rest.consumeInteger(10, width))
      builder.error("a number in the format `:{}` is too large", spec);
    checkUnrollLength(builder, width);
  }
  // fmt's format specifications are most of Python's.
  std::string format =
      fmt::format("{{:{}}}", object.is(Kind::Float) ? specOfFloat(spec, object.real()) : spec.str());
  try {
    if (object.is(Kind::String))
      return Object::string(fmt::format(fmt::runtime(format), object.text()));
    if (object.is(Kind::Float) || StringRef("eEfFgG").contains(spec.back()))
      return Object::string(fmt::format(fmt::runtime(format), object.real()));
    return Object::string(fmt::format(fmt::runtime(format), object.integer()));
  } catch (const fmt::format_error &) {
    builder.error("the format `:{}` does not suit {}", spec, builder.describe(object));
  }
}

FormatString toFormatString(const Object &text) {
  FormatString result;
  for (const Object &piece : text.is(Kind::Text) ? ArrayRef(text.items()) : ArrayRef(text)) {
    if (piece.isTensor()) {
      result.format += fmt::format("{{{}}}", result.values.size());
      result.values.push_back(piece.tensor());
    }
    result.format += doubleBraces(piece.text());
  }
  return result;
}

} // namespace cofactor
