#include "runtime/execution/Tape.h"

#include "runtime/execution/Storage.h"

#include <algorithm>
#include <utility>

namespace cofactor {
namespace {

/// A tape is a list of these, so that growing it copies nothing. The list is in the host's arena, and the
/// bytes are in the call's Storage.
struct Chunk {
  Chunk *next;
  char *bytes;
  int64_t used, capacity;
};

Chunk *addChunk(cof_context_t *context, cof_tape_t &tape, int64_t capacity) {
  void *header = Context::from(context).allocateOrThrow(DType::U8, std::array{int64_t{sizeof(Chunk)}});
  auto *bytes = static_cast<char *>(Storage(context).allocate(DType::U8, std::array{capacity}));
  auto *chunk = new (header) Chunk{nullptr, bytes, 0, capacity};
  if (tape.last)
    static_cast<Chunk *>(tape.last)->next = chunk;
  else
    tape.first = chunk;
  tape.last = chunk;
  return chunk;
}

} // namespace

int64_t appendToTape(cof_context_t *context, const char *site, cof_tape_t *tape, const void *data,
                     int64_t dtype, int64_t count) noexcept {
  Storage storage(context);
  return storage.attempt(site, [&] {
    auto width = static_cast<int64_t>(byteSize(static_cast<DType>(dtype)));
    const char *source = static_cast<const char *>(data);
    for (int64_t left = count * width; left > 0;) {
      auto *last = static_cast<Chunk *>(tape->last);
      // Growing by a quarter keeps both the number of chunks and the unused room small.
      constexpr int64_t leastBytes = 4096;
      if (!last || last->used == last->capacity)
        last = addChunk(context, *tape, std::max({left, tape->length / 4 * width, leastBytes}));
      int64_t part = std::min(left, last->capacity - last->used);
      storage.copy(last->bytes + last->used, source, part);
      last->used += part;
      source += part;
      left -= part;
    }
    tape->length += count;
  });
}

int64_t drainTape(cof_context_t *context, const char *site, cof_tape_t *tape, void *data, int64_t,
                  int64_t) noexcept {
  Storage storage(context);
  return storage.attempt(site, [&] {
    char *target = static_cast<char *>(data);
    for (auto *chunk = static_cast<Chunk *>(tape->first); chunk;) {
      storage.copy(target, chunk->bytes, chunk->used);
      target += chunk->used;
      storage.release(chunk->bytes);
      Context::from(context).arena.release(std::exchange(chunk, chunk->next));
    }
    *tape = {};
  });
}

} // namespace cofactor
