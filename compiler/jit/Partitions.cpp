#include "compiler/jit/Partitions.h"

#include "llvm/ADT/SmallSet.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

namespace cofactor {

using Owners = llvm::DenseMap<const llvm::GlobalValue *, size_t>;

/// Starting a thread and moving a part there take about as long as compiling a third of this weight.
constexpr size_t lightestPart = 200;

/// About the number of machine instructions. A wide vector takes several, and the block itself costs as much
/// as a few.
static size_t weightOf(const llvm::BasicBlock &block) {
  constexpr uint64_t bitsOfRegister = 512;
  size_t weight = 4;
  for (const llvm::Instruction &instruction : block)
    weight += std::max<uint64_t>(instruction.getType()->getPrimitiveSizeInBits() / bitsOfRegister, 1);
  return weight;
}

namespace {
struct Weights {
  explicit Weights(llvm::Module &module) {
    for (llvm::Function &function : module)
      if (!function.isDeclaration())
        total +=
            functions.emplace_back(llvm::sum_of(llvm::map_range(function, weightOf), size_t{0}), &function)
                .first;
    llvm::sort(functions, [](const auto &a, const auto &b) { return a.first > b.first; });
  }

  size_t largest() const { return functions.front().first; }

  /// The largest first.
  std::vector<std::pair<size_t, llvm::Function *>> functions;
  size_t total = 0;
};
} // namespace

bool isMostlyOneFunction(llvm::Module &module) {
  Weights weights(module);
  return 3 * weights.largest() > 2 * weights.total;
}

void extractLoops(llvm::Module &module, size_t parts) {
  Weights weights(module);
  auto [left, function] = weights.functions.front();
  llvm::DominatorTree dominators(*function);
  llvm::LoopInfo loops(dominators);
  std::vector<std::pair<size_t, std::vector<llvm::BasicBlock *>>> candidates;
  for (llvm::Loop *loop : loops)
    candidates.emplace_back(
        llvm::sum_of(llvm::map_range(llvm::make_pointee_range(loop->blocks()), weightOf), size_t{0}),
        loop->getBlocks().vec());
  llvm::sort(candidates, [](const auto &a, const auto &b) { return a.first > b.first; });
  // Each extraction takes time in proportion to the whole function.
  constexpr size_t mostExtracted = 16;
  candidates.resize(std::min(candidates.size(), mostExtracted));
  for (const auto &[weight, blocks] : candidates)
    if (left > weights.total / parts && 3 * weight >= lightestPart &&
        llvm::CodeExtractor(blocks).extractCodeRegion(llvm::CodeExtractorAnalysisCache(*function)))
      left -= weight;
}

/// Gives each function, from the largest down, to the part that has the least so far. Returns the number of
/// parts.
static size_t shareFunctions(llvm::Module &module, size_t most, Owners &owners) {
  Weights weights(module);
  // No part can be done sooner than the largest function.
  if (weights.total - weights.largest() < lightestPart)
    return 1;
  std::vector<size_t> loads(
      std::min(most, llvm::divideCeil(weights.total, std::max(weights.largest(), lightestPart))));
  for (auto [size, function] : weights.functions) {
    auto lightest = llvm::min_element(loads);
    owners[function] = lightest - loads.begin();
    *lightest += size;
  }
  return loads.size();
}

/// Adds the parts that refer to `value`. A variable without an owner is in the first.
static void addUsingParts(const llvm::Value &value, const Owners &owners, llvm::SmallSet<size_t, 2> &parts) {
  for (const llvm::User *user : value.users()) {
    if (auto *instruction = llvm::dyn_cast<llvm::Instruction>(user))
      parts.insert(owners.lookup(instruction->getFunction()));
    else if (auto *global = llvm::dyn_cast<llvm::GlobalValue>(user))
      parts.insert(owners.lookup(global));
    else
      addUsingParts(*user, owners, parts);
  }
}

/// The JIT maps each part on its own, perhaps too far from the others for an address relative to the code.
static void reachDeclarationsFromAfar(llvm::Module &part) {
  for (llvm::GlobalValue &global : part.global_values())
    if (global.isDeclaration()) {
      global.setVisibility(llvm::GlobalValue::DefaultVisibility);
      global.setDSOLocal(false);
    }
}

std::vector<std::string> partition(llvm::Module &module, size_t most) {
  Owners owners;
  size_t count = shareFunctions(module, most, owners);
  if (count < 2)
    return {};
  auto partsUsing = [&](const llvm::GlobalValue &global) {
    llvm::SmallSet<size_t, 2> users;
    addUsingParts(global, owners, users);
    return users;
  };
  // A constant goes where it is used, so that LLVM can still fold what is read from it.
  for (llvm::GlobalVariable &variable : module.globals())
    if (llvm::SmallSet<size_t, 2> users = partsUsing(variable); !users.empty())
      owners[&variable] = *users.begin();
  for (llvm::GlobalValue &global : module.global_values()) {
    auto isOther = [&](size_t part) { return part != owners.lookup(&global); };
    if (global.hasLocalLinkage() && llvm::any_of(partsUsing(global), isOther)) {
      global.setLinkage(llvm::GlobalValue::ExternalLinkage);
      global.setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
  }

  std::vector<std::string> parts(count - 1);
  for (auto [number, bitcode] : llvm::enumerate(parts)) {
    llvm::ValueToValueMapTy copies;
    std::unique_ptr<llvm::Module> part =
        llvm::CloneModule(module, copies, [&, own = number + 1](const llvm::GlobalValue *global) {
          return owners.lookup(global) == own;
        });
    reachDeclarationsFromAfar(*part);
    llvm::raw_string_ostream stream(bitcode);
    llvm::WriteBitcodeToFile(*part, stream);
  }
  for (llvm::Function &function : module)
    if (owners.lookup(&function) != 0)
      function.deleteBody();
  for (llvm::GlobalVariable &variable : module.globals())
    if (owners.lookup(&variable) != 0) {
      variable.setInitializer(nullptr);
      variable.setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
  reachDeclarationsFromAfar(module);
  return parts;
}

} // namespace cofactor
