#include "compiler/program/Graphviz.h"

#include "cofactor/error.h"
#include "cofactor/tree.h"
#include "dialects/cof/ShapeAnalysis.h"

#include "llvm/Support/JSON.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

/// Graphviz reads entities and escapes in a label, and XML has no way to hold most control characters.
std::string quoted(StringRef given) {
  constexpr size_t longest = 1000;
  std::string text = given.size() > longest ? given.take_front(longest).str() + "..." : given.str();
  std::string result = "\"";
  for (char c : llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text)) {
    if (c == '\n')
      result += "\\n";
    else if (c == '&')
      result += "&amp;";
    else if (static_cast<unsigned char>(c) < ' ' || c == '\x7F')
      result += fmt::format("\\\\x{:02x}", c);
    else
      result += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  }
  return result + '"';
}

std::string labelOf(Operation *op) {
  std::string label = op->getName().stripDialect().str();
  if (auto composite = llvm::dyn_cast<cof::CompositeOp>(op))
    return composite.getName().str();
  if (auto einsum = llvm::dyn_cast<cof::EinsumOp>(op))
    return fmt::format("einsum {}\n{}", stringifyEnum(einsum.getSemiring()).str(), einsum.getSpec().str());
  if (auto dim = llvm::dyn_cast<cof::DimOp>(op))
    return fmt::format("dim {}", dim.getAxis());
  if (auto combiner = op->getAttrOfType<cof::CombinerAttr>("combiner"))
    return label + " " + stringifyEnum(combiner.getValue()).str();
  auto constant = llvm::dyn_cast<cof::ConstantOp>(op);
  if (!constant || rankOf(constant) > 0)
    return label;
  std::string text;
  llvm::raw_string_ostream stream(text);
  mlir::Attribute element = *constant.getValue().value_begin<mlir::Attribute>();
  if (auto real = llvm::dyn_cast<mlir::FloatAttr>(element))
    return fmt::format("{:g}", real.getValueAsDouble());
  element.print(stream, /*elideType=*/true);
  return text;
}

class Drawing {
public:
  std::string draw(cof::FuncOp function) {
    if (failed(shapes.run(function)))
      throw Error::plain("the graph's shapes are not sound", ErrorKind::Program);
    Block &body = function.getBody().front();
    for (auto [argument, name] :
         llvm::zip_equal(body.getArguments(), function.getNames().getAsValueRange<mlir::StringAttr>()))
      sources[argument] = node(name, "ellipse");
    drawBlock(body);
    std::vector<std::string> names =
        TreeDef::parse(function.getResultTree()).value_or(TreeDef()).leafPaths("out");
    for (auto [result, name] : llvm::zip(body.getTerminator()->getOperands(), names))
      edge(result, node(name, "ellipse"));
    // An edge inside a cluster would pull both of its ends in.
    return fmt::format("digraph {} {{\n{}{}}}\n", quoted(function.getName()), nodes, edges);
  }

private:
  size_t node(StringRef label, StringRef shape) {
    nodes += fmt::format("{:{}}n{} [label={}, shape={}];\n", "", indent, count, quoted(label), shape.str());
    return count++;
  }

  void edge(Value value, size_t to) {
    edges += fmt::format("  n{} -> n{} [label={}];\n", sources.at(value), to, quoted(shapes.typeStr(value)));
  }

  void cluster(StringRef label, llvm::function_ref<void()> contents) {
    nodes += fmt::format("{:{}}subgraph cluster_{} {{\n", "", indent, count++);
    indent += 2;
    nodes += fmt::format("{:{}}label={};\n", "", indent, quoted(label));
    contents();
    indent -= 2;
    nodes += fmt::format("{:{}}}}\n", "", indent);
  }

  void drawBlock(Block &block) {
    for (Operation &op : block.without_terminator()) {
      if (llvm::isa<cof::CompositeOp>(op))
        cluster(labelOf(&op), [&] { drawComposite(op); });
      else if (op.getNumRegions() > 0)
        cluster(labelOf(&op), [&] { drawControl(op); });
      else
        define(op.getResults(),
               consume(labelOf(&op), op.getOperands(), op.getNumOperands() ? "box" : "plain"));
    }
  }

  size_t consume(StringRef label, ValueRange operands, StringRef shape) {
    size_t id = node(label, shape);
    for (Value operand : operands)
      edge(operand, id);
    return id;
  }

  void define(ValueRange values, size_t id) {
    for (Value value : values)
      sources[value] = id;
  }

  /// Values pass straight through the border of a composite.
  void drawComposite(Operation &op) {
    Block &body = op.getRegion(0).front();
    for (auto [argument, operand] : llvm::zip_equal(body.getArguments(), op.getOperands()))
      define(argument, sources.at(operand));
    drawBlock(body);
    for (auto [result, yielded] : llvm::zip_equal(op.getResults(), body.getTerminator()->getOperands()))
      define(result, sources.at(yielded));
  }

  void drawControl(Operation &op) {
    size_t head = consume(labelOf(&op), op.getOperands(), "diamond"), tail = node("results", "diamond");
    for (Region &region : op.getRegions()) {
      define(region.getArguments(), head);
      if (op.getNumRegions() > 1)
        cluster((llvm::isa<cof::IfOp>(op) ? std::array{"true", "false"}
                                          : std::array{"body", "rule"})[region.getRegionNumber()],
                [&] { drawBlock(region.front()); });
      else
        drawBlock(region.front());
      for (Value yielded : region.front().getTerminator()->getOperands())
        edge(yielded, tail);
    }
    edges += fmt::format("  n{} -> n{} [style=dashed];\n", head, tail);
    define(op.getResults(), tail);
  }

  ShapeAnalysis shapes;
  llvm::DenseMap<Value, size_t> sources;
  std::string nodes, edges;
  size_t count = 0, indent = 2;
};

} // namespace

std::string drawGraph(mlir::ModuleOp graph) { return Drawing().draw(entryOf(graph)); }

} // namespace cofactor
