// Beyond the syntax: evaluation and shape inference.
#include "cofactor/graph.h"
#include "test/fuzz/Fuzzing.h"

void cofactor::tryInput(const std::string &bytes) { Graph::parse(bytes, "/nowhere/program.cof"); }
