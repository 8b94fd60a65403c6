// The INPUTS of a command line, from their words to the tensors that a call takes. Faults throw Error.
#pragma once

#include "cofactor/signature.h"

namespace cofactor {

struct Input {
  /// The path of a leaf: `a`, `params.w`.
  std::string name;
  /// Absent for a word that is no tensor, which can only be a `str` constant. Literals are bool, i64, u64
  /// (above the range of i64) or f64.
  std::optional<Tensor> tensor;
  /// What stood after `=`, without enclosing quotes. Empty for an array from an archive.
  std::string text;
  /// A literal has no dtype of its own, so `3` fits a u8.
  bool isLiteral = false;

  /// The tensor, or an error that says why there is none.
  const Tensor &requireTensor(std::string_view site = {}) const;
  /// The tensor as `dtype`, where NumPy's `same_kind` rule allows that and the integers fit.
  Tensor as(DType dtype, std::string_view site = {}) const;
};

class Inputs {
public:
  /// `--inputs all.npz`.
  void addArchive(const std::string &path);
  /// Adds `a=a.npy`, `a=[[1, 2], [3, 4]]`, `k=3`, or `params=params.npz` for a tree. It overrides an array of
  /// that name from `--inputs`.
  void addAssignment(std::string_view word);

  const std::vector<Input> &all() const { return inputs; }
  const Input *find(std::string_view name) const;
  /// The structure of the inputs named `parameter` or `parameter.*`, if there are any.
  std::optional<TreeDef> treeOf(std::string_view parameter) const;
  /// Removes an input that was used at compile time, so that bind() does not call it unknown.
  void remove(std::string_view name);

  /// One tensor for each leaf of the parameters, converted and checked. Missing and unknown inputs are
  /// faults.
  std::vector<Tensor> bind(const Signature &signature) const;

private:
  void add(Input input);

  std::vector<Input> inputs;
};

} // namespace cofactor
