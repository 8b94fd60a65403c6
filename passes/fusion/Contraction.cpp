#include "passes/fusion/Contraction.h"

#include "cofactor/abi.h"
#include "dialects/TargetDescription.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "dialects/cof/ops/Zeros.h"
#include "dialects/kernel/MatrixKernel.h"
#include "passes/fusion/WeightedGram.h"

namespace cofactor {

using namespace cof;

namespace {

/// An operand, with a distinct letter for each axis.
struct Term {
  Array array;
  std::string letters;
  /// As in ZeroRules.
  int zeros = 0;
  /// The op's operand that this is a view of, if it is one.
  Value source = nullptr;

  bool has(char letter) const { return llvm::is_contained(letters, letter); }
};

std::string filtered(StringRef letters, llvm::function_ref<bool(char)> keep) {
  std::string kept;
  for (char letter : letters)
    if (keep(letter) && !llvm::is_contained(kept, letter))
      kept += letter;
  return kept;
}

/// The axis along which what the array reads is contiguous, or else its last.
size_t innermostAxisOf(const Array &array) {
  for (const kernel::Read &read : array.reads)
    if (read.layout && llvm::popcount(read.axes) > 1)
      if (const Size *unit = llvm::find(read.layout->strides, Size(1)); unit != read.layout->strides.end())
        return unit - read.layout->strides.begin();
  return array.rank() - 1;
}

/// Rows that lie a multiple of this apart compete for a few places in the first cache.
constexpr int64_t conflictingBytes = 512;

/// Whether the routine would read the right operand of a product slowly, or else copy it in each call.
bool gainsFromPacking(const Array &matrices) {
  constexpr int64_t mostEntries = 1 << 18, fewestColumns = 8;
  std::optional<int64_t> down = matrices.layout->strides[1].constant();
  return !matrices.emitter->target().offloadsKernels && down &&
         matrices.shape[2].constant() >= fewestColumns &&
         elementCount(matrices.shape).constant().value_or(mostEntries + 1) <= mostEntries &&
         (matrices.layout->strides[2] != Size(1) ||
          *down * static_cast<int64_t>(byteSize(matrices.dtype)) % conflictingBytes == 0);
}

/// A copy of a matrix whose rows are contiguous, start at cache lines, and do not compete for them.
Array packed(const Array &matrix) {
  kernel::Emitter &e = *matrix.emitter;
  constexpr int64_t line = 64;
  auto width = static_cast<int64_t>(byteSize(matrix.dtype));
  int64_t bytes = llvm::divideCeilSigned(*matrix.shape[1].constant() * width, line) * line;
  Size stride = (bytes + (bytes % conflictingBytes == 0 ? line : 0)) / width;
  Array copy = Array::strided(
      {e.allocate(matrix.dtype, {matrix.shape[0], stride}), e.integer(0), {stride, 1}}, matrix.shape);
  write(copy, matrix);
  return copy;
}

class Contraction {
public:
  Contraction(EinsumOp op, Lowering &lowering, bool isReadSparsely)
      : op(op), lowering(lowering), e(lowering.emitter()), spec(EinsumSpec::parse(op.getSpec())),
        semiring(op.getSemiring()), dtype(dtypeOf(op.getResult())), isInMap(e.isInParallel()),
        isReadSparsely(isReadSparsely), rules(ZeroRules::of(op)) {}

  Array lower();

private:
  Shape shapeOf(StringRef letters) const {
    return llvm::map_to_vector<4>(letters, [&](char letter) { return sizes.at(letter); });
  }
  /// The number of elements, with a guess for each size that is not known.
  double estimate(StringRef letters) const;
  /// Views `array` with the axes `letters`: transposed, broadcast, and at 0 on the axes that are left out.
  Array aligned(const Array &array, StringRef own, StringRef letters) const;
  /// Whether the result or some term other than `a` and `b` has the letter.
  bool isNeeded(char letter, size_t a, size_t b) const;

  /// The running sum that the result is added to, if that is all that happens to it. GEMM can then
  /// do the addition in place.
  Value addendOfResult() const;

