// `--cof-merge-loops`. Lowering gives each stored value a loop of its own. This pass makes one loop of those
// that go over the same indices, if no iteration needs what another one writes. What one part stores and the
// next one loads then stays in a register, what both compute is computed once, and a buffer that nothing
// reads any more is dropped. One of the parts may be a reduction, so a value and its gradient can come from
// one pass over the data.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/cpu/CpuPass.h"
#include "passes/cpu/LoopCosts.h"
#include "passes/loops/Affine.h"
#include "passes/loops/Forwarding.h"
#include "passes/loops/Groups.h"

namespace cofactor {

#define GEN_PASS_DEF_MERGELOOPS
#include "passes/Passes.h.inc"

using namespace kernel;

namespace {

Block &bodyOf(Operation *loop) { return loop->getRegion(0).front(); }

using Substitutes = llvm::DenseMap<Value, Affine>;

/// The indices of `coarse` in terms of those of `fine`, if each of its axes is a run of the axes of `fine`.
std::optional<Substitutes> indicesIn(Operation *fine, Operation *coarse) {
  Substitutes indices;
  unsigned next = fine->getNumOperands();
  for (mlir::BlockArgument index : llvm::reverse(bodyOf(coarse).getArguments())) {
    Value size = coarse->getOperand(index.getArgNumber());
    if (next > 0 && fine->getOperand(next - 1) == size) {
      indices[index] = Affine::ofAtom(bodyOf(fine).getArgument(--next));
      continue;
    }
    for (int64_t covered = 1; covered != constantOf(size);) {
      std::optional<int64_t> part = next > 0 ? constantOf(fine->getOperand(--next)) : std::nullopt;
      indices[index].add(Affine::ofAtom(bodyOf(fine).getArgument(next)), covered);
      if (!part || llvm::MulOverflow(covered, *part, covered))
        return std::nullopt;
    }
  }
  return next == 0 ? std::optional(indices) : std::nullopt;
}

/// One axis of the distance between two iterations: it is a multiple of `stride`, by less than `size` either
/// way.
struct Step {
  int64_t stride, size;
};

/// Whether some distance lies in [low, high]. Unless `hasMoved`, that of no steps does not count. The strides
/// descend.
bool reaches(ArrayRef<Step> steps, int64_t low, int64_t high, bool hasMoved) {
  if (steps.empty())
    return hasMoved && low <= 0 && high >= 0;
  auto [stride, size] = steps.consume_front();
  if (stride == 0)
    return true;
  int64_t rest = 0;
  for (const Step &step : steps)
    rest += step.stride * (step.size - 1);
  int64_t first = std::max(llvm::divideCeilSigned(low - rest, stride), 1 - size),
          last = std::min(llvm::divideFloorSigned(high + rest, stride), size - 1);
  constexpr int64_t mostTried = 4;
  for (int64_t count = first; count <= last; ++count)
    if (count - first == mostTried ||
        reaches(steps, low - count * stride, high - count * stride, hasMoved || count))
      return true;
  return false;
}

/// A load or a store. Its offset is a part that depends only on the merged loop's indices and on values from
/// outside, plus a number from `low` to `high`.
struct Access {
  Value buffer;
  bool isStore;
  std::optional<Affine> place;
  int64_t low = 0, high = 0;
};

Access accessOf(Operation *op, Operation *loop, const Substitutes &indices, Operation *model) {
  auto [buffer, offset] = placeOf(op);
  Affine whole = Affine::of(offset, indices);
  Access access{buffer, llvm::isa<StoreOp>(op), Affine(), whole.constant, whole.constant};
  auto isShared = [&](Value value) {
    return !value || isOutside(value, loop) || llvm::is_contained(bodyOf(model).getArguments(), value);
  };
  for (const Affine::Term &term : whole.terms) {
    if (isShared(term.value) && isShared(term.factor))
      access.place->terms.push_back(term);
    else if (std::optional<int64_t> extent = term.factor ? std::nullopt : extentOf(term.value))
      (term.coefficient < 0 ? access.low : access.high) +=
          term.coefficient * std::max<int64_t>(*extent - 1, 0);
    else
      return {buffer, access.isStore, std::nullopt};
  }
  return access;
}

/// Whether two different iterations of `model` may meet, one with each access.
bool mayMeet(const Access &a, const Access &b, Operation *model) {
  if (a.buffer != b.buffer || (!a.isStore && !b.isStore))
    return false;
  if (!a.place || !b.place || !(*a.place - *b.place).isZero())
    return true;
  // The iterations of a parallel loop store to different places.
  if (a.low == a.high && b.low == b.high && a.low == b.low)
    return false;
  SmallVector<Step> steps;
  for (auto [index, size] : llvm::zip_equal(bodyOf(model).getArguments(), model->getOperands())) {
    if (!constantOf(size))
      return true;
    steps.push_back({std::abs(a.place->coefficientOf(index)), *constantOf(size)});
  }
  llvm::sort(steps, [](const Step &x, const Step &y) { return x.stride > y.stride; });
  return llvm::any_of(a.place->terms, [](const Affine::Term &term) { return term.factor != nullptr; }) ||
         reaches(steps, b.low - a.high, b.high - a.low, false);
}

/// What decides whether a loop gains from being merged.
struct Profile {
  /// The vector axis, counted from the last.
  unsigned axis = 0;
  double cycles = 0;
  bool hasLoops = false;
};

class Merger {
public:
  explicit Merger(const CpuTarget &target) : target(target) {}

