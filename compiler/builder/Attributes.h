// The attributes and methods of tensors, containers and strings.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

Object getAttribute(Builder &builder, const Object &object, StringRef name);

/// Whether a method of this name changes its list or dict in Python, as `append` does.
bool isMutator(StringRef name);
/// The list or dict after the call of such a method.
Object mutated(Builder &builder, Object container, StringRef method, Arguments arguments);

} // namespace cofactor