  void collectTerms();
  Array product(const Array &a, const Array &b) const;
  Array product(const Array &a, const Array &b, const ZeroRules &pair) const;
  ZeroRules rulesFor(const Term &a, const Term &b) const { return {{a.zeros, b.zeros}, rules.keepsSigns}; }
  /// The terms of a pair's contraction, with the axes `letters`.
  Array summandsOf(const Term &a, const Term &b, StringRef letters) const;
  /// GEMM follows IEEE arithmetic. This corrects its result where the op's rules for zeros (Zeros.h) give
  /// another.
  void applyZeroRules(const Term &result, const Term &a, const Term &b,
                      llvm::function_ref<Term(const Term &, const Term &)> multiply);
  /// Whether the routine itself follows the rules, as it can on a CPU unless they keep signs.
  bool routineFollows(const ZeroRules &pair) const {
    return pair.isPlain() || (!pair.keepsSigns && !e.target().offloadsKernels);
  }
  Array total(const Array &terms, size_t kept);
  /// For a product with a vector. The routine chooses its loops by the sizes, and suits large matrices.
  bool suitsRoutine(const Term &matrix) const;
  Term contract(Term a, Term b, StringRef kept);
  void callGemm(const Array &left, const Array &right, const Array &result, cof_product_t form,
                const ZeroRules &pair);
  Term gemm(const Term &a, const Term &b, StringRef batch, StringRef rows, StringRef columns,
            StringRef inner);

  EinsumOp op;
  Lowering &lowering;
  kernel::Emitter &e;
  EinsumSpec spec;
  Semiring semiring;
  DType dtype;
  bool isInMap, isReadSparsely;
  ZeroRules rules;
  std::map<char, Size> sizes;
  std::vector<Term> terms;
};

double Contraction::estimate(StringRef letters) const {
  double count = 1;
  for (char letter : letters)
    count *= static_cast<double>(sizes.at(letter).constant().value_or(TargetDescription::assumedSize));
  return count;
}

Array Contraction::aligned(const Array &array, StringRef own, StringRef letters) const {
  return viewed(array, shapeOf(letters), llvm::map_to_vector(own, [&](char letter) {
                  return letters.contains(letter) ? AxisRead::along(letters.find(letter))
                                                  : AxisRead::fixed({});
                }));
}

bool Contraction::isNeeded(char letter, size_t a, size_t b) const {
  for (size_t i = 0; i < terms.size(); ++i)
    if (i != a && i != b && terms[i].has(letter))
      return true;
  return llvm::is_contained(spec.output, letter);
}

void Contraction::collectTerms() {
  for (auto [letters, input] : llvm::zip_equal(spec.inputs, op.getInputs())) {
    terms.push_back({lowering.array(input), letters, rules.factors[terms.size()]});
    for (auto [letter, size] : llvm::zip_equal(letters, lowering.shape(input)))
      if (auto [known, added] = sizes.try_emplace(letter, size); !added && size.constant())
        known->second = size;
  }
  for (auto [i, term] : llvm::enumerate(terms)) {
    // An operand loses the axes along which it was broadcast, which turns a batch of products into one.
    std::string letters = filtered(term.letters, [&](char letter) {
      size_t axis = term.letters.find(letter);
      bool isConstant =
          llvm::count(term.letters, letter) == 1 && !(term.array.varies & kernel::axisBit(axis));
      return !isConstant ||
             llvm::none_of(terms, [&](const Term &other) { return &other != &term && other.has(letter); });
    });
    term = {aligned(term.array, term.letters, letters), letters, term.zeros, op.getInputs()[i]};
  }
  for (auto [i, term] : llvm::enumerate(terms)) {
    std::string kept = filtered(term.letters, [&](char letter) { return isNeeded(letter, i, i); });
    if (kept != term.letters)
      term = {
          total(aligned(term.array, term.letters, filtered(kept + term.letters, [](char) { return true; })),
                kept.size()),
          kept, term.zeros};
  }
}

Array Contraction::product(const Array &a, const Array &b) const {
  bool isReal = semiring == Semiring::Real;
  return mapped(dtype, a.shape, {a, b}, 1,
                [isReal](Index x) { return isReal ? fusibleProduct(x[0], x[1]) : x[0] + x[1]; });
}

Array Contraction::product(const Array &a, const Array &b, const ZeroRules &pair) const {
  if (pair.isPlain())
    return product(a, b);
  return mapped(dtype, a.shape, {a, b}, 2, [pair](Index x) { return pair.summand(x[0], x[1]); });
}

Array Contraction::summandsOf(const Term &a, const Term &b, StringRef letters) const {
  return product(aligned(a.array, a.letters, letters), aligned(b.array, b.letters, letters), rulesFor(a, b));
}

void Contraction::applyZeroRules(const Term &result, const Term &a, const Term &b,
                                 llvm::function_ref<Term(const Term &, const Term &)> multiply) {
  const Array &entries = result.array;
  auto axes = llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(entries.rank())));
  auto holds = [&](Scalar (*test)(Scalar)) {
    Array flags = mapped(DType::Bool, entries.shape, entries, 1, [=](Index x) { return test(x[0]); });
    return reduced(flags, kernel::Combiner::Max, axes).scalar();
  };
  // A second product counts, for each entry, the terms that are not lasting zeros. If there are none, the
  // entry is a lasting zero.
  auto signZeros = [&] {
    auto counted = [&](const Term &term) {
      auto count = [zeros = term.zeros](Index x) { return (~ZeroRules::lasts(x[0], zeros)).as(x[0].dtype); };
      return Term{mapped(dtype, term.array.shape, term.array, 2, count), term.letters};
    };
    write(entries,
          mapped(dtype, entries.shape, {entries, multiply(counted(a), counted(b)).array}, 3,
                 [](Index x) { return select(equal(x[0], 0) & equal(x[1], 0), x[0].like(-0.0), x[0] + 0); }));
  };
  auto redo = [&] {
    std::string letters = filtered(result.letters + a.letters, [](char) { return true; });
    auto inner = llvm::to_vector(
        llvm::seq<int64_t>(static_cast<int64_t>(entries.rank()), static_cast<int64_t>(letters.size())));
    write(entries, reduced(summandsOf(a, b, letters), rules.sum(), inner));
  };
  auto rarely = [&](Scalar condition, llvm::function_ref<void()> body) {
    e.branch(~condition, [] { return Scalars(); }, [&] { return body(), Scalars(); }, /*isGuard=*/true);
  };
  if (!rules.keepsSigns)
    return rarely(holds(kernel::isNan), redo);
  rarely(holds([](Scalar x) { return ~(abs(x) > 0); }),
         [&] { kernel::either(holds(kernel::isNan), redo, signZeros); });
}

