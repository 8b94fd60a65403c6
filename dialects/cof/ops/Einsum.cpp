#include "dialects/cof/Lowering.h"
#include "dialects/cof/ops/Contraction.h"
#include "dialects/cof/ops/EinsumSpec.h"

#include <map>

namespace cofactor::cof {

static bool isWellFormed(EinsumOp op, const EinsumSpec &spec) {
  if (spec.inputs.size() != op.getInputs().size() ||
      (op.getSemiring() != Semiring::Real && !isFloat(dtypeOf(op.getResult()))))
    return false;
  for (auto [term, input] : llvm::zip_equal(spec.inputs, op.getInputs()))
    if (static_cast<int64_t>(term.size()) != rankOf(input))
      return false;
  return llvm::all_of(spec.output, [&](char letter) {
    return llvm::count(spec.output, letter) == 1 &&
           llvm::any_of(spec.inputs, [&](StringRef term) { return term.contains(letter); });
  });
}

void EinsumOp::inferShapes(ShapeAnalysis &shapes) {
  EinsumSpec spec = EinsumSpec::parse(getSpec());
  if (!shapes.expect(isWellFormed(*this, spec), "its letters do not match its operands"))
    return;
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
        // The letters of the user's own spec mean something to them.
        for (auto [name, size] : llvm::zip_equal(term, operands[input.getOperandNumber()]))
          if (!getWhat() && !shapes.provablyEqual(size, letters.at(name).size) &&
              !shapes.provablyLessEqual(size, 1))
            return text << " along `" << StringRef(&name, 1) << "`";
        return text;
      });
  shapes.setShape(*this, shapeFor(spec.output));
}

void EinsumOp::lower(Lowering &lowering) { lowering.define(*this, lowerContraction(*this, lowering)); }

} // namespace cofactor::cof
