// All of the C++ API that needs no compiler.
#pragma once

#include "cofactor/callback.h"
#include "cofactor/dtype.h"
#include "cofactor/error.h"
#include "cofactor/function.h"
#include "cofactor/signature.h"
#include "cofactor/tensor.h"
#include "cofactor/tensor_tree.h"
#include "cofactor/tree.h"