/// The semiring's sum over all but the first `kept` axes.
Array Contraction::total(const Array &summands, size_t kept) {
  using kernel::Combiner;
  if (kept == summands.rank())
    return summands;
  auto axes =
      llvm::to_vector(llvm::seq<int64_t>(static_cast<int64_t>(kept), static_cast<int64_t>(summands.rank())));
  if (semiring != Semiring::Log)
    return lowering.reduce(summands, semiring == Semiring::Real ? rules.sum() : Combiner::Max, axes);

  Array top = reduced(summands, Combiner::Max, axes);
  Array shift = copied(mapped(dtype, top.shape, top, 2, [](Index x) {
    return select(abs(x[0]) < std::numeric_limits<double>::infinity(), x[0], x[0].like(0));
  }));
  Array spread =
      viewed(shift, summands.shape, llvm::map_to_vector(llvm::seq<size_t>(0, kept), AxisRead::along));
  constexpr int64_t mathCost = 20;
  Array weights =
      mapped(dtype, summands.shape, {summands, spread}, mathCost, [](Index x) { return exp(x[0] - x[1]); });
  return mapped(dtype, shift.shape, {lowering.reduce(weights, Combiner::Sum, axes), shift}, mathCost,
                [](Index x) { return log(x[0]) + x[1]; });
}

Value Contraction::addendOfResult() const {
  auto sum = op->hasOneUse() ? llvm::dyn_cast<AddOp>(*op->user_begin()) : nullptr;
  if (!sum || sum->getBlock() != op->getBlock() || semiring != Semiring::Real || !routineFollows(rules))
    return {};
  Value other = sum->getOperand(sum.getLhs() == op->getResult(0));
  bool isCarried =
      llvm::isa<mlir::BlockArgument>(other) && llvm::isa<LoopOp>(other.getParentBlock()->getParentOp());
  // An earlier product is added to in the same way.
  Operation *source = other.getDefiningOp();
  bool isSpent = llvm::isa_and_present<EinsumOp, AddOp>(source) && other.hasOneUse() &&
                 source->getBlock() == op->getBlock() && source->isBeforeInBlock(op) &&
                 lowering.array(other).layout && lowering.array(other).layout->whole;
  return (isCarried || isSpent) && rankOf(other) > 0 ? other : Value();
}

