// All of the C++ API. docs/embedding.md is its manual.
#pragma once

#include "cofactor/builtins.h"
#include "cofactor/graph.h"
#include "cofactor/runtime.h"
#include "cofactor/source.h"
