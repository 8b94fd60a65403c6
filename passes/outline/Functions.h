// Writes the functions that run chunks.
#pragma once

#include "passes/outline/Frame.h"

namespace cofactor::outline {

/// Adds functions with names of their own to a module.
class FunctionMaker {
public:
  explicit FunctionMaker(mlir::ModuleOp module);

  /// The body is empty. The buffers that it takes must be distinct.
  mlir::func::FuncOp make(StringRef stem, Location loc, mlir::TypeRange buffers, bool isInLoop);

private:
  mlir::ModuleOp module;
  size_t count;
};

/// The function for all the copies of one chunk. It takes the frame, the record of one copy, and the buffers
/// that the chunk uses. A record holds the frame offsets and the constants in which the copies differ.
class ChunkFunction {
public:
  /// The results of `copies` that some copy needs later, as the index of a statement in `body` and that of
  /// its result.
  using Outputs = SmallVector<std::pair<size_t, unsigned>>;
  static Outputs outputsOf(const Listing &listing, ArrayRef<const Chunk *> copies);

  ChunkFunction(const Listing &listing, const Frame &frame, ArrayRef<const Chunk *> copies,
                const Outputs &outputs, FunctionMaker &maker);

  /// The words of a copy's record. One word that the caller chooses goes before them.
  void appendRecord(size_t copy, SmallVector<int64_t> &table) const;
  int64_t recordBytes() const;
  void emitCall(mlir::OpBuilder &builder, Value frame, Value record) const;

private:
  /// A number that is the same for all copies, or else one that their records hold.
  struct Parameter {
    int64_t fixed = 0;
    std::optional<size_t> column;
  };
  struct BufferArgument {
    mlir::Type type;
    Parameter offset;
    bool liesInFrame;
  };
  class Writer;

  Parameter parameterFor(ArrayRef<const Chunk *> copies, llvm::function_ref<int64_t(const Chunk &)> valueIn);
  static Value emit(mlir::OpBuilder &builder, Location loc, Value record, Parameter parameter);

  mlir::func::FuncOp function;
  SmallVector<BufferArgument> buffers;
  std::map<std::vector<int64_t>, size_t> columnNumbers;
  SmallVector<const std::vector<int64_t> *> columns;
};

struct ChunkCall {
  const ChunkFunction *function;
  size_t copy;
};

/// A function of the frame that makes the calls in order. It is one loop over a table of their records, so
/// its code grows only with the number of different functions.
mlir::func::FuncOp writeDispatcher(ArrayRef<ChunkCall> calls, Location loc, FunctionMaker &maker);

} // namespace cofactor::outline