/// As flags of cof_zeros_t.
int64_t winningZeros(const ZeroRules &pair) {
  auto flag = [](int factor, int64_t all, int64_t negative) {
    return factor & ZeroRules::Beats ? all : factor & ZeroRules::Signed ? negative : 0;
  };
  return flag(pair.factors[0], COF_ZEROS_OF_A, COF_NEGATIVE_ZEROS_OF_A) |
         flag(pair.factors[1], COF_ZEROS_OF_B, COF_NEGATIVE_ZEROS_OF_B);
}

void Contraction::callGemm(const Array &left, const Array &right, const Array &result, cof_product_t form,
                           const ZeroRules &pair) {
  Shape shape = {left.shape[0], left.shape[1], right.shape[2], left.shape[2]};
  auto byLoops = [&] {
    auto along = [&](const Array &operand, size_t row, size_t column) {
      return viewed(operand, shape, {AxisRead::along(0), AxisRead::along(row), AxisRead::along(column)});
    };
    Array terms = product(along(left, 1, 3), along(right, 3, 2), pair);
    Array sums = semiring == Semiring::Real ? reduced(terms, kernel::Combiner::Sum, 3) : total(terms, 3);
    write(result, form == COF_PRODUCT_ADDED
                      ? mapped(dtype, sums.shape, {result, sums}, 1, [](Index x) { return x[0] + x[1]; })
                      : sums);
  };
  auto call = [&](bool mayDecline) {
    cof_semiring_t kind = semiring == Semiring::Real  ? COF_REAL
                          : semiring == Semiring::Log ? COF_LOG
                                                      : COF_MAX;
    kernel::RoutineCall routine(e, Routine::Gemm);
    routine.integers({static_cast<int64_t>(kind)})
        .integers(shape)
        .reads(left)
        .reads(right)
        .writes(result)
        .integers({form | winningZeros(pair)});
    mayDecline ? e.when(routine.offer(), byLoops) : routine.emit();
  };
  // On a device the product may end up inside a kernel, which can call nothing. The small matrices of a map
  // on a CPU go into vector lanes.
  Size work = elementCount(shape);
  if (isInMap && e.target().mapsOverLanes() && semiring == Semiring::Real && work.isValid())
    return either(e.size(work) <= e.target().leastGemmWork, byLoops, [&] { call(false); });
  call(e.target().offloadsKernels);
}

Term Contraction::gemm(const Term &a, const Term &b, StringRef batch, StringRef rows, StringRef columns,
                       StringRef inner) {
  // A routine takes one batch axis. A loop over the others costs less than a copy that merges them.
  size_t looped = e.target().offloadsKernels || batch.empty() ? 0 : batch.size() - 1;
  auto flatten = [&](const Array &array, size_t outer, StringRef first, StringRef second) {
    SmallVector<size_t> counts(outer, 1);
    counts.append({batch.size() - outer, first.size(), second.size()});
    return collapsed(array, counts);
  };
  auto matrices = [&](const Term &term, StringRef first, StringRef second) {
    std::string wanted = (batch + first + second).str();
    Array array = aligned(term.array, term.letters, wanted);
    if (flatten(array, looped, first, second).layout)
      return array;
    // A copy keeps the innermost axis where it is, since the routine reads either order.
    std::string order =
        first.contains(term.letters[innermostAxisOf(term.array)]) ? (batch + second + first).str() : wanted;
    return aligned(copied(aligned(term.array, term.letters, order)), order, wanted);
  };
  Array left = matrices(a, rows, inner), right = matrices(b, inner, columns);
  if (flatten(left, 0, rows, inner).layout && flatten(right, 0, inner, columns).layout)
    looped = 0;
  if (batch.empty() && b.source && gainsFromPacking(flatten(right, 0, inner, columns)) &&
      estimate(rows) > 1 && lowering.isFromOutsideLoop(b.source) && inner.size() == 1 && columns.size() == 1)
    right = lowering.copiedBeforeLoops(b.source, [&] { return packed(right); });
  std::string letters = (batch + rows + columns).str();
  Value addend = terms.size() == 2 && letters == spec.output ? addendOfResult() : Value();
  Array result = addend ? lowering.writable(addend, op)
                        : Array::in(e, e.allocate(dtype, shapeOf(letters)), shapeOf(letters));
  bool isSymmetric = terms.size() == 2 && !rules.keepsSigns && rows.size() == 1 && columns.size() == 1 &&
                     isWeightedGram(op, rows.front(), columns.front(), lowering);
  cof_product_t form = addend ? COF_PRODUCT_ADDED : isSymmetric ? COF_PRODUCT_SYMMETRIC : COF_PRODUCT_PLAIN;
  ZeroRules pair = routineFollows(rulesFor(a, b)) ? rulesFor(a, b) : ZeroRules{{0, 0}};
  e.parallel(e.sizes(shapeOf(batch.take_front(looped))), [&](Index i) {
    callGemm(subarray(flatten(left, looped, rows, inner), i),
             subarray(flatten(right, looped, inner, columns), i),
             subarray(flatten(result, looped, rows, columns), i), form, pair);
  });
  if (addend)
    lowering.define(op->user_begin()->getResult(0), result);
  return {result, letters};
}

