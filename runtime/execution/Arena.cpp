#include "runtime/execution/Arena.h"

#include <cstdlib>

namespace cofactor {
namespace {

constexpr size_t classesPerDoubling = Arena::classesPerDoubling, smallestBlock = Arena::smallestBlock,
                 largestRequest = size_t{1} << 60;
/// Within a call, the arena may hold this much more than twice its peak use. The second limit is what it may
/// keep beyond that between calls.
constexpr size_t slackInCall = size_t{8} << 20, slackBetweenCalls = size_t{64} << 20;

size_t bytesOfClass(size_t sizeClass) {
  size_t step = (smallestBlock / classesPerDoubling) << (sizeClass / classesPerDoubling);
  return step * (classesPerDoubling + sizeClass % classesPerDoubling);
}

} // namespace

Arena::~Arena() {
  reset();
  shrinkTo(0);
}

Arena::Block *Arena::obtain(size_t sizeClass) {
  for (size_t larger = sizeClass; larger <= sizeClass + classesPerDoubling; ++larger)
    if (Block *block = idle[larger]) {
      idle[larger] = block->next;
      return block;
    }
  size_t bytes = bytesOfClass(sizeClass);
  shrinkTo(2 * std::max(peak, used + bytes) + slackInCall - bytes);
  void *memory = allocateAligned(sizeof(Block) + bytes);
  if (!memory) {
    shrinkTo(0);
    memory = allocateAligned(sizeof(Block) + bytes);
  }
  if (!memory)
    return nullptr;
  held += bytes;
  return new (memory) Block{nullptr, nullptr, sizeClass, 0};
}

void *Arena::allocate(size_t bytes) {
  Block *block = bytes <= largestRequest ? obtain(classOfBytes(bytes)) : nullptr;
  return block ? use(block, bytes) : nullptr;
}

void Arena::reset() {
  while (inUse)
    release(inUse + 1);
  shrinkTo(2 * peak + slackBetweenCalls);
  peak = 0;
}

void Arena::shrinkTo(size_t limit) {
  for (size_t sizeClass = classCount; held > limit && sizeClass-- > 0;)
    while (held > limit && idle[sizeClass]) {
      Block *block = idle[sizeClass];
      idle[sizeClass] = block->next;
      held -= bytesOfClass(sizeClass);
      std::free(block);
    }
}

} // namespace cofactor
