#include "runtime/io/NumpyFiles.h"
#include "test/fuzz/Fuzzing.h"

void cofactor::tryInput(const std::string &bytes) {
  Tensor tensor = readNpy(fileWith(bytes));
  std::string path = fileWith("");
  writeNpy(path, tensor);
  require(areSame(tensor, readNpy(path)));
}
