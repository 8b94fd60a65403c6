#include "runtime/device/DeviceTape.h"

#include "runtime/device/DeviceCall.h"

#include <utility>

namespace cofactor {
namespace {

/// A tape is a list of these, in the host's arena, so that growing copies nothing.
struct Chunk {
  Chunk *next;
  char *deviceBytes;
  int64_t used, capacity;
};

void addChunk(DeviceCall &call, cof_tape_t &tape, int64_t capacity) {
  void *header = call.allocateOnHost(DType::U8, std::array{int64_t{sizeof(Chunk)}});
  auto *bytes = static_cast<char *>(call.allocate(DType::U8, std::array{capacity}));
  auto *chunk = new (header) Chunk{nullptr, bytes, 0, capacity};
  if (tape.last)
    static_cast<Chunk *>(tape.last)->next = chunk;
  else
    tape.first = chunk;
  tape.last = chunk;
}

} // namespace

int64_t appendToDeviceTape(cof_context_t *context, const char *site, cof_tape_t *tape, const void *data,
                           int64_t dtype, int64_t count) noexcept {
  DeviceCall &call = DeviceCall::from(context);
  return call.attempt(site, [&] {
    auto width = static_cast<int64_t>(byteSize(static_cast<DType>(dtype)));
    const char *source = static_cast<const char *>(data);
    for (int64_t left = count * width; left > 0;) {
      // A quarter more each time keeps both the number of chunks and the unused room small.
      constexpr int64_t leastBytes = 4096;
      if (auto *last = static_cast<Chunk *>(tape->last); !last || last->used == last->capacity)
        addChunk(call, *tape, std::max({left, tape->length / 4 * width, leastBytes}));
      Chunk &last = *static_cast<Chunk *>(tape->last);
      int64_t part = std::min(left, last.capacity - last.used);
      call.queue().copy(last.deviceBytes + last.used, source, part);
      last.used += part;
      source += part;
      left -= part;
    }
    tape->length += count;
  });
}

int64_t drainDeviceTape(cof_context_t *context, const char *site, cof_tape_t *tape, void *data, int64_t,
                        int64_t) noexcept {
  DeviceCall &call = DeviceCall::from(context);
  return call.attempt(site, [&] {
    char *target = static_cast<char *>(data);
    for (auto *chunk = static_cast<Chunk *>(tape->first); chunk;) {
      call.queue().copy(target, chunk->deviceBytes, chunk->used);
      target += chunk->used;
      call.release(chunk->deviceBytes);
      Context::from(context).arena.release(std::exchange(chunk, chunk->next));
    }
    *tape = {};
  });
}

} // namespace cofactor
