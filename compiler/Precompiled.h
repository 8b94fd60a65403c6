// The headers that nearly every file of the frontend needs, compiled once.
#pragma once

#include "dialects/Precompiled.h"
#include "dialects/cof/GraphBuilder.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <fmt/ranges.h>

#include <deque>
#include <set>
