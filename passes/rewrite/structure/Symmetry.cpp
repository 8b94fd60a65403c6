#include "passes/rewrite/structure/Symmetry.h"

#include "dialects/cof/SearchLimit.h"
#include "passes/rewrite/Matching.h"

namespace cofactor {

using namespace cof;

namespace {

/// 1 if one tensor equals the other with two axes swapped, -1 if it is the negative of that, 0 if neither is
/// known.
using Parity = int;

constexpr SearchLimit limit = {"a proof of symmetry", 200};

/// of(a, b, i, j) compares `a` with `b` with the axes i and j swapped, by recursion on the ops that make
/// them.
struct Mirror {
  const ShapeAnalysis &shapes;
  llvm::function_ref<bool(Value)> isKnownSymmetric;
  /// The matrix in question.
  Operation *root;
  int steps = 0;

  Parity of(Value a, Value b, int64_t i, int64_t j) {
    if (rankOf(a) == 0 || rankOf(b) == 0 || limit.stopsAt(root, ++steps))
      return rankOf(a) == 0 && a == b;
    if (a == b && rankOf(a) == 2 && isKnownSymmetric(a))
      return 1;
    AxisView first = viewOf(a, shapes), second = viewOf(b, shapes);
    if (first.base == second.base && llvm::equal(first.axes, second.axes, [&](int64_t x, int64_t y) {
          return x == (y == i ? j : y == j ? i : y);
        }))
      return 1;
    if (first.axes != second.axes || !llvm::is_contained(first.axes, i) || !llvm::is_contained(first.axes, j))
      return 0;
    if (first.base != a || second.base != b)
      return of(first.base, second.base, llvm::find(first.axes, i) - first.axes.begin(),
                llvm::find(first.axes, j) - first.axes.begin());
    Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
    if (!x || !y || x->getName() != y->getName() || x->getAttrDictionary() != y->getAttrDictionary() ||
        dtypeOf(a) != dtypeOf(b))
      return 0;
    if (auto reduction = llvm::dyn_cast<ReduceOp>(x))
      return ofReduction(reduction, llvm::cast<ReduceOp>(y), i, j);
    return x->hasTrait<Elementwise>() ? ofElementwise(x, y, i, j) : 0;
  }

  Parity ofReduction(ReduceOp x, ReduceOp y, int64_t i, int64_t j) {
    for (int64_t axis : x.getAxes()) {
      if (!shapes.provablyEqual(shapes.dimOf(x.getInput(), axis), shapes.dimOf(y.getInput(), axis)))
        return 0;
      i += axis <= i;
      j += axis <= j;
    }
    Parity inner = of(x.getInput(), y.getInput(), i, j);
    return x.getCombiner() == Combiner::Sum || inner > 0 ? inner : 0;
  }

  Parity ofElementwise(Operation *x, Operation *y, int64_t i, int64_t j) {
    auto pair = [&](unsigned p, unsigned q) { return of(x->getOperand(p), y->getOperand(q), i, j); };
    auto straight =
        llvm::map_to_vector<3>(llvm::seq(x->getNumOperands()), [&](unsigned p) { return pair(p, p); });
    if (llvm::all_of(straight, [](Parity parity) { return parity > 0; }))
      return 1;
    // Negation is exact only for floats.
    bool isReal = isFloat(dtypeOf(x->getOperand(0)));
    if (isReal && straight[0] < 0) {
      bool isEvenPower =
          llvm::isa<PowOp>(x) && straight[1] > 0 && std::fmod(numberOf(x->getOperand(1)).value_or(1), 2) == 0;
      if (isEvenPower || has<Even>(x))
        return 1;
      if (has<Odd>(x))
        return -1;
    }
    if (isReal && llvm::isa<MulOp, DivOp>(x) && straight[0] * straight[1] != 0)
      return straight[0] * straight[1];
    bool commutes = has<Symmetric>(x);
    if ((commutes || llvm::isa<SubOp>(x)) && pair(0, 1) > 0 && pair(1, 0) > 0)
      return commutes ? 1 : -1;
    return 0;
  }
};

} // namespace

bool isProvablySymmetric(Value matrix, const ShapeAnalysis &shapes,
                         llvm::function_ref<bool(Value)> isKnownSymmetric) {
  return shapes.provablyEqual(shapes.dimOf(matrix, 0), shapes.dimOf(matrix, 1)) &&
         Mirror{shapes, isKnownSymmetric, matrix.getDefiningOp()}.of(matrix, matrix, 0, 1) > 0;
}

} // namespace cofactor
