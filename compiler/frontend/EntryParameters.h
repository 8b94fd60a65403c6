// The types of an entry's parameters, from annotations, retypes and inputs.
#pragma once

#include "compiler/frontend/Annotations.h"
#include "compiler/frontend/Entry.h"

namespace cofactor {

/// One `--retype` option.
struct TypeOverride {
  std::string path;
  Annotation type;
  bool isUsed = false;
};
/// `evaluator` is at the top level of the module whose constants the types may use.
std::vector<TypeOverride> parseOverrides(Evaluator &evaluator, ArrayRef<std::string> texts);

class EntryParameters {
public:
  /// Works out the types. The ops that `evaluator` makes on the way are thrown away.
  EntryParameters(Evaluator &evaluator, const ast::Function &definition, const EntryOptions &options);

  /// Begins the function, and gives an object for each parameter, which is Unset where its default applies.
  std::vector<Object> begin(Builder &builder, StringRef name) const;
  /// Binds the size symbols of the annotations, and has the sizes checked that the function's own types
  /// cannot state.
  void bindSymbols(Evaluator &evaluator, AnnotationChecker &checker) const;

private:
  struct Leaf {
    GraphBuilder::Leaf type;
    /// The tensor type that the program declares, and the type that overrides it. Either may be null.
    const Annotation *declared = nullptr, *replacement = nullptr;
  };
  /// A tree that has an Unset for each leaf.
  struct Part {
    Object value;
    TreeDef tree;
  };

  void addParameter(const ast::Parameter &parameter, const Annotation &annotation);
  Part part(const Annotation *declared, const Annotation *replacement, const std::string &path);
  Part containerPart(const Annotation *declared, const Annotation *replacement, const std::string &path);
  Part partFromInputs(const TreeDef &tree, const std::string &path);
  Object constantFromInputs(Annotation::Kind kind, const std::string &path);
  bool isGiven(StringRef path) const;
  /// The axis of the leaf that the declared size `index` describes, or a negative number if there is none.
  static int64_t axisOf(const Leaf &leaf, size_t index);
  void chooseBindings();
  void writeSizes(Leaf &leaf);
  /// Returns nothing if the size cannot be written with the entry's symbols.
  std::optional<std::string> textOf(const ast::Expr &size, bool isReplacement);

  Evaluator &evaluator;
  Builder &scratch;
  const ast::Function &definition;
  const EntryOptions &options;
  AnnotationChecker names;
  std::deque<Annotation> annotations;
  std::vector<TypeOverride> overrides;
  std::vector<Leaf> leaves;
  std::vector<std::optional<Object>> values;
  std::vector<std::string> trees;
  /// For each symbol of the annotations: the leaf and the axis that give it its value.
  llvm::MapVector<StringRef, std::pair<size_t, int64_t>> bindings;
  Location place;
};

} // namespace cofactor