  void mergeIn(Block &block) {
    for (Operation *op = &block.front(); op;) {
      // The statements that a group moves past get their own turn.
      Operation *previous = op->getPrevNode();
      op = !mergeFrom(op) ? op->getNextNode() : previous ? previous->getNextNode() : &block.front();
    }
  }

private:
  /// Nothing for a loop that is better left alone. A short one is unrolled anyway. One with a long inner
  /// loop, or that reads a matrix against its order, gets a plan of its own, which more work in its body
  /// would spoil.
  std::optional<Profile> computeProfile(Operation *loop) const {
    constexpr int64_t longestShort = 16;
    constexpr double mostIterations = 1e15;
    double iterations = 1;
    for (Value size : loop->getOperands())
      iterations *= static_cast<double>(constantOf(size).value_or(TargetDescription::assumedSize));
    auto isUnsuited = [&](Operation *op) {
      if (llvm::isa<ReduceOp>(op))
        return op != loop && (op->getNumOperands() > 1 ||
                              constantOf(op->getOperand(0)).value_or(longestShort + 1) > longestShort);
      return op != loop && !llvm::isa<LoadOp, StoreOp, mlir::scf::IfOp>(op) &&
             (op->getNumRegions() || !mlir::isMemoryEffectFree(op));
    };
    // A check that waited for other work would keep the loops after it apart from that work.
    bool findsFault = llvm::any_of(loop->getUsers(), [](Operation *user) {
      return llvm::isa<mlir::scf::IfOp>(user) && hasChecks(user);
    });
    if (findsFault || iterations <= longestShort || iterations > mostIterations || anyOp(loop, isUnsuited))
      return std::nullopt;
    VectorPlan plan = VectorPlanner(target).plan(loop);
    if (!plan.axis)
      return std::nullopt;
    Profile profile{loop->getNumOperands() - 1 - *plan.axis};
    Lanes lanes(loop, *plan.axis);
    bool isStrided = false;
    loop->getRegion(0).walk([&](Operation *op) {
      profile.cycles += cyclesOf(op);
      profile.hasLoops |= llvm::isa<ReduceOp>(op);
      Value offset = placeOf(op).second;
      isStrided |= offset && op->getParentOp() == loop && lanes.of(offset).isLinear() &&
                   std::abs(lanes.of(offset).stride.value_or(2)) > 1;
    });
    return isStrided && loop->getNumOperands() > 1 ? std::nullopt : std::optional(profile);
  }

  std::optional<Profile> profileOf(Operation *op) {
    if (!llvm::isa<ParallelOp, ReduceOp>(op) || op->getNumOperands() == 0)
      return std::nullopt;
    auto [found, isNew] = profiles.try_emplace(op);
    return isNew ? found->second = computeProfile(op) : found->second;
  }

