#include "passes/llvm/PredictedSelects.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/PatternMatch.h"

namespace cofactor {

using namespace llvm::PatternMatch;

/// What a flag nearly always is, if it compares a float with one particular value.
static std::optional<bool> usualValueOf(llvm::Value *flag, int depth = 3) {
  llvm::CmpPredicate predicate;
  llvm::Value *a = nullptr, *b = nullptr;
  if (match(flag, m_FCmp(predicate, m_Value(), m_Constant())) &&
      (llvm::FCmpInst::isEquality(predicate) || predicate == llvm::FCmpInst::FCMP_ORD ||
       predicate == llvm::FCmpInst::FCMP_UNO))
    return predicate == llvm::FCmpInst::FCMP_UNE || predicate == llvm::FCmpInst::FCMP_ONE ||
           predicate == llvm::FCmpInst::FCMP_ORD;
  if (match(flag, m_ICmp(predicate, m_BitCast(m_Value()), m_Constant())) &&
      llvm::ICmpInst::isEquality(predicate))
    return predicate == llvm::ICmpInst::ICMP_NE;
  if (depth > 0 && match(flag, m_LogicalOp(m_Value(a), m_Value(b))))
    if (std::optional<bool> usual = usualValueOf(a, depth - 1); usual == usualValueOf(b, depth - 1))
      return usual;
  return std::nullopt;
}

void predictRecurrentSelects(llvm::Function &function) {
  if (function.isDeclaration())
    return;
  llvm::DominatorTree dominators(function);
  llvm::LoopInfo loops(dominators);
  llvm::MDBuilder weights(function.getContext());
  for (llvm::Loop *loop : loops.getLoopsInPreorder()) {
    // The values of one step that depend on a float from the step before.
    llvm::SetVector<llvm::Value *> carried;
    for (llvm::PHINode &phi : loop->getHeader()->phis())
      if (phi.getType()->isFPOrFPVectorTy())
        carried.insert(&phi);
    for (size_t i = 0; i < carried.size(); ++i)
      for (llvm::User *user : carried[i]->users()) {
        if (loops.getLoopFor(llvm::cast<llvm::Instruction>(user)->getParent()) != loop)
          continue;
        carried.insert(user);
        auto *select = llvm::dyn_cast<llvm::SelectInst>(user);
        if (select && select->getCondition() == carried[i] && select->getType()->isFloatingPointTy())
          if (std::optional<bool> usual = usualValueOf(carried[i]))
            select->setMetadata(llvm::LLVMContext::MD_prof, *usual ? weights.createLikelyBranchWeights()
                                                                   : weights.createUnlikelyBranchWeights());
      }
  }
}

} // namespace cofactor
