#include "compiler/pipeline/Caching.h"

#include "runtime/io/Cache.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"

#include <fmt/ranges.h>

#include <link.h>

namespace cofactor {

/// The linker's digests of the files that hold this compiler and LLVM, which tell even two builds of one
/// version apart.
static std::string buildIds() {
  std::string ids;
  dl_iterate_phdr(
      [](dl_phdr_info *file, size_t, void *out) {
        ArrayRef segments(file->dlpi_phdr, file->dlpi_phnum);
        auto startOf = [&](const ElfW(Phdr) & segment) { return file->dlpi_addr + segment.p_vaddr; };
        bool isOurs = llvm::any_of(segments, [&](const ElfW(Phdr) & segment) {
          return reinterpret_cast<uintptr_t>(&buildIds) - startOf(segment) < segment.p_memsz;
        });
        if (isOurs || StringRef(file->dlpi_name).contains("LLVM") ||
            StringRef(file->dlpi_name).contains("MLIR"))
          for (const ElfW(Phdr) &segment : segments)
            if (segment.p_type == PT_NOTE)
              static_cast<std::string *>(out)->append(reinterpret_cast<const char *>(startOf(segment)),
                                                      segment.p_memsz);
        return 0;
      },
      &ids);
  return ids;
}

/// A cache entry holds each object after its length, which is a line of text.
static std::string joined(const Objects &objects) {
  std::string entry;
  for (const std::string &object : objects)
    entry.append(std::to_string(object.size())).append("\n").append(object);
  return entry;
}

static Objects objectsIn(StringRef entry) {
  Objects objects;
  for (size_t size = 0; !entry.consumeInteger(10, size) && entry.consume_front("\n");
       entry = entry.substr(size))
    objects.emplace_back(entry.take_front(size));
  return objects;
}

Objects cachedObjects(mlir::ModuleOp graph, const CompileOptions &options, const CpuTarget &target,
                      llvm::function_ref<Objects()> compile) {
  std::optional<Cache> cache = Cache::fromEnvironment();
  if (!cache)
    return compile();
  static const std::string compiler = LLVM_VERSION_STRING + buildIds();
  llvm::BLAKE3 hash;
  hash.update(compiler);
  // Code that was made without the verifier must not stand in for a run with it.
  hash.update(std::getenv("COFACTOR_VERIFY") ? "verified" : "");
  hash.update(fmt::format("{} {} {} {} {} {} {} {}\n", options.optimize, options.inputShapes.has_value(),
                          options.inputShapes.value_or(std::vector<Extents>()), options.target,
                          options.gpuArch, target.cpu, target.features, target.hasLibmvec));
  hash.update(saveGraph(graph));
  std::string key = llvm::toHex(hash.final(), /*LowerCase=*/true);
  if (std::optional<std::string> entry = cache->find(key))
    return objectsIn(*entry);
  Objects objects = compile();
  cache->store(key, joined(objects));
  return objects;
}

} // namespace cofactor
