// Ops with regions, made from callbacks that take and give trees of objects.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// Runs `body` inside a `cof.composite`, with the tensors in `arguments` replaced by the region's own. There
/// is no op if the body makes none.
Object composite(Builder &builder, StringRef name, bool isBuiltin, llvm::MutableArrayRef<Object> arguments,
                 llvm::function_ref<Object()> body);

/// What the two sides of a branch give: one tree, or a dict of variables, whose keys name them in messages.
enum class Outcome : uint8_t { Tree, Variables };

/// Makes a `cof.if` from both sides, or runs only one side if `condition` is known. The condition comes from
/// truthOf(). A part that is Unset on one side is Unset in the result.
Object branch(Builder &builder, const Object &condition, Outcome outcome, llvm::function_ref<Object()> onTrue,
              llvm::function_ref<Object()> onFalse);

struct LoopStep {
  /// The next values of the loop's variables.
  Object variables;
  /// Whether to go on, if the loop has a condition.
  Object condition;
  /// In a scan, a tree to be stacked.
  Object output;
};

struct LoopBounds {
  /// The largest number of iterations, and whether to run the first one. Either may be Unset.
  Object count, condition;
  bool isScan = false;
};

/// Makes a `cof.loop` that carries the dict `variables`. `body` takes the iteration, counted from 0, and may
/// run several times, until the dtypes of the weak variables stop changing. Returns the final variables, and
/// for a scan the stacked outputs.
LoopStep loop(Builder &builder, const LoopBounds &bounds, const Object &variables,
              llvm::function_ref<LoopStep(const Object &iteration, const Object &variables)> body);

/// Makes a `cof.map`. `batchRanks` has a number for each leaf of the tree `inputs`, and `body` gets that tree
/// for one element of the batch. Returns the body's result, with the batch's axes in front of each leaf.
Object mapOverBatch(Builder &builder, const Object &inputs, ArrayRef<int64_t> batchRanks, bool exact,
                    llvm::function_ref<Object(const Object &elements)> body);

} // namespace cofactor
