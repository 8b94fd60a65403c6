// Counts the floating-point operations of a graph, from the `flops` of each op's record.
#include "dialects/TargetDescription.h"
#include "dialects/cof/ShapeAnalysis.h"
#include "dialects/cof/SizeSyntax.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/cost/Costs.h"

namespace cofactor {

using namespace cof;

SizeNames sizeNamesOf(FuncOp function) {
  SizeNames names;
  for (auto [leaf, dims] : llvm::zip_equal(function.getNames().getAsValueRange<mlir::StringAttr>(),
                                           function.getDims().getAsRange<mlir::ArrayAttr>())) {
    names.emplace_back();
    for (auto [axis, text] : llvm::enumerate(dims.getAsValueRange<mlir::StringAttr>()))
      names.back().push_back(isSymbolName(text) && text != "_"
                                 ? text.str()
                                 : leaf.str() + ".shape[" + std::to_string(axis) + "]");
  }
  return names;
}

namespace {

class GraphCounter : public FlopCounter {
public:
  GraphCounter(const ShapeAnalysis &shapes, SizeNames names) : shapes(shapes), names(std::move(names)) {}

  Estimate of(Region &region) {
    Estimate total;
    for (Operation &op : region.front())
      total = total + of(&op);
    return total;
  }

private:
  Estimate of(const SizeAtom &atom) {
    using Kind = SizeAtom::Kind;
    if (atom.kind == Kind::Symbol) {
      const ShapeAnalysis::Symbol &symbol = shapes.symbol(atom.symbol);
      if (symbol.definition)
        return symbol.isUnbounded ? Estimate::unknown() : of(*symbol.definition);
      if (symbol.kind == ShapeAnalysis::Symbol::Kind::Entry)
        return Estimate::variable(
            names[llvm::cast<mlir::BlockArgument>(symbol.value).getArgNumber()][symbol.axis]);
      indicesRead.insert(symbol.value);
      return indices.lookup_or(symbol.value, Estimate::unknown());
    }
    Estimate value = of(atom.operands.front());
    for (const Size &operand : llvm::drop_begin(atom.operands)) {
      Estimate next = of(operand);
      value = atom.kind == Kind::FloorDiv ? value / next
              : atom.kind == Kind::Mod    ? (next - 1) / 2
              : atom.kind == Kind::Min    ? min(value, next)
                                          : max(value, next);
    }
    return value;
  }

  const ShapeAnalysis &analysis() override { return shapes; }

  Estimate of(const Size &size) override {
    Estimate sum = static_cast<double>(size.offset());
    for (const SizeTerm &term : size.terms()) {
      Estimate product = static_cast<double>(term.coefficient);
      for (const SizeAtom &factor : term.factors)
        product = product * of(factor);
      sum = sum + product;
    }
    return sum;
  }

  Estimate count(ArrayRef<Size> shape) {
    Estimate product = 1;
    for (const Size &size : shape)
      product = product * of(size);
    return product;
  }
  Estimate elements(Value tensor) override { return count(shapes.shapeAtDefinition(tensor)); }
  Estimate dim(Value tensor, size_t axis) override { return of(shapes.shapeAtDefinition(tensor)[axis]); }

  /// Sums the body's cost by Simpson's rule, whose leading terms are exact up to cubes of the index.
  Estimate ofLoop(LoopOp loop) {
    Estimate trips = loop.getCount() ? max(of(shapes.sizeAtDefinition(loop.getCount())), 0)
                                     : Estimate::variable("iterations");
    Value index = loop.getRegion().getArgument(0);
    auto at = [&](double fraction) {
      indices[index] = fraction * (trips - 1);
      return of(loop.getRegion());
    };
    Estimate middle = at(0.5);
    return trips * (indicesRead.contains(index) ? (at(0) + 4 * middle + at(1)) / 6 : middle);
  }

  /// Pair by pair, in the cheapest order, after each operand has summed the letters that it alone has.
  Estimate contraction(Operation *einsum) override {
    auto op = llvm::cast<EinsumOp>(einsum);
    EinsumSpec spec = EinsumSpec::parse(op.getSpec());
    std::map<char, Size> sizes;
    for (auto [term, input] : llvm::zip_equal(spec.inputs, op.getInputs()))
      for (auto [letter, size] : llvm::zip_equal(term, shapes.shapeAtDefinition(input)))
        sizes.emplace(letter, size);
    auto shapeOf = [&](StringRef letters) {
      Shape shape;
      for (const auto &[letter, size] : sizes)
        if (letters.contains(letter))
          shape.push_back(size);
      return shape;
    };
    // Takes the terms out of the spec, and gives them back as one.
    auto contract = [&](size_t a, size_t b) {
      std::string letters = std::exchange(spec.inputs[a], "") + std::exchange(spec.inputs[b], ""),
                  rest = spec.str();
      llvm::copy_if(letters, std::back_inserter(spec.inputs[a]),
                    [&](char letter) { return llvm::is_contained(rest, letter); });
      bool sums = spec.inputs[a].size() < letters.size();
      return static_cast<double>(sums + (a != b)) * count(shapeOf(letters));
    };
    auto guess = [&](StringRef letters) {
      double product = 1;
      for (const Size &size : shapeOf(letters))
        product *= static_cast<double>(size.constant().value_or(TargetDescription::assumedSize));
      return product;
    };
    Estimate total;
    for (size_t i = 0; i < spec.inputs.size(); ++i)
      total = total + contract(i, i);
    while (spec.inputs.size() > 1) {
      auto [a, b] = spec.firstPair(guess);
      total = total + contract(a, b);
      spec.inputs.erase(spec.inputs.begin() + b);
    }
    return total;
  }

  Estimate of(Operation *op) {
    if (auto loop = llvm::dyn_cast<LoopOp>(op))
      return ofLoop(loop);
    if (auto branch = llvm::dyn_cast<IfOp>(op))
      return envelope(of(branch.getOnTrue()), of(branch.getOnFalse()));
    if (auto map = llvm::dyn_cast<MapOp>(op)) {
      ArrayRef<Size> batch;
      for (auto [input, rank] : llvm::zip_equal(map.getInputs(), map.getBatchRanks()))
        if (static_cast<size_t>(rank) > batch.size())
          batch = ArrayRef(shapes.shapeAtDefinition(input)).take_front(rank);
      return count(batch) * of(map.getRegion());
    }
    auto rule = llvm::dyn_cast<CostRule>(op);
    bool takesFloats = op->getNumOperands() > 0 && isFloat(dtypeOf(op->getOperand(0)));
    return rule && takesFloats ? rule.flops(*this) : 0;
  }

  const ShapeAnalysis &shapes;
  SizeNames names;
  llvm::DenseMap<Value, Estimate> indices;
  llvm::DenseSet<Value> indicesRead;
};

} // namespace

mlir::FailureOr<Estimate> countFlops(FuncOp function) {
  ShapeAnalysis shapes;
  if (mlir::failed(shapes.run(function)))
    return mlir::failure();
  return GraphCounter(shapes, sizeNamesOf(function)).of(function.getBody());
}

} // namespace cofactor
