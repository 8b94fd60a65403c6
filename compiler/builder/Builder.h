// The state of building one graph from objects: the place that errors point to, the limits on nesting and on
// unrolling, and the builtins. The other headers of this folder hold the language's operations, which the
// frontend and the C++ API share.
#pragma once

#include "compiler/builder/Callable.h"
#include "dialects/cof/GraphBuilder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

template <>
struct fmt::formatter<llvm::StringRef> : fmt::formatter<std::string_view> {
  auto format(llvm::StringRef text, format_context &context) const {
    return fmt::formatter<std::string_view>::format(text, context);
  }
};

namespace cofactor {

/// The builtins by name, whether they are written in C++ or in the language.
class BuiltinTable {
public:
  virtual ~BuiltinTable() = default;
  /// Returns Unset if there is no such builtin.
  virtual Object findBuiltin(Builder &builder, StringRef name) = 0;
  virtual std::vector<std::string> builtinNames() const = 0;
};

class Builder : public GraphBuilder {
public:
  Builder(mlir::ModuleOp module, BuiltinTable &builtins)
      : GraphBuilder(module), builtins(builtins), place(location()) {}

  BuiltinTable &builtins;
  Object callBuiltin(StringRef name, std::vector<Object> arguments);

  /// What the program has done with its iterators, which are numbered from 0. See Iteration.h.
  struct Iterators {
    uint64_t count = 0;
    /// Iterators with lower numbers were made outside the innermost run-time loop.
    uint64_t firstInLoop = 0;
    llvm::DenseSet<uint64_t> read;
  } iterators;

  /// Sets the source location of the ops and errors that follow.
  void moveTo(Location source);
  Location currentPlace() const { return place; }

  /// While it lives, the builder is inside a call. A builtin adds no note to errors: they stay at the user's
  /// call, and name the builtin that the user called.
  class Call {
  public:
    Call(Builder &builder, StringRef name, bool isBuiltin);
    ~Call();

  private:
    Builder &builder;
    Location place;
    mlir::LocationAttr calls;
    StringRef builtin;
  };

  /// Counts one level of the compiler's own recursion, and one step of its work, and ends a program that
  /// needs too many of either.
  class Nesting {
  public:
    explicit Nesting(Builder &builder);
    ~Nesting() { --builder.nesting; }

  private:
    Builder &builder;
  };

  template <typename... Args>
  [[noreturn]] void error(fmt::format_string<Args...> format, Args &&...args) const {
    failInBuiltin(fmt::vformat(format, fmt::make_format_args(args...)));
  }
  /// Adds a `cof.require` of a bool, with a String or a Text for its message.
  void check(const Object &condition, const Object &message);
  /// The same, for a message in pieces.
  void check(const Object &condition, std::initializer_list<Object> pieces);
  void warn(StringRef message);
  const std::vector<std::string> &warnings() const { return rendered; }
  /// The builtin that the user called, or empty in the user's own code.
  StringRef activeBuiltin() const { return builtin; }
  /// Describes an object for a message: `f64[3, n]`, `the integer 3`, `a list of 2 items`.
  std::string describe(const Object &object) const;

  /// While it lives, a region of `op` is open.
  class OpenRegion {
  public:
    OpenRegion(Builder &builder, Operation *op, unsigned index = 0);
    /// Ends the region. After an error the graph is never used again, so no destructor does this.
    void close();
    ValueRange arguments;

  private:
    Builder &builder;
  };
  /// Identifies the region that ops go to now. Its values may be used as long as it isOpen().
  uint64_t currentRegion() const { return regions.back().id; }
  /// The region that is open for as long as this builder lives.
  uint64_t outermostRegion() const { return regions.front().id; }
  bool isOpen(uint64_t region) const;
  /// Whether `value` belongs to the region that ops go to now.
  bool isLocal(Value value) const { return value.getParentRegion()->getParentOp() == regions.back().owner; }
  /// Whether the ops made now might never run, because they are in a branch, a loop or a map.
  bool isConditional() const;

private:
  [[noreturn]] void failInBuiltin(const std::string &message) const;
  std::string inBuiltin(const std::string &message) const;
  static uint64_t newRegion();

  Location place;
  mlir::LocationAttr calls;
  StringRef builtin;
  int callDepth = 0, nesting = 0;
  int64_t steps = 0;
  struct RegionEntry {
    uint64_t id;
    Operation *owner;
    unsigned index;
  };
  SmallVector<RegionEntry> regions = {{newRegion(), nullptr, 0}};
  std::vector<std::string> rendered;
  llvm::DenseSet<Location> warnedAt;
};

/// `; did you mean ...?`, or nothing if no candidate is close.
std::string didYouMean(StringRef name, ArrayRef<std::string> candidates);
/// `1 item`, `2 items`.
std::string countOf(size_t count, StringRef noun);

} // namespace cofactor
