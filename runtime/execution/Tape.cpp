#include "runtime/execution/Tape.h"

#include "runtime/execution/Context.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cofactor {
namespace {

/// A tape is a list of these, so that growing copies nothing. The bytes follow the header.
struct Chunk {
  Chunk *next;
  int64_t used, capacity;

  char *bytes() { return reinterpret_cast<char *>(this + 1); }
};

} // namespace

int64_t appendToTape(cof_context_t *context, const char *site, cof_tape_t *tape, const void *data,
                     int64_t dtype, int64_t count) noexcept {
  auto width = static_cast<int64_t>(byteSize(static_cast<DType>(dtype)));
  const char *source = static_cast<const char *>(data);
  for (int64_t left = count * width; left > 0;) {
    auto *last = static_cast<Chunk *>(tape->last);
    if (!last || last->used == last->capacity) {
      // A quarter more each time keeps both the number of chunks and the unused room small.
      constexpr int64_t leastBytes = 1000;
      int64_t capacity = std::max({left, tape->length * width / 4, leastBytes});
      void *memory =
          Context::from(context).allocate(site, DType::U8, std::array{capacity + int64_t{sizeof(Chunk)}});
      if (!memory)
        return 1;
      auto *chunk = new (memory) Chunk{nullptr, 0, capacity};
      if (last)
        last->next = chunk;
      else
        tape->first = chunk;
      tape->last = last = chunk;
    }
    int64_t part = std::min(left, last->capacity - last->used);
    std::memcpy(last->bytes() + last->used, source, part);
    last->used += part;
    source += part;
    left -= part;
  }
  tape->length += count;
  return 0;
}

int64_t drainTape(cof_context_t *context, const char *, cof_tape_t *tape, void *data, int64_t,
                  int64_t) noexcept {
  char *target = static_cast<char *>(data);
  for (auto *chunk = static_cast<Chunk *>(tape->first); chunk;) {
    target = std::copy_n(chunk->bytes(), chunk->used, target);
    Context::from(context).arena.release(std::exchange(chunk, chunk->next));
  }
  *tape = {};
  return 0;
}

} // namespace cofactor
