// The intrinsics on which the standard library builds its linear algebra.
#include "compiler/builder/ControlFlow.h"
#include "compiler/builder/Conversions.h"
#include "compiler/builder/builtins/Natives.h"

namespace cofactor {
namespace {

using Args = NativeTable::Args;

/// Makes an op of Factorizations.td or Matrices.td. Several results make a tuple.
Object matrixOp(Builder &builder, Args a) {
  auto operands = llvm::map_to_vector(a[1].items(), [](const Object &x) { return x.tensor(); });
  auto flags = llvm::map_to_vector(a[3].items(), [](const Object &flag) { return StringRef(flag.text()); });
  std::vector<Object> results;
  for (Value result : builder.matrixOp(a[0].text(), operands, static_cast<size_t>(a[2].integer()), flags))
    results.emplace_back(result);
  return results.size() == 1 ? results.front() : Object::tuple(std::move(results));
}

/// Broadcasts a function of matrices over leading dimensions. The map captures an operand that has none, and
/// does not take it as an argument, so rewrites inside the map can still see how that matrix was made.
Object mapMatrices(Builder &builder, Args a) {
  std::vector<Object> operands = a[1].items(), batched;
  SmallVector<int64_t> batchRanks;
  for (const Object &operand : operands) {
    if (operand.rank() > 2) {
      batched.push_back(operand);
      batchRanks.push_back(operand.rank() - 2);
    }
  }
  auto apply = [&](const Object &elements) {
    Arguments arguments;
    size_t next = 0;
    for (const Object &operand : operands)
      arguments.positional.push_back(operand.rank() > 2 ? elements.items()[next++] : operand);
    return call(builder, a[0], std::move(arguments));
  };
  Object inputs = Object::tuple(std::move(batched));
  return batchRanks.empty() ? apply(inputs) : mapOverBatch(builder, inputs, batchRanks, false, apply);
}

Object assume(Builder &builder, Args a) {
  const std::vector<std::string> known = {"symmetric",        "positive_definite", "lower_triangular",
                                          "upper_triangular", "diagonal",          "orthogonal"};
  std::vector<std::string> facts;
  for (const Object &item : a[1].items()) {
    const std::string &fact = toString(builder, item, "a fact");
    if (!llvm::is_contained(known, fact))
      builder.error("there is no fact \"{}\" among {}{}", fact, fmt::join(known, ", "),
                    didYouMean(fact, known));
    if (!llvm::is_contained(facts, fact))
      facts.push_back(fact);
  }
  return facts.empty() ? a[0] : Object(builder.assume(a[0].tensor(), facts));
}

} // namespace

void defineMatrixOps(NativeTable &table) {
  table.define("_matrix_op", "mnemonic, operands, result_count, *flags", matrixOp);
  table.define("_map_matrices", "f, *operands", mapMatrices);
  table.define("_assume", "a, facts", assume);
}

} // namespace cofactor