bool Contraction::suitsRoutine(const Term &matrix) const {
  int64_t leastOutOfCache = e.target().secondCacheBytes / static_cast<int64_t>(sizeof(double));
  auto isUnit = [](const Size &stride) { return stride == Size(1); };
  return semiring == Semiring::Real && !isInMap && !e.target().offloadsKernels && matrix.array.rank() == 2 &&
         matrix.array.layout && llvm::any_of(matrix.array.layout->strides, isUnit) &&
         elementCount(matrix.array.shape).constant().value_or(leastOutOfCache) >= leastOutOfCache;
}

Term Contraction::contract(Term a, Term b, StringRef kept) {
  // The operand that leads in the result gives the rows, so that a transposed product is not copied.
  std::string free = filtered(kept, [&](char letter) { return a.has(letter) != b.has(letter); });
  if (!free.empty() && b.has(free.front()))
    std::swap(a, b);
  std::string batch = filtered(kept, [&](char letter) { return a.has(letter) && b.has(letter); });
  std::string rows = filtered(free, [&](char letter) { return a.has(letter); });
  std::string columns = filtered(free, [&](char letter) { return b.has(letter); });
  std::string inner = filtered(a.letters, [&](char letter) { return !kept.contains(letter); });

  double leastWork = semiring == Semiring::Log ? e.target().leastLogGemmWork : e.target().leastGemmWork;
  double m = estimate(rows), n = estimate(columns), k = estimate(inner);
  bool isOnDemand = spec.inputs.size() == 2 && isReadSparsely;
  bool isLargeProduct = m > 1 && n > 1 && k > 1 && m * n * k > leastWork;
  bool isMatrixTimesVector = batch.empty() && (m > 1) != (n > 1) && k > 1;
  if (isFloat(dtype) && !isOnDemand &&
      (isLargeProduct || (isMatrixTimesVector && suitsRoutine(m > 1 ? a : b)))) {
    auto multiply = [&](const Term &left, const Term &right) {
      return gemm(left, right, batch, rows, columns, inner);
    };
    Term result = multiply(a, b);
    if (!routineFollows(rulesFor(a, b)))
      applyZeroRules(result, a, b, multiply);
    return result;
  }

  constexpr int64_t cheapCost = 4;
  for (auto [term, repeats] : {std::pair(&a, n > 1), std::pair(&b, m > 1)})
    if (term->array.cost > cheapCost && (repeats || semiring == Semiring::Log))
      term->array = copied(term->array);
  std::string letters = kept.str() + inner;
  Array summands = summandsOf(a, b, letters);
  if (isOnDemand && semiring == Semiring::Real && !inner.empty())
    return {reduced(summands, rules.sum(),
                    llvm::to_vector(llvm::seq<int64_t>(std::ssize(kept), std::ssize(letters)))),
            kept.str()};
  return {total(summands, kept.size()), kept.str()};
}

Array Contraction::lower() {
  collectTerms();
  while (terms.size() > 1) {
    EinsumSpec left{llvm::map_to_vector(terms, [](const Term &term) { return term.letters; }), spec.output};
    auto [a, b] = left.firstPair([&](StringRef letters) { return estimate(letters); });
    std::string kept = filtered(spec.output + terms[a].letters + terms[b].letters, [&](char letter) {
      return (terms[a].has(letter) || terms[b].has(letter)) && isNeeded(letter, a, b);
    });
    int zeros = rulesFor(terms[a], terms[b]).ofProduct();
    terms[a] = contract(terms[a], terms[b], kept);
    terms[a].zeros = zeros;
    terms.erase(terms.begin() + static_cast<ptrdiff_t>(b));
  }
  return aligned(terms.front().array, terms.front().letters, spec.output);
}

} // namespace

Array lowerContraction(EinsumOp op, Lowering &lowering, bool isReadSparsely) {
  return Contraction(op, lowering, isReadSparsely).lower();
}

} // namespace cofactor
