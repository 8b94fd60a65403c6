#include "cofactor/source.h"

#include "cofactor/error.h"
#include "compiler/api/Replay.h"
#include "compiler/program/Program.h"
#include "runtime/io/Files.h"

namespace cofactor {

struct Source::State {
  std::string path;
  Files files;
  std::vector<std::string> names;
};

/// Parses the program for `work`, in a context of its own.
static void withModules(const std::string &path, const Source::Files &files, bool readsDisk,
                        llvm::function_ref<void(mlir::ModuleOp, Modules &, Module &)> work) {
  if (!files.contains(path))
    throw Error::plain(fmt::format("`{}` is not among the files", path));
  withLargeStack([&] {
    Program::build([&](mlir::ModuleOp graph) {
      Modules modules(graph, files, readsDisk);
      work(graph, modules, modules.load(path, files.at(path)));
      return std::vector<std::string>();
    });
  });
}

Source Source::of(const std::string &path, const Files &files, bool readsDisk) {
  auto made = std::make_shared<State>(State{path});
  withModules(path, files, readsDisk, [&](mlir::ModuleOp, Modules &modules, Module &file) {
    made->files = modules.files();
    for (StringRef name : file.bindings.keys())
      made->names.push_back(name.str());
  });
  llvm::sort(made->names);
  return Source(made);
}

Source Source::load(const std::string &path) { return parse(readFile(path), path); }

Source Source::parse(const std::string &text, const std::string &path) {
  return of(path, {{path, text}}, true);
}

Source Source::fromFiles(const std::string &path, const Files &files) { return of(path, files, false); }

const std::string &Source::path() const { return state->path; }

const Source::Files &Source::files() const { return state->files; }

const std::vector<std::string> &Source::names() const { return state->names; }

Expr Source::operator[](const std::string &name) const {
  if (!llvm::is_contained(names(), name))
    throw Error::plain(fmt::format("{} defines no `{}`{}", path(), name, didYouMean(name, names())));
  return ExprNode::make({}, Place(nullptr), [state = state, name](Replay &replay, ArrayRef<Object>) {
    return replay.programs.member(replay.builder, state->path, {state, &state->files}, name);
  });
}

TreeDef::Fields Source::parameters(const std::string &name) const {
  TreeDef::Fields declared = parametersWithSizes(name);
  for (TreeDef &type : llvm::make_second_range(declared))
    type = type.mapMetadata([](const TreePath &, const Metadata &words) {
      return Metadata(StringRef(words.asString()).split(' ').first.str());
    });
  return declared;
}

TreeDef::Fields Source::parametersWithSizes(const std::string &name) const {
  TreeDef::Fields declared;
  withModules(path(), files(), false, [&](mlir::ModuleOp graph, Modules &modules, Module &file) {
    declared = declaredParameters(graph, modules, file, name);
  });
  return declared;
}

} // namespace cofactor