  /// Whether the body of `later` may run in each iteration directly after that of `earlier`. The merged loop
  /// has the axes of `model`.
  static bool mayFollow(Operation *earlier, Operation *later, Operation *model) {
    SmallVector<Access, 0> accesses[2];
    for (auto [loop, found] : llvm::zip_equal(std::array{earlier, later}, accesses)) {
      std::optional<Substitutes> indices = indicesIn(model, loop);
      if (!indices)
        return false;
      loop->walk([&](Operation *op) {
        if (placeOf(op).first)
          found.push_back(accessOf(op, loop, *indices, model));
      });
    }
    return llvm::none_of(accesses[0], [&](const Access &a) {
      return llvm::any_of(accesses[1], [&](const Access &b) { return mayMeet(a, b, model); });
    });
  }

  bool mergeFrom(Operation *first) {
    std::optional<Profile> total = profileOf(first);
    if (!total)
      return false;
    // A larger body runs out of registers, and more buffers are more streams than the prefetcher follows.
    constexpr double mostCycles = 300;
    constexpr int64_t mostBuffers = 16;
    constexpr int64_t shortestRow = 32;
    SmallVector<Operation *> members = {first};
    Operation *model = first;
    Effects touched = grouper.effectsOf(first);
    Grouper::Group group = grouper.find(first, [&](Operation *op) {
      std::optional<Profile> profile = profileOf(op);
      if (!profile || profile->axis != total->axis || total->cycles + profile->cycles > mostCycles ||
          (llvm::isa<ReduceOp>(op) && llvm::any_of(members, llvm::IsaPred<ReduceOp>)))
        return false;
      Operation *finer = op->getNumOperands() > model->getNumOperands() ? op : model;
      if (op->getNumOperands() != model->getNumOperands() &&
          (total->axis > 0 || constantOf(finer->getOperands().back()) < shortestRow))
        return false;
      Effects all = touched, own = grouper.effectsOf(op);
      all.add(own);
      auto isRead = [&](Value buffer) { return touched.reads.contains(buffer); };
      bool sharesData = touched.conflictsWith(own) || llvm::any_of(own.reads, isRead);
      auto isInput = [&](Value buffer) { return !all.writes.contains(buffer); };
      if (!sharesData || std::ssize(all.writes) + llvm::count_if(all.reads, isInput) > mostBuffers ||
          !llvm::all_of(members, [&](Operation *member) { return mayFollow(member, op, finer); }))
        return false;
      members.push_back(op);
      model = finer;
      touched = all;
      total->cycles += profile->cycles;
      return true;
    });
    if (members.size() < 2)
      return false;
    grouper.gather(group);
    merge(members, model);
    return true;
  }

  void merge(ArrayRef<Operation *> members, Operation *model) {
    const auto *reduction = llvm::find_if(members, llvm::IsaPred<ReduceOp>);
    Operation *kind = reduction == members.end() ? model : *reduction;
    mlir::OpBuilder builder(members.front());
    Operation *merged = builder.cloneWithoutRegions(*kind);
    merged->setOperands(model->getOperands());
    Location loc = merged->getLoc();
    builder.createBlock(&merged->getRegion(0), {}, model->getOperandTypes(),
                        SmallVector<Location>(model->getNumOperands(), loc));
    SmallVector<Value, 2> terms;
    for (Operation *member : members) {
      Substitutes indices = *indicesIn(merged, member);
      auto arguments = llvm::map_to_vector(bodyOf(member).getArguments(),
                                           [&](Value index) { return indices[index].emit(builder, loc); });
      terms.append(moveBody(member->getRegion(0), builder, arguments));
    }
    YieldOp::create(builder, loc, terms);
    kind->replaceAllUsesWith(merged);
    for (Operation *member : members) {
      profiles.erase(member);
      member->erase();
    }
    forwardInBody(merged);
  }

  const CpuTarget &target;
  Grouper grouper;
  llvm::DenseMap<Operation *, std::optional<Profile>> profiles;
};

struct MergeLoops : impl::MergeLoopsBase<MergeLoops> {
  using Base::Base;

  void runOnModule() override {
    std::optional<CpuTarget> target = targetFor(getOperation(), cpu);
    if (!target)
      return signalPassFailure();
    for (Block *block : Grouper::blocksOf(getOperation()))
      Merger(*target).mergeIn(*block);
    removeUnreadBuffers(getOperation());
  }
};

} // namespace
} // namespace cofactor
