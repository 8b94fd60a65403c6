#include "dialects/cof/Diagnostics.h"

#include <fmt/format.h>

namespace cofactor {

static constexpr llvm::StringLiteral sourcesAttr = "cof.sources";

void addSource(mlir::ModuleOp module, StringRef file, StringRef text) {
  mlir::NamedAttrList sources(module->getAttrOfType<mlir::DictionaryAttr>(sourcesAttr));
  sources.set(file, mlir::StringAttr::get(module.getContext(), text));
  module->setAttr(sourcesAttr, sources.getDictionary(module.getContext()));
}

Location sourceLocation(mlir::MLIRContext *context, StringRef file, unsigned line, unsigned column) {
  return mlir::FileLineColLoc::get(context, file, line, column);
}

mlir::LocationAttr pushCall(mlir::LocationAttr outer, StringRef callee, Location call) {
  return reachedThrough(mlir::NameLoc::get(mlir::StringAttr::get(call.getContext(), callee), call), outer);
}

Location reachedThrough(Location place, mlir::LocationAttr calls) {
  return calls ? mlir::CallSiteLoc::get(place, calls) : place;
}

namespace {

/// What comes before and after a message.
struct Frame {
  std::string before, after;
};

std::string prefixOf(Location loc) {
  auto place = loc->findInstanceOf<mlir::FileLineColLoc>();
  if (!place)
    return "";
  return fmt::format("{}:{}:{}: ", place.getFilename().str(), place.getLine(), place.getColumn());
}

std::string quote(mlir::ModuleOp module, Location loc) {
  auto place = loc->findInstanceOf<mlir::FileLineColLoc>();
  auto sources = module ? module->getAttrOfType<mlir::DictionaryAttr>(sourcesAttr) : nullptr;
  auto source = place && sources ? sources.getAs<mlir::StringAttr>(place.getFilename()) : nullptr;
  if (!source)
    return "";
  StringRef rest = source.getValue();
  rest.consume_front("\xEF\xBB\xBF");
  for (unsigned line = 1; line < place.getLine() && !rest.empty(); ++line)
    rest = rest.split('\n').second;
  StringRef line = rest.split('\n').first.rtrim('\r');

  // Columns count characters. Of a long line, only those near the place are shown.
  constexpr size_t mostOnEachSide = 120;
  size_t column = std::max(place.getColumn(), 1U) - 1, first = column - std::min(column, mostOnEachSide);
  std::string shown = first > 0 ? "..." : "", caret(shown.size(), ' ');
  size_t count = 0;
  for (char c : line) {
    bool starts = (c & 0xC0) != 0x80;
    count += starts;
    if (count > first + 2 * mostOnEachSide) {
      shown += "...";
      break;
    }
    if (count > first)
      shown += c;
    if (starts && count > first && count <= column)
      caret += c == '\t' ? '\t' : ' ';
  }
  return "\n" + shown + "\n" + caret + "^";
}

/// The place of an op, and then the calls that led there.
SmallVector<Location> callChainOf(Location loc) {
  SmallVector<Location> chain;
  while (auto call = llvm::dyn_cast<mlir::CallSiteLoc>(loc)) {
    chain.push_back(call.getCallee());
    loc = call.getCaller();
  }
  chain.push_back(loc);
  return chain;
}

Frame frameOf(mlir::ModuleOp module, Location loc, StringRef severity) {
  SmallVector<Location> chain = callChainOf(loc);
  Frame frame{prefixOf(chain.front()) + severity.str() + ": ", quote(module, chain.front())};
  constexpr size_t keptAtEachEnd = 8;
  for (size_t i = 1; i < chain.size(); ++i) {
    if (i > keptAtEachEnd && i + keptAtEachEnd + 1 < chain.size()) {
      size_t skipped = chain.size() - keptAtEachEnd - i;
      frame.after += fmt::format("\nnote: and in {} more calls", skipped);
      i += skipped;
    }
    if (auto call = llvm::dyn_cast<mlir::NameLoc>(chain[i]))
      frame.after += fmt::format("\n{}note: in the call to `{}`", prefixOf(call), call.getName().str());
  }
  return frame;
}

} // namespace

std::string doubleBraces(StringRef text) {
  std::string result;
  for (char c : text)
    result.append(c == '{' || c == '}' ? 2 : 1, c);
  return result;
}

std::string renderDiagnostic(mlir::ModuleOp module, Location loc, StringRef severity, StringRef message) {
  Frame frame = frameOf(module, loc, severity);
  return frame.before + message.str() + frame.after;
}

Error errorAt(mlir::ModuleOp module, Location loc, StringRef message, ErrorKind kind) {
  std::vector<SourcePlace> places;
  for (Location link : callChainOf(loc)) {
    if (auto place = link->findInstanceOf<mlir::FileLineColLoc>())
      places.push_back({place.getFilename().str(), place.getLine(), place.getColumn()});
    else if (places.empty())
      break;
  }
  return Error(renderDiagnostic(module, loc, "error", message), kind, message, std::move(places));
}

std::string renderRuntimeTemplate(mlir::ModuleOp module, Location loc, StringRef format) {
  Frame frame = frameOf(module, loc, "error");
  return doubleBraces(frame.before) + format.str() + doubleBraces(frame.after);
}

} // namespace cofactor
