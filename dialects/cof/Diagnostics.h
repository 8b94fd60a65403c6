// How a location and a message become the text that a user reads.
#pragma once

#include "cofactor/error.h"
#include "dialects/cof/Cof.h"

namespace cofactor {

/// Keeps the text of a source file with the graph, so that errors can quote it even from a saved graph.
void addSource(mlir::ModuleOp module, StringRef file, StringRef text);

/// A place in a source file. Lines and columns count from 1, and columns count code points.
Location sourceLocation(mlir::MLIRContext *context, StringRef file, unsigned line, unsigned column);

/// The chain of calls `outer` (null for the entry) after one more: that of `callee`, written at `call`.
mlir::LocationAttr pushCall(mlir::LocationAttr outer, StringRef callee, Location call);

/// The location of an op at `place`, which was reached through `calls` (null for the entry).
Location reachedThrough(Location place, mlir::LocationAttr calls);

/// `file:line:col: SEVERITY: message`, the source line with a caret, and a note for each call that led there.
/// There is no final newline.
std::string renderDiagnostic(mlir::ModuleOp module, Location loc, StringRef severity, StringRef message);

/// The exception for a fault that the compiler found at `loc`. Its text is that of renderDiagnostic().
Error errorAt(mlir::ModuleOp module, Location loc, StringRef message, ErrorKind kind = ErrorKind::Program);

/// The text of an error as a template for the runtime: `format` keeps its placeholders, and all other
/// braces are doubled.
std::string renderRuntimeTemplate(mlir::ModuleOp module, Location loc, StringRef format);

/// Makes text stand for itself in a format with `{0}`.
std::string doubleBraces(StringRef text);

} // namespace cofactor
