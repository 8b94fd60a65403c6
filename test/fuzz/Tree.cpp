#include "cofactor/tree.h"

#include "test/fuzz/Fuzzing.h"

void cofactor::tryInput(const std::string &bytes) {
  // A mutation seldom keeps the checksum right, so the text also goes to the parser behind it.
  std::optional<TreeDef> parsed = TreeDef::parse(bytes);
  TreeDef tree = parsed ? *parsed : TreeDef::deserialize(bytes);
  std::string saved = tree.serialize();
  require(TreeDef::parse(tree.str()) == tree && TreeDef::deserialize(saved).hash() == tree.hash());
}
