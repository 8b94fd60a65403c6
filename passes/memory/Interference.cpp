#include "passes/memory/Interference.h"

namespace cofactor {

using namespace kernel;

Interference::Interference(mlir::func::FuncOp function) {
  auto markParents = [&](Operation *op) {
    for (op = op->getParentOp(); op != function && containers.insert(op).second;)
      op = op->getParentOp();
  };
  function.walk([&](CopyOp copy) {
    markParents(copy);
    for (Value buffer : {Value(copy.getSource()), Value(copy.getTarget())})
      if (buffer.getDefiningOp<AllocOp>())
        edges[buffer];
  });
  Buffers live;
  flow(function.front(), live, true);
}

bool Interference::interfere(Value a, Value b) const { return edges.at(a).contains(b); }

void Interference::add(Value a, Value b) {
  if (a == b)
    return;
  edges[a].insert(b);
  edges[b].insert(a);
}

void Interference::merge(Value kept, Value dropped) {
  for (Value other : std::exchange(edges[dropped], {})) {
    edges[other].erase(dropped);
    add(kept, other);
  }
}

void Interference::flow(Block &block, Buffers &live, bool record) {
  for (Operation &op : llvm::reverse(block)) {
    if (auto alloc = llvm::dyn_cast<AllocOp>(op)) {
      live.erase(alloc);
    } else if (auto copy = llvm::dyn_cast<CopyOp>(op)) {
      live.erase(copy.getTarget());
      for (Value other : live)
        if (record && other != copy.getSource())
          add(copy.getTarget(), other);
      if (edges.contains(copy.getSource()))
        live.insert(copy.getSource());
    } else if (containers.contains(&op)) {
      flowThroughRegions(&op, live, record);
    } else {
      flowThroughStatement(&op, live, record);
    }
  }
}

void Interference::flowThroughRegions(Operation *op, Buffers &live, bool record) {
  bool isBranch = llvm::isa<mlir::scf::IfOp>(op);
  if (!isBranch) {
    // A buffer that a loop's body reads before overwriting it is live throughout the loop, since the next
    // iteration needs it.
    if (!readRoundLoop.contains(op)) {
      Buffers read;
      for (Region &region : op->getRegions()) {
        Buffers inside;
        flow(region.front(), inside, false);
        read.insert_range(inside);
      }
      readRoundLoop[op] = std::move(read);
    }
    live.insert_range(readRoundLoop.at(op));
    if (!record)
      return;
  }
  Buffers before = isBranch ? Buffers() : live;
  for (Region &region : op->getRegions()) {
    Buffers inside = live;
    if (!region.empty())
      flow(region.front(), inside, record);
    before.insert_range(inside);
  }
  live = std::move(before);
}

namespace {

/// How one statement touches one buffer.
struct Access {
  bool reads = false, writes = false;
  /// The offset of all the accesses, if they are loads or stores that share one.
  Value offset;
  /// The positions of the last read and the first write, in the order of the text.
  size_t lastRead = 0, firstWrite = 0;
};

} // namespace

void Interference::flowThroughStatement(Operation *statement, Buffers &live, bool record) {
  llvm::SmallMapVector<Value, Access, 4> accesses;
  size_t position = 0;
  statement->walk([&](Operation *op) {
    ++position;
    auto load = llvm::dyn_cast<LoadOp>(op);
    auto store = llvm::dyn_cast<StoreOp>(op);

    Value offset = load                                      ? load.getOffset()
                   : store && op->getParentOp() == statement ? store.getOffset()
                                                             : Value();
    for (mlir::OpOperand &operand : op->getOpOperands()) {
      if (!llvm::isa<BufferType>(operand.get().getType()) || !edges.contains(operand.get()))
        continue;
      Access &access = accesses[operand.get()];
      access.offset = (!access.reads && !access.writes) || access.offset == offset ? offset : Value();
      if (store || (!load && mlir::hasEffect<mlir::MemoryEffects::Write>(op, operand.get()))) {
        access.firstWrite = access.writes ? access.firstWrite : position;
        access.writes = true;
      }
      // A routine may work in place.
      if (!store) {
        access.lastRead = position;
        access.reads = true;
      }
    }
  });

  // An iteration of a parallel loop may overwrite the one element that it has read, and that no other reads.
  auto isInPlace = [&](const Access &written, const Access &read) {
    return llvm::isa<ParallelOp>(statement) && !read.writes && written.offset &&
           written.offset == read.offset && read.lastRead < written.firstWrite;
  };
  for (auto &[buffer, access] : accesses) {
    if (!record || !access.writes)
      continue;
    for (Value other : live)
      add(buffer, other);
    for (auto &[other, itsAccess] : accesses)
      if (!isInPlace(access, itsAccess))
        add(buffer, other);
  }
  for (auto &[buffer, access] : accesses)
    if (access.reads)
      live.insert(buffer);
}

} // namespace cofactor
