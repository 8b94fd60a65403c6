#include "compiler/pipeline/Explain.h"

#include "compiler/pipeline/Faults.h"
#include "dialects/cof/Diagnostics.h"
#include "dialects/kernel/Kernel.h"
#include "passes/Passes.h"
#include "passes/cost/Costs.h"

#include "mlir/Pass/PassManager.h"

#include <fmt/format.h>

#include <map>

namespace cofactor {

namespace {

/// In the order of the report.
enum class Topic : uint8_t { Rewrite, Missed, Guard, Kernel };

/// Remarks in source order. A function that is called several times says each thing once.
class Remarks {
public:
  void add(Topic topic, Location loc, const std::string &text) {
    auto place = loc->findInstanceOf<mlir::FileLineColLoc>();
    Key key = place ? Key(topic, place.getFilename().str(), place.getLine(), place.getColumn())
                    : Key(topic, "", 0, 0);
    std::vector<std::string> &texts =
        places.try_emplace(key, loc, std::vector<std::string>()).first->second.second;
    if (!llvm::is_contained(texts, text))
      texts.push_back(text);
  }

  std::string str(mlir::ModuleOp graph) const {
    bool hasFired = !places.empty() && std::get<Topic>(places.begin()->first) == Topic::Rewrite;
    std::string report = hasFired ? "" : "no rewrite fired\n";
    for (const auto &[key, remarks] : places) {
      constexpr std::array<StringRef, 4> labels = {"rewrite", "missed", "guard", "kernel"};
      StringRef label = labels[static_cast<size_t>(std::get<Topic>(key))];
      const auto &[loc, texts] = remarks;
      // The source line is quoted once, below the last remark on it.
      for (const std::string &text : texts) {
        std::string whole = renderDiagnostic(graph, loc, label, text);
        report += (&text == &texts.back() ? whole : whole.substr(0, whole.find('\n'))) + "\n";
      }
    }
    return report;
  }

private:
  using Key = std::tuple<Topic, std::string, unsigned, unsigned>;
  std::map<Key, std::pair<Location, std::vector<std::string>>> places;
};

struct Cost {
  Estimate flops, bytes;
};

Cost compileAndCount(mlir::ModuleOp graph, const CompileOptions &options, Remarks &remarks) {
  mlir::MLIRContext &context = *graph.getContext();
  mlir::OwningOpRef<mlir::ModuleOp> copy = graph.clone();
  auto run = [&](llvm::function_ref<void(mlir::PassManager &)> addPasses) {
    mlir::PassManager passes(&context);
    addPasses(passes);
    runOrThrow(context, graph, [&] {
      mlir::ScopedDiagnosticHandler listener(&context, [&](mlir::Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Remark)
          return mlir::failure();
        std::string text = diagnostic.str();
        auto [name, rest] = StringRef(text).split(": ");
        if (name == "kernel")
          remarks.add(Topic::Kernel, diagnostic.getLocation(), rest.str());
        else
          remarks.add(name.contains(' ') ? Topic::Missed : Topic::Rewrite, diagnostic.getLocation(), text);
        return mlir::success();
      });
      return passes.run(*copy);
    });
  };

  run([&](mlir::PassManager &passes) { addGraphPasses(passes, options.optimize, options.inputSizes()); });
  if (options.chosenTarget() != Target::Cpu) {
    mlir::OwningOpRef<mlir::ModuleOp> optimized = copy->clone();
    run([&](mlir::PassManager &passes) { addDevicePasses(passes, options.optimize); });
    copy = std::move(optimized);
  }
  for (Location guard : assumeGuardsPass(entryOf(*copy)))
    remarks.add(Topic::Guard, guard, "a run-time test guards a fallback, which the costs leave out");
  run([](mlir::PassManager &passes) { passes.addPass(createSimplify()); });
  mlir::FailureOr<Estimate> flops;
  runOrThrow(context, graph, [&] { return mlir::LogicalResult(flops = countFlops(entryOf(*copy))); });

  SizeNames names = sizeNamesOf(entryOf(*copy));
  run([&](mlir::PassManager &passes) {
    passes.addPass(createFuse({options.optimize}));
    passes.addPass(createPlanMemory());
    passes.addPass(createFreeBuffers());
  });
  return {*flops, peakBytes(copy->lookupSymbol<mlir::func::FuncOp>(kernel::entrySymbol), names)};
}

std::string bytesText(const Estimate &bytes) {
  constexpr double step = 1000;
  double amount = bytes.constant().value_or(0);
  StringRef unit;
  for (StringRef larger : {"kB", "MB", "GB", "TB"})
    if (std::round(amount) >= step)
      std::tie(amount, unit) = std::pair(amount / step, larger);
  return unit.empty() ? bytes.str() + " bytes" : fmt::format("{:.3g} {}", amount, unit.str());
}

} // namespace

std::string explainRewrites(mlir::ModuleOp graph, const CompileOptions &options) {
  CompileOptions plain = options;
  plain.optimize = false;
  plain.target = "cpu";
  Remarks remarks, ignored;
  Cost before = compileAndCount(graph, plain, ignored), after = compileAndCount(graph, options, remarks);
  return remarks.str(graph) + fmt::format("\nflops before:       {}\nflops after:        {}\npeak memory "
                                          "before: {}\npeak memory after:  {}\n",
                                          before.flops.str(), after.flops.str(), bytesText(before.bytes),
                                          bytesText(after.bytes));
}

} // namespace cofactor
