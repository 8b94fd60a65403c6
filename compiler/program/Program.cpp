#include "compiler/program/Program.h"

#include "cofactor/error.h"
#include "compiler/pipeline/Timings.h"
#include "runtime/io/Files.h"

#include <fmt/format.h>

#include <pthread.h>

namespace cofactor {

Program Program::load(const std::string &path, EntryOptions options) {
  return parse(readFile(path), path, std::move(options));
}

Program Program::build(llvm::function_ref<std::vector<std::string>(mlir::ModuleOp)> fill) {
  TimedPhase phase("frontend");
  Program program;
  program.built.module = mlir::ModuleOp::create(mlir::UnknownLoc::get(program.context.get()));
  program.built.warnings = fill(program.graph());
  return program;
}

Program Program::parse(StringRef text, const std::string &path, EntryOptions options) {
  TimedPhase phase("frontend");
  Program program;
  if (!path.ends_with(".mlir")) {
    options.name = options.name.empty() ? "main" : options.name;
    program.built = buildGraph(*program.context, path, text, options);
    return program;
  }
  program.built.module = loadGraph(*program.context, text, path);
  if (StringRef saved = entryOf(program.graph()).getName(); !options.name.empty() && options.name != saved)
    throw Error::plain(
        fmt::format("{} holds only the graph of `{}`, not of `{}`", path, saved.str(), options.name));
  if (!options.retypes.empty())
    retype(program.graph(), parseRetypes(*program.context, options.retypes));
  return program;
}

void requireParameters(const Signature &signature, const Inputs &inputs) {
  std::vector<std::string> names = signature.inputNames();
  for (const Input &input : inputs.all())
    if (!llvm::is_contained(names, input.name))
      throw Error::plain(fmt::format("`{}` has no parameter `{}`", signature.name, input.name));
}

void withLargeStack(llvm::function_ref<void()> work) {
  struct Job {
    llvm::function_ref<void()> work;
    std::exception_ptr thrown;
  } job{work, nullptr};
  auto run = [](void *argument) -> void * {
    auto &job = *static_cast<Job *>(argument);
    try {
      job.work();
    } catch (...) {
      job.thrown = std::current_exception();
    }
    return nullptr;
  };
  // Only the pages that are touched take memory.
  constexpr size_t stackBytes = size_t(512) << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  pthread_t thread;
  int failure = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (failure)
    throw Error::plain(
        "cannot start the compiler's thread, which needs 512 MB of address space for its stack",
        ErrorKind::OutOfMemory);
  pthread_join(thread, nullptr);
  if (job.thrown)
    std::rethrow_exception(job.thrown);
}

} // namespace cofactor
