#include "passes/fusion/Fusion.h"

#include "passes/fusion/Contraction.h"

namespace cofactor {

using kernel::Array;

// Limits on Array::cost. Computing an element again is cheaper than storing and loading it up to the first.
static constexpr int64_t cheapCost = 4;
// An array that is larger than all it reads saves memory as well, and more so the larger it is.
static constexpr int64_t expandingCost = 12, largeExpandingCost = 64, largeCount = 1 << 20;

static bool isKnownSmall(const Array &array) {
  return elementCount(array.shape).constant().value_or(largeCount) < largeCount;
}

static bool isCheap(const Array &array) {
  return array.cost <= (array.expands() ? expandingCost : cheapCost);
}

Array Fusion::repeatable(Value value) {
  Array known = array(value);
  bool savesMemory = known.expands() && !isKnownSmall(known) && known.cost <= largeExpandingCost;
  return isCheap(known) || savesMemory || isReadSparsely(value) ? known : stored(value);
}

static bool suitsLoops(const Array &array) {
  return array.layout || array.reads.empty() ? isCheap(array) : array.expands() && isCheap(array);
}

Array Fusion::invariant(Value value) { return suitsLoops(array(value)) ? array(value) : stored(value); }

Array Fusion::reduce(const Array &source, kernel::Combiner combiner, ArrayRef<int64_t> axes) {
  // A long reduction costs far more than storing its result, and alone in its kernel it gets the loop order
  // and the vector axis that suit it.
  constexpr int64_t longestFused = 16;
  Size length = 1;
  for (int64_t axis : axes)
    length = length * source.shape[axis];
  Array result = reduced(source, combiner, axes);
  bool isShort = length.constant().value_or(longestFused + 1) <= longestFused;
  return result.rank() == 0 || isShort || (result.expands() && !isKnownSmall(result)) ? result
                                                                                      : copied(result);
}

Array Fusion::contract(cof::EinsumOp op) { return lowerContraction(op, *this, isReadSparsely(op)); }

/// The most buffers that one kernel should read. In an unrolled program, small kernels are far more likely to
/// be equal, and so to be compiled once. Storing between them costs little while the data stays in the
/// nearest cache.
size_t Fusion::mostReadsOf(Value value, const Array &array) const {
  constexpr size_t usually = 32, whenUnrolled = 6;
  std::optional<int64_t> count = elementCount(array.shape).constant();
  bool staysInCache = count && *count <= target().firstCacheBytes / static_cast<int64_t>(sizeof(double));
  return staysInCache && longBlocks.contains(value.getParentBlock()) ? whenUnrolled : usually;
}

bool Fusion::shouldStore(Value value, const Array &array) const {
  if (!isEnabled || array.reads.size() > mostReadsOf(value, array) || cuts.contains(value))
    return true;
  if (isReadSparsely(value))
    return false;
  auto isLocal = [&](Operation *user) { return user->getBlock() == value.getParentBlock(); };
  if (!llvm::all_of(value.getUsers(), isLocal))
    return !suitsLoops(array);
  if (value.hasOneUse() || groupOf.lookup_or(value, value) != value)
    return false;
  return !isCheap(array) && !(array.expands() && !isKnownSmall(array) && array.cost <= largeExpandingCost);
}

void Fusion::plan(Block &body) {
  if (isEnabled && !sparseReads)
    sparseReads.emplace(body);
  constexpr unsigned fewestOpsOfLongBlock = 1000;
  if (llvm::hasNItemsOrMore(body, fewestOpsOfLongBlock))
    longBlocks.insert(&body);
  // Bounds the size of a kernel, and with it the time that LLVM takes.
  constexpr size_t largestGroup = 256;
  llvm::DenseMap<Value, size_t> sizes;
  auto place = [&](Value value) {
    Value group;
    for (Operation *user : value.getUsers()) {
      bool isElementwise = user->getBlock() == &body && user->hasTrait<cof::Elementwise>();
      Value next = isElementwise ? groupOf.lookup_or(user->getResult(0), user->getResult(0)) : value;
      group = !group || group == next ? next : value;
    }
    if (!group || group == value || rankOf(value) == 0)
      return;
    if (++sizes[group] < largestGroup)
      groupOf[value] = group;
    else if (value.getDefiningOp() && value.getDefiningOp()->hasTrait<cof::Elementwise>())
      cuts.insert(value);
  };
  for (Operation &op : llvm::reverse(body))
    llvm::for_each(op.getResults(), place);
}

} // namespace cofactor
