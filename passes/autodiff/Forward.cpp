#include "passes/autodiff/Forward.h"

#include "passes/autodiff/Activity.h"
#include "passes/autodiff/Hazards.h"
#include "passes/autodiff/Reverse.h"

namespace cofactor {

using namespace cof;

namespace {

/// Copies the ops of a region, and runs the forward rule of each active copy. So `tangents` is keyed by the
/// copies, while `analysis`, which was made beforehand, is keyed by the originals.
class ForwardPass {
public:
  ForwardPass(Recording &recording, const Derivatives &analysis, bool silent)
      : recording(recording), rewriter(recording.rewriter), graph(rewriter.graph()), analysis(analysis),
        silent(silent) {
    tangents.isOnlyOrder = analysis.isOnlyOrder;
  }

  void bind(Value original, Value copy, Formula tangent) {
    copies.map(original, copy);
    if (!isActive(original))
      return;
    tangents.active.insert(copy);
    tangents.hazards[copy] = analysis.hazards.lookup(original);
    tangents.set(copy, tangent);
  }

  void copyOps(Region &region) {
    Location around = graph.location();
    for (Operation *op : opsOf(region)) {
      graph.setLocation(op->getLoc());
      copy(op);
    }
    graph.setLocation(around);
    recording.refused |= tangents.refused;
  }

  Value copyOf(Value original) const { return original ? copies.lookupOrDefault(original) : original; }
  Formula tangentOf(Value original) const {
    return isActive(original) ? tangents.of(copyOf(original)) : Formula();
  }

private:
  bool isActive(Value value) const { return analysis.isActive(value); }

  /// The copies of `values`, and then a tangent for each whose partner in `deciding` is active.
  SmallVector<Value> withTangents(ValueRange values, ValueRange deciding) const {
    SmallVector<Value> all = llvm::map_to_vector(values, [&](Value value) { return copyOf(value); });
    for (auto [value, partner] : llvm::zip_equal(values, deciding))
      if (isActive(partner))
        all.push_back(
            (tangentOf(value) ? tangentOf(value) : analysis.zeros(partner, rewriter.of(copyOf(value))))
                .value);
    return all;
  }

  /// The reverse of withTangents().
  void bindAll(ValueRange originals, ValueRange deciding, ValueRange all) {
    size_t next = originals.size();
    for (auto [i, original, partner] : llvm::enumerate(originals, deciding))
      bind(original, all[i], isActive(partner) ? rewriter.of(all[next++]) : Formula());
  }

  /// Extends a list with one item for each value, such as its batch rank, to the order of withTangents().
  template <typename T>
  SmallVector<T> doubled(ArrayRef<T> items, ValueRange deciding) const {
    SmallVector<T> all(items);
    for (auto [item, partner] : llvm::zip_equal(items, deciding))
      if (isActive(partner))
        all.push_back(item);
    return all;
  }

  void copy(Operation *op) {
    bool matters = llvm::any_of(op->getResults(), [&](Value result) { return isActive(result); });
    if (matters && isControl(op)) {
      llvm::TypeSwitch<Operation *>(op).Case<IfOp, LoopOp, MapOp, CheckpointOp>(
          [&](auto control) { copyControl(control); });
      return;
    }
    Operation *twin = rewriter.clone(*op, copies, silent);
    if (!matters)
      return;
    for (auto [original, result] : llvm::zip_equal(op->getResults(), twin->getResults()))
      bind(original, result, {});
    auto custom = llvm::dyn_cast<CustomOp>(twin);
    if (custom && custom.getPulled())
      return withoutSigns(custom, [&] { pushThroughBackwardRule(custom); });
    if (!custom && llvm::none_of(twin->getOperands().drop_front(llvm::isa<WithDerivativeOp>(op)),
                                 [&](Value operand) { return bool(tangents.of(operand)); }))
      return;
    auto rule = llvm::dyn_cast<DerivativeRule>(twin);
    if (!rule)
      return refuseDerivative(twin, tangents);
    if (has<MixesEntries>(twin))
      return withoutSigns(twin, [&] { rule.pushForward(tangents); });
    rule.pushForward(tangents);
    if (Value result = twin->getResult(0); tangents.hazards.lookup(result).linear)
      tangents.set(result, tangents.seed(result, tangents.of(result)));
  }

  /// Runs a rule that does not keep the signs of zeros.
  void withoutSigns(Operation *op, llvm::function_ref<void()> rule) {
    rule();
    for (Value result : op->getResults())
      if (tangents.isSigned(result) && tangents.of(result))
        tangents.set(result, tangents.restoreZeroSigns(tangents.of(result), op->getOperands()));
  }

  /// Forward mode through a `custom_vjp`, which a Hessian needs when it differentiates the forward pass of a
  /// gradient. The backward rule is linear in the cotangents, so its transpose is the forward rule.
  void pushThroughBackwardRule(CustomOp op) {
    auto backward = [&](ArrayRef<Formula> cotangents) {
      Formulas arguments = rewriter.all(op.getInputs());
      arguments.append(rewriter.all(op.getResults()));
      arguments.append(cotangents.begin(), cotangents.end());
      return rewriter.cloneBody(op.getRule(), arguments);
    };
    auto seeds = llvm::map_to_vector<2>(op.getInputs(), [&](Value input) { return tangents.of(input); });
    for (auto [result, tangent] :
         llvm::zip_equal(op.getResults(), transposed(recording, op.getResults(), backward, seeds)))
      tangents.set(result, tangent);
  }

