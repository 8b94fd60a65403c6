// From a compiled library to a Function.
#include "cofactor/function.h"
#include "runtime/library/CpuFeatures.h"
#include "runtime/library/Description.h"
#include "runtime/library/SharedObject.h"
#include "runtime/routines/Routine.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

namespace cofactor {
namespace {

Function functionOf(const cof_library_t &library, const std::string &name, std::shared_ptr<const void> code) {
  auto refusal = [&](std::string_view reason) {
    return Error::plain(fmt::format("cannot load {}: {}", name, reason));
  };
  auto checkVersion = [&](std::string_view what, int64_t version, int64_t newest) {
    if (version > newest)
      throw refusal(
          fmt::format("a newer Cofactor compiled it: its {} version is {}, and this runtime knows up "
                      "to {}; upgrade the runtime, or compile it again",
                      what, version, newest));
    if (version < 1)
      throw refusal(fmt::format("it is damaged: its {} version is {}", what, version));
  };
  if (std::string_view(library.magic, sizeof library.magic) != COF_LIBRARY_MAGIC)
    throw refusal("it was not compiled by Cofactor");
  checkVersion("format", library.version, COF_LIBRARY_VERSION);
  checkVersion("ABI", library.abi_version, COF_ABI_VERSION);
  if (!library.description || !library.entry)
    throw refusal("it is damaged: it has no description or no code");

  LibraryDescription description = LibraryDescription::parse(library.description);
  std::optional<Target> target = targetNamed(description.target);
  if (!target)
    throw refusal(
        fmt::format("it is for the target `{}`, which this runtime cannot run", description.target));
  for (const std::string &routine : description.routines)
    if (!routineNamed(routine))
      throw refusal(fmt::format("a newer Cofactor compiled it: it calls the library routine `{}`, which this "
                                "runtime lacks; upgrade the runtime",
                                routine));
  if (std::vector<std::string> missing = missingCpuFeatures(description.features); !missing.empty())
    throw refusal(
        fmt::format("it was compiled for the CPU `{}`, and this one lacks {}; compile it again with "
                    "an older `--cpu`, or on this machine",
                    description.cpu, fmt::join(missing, ", ")));
  return {std::move(description.signature), library.entry, std::move(code), *target};
}

} // namespace

Function Function::open(const std::string &path) {
  std::shared_ptr<void> code = loadSharedObject(path);
  const auto *library = static_cast<const cof_library_t *>(dlsym(code.get(), "cof_library"));
  if (!library)
    throw Error::plain(fmt::format(
        "cannot load `{}`: it was not compiled by Cofactor, as it has no symbol `cof_library`", path));
  return functionOf(*library, "`" + path + "`", code);
}

Function Function::fromLibrary(const cof_library_t &library) {
  return functionOf(library, "the linked library", nullptr);
}

} // namespace cofactor
