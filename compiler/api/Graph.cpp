#include "cofactor/graph.h"

#include "cofactor/error.h"
#include "compiler/aot/Library.h"
#include "compiler/api/Replay.h"
#include "compiler/builder/Trees.h"
#include "compiler/program/Graphviz.h"
#include "compiler/program/Program.h"
#include "runtime/io/Files.h"

#include "llvm/ADT/StringSet.h"

#include <mutex>

namespace cofactor {

struct Graph::State {
  explicit State(Program built) : program(std::move(built)), interface(interfaceOf(program.graph())) {}

  /// Runs `work` on the module. An MLIR context serves one thread at a time.
  template <typename Work>
  auto with(const Work &work) {
    std::scoped_lock lock(mutex);
    std::optional<decltype(work(program.graph()))> result;
    withLargeStack([&] { result.emplace(work(program.graph())); });
    return std::move(*result);
  }

  static std::shared_ptr<State> of(llvm::function_ref<Program()> make) {
    std::shared_ptr<State> state;
    withLargeStack([&] { state = std::make_shared<State>(make()); });
    return state;
  }

  std::mutex mutex;
  Program program;
  GraphInterface interface;
  /// Of a graph that was built from expressions. Those of one that was read are bound after compiling it.
  Replay::NamedFunctions hostFunctions;
};

namespace {

std::vector<std::string> buildFunction(mlir::ModuleOp module, const std::vector<Expr> &inputs,
                                       const Expr &output, const std::string &name,
                                       Replay::NamedFunctions &hostFunctions) {
  Modules modules(module);
  Builder builder(module, modules);
  std::vector<std::string> parameters;
  std::vector<GraphBuilder::Leaf> leaves;
  llvm::StringSet<> names;
  for (auto [i, input] : llvm::enumerate(inputs)) {
    const ExprNode &node = ExprNode::of(input);
    builder.moveTo(locationOf(module.getContext(), node.place));
    if (node.name.empty())
      builder.error(
          "input {} does not come from `input()`; to cut the graph at an inner value, `replace` it by one",
          i);
    if (!names.insert(node.name).second)
      builder.error("two inputs have the name `{}`", node.name);
    parameters.insert(parameters.end(), {node.name, input.tree().str()});
    for (auto [path, leaf] : llvm::zip_equal(input.tree().leafPaths(node.name), node.summary.leaves))
      leaves.push_back({path, leaf.type.dtype, leaf.type.dims, builder.location()});
  }
  SmallVector<Value> arguments = builder.beginFunction(name, parameters, leaves);

  ParsedPrograms programs;
  Replay replay(builder, modules, programs, Replay::Purpose::Graph);
  Replay::Bindings bindings;
  ArrayRef<Value> next = arguments;
  for (const Expr &input : inputs)
    bindings.emplace_back(input, ExprNode::of(input).summary.rebuilt(
                                     [&](const Summary::Leaf &) { return next.consume_front(); }));
  SmallVector<Value> results;
  TreeDef tree = flattenResult(builder, replay.valueWith(output, bindings, replay.frame()), results);
  builder.finishFunction(tree.str(), results);
  hostFunctions = replay.hostFunctions;
  return builder.warnings();
}

CompileOptions optionsFor(const Options &given, const Signature &signature) {
  CompileOptions options{given.optimize, std::nullopt, given.target, given.cpu, given.cache, given.gpuArch};
  if (given.shapes.empty())
    return options;
  std::vector<Tensor> examples;
  auto shape = given.shapes.begin();
  if (size_t count = signature.inputNames().size(); count != given.shapes.size())
    throw Error::plain(fmt::format("`{}` takes {}, but the options have {}", signature.name,
                                   countOf(count, "tensor"), countOf(given.shapes.size(), "shape")));
  // Only their types are looked at.
  alignas(8) static const char nothing[8] = {};
  for (const Parameter &parameter : signature.parameters)
    for (const LeafType &leaf : parameter.leaves)
      examples.push_back(Tensor::view(leaf.dtype, *shape++, nothing));
  InputChecker(signature).check(examples);
  options.inputShapes = given.shapes;
  return options;
}

} // namespace

Graph::Graph(const std::vector<Expr> &inputs, const std::vector<Expr> &outputs, const std::string &name) {
  Expr output = outputs.size() == 1 ? outputs[0] : tuple(outputs);
  Replay::NamedFunctions hostFunctions;
  state = State::of([&] {
    return Program::build(
        [&](mlir::ModuleOp module) { return buildFunction(module, inputs, output, name, hostFunctions); });
  });
  state->hostFunctions = std::move(hostFunctions);
}

Graph Graph::load(const std::string &path, const LoadOptions &options) {
  return parse(readFile(path), path, options);
}

Graph Graph::parse(const std::string &text, const std::string &path, const LoadOptions &options) {
  Inputs constants;
  for (const std::string &constant : options.constants)
    constants.addAssignment(constant);
  Graph graph(
      State::of([&] { return Program::parse(text, path, {options.entry, options.types, &constants}); }));
  requireParameters(graph.signature(), constants);
  return graph;
}

const Signature &Graph::signature() const { return state->interface.signature; }

const std::vector<std::string> &Graph::conditions() const { return state->interface.conditions; }

const std::vector<std::string> &Graph::warnings() const { return state->program.warnings(); }

Graph Graph::retyped(const std::vector<std::string> &types) const {
  Graph graph = parse(str(), "graph.mlir", {"", types});
  graph.state->hostFunctions = state->hostFunctions;
  return graph;
}

std::string Graph::str() const { return state->with(saveGraph); }

void Graph::save(const std::string &path) const { writeFileAtomically(path, str()); }

std::string Graph::dot() const { return state->with(drawGraph); }

Function Graph::compile(const Options &options) const {
  Function function = state->with(
      [&](mlir::ModuleOp graph) { return compileForHost(graph, optionsFor(options, signature())); });
  for (const std::string &name : signature().callbacks)
    if (auto found = state->hostFunctions.find(name); found != state->hostFunctions.end())
      function = function.bindCallback(name, [shared = found->second](auto... all) { (*shared)(all...); });
  return function;
}

void Graph::saveLibrary(const std::string &path, const Options &options) const {
  writeFileAtomically(path, state->with([&](mlir::ModuleOp graph) {
    return compileToLibrary(graph, optionsFor(options, signature()), symbolPrefix(path, "main"));
  }));
}

Function compile(const std::vector<Expr> &inputs, const std::vector<Expr> &outputs, const Options &options) {
  return Graph(inputs, outputs).compile(options);
}

Function load(const std::string &path, const LoadOptions &how, const Options &options) {
  return path.ends_with(".so") ? Function::open(path) : Graph::load(path, how).compile(options);
}

} // namespace cofactor