  void copyControl(IfOp op) {
    auto twin = llvm::cast<IfOp>(graph.beginIf(copyOf(op.getCondition())));
    twin->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    for (Region &region : op->getRegions()) {
      graph.open(twin, region.getRegionNumber());
      copyOps(region);
      graph.yield(withTangents(yieldsOf(region), op.getResults()));
      graph.close();
    }
    SmallVector<ValueRange> shapes;
    ValueRange sizes = op.getSizes();
    for (Value result : op.getResults()) {
      shapes.push_back(sizes.take_front(rankOf(result)));
      sizes = sizes.drop_front(rankOf(result));
    }
    for (ValueRange shape : doubled<ValueRange>(shapes, op.getResults()))
      for (Value size : shape)
        twin.getSizesMutable().append(copyOf(size));
    if (op.getOwnLengths())
      twin.setOwnLengths(doubled(*op.getOwnLengths(), op.getResults()));
    bindAll(op.getResults(), op.getResults(), graph.finish(twin));
  }

  void copyControl(LoopOp op) {
    size_t carried = op.getInits().size();
    ValueRange slots = op.getRegion().getArguments().drop_front(),
               stacks = op.getResults().drop_front(carried);
    auto twin = llvm::cast<LoopOp>(graph.beginLoop(copyOf(op.getCount()), copyOf(op.getCondition()),
                                                   withTangents(op.getInits(), slots), op.getScan()));
    ValueRange arguments = graph.open(twin);
    copies.map(op.getRegion().getArgument(0), arguments.front());
    bindAll(slots, slots, arguments.drop_front());
    copyOps(op.getRegion());
    SmallVector<Value> yields;
    if (op.getCondition())
      yields.push_back(copyOf(op.getRegion().front().getTerminator()->getOperand(0)));
    yields.append(withTangents(yieldsOf(op.getRegion()).take_front(carried), slots));
    yields.append(withTangents(yieldsOf(op.getRegion()).drop_front(carried), stacks));
    graph.yield(yields);
    graph.close();
    if (op.getJoined())
      twin.setJoined(doubled(*op.getJoined(), stacks));
    size_t allCarried = twin.getInits().size();
    SmallVector<Value> results = graph.finish(twin);
    bindAll(op.getResults().take_front(carried), slots, ArrayRef(results).take_front(allCarried));
    bindAll(stacks, stacks, ArrayRef(results).drop_front(allCarried));
  }

  void fillTwin(Operation *op, Operation *twin) {
    Region &region = op->getRegion(0);
    bindAll(region.getArguments(), region.getArguments(), graph.open(twin));
    copyOps(region);
    graph.yield(withTangents(yieldsOf(region), op->getResults()));
    graph.close();
    bindAll(op->getResults(), op->getResults(), graph.finish(twin));
  }

  void copyControl(MapOp op) {
    ValueRange arguments = op.getRegion().getArguments();
    fillTwin(op, graph.beginMap(withTangents(op.getInputs(), arguments),
                                doubled(op.getBatchRanks(), arguments), op.getExact()));
  }

  void copyControl(CheckpointOp op) {
    fillTwin(op, graph.beginCheckpoint(withTangents(op.getInputs(), op.getRegion().getArguments())));
  }

  Recording &recording;
  Rewriter &rewriter;
  GraphBuilder &graph;
  const Derivatives &analysis;
  bool silent;
  mlir::IRMapping copies;
  Derivatives tangents{rewriter, Derivatives::Mode::Forward};
};

} // namespace

Duals pushForward(Recording &recording, Region &region, ArrayRef<Formula> tangents, size_t wanted,
                  bool silent) {
  SmallVector<Value> sources;
  for (auto [argument, tangent] : llvm::zip_equal(region.getArguments(), tangents))
    if (tangent)
      sources.push_back(argument);
  ValueRange yields = yieldsOf(region);
  Derivatives analysis(recording.rewriter, Derivatives::Mode::Forward);
  bool hasPoles = analyze(analysis, opsOf(region), sources, yields.take_front(wanted), {});
  ForwardPass pass(recording, analysis, silent);
  for (auto [argument, tangent] : llvm::zip_equal(region.getArguments(), tangents))
    pass.bind(argument, argument, analysis.seed(argument, tangent));
  pass.copyOps(region);
  Duals results;
  for (Value value : yields)
    results.primals.push_back(recording.rewriter.of(pass.copyOf(value)));
  for (Value value : yields.take_front(wanted))
    // Adding 0 turns the -0 of a seed into 0.
    results.tangents.push_back(hasPoles && pass.tangentOf(value) ? pass.tangentOf(value) + 0
                                                                 : pass.tangentOf(value));
  return results;
}

} // namespace cofactor
