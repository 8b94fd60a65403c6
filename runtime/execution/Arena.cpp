#include "runtime/execution/Arena.h"

#include "runtime/Memory.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace cofactor {
namespace {

constexpr size_t classesPerDoubling = 4, smallestBlock = 256, largestRequest = size_t{1} << 60;
/// How far the arena may outgrow its rule within a call, and what it may keep beyond that between calls.
constexpr size_t slackInCall = size_t{8} << 20, slackBetweenCalls = size_t{64} << 20;

size_t bytesOfClass(size_t sizeClass) {
  size_t step = (smallestBlock / classesPerDoubling) << (sizeClass / classesPerDoubling);
  return step * (classesPerDoubling + sizeClass % classesPerDoubling);
}

size_t classOfBytes(size_t bytes) {
  if (bytes <= smallestBlock)
    return 0;
  size_t doublings = std::bit_width((bytes - 1) / smallestBlock) - 1;
  size_t steps = ((bytes - 1) / (smallestBlock / classesPerDoubling)) >> doublings;
  return doublings * classesPerDoubling + (steps - classesPerDoubling) + 1;
}

} // namespace

/// Stands in front of the data. `next` links the idle blocks of a class, or those in use.
struct alignas(memoryAlignment) Arena::Block {
  Block *next, *previous;
  size_t sizeClass, requested;
};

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
  if (!block)
    return nullptr;
  *block = {inUse, nullptr, block->sizeClass, bytes};
  if (inUse)
    inUse->previous = block;
  inUse = block;
  used += bytes;
  peak = std::max(peak, used);
  return block + 1;
}

void Arena::release(void *data) {
  Block *block = static_cast<Block *>(data) - 1;
  (block->previous ? block->previous->next : inUse) = block->next;
  if (block->next)
    block->next->previous = block->previous;
  used -= block->requested;
  block->next = idle[block->sizeClass];
  idle[block->sizeClass] = block;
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
