// Runs the recipes of Exprs on one Builder.
#pragma once

#include "compiler/api/ExprNode.h"
#include "compiler/frontend/Modules.h"

namespace cofactor {

/// The programs of Sources, each of which is parsed once for all the replays on one MLIR module.
class ParsedPrograms {
public:
  /// The value of the top-level `name` in the program that starts at `path`.
  Object member(Builder &builder, const std::string &path, const std::shared_ptr<const Modules::Files> &files,
                StringRef name);

private:
  struct Parsed {
    std::unique_ptr<Modules> modules;
    Module *entry = nullptr;
  };

  std::map<std::shared_ptr<const Modules::Files>, Parsed> programs;
  /// The program whose texts the module was given last.
  const Parsed *quoted = nullptr;
};

class Replay {
public:
  enum class Purpose : uint8_t {
    /// Builds a whole graph. A callback does not run again if only the sizes of its arguments have changed.
    Graph,
    /// Infers the type of a new node. The nodes that it does not affect get placeholders, and do not run.
    Inference,
    /// The same for the node of a replace(), but callbacks are treated as for a graph.
    Reinference,
  };
  using Bindings = std::vector<std::pair<Expr, Object>>;
  struct Frame;

  Replay(Builder &builder, Modules &modules, ParsedPrograms &programs, Purpose purpose);
  Replay(const Replay &) = delete;
  ~Replay();

  Builder &builder;
  Modules &modules;
  ParsedPrograms &programs;
  const Purpose purpose;
  /// The serial numbers of the node whose type is being inferred, and of the node whose recipe is running.
  uint64_t making = 0, running = 0;

  /// Throws Error if the value needs an input that is not bound.
  Object valueOf(const Expr &expr);
  /// Runs the recipe of a node that is still being made.
  Object run(const ExprNode &node);
  /// The value of `root`, where some nodes have other values than they have in `around`.
  Object valueWith(const Expr &root, const Bindings &bindings, std::shared_ptr<Frame> around);
  /// The bindings that are in force now. A function value keeps them for its later calls.
  const std::shared_ptr<Frame> &frame() const { return current; }
  /// A placeholder for a value of which only the summary is known.
  Object placeholderFor(const Summary &summary);
  /// The nodes that were given placeholders.
  const std::vector<Expr> &placeholders() const { return withPlaceholders; }

  /// The functions that the graph's callbacks run, by their names.
  using NamedFunctions = std::map<std::string, std::shared_ptr<const HostFunction>>;
  NamedFunctions hostFunctions;
  /// Enters `function` there, under `wanted` unless another function has that name.
  std::string nameOf(const std::string &wanted, const std::shared_ptr<const HostFunction> &function);

private:
  std::optional<Object> find(const Expr &expr);
  std::optional<Size> sizeOf(StringRef text);

  std::shared_ptr<Frame> current;
  llvm::StringMap<Size> symbols;
  llvm::DenseMap<const ExprNode *, Object> placeholderValues;
  std::vector<Expr> withPlaceholders;
  /// Frames and the functions in them hold each other, so the destructor has to clear them.
  std::vector<std::shared_ptr<Frame>> frames;
};

} // namespace cofactor
