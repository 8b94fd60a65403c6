// The types of an open graph's parameters and results: reading them, and changing their sizes.
#include "cofactor/error.h"
#include "compiler/pipeline/Faults.h"
#include "compiler/pipeline/Pipeline.h"
#include "dialects/cof/Diagnostics.h"
#include "passes/shape/GraphPass.h"
#include "passes/shape/Retype.h"

namespace cofactor {

static void inferShapes(mlir::ModuleOp graph, ShapeAnalysis &analysis) {
  runOrThrow(*graph.getContext(), graph, [&] {
    cof::FuncOp function = entryIn(graph, GraphState::Open);
    return function ? analysis.run(function) : mlir::failure();
  });
}

void retype(mlir::ModuleOp graph, ArrayRef<Retype> changes) {
  cof::FuncOp function = entryOf(graph);
  SmallVector<NewSizes> sizes;
  for (const Retype &change : changes) {
    for (auto [name, leaf] : llvm::zip_equal(function.getNames().getAsValueRange<mlir::StringAttr>(),
                                             function.getBody().getArguments()))
      if (name == change.path && dtypeOf(leaf) != change.type.dtype)
        throw errorAt(
            graph, leaf.getLoc(),
            fmt::format("in a saved graph only sizes may change, but `{}` is {} and its new type is {}",
                        change.path, nameOf(dtypeOf(leaf)), nameOf(change.type.dtype)),
            ErrorKind::Input);
    sizes.push_back({change.path, change.type.dims});
  }
  runOrThrow(*graph.getContext(), graph, [&] { return replaceDeclaredSizes(function, sizes); });
  ShapeAnalysis analysis;
  inferShapes(graph, analysis);
}

GraphInterface interfaceOf(mlir::ModuleOp graph) {
  ShapeAnalysis analysis;
  inferShapes(graph, analysis);
  cof::FuncOp function = entryOf(graph);
  auto expect = [&](bool holds) {
    if (!holds)
      throw errorAt(graph, function.getLoc(), "the saved graph is damaged: its trees do not match its values",
                    ErrorKind::Input);
  };
  auto treeOf = [&](StringRef text) {
    std::optional<TreeDef> tree = TreeDef::parse(text);
    expect(tree.has_value());
    return tree.value_or(TreeDef());
  };

  Signature signature{function.getName().str(), {}, treeOf(function.getResultTree()), {}};
  auto texts = llvm::to_vector(function.getParameters().getAsValueRange<mlir::StringAttr>());
  ArrayRef<mlir::BlockArgument> leaves = function.getBody().getArguments();
  for (size_t i = 0; i + 1 < texts.size(); i += 2) {
    Parameter parameter{texts[i].str(), treeOf(texts[i + 1]), {}, ""};
    size_t count = parameter.tree.leafCount();
    expect(count <= leaves.size());
    for (mlir::BlockArgument leaf : leaves.take_front(count)) {
      auto dims = llvm::cast<mlir::ArrayAttr>(function.getDims()[leaf.getArgNumber()])
                      .getAsValueRange<mlir::StringAttr>();
      parameter.leaves.push_back({dtypeOf(leaf), {}});
      for (StringRef text : dims)
        parameter.leaves.back().dims.push_back(text.str());
    }
    if (count > 0)
      parameter.site = renderRuntimeTemplate(graph, leaves.front().getLoc(), "{0}");
    leaves = leaves.drop_front(count);
    signature.parameters.push_back(std::move(parameter));
  }

  for (Value result : function.getBody().front().getTerminator()->getOperands()) {
    signature.results.push_back({dtypeOf(result), {}});
    for (const Size &size : analysis.shapeOf(result))
      signature.results.back().dims.push_back(analysis.str(size));
  }
  expect(leaves.empty() && signature.results.size() == signature.resultTree.leafCount());
  std::set<std::string> callbacks;
  function.walk([&](cof::CallbackOp op) { callbacks.insert(op.getCallee().str()); });
  signature.callbacks.assign(callbacks.begin(), callbacks.end());
  return {std::move(signature), analysis.entryConditions()};
}

} // namespace cofactor
