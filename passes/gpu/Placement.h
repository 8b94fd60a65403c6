// Which side computes each statement of the host's program, and where each scalar then is.
#pragma once

#include "passes/gpu/Extents.h"

namespace cofactor::gpu {

enum class Place : uint8_t {
  Host,
  /// A loop or a branch of the host's, with statements of any kind inside.
  HostControl,
  /// In a kernel of one block, with its neighbours.
  OneBlock,
  /// In a kernel of its own.
  Grid,
  /// A cheap function of the inputs, which every kernel that needs it computes again.
  Repeated,
};

/// Scalars stay on the device unless they decide a size, or the path of the host.
class Placement {
public:
  explicit Placement(Block &entry);

  Place of(Operation *statement) const { return places.lookup(statement); }
  bool isOnDevice(Value value) const { return onDevice.contains(value); }
  bool isNeededOnHost(Value value) const { return needed.contains(value); }
  bool hasDeviceChecks() const { return deviceChecks; }

private:
  void findNeeds(Block &block);
  void need(Value value);
  void place(Block &block);
  Place choose(Operation *op);

  llvm::DenseMap<Operation *, Place> places;
  llvm::DenseSet<Value> needed, onDevice;
  /// The ops that it takes to compute each repeated value.
  llvm::DenseMap<Value, size_t> costs;
  bool deviceChecks = false;
};

/// For a value that a loop or a branch carries, the result that it ends up as, and otherwise the value
/// itself.
Value carrierOf(Value value);
/// The operands of a loop, or of the terminator of a loop or a branch, that become its results in turn.
ValueRange carriedOperands(Operation *op);

} // namespace cofactor::gpu
