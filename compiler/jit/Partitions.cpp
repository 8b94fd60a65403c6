#include "compiler/jit/Partitions.h"

#include "llvm/ADT/SmallSet.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace cofactor {

using Owners = llvm::DenseMap<const llvm::GlobalValue *, size_t>;

/// Gives each function, from the largest down, to the part that has the least so far. Returns the number of
/// parts.
static size_t shareFunctions(llvm::Module &module, size_t most, Owners &owners) {
  // Setting up a code generator takes about as long as compiling a tenth of this many instructions.
  constexpr size_t fewestInstructions = 1000;
  std::vector<std::pair<size_t, llvm::Function *>> functions;
  size_t total = 0;
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      total += functions.emplace_back(function.getInstructionCount(), &function).first;
  llvm::stable_sort(functions, [](const auto &a, const auto &b) { return a.first > b.first; });
  // No part can be done sooner than the largest function.
  size_t largest = functions.front().first;
  if (total - largest < fewestInstructions)
    return 1;
  std::vector<size_t> loads(std::min(most, llvm::divideCeil(total, std::max(largest, fewestInstructions))));
  for (auto [size, function] : functions) {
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

  std::vector<std::string> parts(count);
  for (auto [number, bitcode] : llvm::enumerate(parts)) {
    llvm::ValueToValueMapTy copies;
    std::unique_ptr<llvm::Module> part =
        llvm::CloneModule(module, copies, [&, own = number](const llvm::GlobalValue *global) {
          return owners.lookup(global) == own;
        });
    // The JIT maps each part on its own, perhaps too far from the others for an address relative to the code.
    for (llvm::GlobalValue &global : part->global_values())
      if (global.isDeclaration()) {
        global.setVisibility(llvm::GlobalValue::DefaultVisibility);
        global.setDSOLocal(false);
      }
    llvm::raw_string_ostream stream(bitcode);
    llvm::WriteBitcodeToFile(*part, stream);
  }
  return parts;
}

} // namespace cofactor
