// The headers that nearly every pass needs, compiled once.
#pragma once

#include "dialects/Precompiled.h"
#include "passes/Passes.h"
