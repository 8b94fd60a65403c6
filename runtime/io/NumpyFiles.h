// NumPy's `.npy` and `.npz` files. A file that is damaged or holds an unsupported type throws Error.
#pragma once

#include "cofactor/tensor.h"

namespace cofactor {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Half-precision floats are read as f32.
Tensor readNpy(const std::string &path);
std::vector<NamedTensor> readNpz(const std::string &path);

/// Keys with dots in them can give two leaves one path. The message starts with `subject`.
void requireDistinctPaths(std::span<const std::string> paths, std::string_view subject);

/// The tensors that are written must be contiguous. The file appears whole or not at all.
void writeNpy(const std::string &path, const Tensor &tensor);
/// `names` has one name for each tensor. The file appears whole or not at all.
void writeNpz(const std::string &path, std::span<const std::string> names, std::span<const Tensor> tensors);

} // namespace cofactor
