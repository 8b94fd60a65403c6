#include "runtime/io/NumpyFiles.h"
#include "test/fuzz/Fuzzing.h"

void cofactor::tryInput(const std::string &bytes) {
  for (const NamedTensor &member : readNpz(fileWith(bytes))) {
    std::string path = fileWith("");
    writeNpz(path, {&member.name, 1}, {&member.tensor, 1});
    require(areSame(member.tensor, readNpz(path).at(0).tensor));
  }
}
