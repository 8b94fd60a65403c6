// Brings statements of one block together, so that a pass can make one loop of them. The statements between
// them go before or after the group, as their dependences allow.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// What an op and the ops inside it touch.
struct Effects {
  Effects() = default;
  explicit Effects(Operation *statement);
  void add(const Effects &other);
  /// Whether one writes a buffer that the other touches.
  bool conflictsWith(const Effects &other) const;

  llvm::SmallDenseSet<Value, 8> reads, writes;
  /// It has a check, or a loop that may never end. Later statements may rely on it, and cannot go before it.
  bool guardsLater = false;
  /// It does something that the host sees, so nothing may pass it either way.
  bool isBarrier = false;
};

class Grouper {
public:
  /// The blocks under `root` that are worth a search for groups, the inner ones first.
  static SmallVector<Block *> blocksOf(Operation *root);

  /// The statements that a group is made of, and those between them that must follow it.
  struct Group {
    SmallVector<Operation *> members, followers;
  };

  /// Offers `join` each statement after `first` that could run directly after the members so far. If it
  /// returns true, the statement is a member. Nothing is moved yet.
  Group find(Operation *first, llvm::function_ref<bool(Operation *)> join);
  /// Moves the members together, at the place of the last. They must not be looked at by this class again.
  void gather(const Group &group);
  const Effects &effectsOf(Operation *statement);

private:
  /// The values are boxed, so that references to them last.
  llvm::DenseMap<Operation *, std::unique_ptr<Effects>> known;
};

} // namespace cofactor
