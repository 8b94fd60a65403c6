#include "passes/llvm/WideMasks.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

namespace cofactor {

static bool isMask(const llvm::Value *value) {
  return value->getType()->isVectorTy() && value->getType()->getScalarType()->isIntegerTy(1);
}

/// The bits of the lanes that a mask selects among in `user`, perhaps after some logic, or 0 if that is not
/// known.
static unsigned laneBitsOf(llvm::Instruction *user, int depth = 3) {
  if (isMask(user)) {
    for (llvm::User *next : user->users())
      if (unsigned bits = depth > 0 ? laneBitsOf(llvm::cast<llvm::Instruction>(next), depth - 1) : 0)
        return bits;
    return 0;
  }
  auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
  if (call && call->getIntrinsicID() == llvm::Intrinsic::masked_store)
    return call->getArgOperand(0)->getType()->getScalarSizeInBits();
  bool selects =
      llvm::isa<llvm::SelectInst>(user) || (call && call->getIntrinsicID() == llvm::Intrinsic::masked_load);
  return selects ? user->getType()->getScalarSizeInBits() : 0;
}

void widenMasksBetweenBlocks(llvm::Function &function) {
  llvm::SmallVector<llvm::Instruction *> masks;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (isMask(&instruction))
      masks.push_back(&instruction);
  for (llvm::Instruction *mask : masks) {
    llvm::SmallDenseMap<unsigned, llvm::Value *, 2> widened;
    for (llvm::Use &use : llvm::make_early_inc_range(mask->uses())) {
      auto *user = llvm::cast<llvm::Instruction>(use.getUser());
      unsigned bits =
          user->getParent() == mask->getParent() || llvm::isa<llvm::PHINode>(user) ? 0 : laneBitsOf(user);
      if (bits < 32)
        continue;
      llvm::IRBuilder<> builder(mask->getParent(), *mask->getInsertionPointAfterDef());
      llvm::Value *&wide = widened[bits];
      if (!wide)
        wide = builder.CreateSExt(mask, mask->getType()->getWithNewBitWidth(bits));
      builder.SetInsertPoint(user);
      use.set(builder.CreateIsNeg(wide));
    }
  }
}

} // namespace cofactor
