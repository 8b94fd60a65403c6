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
  /// For a sketch, whatever is not affected by what is being made gets a stand-in. In a resketch, as in a
  /// graph, callbacks are not run again for mere changes of size.
  enum class Purpose : uint8_t { Graph, Sketch, Resketch };
  using Bindings = std::vector<std::pair<Expr, Object>>;
  struct Frame;

  Replay(Builder &builder, Modules &modules, ParsedPrograms &programs, Purpose purpose);
  Replay(const Replay &) = delete;
  ~Replay();

  Builder &builder;
  Modules &modules;
  ParsedPrograms &programs;
  const Purpose purpose;
  /// The serials of the node that a sketch is for, and of the one whose recipe is running.
  uint64_t making = 0, running = 0;

  /// Throws Error if the value needs an input that is not bound.
  Object valueOf(const Expr &expr);
  /// Runs the recipe of a node that is still being made.
  Object run(const ExprNode &node);
  /// The value of `root`, where some nodes have other values than they have in `around`.
  Object valueWith(const Expr &root, const Bindings &bindings, std::shared_ptr<Frame> around);
  /// What is bound here. A function keeps it for its calls.
  const std::shared_ptr<Frame> &frame() const { return current; }
  /// A value of which only a sketch is known.
  Object standIn(const Sketch &sketch);
  /// The nodes that were given stand-ins.
  const std::vector<Expr> &standIns() const { return stoodIn; }

private:
  std::optional<Object> find(const Expr &expr);
  std::optional<Size> sizeOf(StringRef text);

  std::shared_ptr<Frame> current;
  llvm::StringMap<Size> symbols;
  llvm::DenseMap<const ExprNode *, Object> standInValues;
  std::vector<Expr> stoodIn;
  /// Frames and the functions in them hold each other.
  std::vector<std::shared_ptr<Frame>> frames;
};

} // namespace cofactor
