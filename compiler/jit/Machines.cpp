#include "compiler/jit/Machines.h"

#include "cofactor/error.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

#include <atomic>

namespace cofactor {

/// There is no lock, which a process might hold as it forks. A machine that finds no free place is destroyed.
static std::array<std::atomic<llvm::TargetMachine *>, 16> idleMachines;

BorrowedMachine::BorrowedMachine(const CpuTarget &target) {
  llvm::Triple triple(target.triple);
  for (std::atomic<llvm::TargetMachine *> &place : idleMachines) {
    machine.reset(place.exchange(nullptr));
    if (machine && machine->getTargetTriple() == triple && machine->getTargetCPU() == target.cpu &&
        machine->getTargetFeatureString() == target.features)
      return;
  }
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    throw Error::plain(problem, ErrorKind::System);
  machine.reset(backend->createTargetMachine(triple, target.cpu, target.features, {}, llvm::Reloc::PIC_,
                                             llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

BorrowedMachine::~BorrowedMachine() {
  for (std::atomic<llvm::TargetMachine *> &place : idleMachines)
    if (machine)
      machine.reset(place.exchange(machine.release()));
}

} // namespace cofactor
