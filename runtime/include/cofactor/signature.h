// What a compiled function takes and gives, and the check of a call's inputs against that.
#pragma once

#include "cofactor/tensor.h"
#include "cofactor/tree.h"

#include <iosfwd>

namespace cofactor {

struct COF_API LeafType {
  DType dtype = DType::F64;
  /// Python expressions over size symbols, with `+ - * // % min max`. `_` is any size.
  std::vector<std::string> dims;

  /// `f64[3*m, 6]`, or `f64` for a scalar.
  std::string str() const;
};

struct Parameter {
  std::string name;
  TreeDef tree;
  std::vector<LeafType> leaves;
  /// A rendered diagnostic that points at the parameter, with `{0}` for the words (see abi.h). May be empty.
  std::string site;
};

struct COF_API Signature {
  std::string name;
  std::vector<Parameter> parameters;
  TreeDef resultTree;
  std::vector<LeafType> results;
  /// The names of the callbacks that the code may call, in ascending order.
  std::vector<std::string> callbacks;

  /// The paths of all parameters' leaves, in the order in which a call takes them.
  std::vector<std::string> inputNames() const;
  /// `out`, or `out.0`, `out.logp` and so on.
  std::vector<std::string> resultNames() const { return resultTree.leafPaths("out"); }
  /// `main(a: f64[m, 2], b: f64[3, 3]) -> f64[3*m, 6]`.
  std::string str() const;
};

COF_API std::ostream &operator<<(std::ostream &stream, const LeafType &type);
COF_API std::ostream &operator<<(std::ostream &stream, const Signature &signature);

/// A signature's sizes, parsed once so that checking a call is cheap. Safe from any thread.
class COF_API InputChecker {
public:
  /// Throws Error if a dimension is malformed or uses a symbol that stands alone nowhere.
  explicit InputChecker(const Signature &signature);

  /// Throws Error unless `inputs`, one for each leaf, have the declared dtypes, ranks and sizes.
  void check(std::span<const Tensor> inputs) const;
  void check(std::span<const TensorRef> inputs) const;
  /// Checks what can be told from input `index` alone: its dtype, its rank and its constant sizes.
  void checkAlone(size_t index, const TensorRef &input) const;
  /// Checks `inputs`, and that `results` are buffers of the dtypes and shapes that the signature gives them.
  void check(std::span<const TensorRef> inputs, std::span<const TensorRef> results) const;

  /// False if a result has a size that only the inputs' values decide.
  bool decidesResultShapes() const;
  /// Checks `inputs`. A size that only their values decide is -1.
  std::vector<Extents> resultShapes(std::span<const TensorRef> inputs) const;
  /// Sets `dims` to the sizes of all inputs and then of all results, end to end. `sizes` has one for each `_`
  /// of the inputs and for each symbol, in the order in which they first stand alone. Throws Error.
  void expandSizes(std::span<const int64_t> sizes, std::vector<int64_t> &dims) const;

private:
  struct Rules;
  std::shared_ptr<const Rules> rules;
};

} // namespace cofactor
