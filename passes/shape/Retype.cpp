#include "passes/shape/Retype.h"

#include "dialects/cof/SizeSyntax.h"
#include "passes/Passes.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_RETYPE
#define GEN_PASS_DEF_SPECIALIZE
#include "passes/Passes.h.inc"

namespace {

/// The text of each size of each leaf.
using Declared = std::vector<std::vector<std::string>>;

struct Place {
  size_t leaf, axis;
};

Declared declaredSizes(cof::FuncOp function) {
  Declared declared;
  for (auto dims : function.getDims().getAsRange<mlir::ArrayAttr>()) {
    declared.emplace_back();
    for (StringRef text : dims.getAsValueRange<mlir::StringAttr>())
      declared.back().push_back(text.str());
  }
  return declared;
}

void declare(cof::FuncOp function, const Declared &declared) {
  mlir::Builder builder(function);
  function.setDimsAttr(
      builder.getArrayAttr(llvm::map_to_vector(declared, [&](const auto &dims) -> mlir::Attribute {
        return builder.getStrArrayAttr(SmallVector<StringRef>(dims.begin(), dims.end()));
      })));
}

/// The first place where `symbol` stands alone.
std::optional<Place> findBinding(const Declared &declared, StringRef symbol) {
  for (auto [leaf, dims] : llvm::enumerate(declared))
    if (auto found = llvm::find(dims, symbol); found != dims.end())
      return Place{leaf, static_cast<size_t>(found - dims.begin())};
  return std::nullopt;
}

/// `stem`, or a longer name if some size holds that.
std::string unusedName(std::string stem, const Declared &declared) {
  auto holdsStem = [&](const auto &dims) {
    return llvm::any_of(dims, [&](StringRef text) { return text.contains(stem); });
  };
  while (llvm::any_of(declared, holdsStem))
    stem += "_";
  return stem;
}

/// `text` with each symbol that no leaf of `untouched` binds replaced by what took its place in `after`,
/// where that gets a name if it has none.
std::string followLostSymbols(const std::string &text, const Declared &before, const Declared &untouched,
                              Declared &after) {
  std::vector<std::string> names;
  auto named = [&](StringRef name) -> std::optional<Size> {
    if (!llvm::is_contained(names, name))
      names.push_back(name.str());
    return Size::symbol(llvm::find(names, name) - names.begin(), true);
  };
  bool changed = false;
  std::optional<Size> size = parseSize(text, [&](StringRef name) {
    std::optional<Place> place = findBinding(before, name);
    if (!place || findBinding(untouched, name))
      return named(name);
    std::string &successor = after[place->leaf][place->axis];
    if (successor == "_")
      successor = findBinding(after, name) ? unusedName(name.str(), after) : name.str();
    changed |= successor != name;
    return parseSize(successor, named);
  });
  return size && changed ? size->str([&](SymbolId id) { return names[id]; }) : text;
}

} // namespace

mlir::LogicalResult replaceDeclaredSizes(cof::FuncOp function, ArrayRef<NewSizes> changes) {
  const Declared before = declaredSizes(function);
  Declared after = before, untouched = before;
  auto names = llvm::to_vector(function.getNames().getAsValueRange<mlir::StringAttr>());
  for (const NewSizes &change : changes) {
    size_t leaf = llvm::find(names, change.leaf) - names.begin();
    if (leaf == names.size())
      return mlir::emitError(function.getLoc()) << "there is no parameter `" << change.leaf
                                                << "` to retype; the graph has " << llvm::join(names, ", ");
    if (change.dims.size() != before[leaf].size())
      return mlir::emitError(function.getBody().getArgument(leaf).getLoc())
             << "in a saved graph only sizes may change, but `" << change.leaf << "` has "
             << before[leaf].size() << " dimensions and its new type has " << change.dims.size();
    after[leaf] = change.dims;
    untouched[leaf].clear();
  }
  for (auto [leaf, dims] : llvm::enumerate(untouched))
    for (auto [axis, text] : llvm::enumerate(dims))
      after[leaf][axis] = followLostSymbols(text, before, untouched, after);
  declare(function, after);

  function.walk([&](cof::DimOp dim) {
    if (!dim.getSymbol())
      return;
    if (std::optional<Place> place = findBinding(untouched, *dim.getSymbol())) {
      dim.getInputMutable().set(function.getBody().getArgument(place->leaf));
      dim.setAxis(place->axis);
    } else if (auto leaf = llvm::dyn_cast<mlir::BlockArgument>(dim.getInput());
               leaf && leaf.getOwner()->getParentOp() == function) {
      // A later retyping must find it under its new name.
      StringRef successor = after[leaf.getArgNumber()][dim.getAxis()];
      dim.setSymbol(successor != "_" && isSymbolName(successor) ? std::optional(successor) : std::nullopt);
    }
  });
  return mlir::success();
}

namespace {

struct Retype : impl::RetypeBase<Retype> {
  using Base::Base;

  void runOnModule() override {
    cof::FuncOp function = entryIn(getOperation(), GraphState::Open);
    NewSizes change{leaf, {dims.begin(), dims.end()}};
    if (!function || mlir::failed(replaceDeclaredSizes(function, change)) ||
        mlir::failed(ShapeAnalysis().run(function)))
      signalPassFailure();
  }
};

struct Specialize : impl::SpecializeBase<Specialize> {
  using Base::Base;

  void runOnModule() override {
    cof::FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    Declared declared = declaredSizes(function);
    size_t count = 0;
    for (auto &dims : declared)
      for (std::string &text : dims)
        text = count++ < sizes.size() ? std::to_string(sizes[count - 1]) : "";
    if (count != sizes.size()) {
      mlir::emitError(function.getLoc())
          << "the parameters have " << count << " sizes, but " << sizes.size() << " were given";
      return signalPassFailure();
    }
    declare(function, declared);
  }
};

} // namespace
} // namespace cofactor
