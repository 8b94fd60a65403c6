// A `.cof` program whose definitions serve as expressions.
#pragma once

#include "cofactor/expr.h"

#include <map>

namespace cofactor {

/// It never changes, copies are cheap, and any thread may use it.
class COF_API Source {
public:
  /// The contents of each, by path.
  using Files = std::map<std::string, std::string>;

  /// Reads the file and what it imports. What happens to them afterwards has no effect.
  static Source load(const std::string &path);
  /// The same from memory. `path` is shown in messages, and is where imports start.
  static Source parse(const std::string &text, const std::string &path = "program.cof");
  /// From what path() and files() gave, perhaps on another machine.
  static Source fromFiles(const std::string &path, const Files &files);

  const std::string &path() const;
  const Files &files() const;
  /// What its top level defines and imports, sorted.
  const std::vector<std::string> &names() const;
  /// The value of one of those.
  Expr operator[](const std::string &name) const;
  /// For each parameter of a `def` up to any `*rest`, its name and its annotation, in which a string stands
  /// for each leaf: a dtype's name, `int`, `float`, `str`, or nothing. Other functions declare none.
  TreeDef::Fields parameters(const std::string &name) const;
  /// The same, with a word for each declared size after a dtype: a name, or `_` for anything else.
  TreeDef::Fields parametersWithSizes(const std::string &name) const;

private:
  struct State;
  static Source of(const std::string &path, const Files &files, bool readsDisk);
  explicit Source(std::shared_ptr<const State> state) : state(std::move(state)) {}

  std::shared_ptr<const State> state;
};

} // namespace cofactor
