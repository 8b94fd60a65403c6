#include "runtime/execution/Callbacks.h"

#include "runtime/execution/Storage.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

const HostFunction &boundFunction(const Context &context, std::string_view name) {
  if (context.hostFunctions)
    if (auto found = context.hostFunctions->find(name); found != context.hostFunctions->end())
      return found->second;
  throw Error::plain(fmt::format("no function is bound to the callback `{}`", name));
}

/// Keeps what the function throws for the caller of the compiled code, and throws an Error in its place.
void runKeepingException(Context &context, std::string_view name, std::span<const Tensor> arguments,
                         std::span<Tensor> results) {
  const HostFunction &function = boundFunction(context, name);
  std::string reason = "it threw something that is no std::exception";
  try {
    return function(arguments, results);
  } catch (const std::exception &error) {
    context.callbackException = std::current_exception();
    reason = wordsOf(error);
  } catch (...) {
    context.callbackException = std::current_exception();
  }
  throw Error::plain(fmt::format("the callback `{}` failed: {}", name, reason), ErrorKind::Check);
}

} // namespace

int64_t callHostFunction(cof_context_t *context, const char *site, const char *name, int64_t argumentCount,
                         int64_t resultCount, void *const *data, const int64_t *types) noexcept {
  Storage storage(context);
  return storage.attempt(site, [&] {
    if (!storage.isSound())
      return;
    // The function may keep or change its arguments, while the code reuses their buffers. So it gets copies.
    std::vector<Tensor> arguments, results;
    for (int64_t i = 0; i < argumentCount; ++i) {
      auto [dtype, shape] = takeType(types);
      arguments.push_back(storage.copyToHost(dtype, shape, data[i]));
    }
    for (const int64_t *next = types; std::ssize(results) < resultCount;) {
      auto [dtype, shape] = takeType(next);
      Tensor &result = results.emplace_back(Tensor::allocate(dtype, Extents(shape.begin(), shape.end())));
      std::fill_n(static_cast<char *>(result.bytes()), result.byteCount(), 0);
    }

    runKeepingException(Context::from(context), name, arguments, results);

    for (int64_t i = 0; i < resultCount; ++i) {
      auto [dtype, shape] = takeType(types);
      if (results[i].dtype() != dtype || !std::ranges::equal(results[i].shape(), shape))
        throw Error::plain(fmt::format("the callback `{}` gave {} as {}, but that is declared as {}", name,
                                       results[i].typeText(),
                                       resultCount == 1 ? "its result" : fmt::format("result {}", i),
                                       typeText(dtype, shape)),
                           ErrorKind::Check);
      storage.assign(data[argumentCount + i], results[i]);
    }
  });
}

} // namespace cofactor
