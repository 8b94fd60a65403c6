// The shape and derivative rules of `cof.einsum`. A real contraction is linear in each operand, so its
// cotangent is another einsum: for c = einsum("ik,kj->ij", a, b), that of `a` is einsum("ij,kj->ik", dc, b).
// passes/fusion/Contraction.cpp lowers the op.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Slopes.h"
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/EinsumSpec.h"

#include <map>

namespace cofactor::cof {

void EinsumOp::inferShapes(ShapeAnalysis &shapes) {
  EinsumSpec spec = EinsumSpec::parse(getSpec());
  auto operands = llvm::map_to_vector(getInputs(), [&](Value input) { return shapes.shapeOf(input); });
  auto describe = [&](size_t i) { return ShapeAnalysis::describe(dtypeOf(getResult()), operands[i]); };
  StringRef broadcasting = getBroadcast().value_or("");

  struct Letter {
    Size size;
    size_t operand;
  };
  std::map<char, Letter> letters;
  for (size_t i = 0; i < operands.size(); ++i) {
    for (size_t axis = 0; axis < operands[i].size(); ++axis) {
      char name = spec.inputs[i][axis];
      const Size &size = operands[i][axis];
      Letter &letter = letters.try_emplace(name, size, i).first->second;
      if (broadcasting.contains(name)) {
        letter.size = shapes.commonShape({{letter.size}, {size}}).front();
        continue;
      }
      shapes.requireEqual(letter.size, size, [&] {
        Message text;
        if (getWhat())
          text << "inner sizes differ in `" << *getWhat() << "`: ";
        else
          text << "the sizes of `" << StringRef(&name, 1) << "` differ in `einsum`: ";
        return text << describe(letter.operand) << " has " << letter.size << ", " << describe(i) << " has "
                    << size;
      });
    }
  }

  auto shapeFor = [&](StringRef term) {
    return llvm::map_to_vector<4>(term, [&](char c) { return letters.at(c).size; });
  };
  if (!broadcasting.empty())
    for (auto [term, input] : llvm::zip_equal(spec.inputs, getInputsMutable()))
      shapes.broadcastOperand(input, shapeFor(term), [&] {
        Message text;
        text << "the operands of `" << getWhat().value_or("einsum") << "` do not broadcast (";
        for (size_t i = 0; i < operands.size(); ++i)
          text << (i ? ", " : "") << describe(i);
        text << ")";
        // Name the letter only if the user wrote the spec, and so knows what it means.
        for (auto [name, size] : llvm::zip_equal(term, operands[input.getOperandNumber()]))
          if (!getWhat() && !shapes.provablyEqual(size, letters.at(name).size) &&
              !shapes.provablyLessEqual(size, 1))
            return text << " along `" << StringRef(&name, 1) << "`";
        return text;
      });
  shapes.setShape(*this, shapeFor(spec.output));
}

void EinsumOp::lower(Lowering &lowering) { lowering.define(*this, lowering.contract(*this)); }

/// `x` with a distinct letter for each axis: a repeated one takes the diagonal.
static Formula withoutRepeats(Formula x, std::string &term) {
  for (char letter : std::string(term)) {
    SmallVector<int64_t> axes;
    for (auto [axis, each] : llvm::enumerate(term))
      if (each == letter)
        axes.push_back(static_cast<int64_t>(axis));
    if (axes.size() == 1)
      continue;
    SmallVector<Value> steps(axes.size(), iota(*x.rewriter, x.dim(axes[0])).value);
    x.value = x.rewriter->graph().gather(x.value, steps, axes);
    term = letter + without(term, axes);
  }
  return x;
}

bool EinsumSpec::takeDiagonals(llvm::MutableArrayRef<Formula> operands) {
  std::string before = str();
  for (auto [term, operand] : llvm::zip_equal(inputs, operands))
    operand = withoutRepeats(operand, term);
  return str() != before;
}

/// Each term of a log or a max contraction passes its tangent on in proportion to its share of the result.
/// The terms are formulas over all the letters, which fuse into the sums over them.
static Formula weighTerms(EinsumOp op, const Link &d, const EinsumSpec &spec, ArrayRef<Formula> operands,
                          ArrayRef<Formula> tangents) {
  std::string letters = spec.output + spec.summed();
  auto total = [&](ArrayRef<Formula> parts) {
    Formula all;
    for (auto [term, part] : llvm::zip_equal(spec.inputs, parts))
      all = plus(all, part ? aligned(part, term, letters) : part);
    return all;
  };
  SmallVector<int64_t> summed =
      llvm::to_vector(llvm::drop_begin(allAxes(letters.size()), spec.output.size()));
  Formula terms = total(operands), t = broadcast(total(tangents), terms.shape());
  constexpr double infinity = std::numeric_limits<double>::infinity();
  // As for `cof.reduce`, the result is taken again. Outside loops it merges with the first.
  Formula result = einsum(spec.str(), operands, op.getSemiring());
  if (op.getSemiring() == Semiring::Max)
    return meanOverTies(d, t, terms, result, summed);
  Formula isEmpty = equal(result, -infinity);
  Formula shares = exp(terms - insertAxes(select(isEmpty, t.like(0), result), summed));
  // Normalize the shares again. They add up to 1 only if the result is small enough that the logarithm of
  // their sum was not lost in rounding it.
  return d.slope(d.sum(d.slope(t, shares), summed), 1 / select(isEmpty, t.like(1), sum(shares, summed)));
}

void EinsumOp::pushForward(Derivatives &tangents) {
  EinsumSpec spec = EinsumSpec::parse(getSpec());
  Formulas operands = tangents.rewriter.all(getInputs());
  auto seeds = llvm::map_to_vector<2>(getInputs(), [&](Value input) { return tangents.of(input); });
  for (auto [term, seed] : llvm::zip_equal(spec.inputs, seeds))
    if (std::string letters = term; seed)
      seed = withoutRepeats(seed, letters);
  spec.takeDiagonals(operands);
  if (getSemiring() != Semiring::Real)
    return tangents.set(
        *this,
        weighTerms(*this,
                   Link(tangents, *this,
                        llvm::find_if(seeds, [](const Formula &t) { return bool(t); }) - seeds.begin()),
                   spec, operands, seeds));
  for (auto [i, seed] : llvm::enumerate(seeds)) {
    if (!seed)
      continue;
    Formulas factors = operands;
    factors[i] = seed;
    tangents.add(*this, Link(tangents, *this, i).contraction(spec.str(), factors, i));
  }
}

/// For `a @ a.T` and `a.T @ a`, the operand that is `a`. Its cotangent is one product, with g + g.T.
static std::optional<size_t> baseOfGram(EinsumOp op, const EinsumSpec &spec) {
  if (op.getNumOperands() != 2 || spec.output.size() != 2 || spec.summed().size() != 1 ||
      op->hasAttr("zeros"))
    return std::nullopt;
  for (size_t i : {0, 1}) {
    std::string own = spec.inputs[i], other = spec.inputs[1 - i];
    Value twin = op.getInputs()[1 - i];
    if (auto flipped = twin.getDefiningOp<TransposeOp>(); flipped && flipped.getPermutation()[0] == 1) {
      twin = flipped.getInput();
      std::reverse(other.begin(), other.end());
    }
    if (twin == op.getInputs()[i] && own.size() == 2 && own != other &&
        own.find(spec.summed()) == other.find(spec.summed()))
      return i;
  }
  return std::nullopt;
}

bool EinsumOp::pullBack(Derivatives &cotangents) {
  EinsumSpec spec = EinsumSpec::parse(getSpec());
  Formulas operands = cotangents.rewriter.all(getInputs());
  if (getSemiring() != Semiring::Real || spec.takeDiagonals(operands))
    return false;
  // Where a pole lies ahead, each of the two terms has to mark its own zeros.
  std::optional<size_t> base = baseOfGram(*this, spec);
  if (base && (cotangents.isSigned(*this) || !cotangents.isActive(getInputs()[1 - *base])))
    base.reset();
  // The cotangent of a captured operand is added up at once, so taking it first keeps fewer alive together.
  SmallVector<int64_t> order = allAxes(operands.size());
  llvm::sort(order, [&](int64_t a, int64_t b) {
    auto key = [&](int64_t i) {
      return std::pair(getInputs()[i].getParentBlock() == getOperation()->getBlock(), i);
    };
    return key(a) < key(b);
  });
  for (int64_t i : order) {
    Value input = getInputs()[i];
    if (!cotangents.isActive(input) || (base && *base != static_cast<size_t>(i)))
      continue;
    // The result and this operand change places. Its cotangent is constant along the letters that it alone
    // has.
    EinsumSpec swapped{spec.inputs, ""};
    Formulas factors = operands;
    swapped.inputs[i] = spec.output;
    factors[i] = base ? cotangents.of(*this) + transpose(cotangents.of(*this)) : cotangents.of(*this);
    std::string present = swapped.str();
    llvm::copy_if(spec.inputs[i], std::back_inserter(swapped.output),
                  [&](char letter) { return llvm::is_contained(present, letter); });
    // The backward pass of an inner product is an elementwise product, in which a zero cotangent beats inf
    // and NaN.
    bool isInner = factors.size() == 2 && spec.output.empty() && spec.inputs[0] == spec.inputs[1];
    Link d(cotangents, *this, i);
    Formula term = isInner ? d.factor(factors[i], factors[1 - i]) : d.contraction(swapped.str(), factors, i);
    cotangents.add(input, broadcast(aligned(term, swapped.output, spec.inputs[i]), operands[i].shape()));
  }
  return true;
}

} // namespace cofactor::cof
