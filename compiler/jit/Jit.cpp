#include "compiler/jit/Jit.h"

#include "cofactor/error.h"
#include "dialects/kernel/Kernel.h"

#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace cofactor {

namespace orc = llvm::orc;

static void throwIf(llvm::Error error) {
  if (error)
    throw Error::plain("cannot load the compiled code: " + llvm::toString(std::move(error)),
                       ErrorKind::System);
}

template <typename T>
static T take(llvm::Expected<T> expected) {
  throwIf(expected.takeError());
  return std::move(*expected);
}

Function linkInProcess(const Objects &objects, const CpuTarget &target, Signature signature, Target runsOn) {
  std::shared_ptr<orc::LLJIT> jit =
      take(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create());
  if (target.hasLibmvec)
    jit->getMainJITDylib().addGenerator(
        take(orc::DynamicLibrarySearchGenerator::Load(libmvecName, jit->getDataLayout().getGlobalPrefix())));
  for (const std::string &object : objects)
    throwIf(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  auto entry = take(jit->lookup(kernel::entrySymbol)).toPtr<cof_entry_t>();
  return {std::move(signature), entry, std::move(jit), runsOn};
}

} // namespace cofactor
