// `einsum`: from NumPy's subscripts to the explicit spec of `cof.einsum`.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/builtins/Natives.h"

#include "llvm/ADT/StringExtras.h"

namespace cofactor {
namespace {

using Args = NativeTable::Args;

struct Subscripts {
  std::vector<std::string> inputs;
  std::string output;
  /// The letters that took the place of `...`.
  std::string batch;
};

/// The number of letters in a term.
int64_t letterCount(Builder &builder, StringRef term) {
  auto [before, after] = term.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) || !llvm::all_of(after, llvm::isAlpha))
    builder.error("a term holds the letters a to z and A to Z and at most one `...`, but this is \"{}\"",
                  term);
  return static_cast<int64_t>(before.size() + after.size());
}

std::string expand(StringRef term, StringRef batch) {
  auto [before, after] = term.split("...");
  return term.contains("...") ? (before + batch + after).str() : term.str();
}

Subscripts parseSubscripts(Builder &builder, std::string spec, Args operands) {
  llvm::erase(spec, ' ');
  auto [left, right] = StringRef(spec).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  if (terms.size() != operands.size())
    builder.error("\"{}\" is for {}, but got {}", spec, countOf(terms.size(), "operand"), operands.size());

  SmallVector<size_t> batchRanks;
  for (auto [term, operand] : llvm::zip_equal(terms, operands)) {
    int64_t extra = operand.rank() - letterCount(builder, term);
    if (extra < 0 || (extra > 0 && !term.contains("...")))
      builder.error("the term \"{}\" does not fit {}, which has {}", term, builder.describe(operand),
                    countOf(operand.rank(), "dimension"));
    batchRanks.push_back(extra);
  }
  Subscripts result;
  size_t batchRank = *llvm::max_element(batchRanks);
  for (char letter = 'A'; letter <= 'z' && result.batch.size() < batchRank; ++letter)
    if (llvm::isAlpha(letter) && !llvm::is_contained(spec, letter))
      result.batch += letter;
  if (result.batch.size() < batchRank)
    builder.error("a contraction can have at most 52 axes");
  for (auto [term, rank] : llvm::zip_equal(terms, batchRanks))
    result.inputs.push_back(expand(term, StringRef(result.batch).take_back(rank)));

  if (!StringRef(spec).contains("->")) {
    result.output = result.batch;
    for (char letter = 'A'; letter <= 'z'; ++letter)
      if (left.count(letter) == 1)
        result.output += letter;
    return result;
  }
  letterCount(builder, right);
  if (batchRank > 0 && !right.contains("..."))
    builder.error("the result \"{}\" needs a `...` for the axes that `...` stands for", right);
  for (char letter : llvm::make_filter_range(right, llvm::isAlpha))
    if (!left.contains(letter) || right.count(letter) > 1)
      builder.error("the result's letter `{}` {}", letter,
                    left.contains(letter) ? "is repeated" : "is in no operand");
  result.output = expand(right, result.batch);
  return result;
}

/// If the user wrote `spec`, every axis may broadcast, as in NumPy. If a builtin did, only the axes of `...`
/// may.
Object contract(Builder &builder, const Object &spec, std::vector<Object> operands,
                const Object &semiringName, bool isUsers) {
  std::optional<cof::Semiring> semiring = cof::Semiring::Real;
  if (!semiringName.isUnset())
    semiring = cof::symbolizeSemiring(toString(builder, semiringName, "`semiring`"));
  if (!semiring)
    builder.error("there is no semiring \"{}\"; choose \"real\", \"log\" or \"max\"", semiringName.text());
  for (Object &operand : operands)
    operand = toTensor(builder, operand);
  Subscripts subscripts = parseSubscripts(builder, toString(builder, spec, "the first argument"), operands);

  std::string broadcast = subscripts.batch;
  for (char letter = 'A'; letter <= 'z' && isUsers; ++letter) {
    auto timesIn = [&](size_t times) {
      return llvm::count_if(subscripts.inputs, [&](StringRef term) { return term.count(letter) >= times; });
    };
    if (timesIn(1) > 1 && timesIn(2) == 0 && !llvm::is_contained(broadcast, letter))
      broadcast += letter;
  }

  DType dtype = commonType(operands).dtype;
  if (semiring != cof::Semiring::Real)
    dtype = floatFor(dtype);
  // A contraction of bools is true where the count of true products is not 0.
  DType working = dtype == DType::Bool ? DType::I64 : dtype;
  auto inputs = llvm::map_to_vector(
      operands, [&](const Object &operand) { return toTensor(builder, operand, working); });
  std::string explicitSpec = llvm::join(subscripts.inputs, ",") + "->" + subscripts.output;
  return builder.cast(
      builder.einsum(explicitSpec, inputs, *semiring, broadcast, isUsers ? "" : builder.activeBuiltin()),
      dtype);
}

} // namespace

void defineEinsum(NativeTable &table) {
  // The order of a contraction is always the compiler's to choose, so `optimize` changes nothing.
  table.define("einsum", "subscripts, *operands, semiring?, dtype?, optimize?", [](Builder &b, Args a) {
    std::vector<Object> operands = a[1].items();
    if (!a[3].isAbsent())
      for (Object &operand : operands)
        operand = toTensor(b, operand, toDType(b, a[3]));
    return contract(b, a[0], std::move(operands), a[2], true);
  });
  table.define("_contract", "subscripts, *operands, semiring?",
               [](Builder &b, Args a) { return contract(b, a[0], a[1].items(), a[2], false); });
}

} // namespace cofactor
