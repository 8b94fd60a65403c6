// Objects as text: `str`, `repr`, the fields of f-strings, and the formats of messages.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// Python's `repr` of an object that holds no tensor and no items.
std::string reprOf(const Object &object);

/// Python's `str` or `repr`: a String, or a Text if there are tensors in it.
Object toText(Builder &builder, const Object &object, bool asRepr = false);
/// The `str` of each piece, joined.
Object joinText(Builder &builder, ArrayRef<Object> pieces);
/// What `{object:spec}` gives in an f-string.
Object formatField(Builder &builder, const Object &object, StringRef spec);

/// A message in the form that `cof.require` and `cof.print` take: `{i}` in the format refers to value i.
struct FormatString {
  std::string format;
  SmallVector<Value> values;
};
FormatString toFormatString(const Object &text);

} // namespace cofactor
