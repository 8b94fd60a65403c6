// Stacks many trees of one structure into a single tree, and takes such a stack apart again.
#include "cofactor/error.h"
#include "cofactor/tensor_tree.h"
#include "runtime/tree/Wording.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

using trees::describe;

bool isGathered(const Metadata &value) { return value.kind() == Metadata::Kind::Gathered; }

Error differenceError(size_t index, const TreePath &path, std::string_view how) {
  return Error::plain(
      fmt::format("cannot stack trees 0 and {}, which differ at {}: {}", index, describe(path), how));
}

/// `nodes` stand at `path`, one in each tree.
TreeDef stackNodes(const std::vector<const TreeDef *> &nodes, const TreePath &path,
                   const MetadataPolicy &policy, bool mustCount) {
  const TreeDef &first = *nodes[0];
  std::vector<Metadata> values;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (first.isMetadata() && nodes[i]->isMetadata())
      values.push_back(nodes[i]->value());
    else if (std::optional<std::string> how = trees::nodeDifference(first, *nodes[i]))
      throw differenceError(i, path, *how);
  }
  if (!first.isContainer())
    return first.isMetadata() ? TreeDef::metadata(policy.apply(path, values, mustCount)) : first;
  std::vector<TreeDef> children;
  std::vector<const TreeDef *> column(nodes.size());
  for (size_t child = 0; child < first.children().size(); ++child) {
    for (size_t i = 0; i < nodes.size(); ++i)
      column[i] = &nodes[i]->children()[child];
    children.push_back(stackNodes(column, path / first.stepTo(child), policy, mustCount));
  }
  return first.withChildren(std::move(children));
}

TreeDef stackRoots(const std::vector<const TreeDef *> &roots, const MetadataPolicy &policy) {
  if (roots.empty())
    throw Error::plain("stacking needs at least one tree");
  return stackNodes(roots, {}, policy, roots[0]->leafCount() == 0);
}

Tensor stackLeaves(const std::vector<Tree> &trees, size_t leaf, const TreePath &path) {
  const Tensor &first = trees[0].leaves()[leaf];
  Extents shape = first.shape();
  shape.insert(shape.begin(), static_cast<int64_t>(trees.size()));
  Tensor stacked = Tensor::allocate(first.dtype(), std::move(shape));
  for (size_t i = 0; i < trees.size(); ++i) {
    const Tensor &each = trees[i].leaves()[leaf];
    if (each.dtype() != first.dtype() || each.shape() != first.shape())
      throw differenceError(i, path,
                            fmt::format("one has {}, and the other {}", first.typeText(), each.typeText()));
    each.ref().copyTo(static_cast<char *>(stacked.bytes()) + i * first.byteCount());
  }
  return stacked.to(first.residence());
}

/// The number that `count`, the gathered values and the leading sizes of `leaves`, if there are any, agree
/// on.
size_t treeCount(const TreeDef &tree, std::span<const Tensor> leaves, std::optional<size_t> count) {
  std::string witness = "the count given is";
  auto agree = [&](const TreePath &path, size_t length) {
    if (count && *count != length)
      throw Error::plain(fmt::format("cannot unstack: {} {}, but {} is a stack of {}", witness, *count,
                                     describe(path), length));
    if (!count)
      witness = describe(path) + " is a stack of";
    count = length;
  };
  tree.walk([&](const TreePath &path, const TreeDef &node) {
    if (node.isMetadata() && isGathered(node.value()))
      agree(path, node.value().items().size());
    if (node.kind() != TreeDef::Kind::Leaf || leaves.empty())
      return;
    if (leaves[0].rank() == 0)
      throw Error::plain(fmt::format("cannot unstack: {} is a scalar", describe(path)));
    agree(path, leaves[0].shape()[0]);
    leaves = leaves.subspan(1);
  });
  if (!count)
    throw Error::plain(
        "cannot unstack: nothing in the tree tells how many trees it stands for; give the count");
  return *count;
}

TreeDef treeAt(const TreeDef &tree, size_t index) {
  return tree.mapMetadata([&](const TreePath &, const Metadata &value) {
    return isGathered(value) ? value.items()[index] : value;
  });
}

Tensor sliceOf(const Tensor &stacked, size_t index, std::shared_ptr<const void> owner) {
  Extents strides = stacked.strides();
  int64_t offset = stacked.size() == 0 ? 0 : static_cast<int64_t>(index) * strides[0];
  return Tensor::strided(stacked.dtype(), {stacked.shape().begin() + 1, stacked.shape().end()},
                         {strides.begin() + 1, strides.end()},
                         static_cast<char *>(stacked.bytes()) +
                             offset * static_cast<int64_t>(byteSize(stacked.dtype())),
                         std::move(owner), stacked.residence());
}

} // namespace

MetadataPolicy MetadataPolicy::gather() { return MetadataPolicy(Rule::Gather); }

MetadataPolicy MetadataPolicy::requireEqual() { return MetadataPolicy(Rule::RequireEqual); }

MetadataPolicy MetadataPolicy::first() { return MetadataPolicy(Rule::First); }

MetadataPolicy MetadataPolicy::custom(Combine combine) {
  if (!combine)
    throw Error::plain("a custom policy for metadata needs a function");
  return MetadataPolicy(Rule::Custom, std::move(combine));
}

Metadata MetadataPolicy::apply(const TreePath &path, const std::vector<Metadata> &values,
                               bool mustCount) const {
  if (values.empty())
    throw Error::plain("stacking needs at least one tree");
  if (rule == Rule::Custom) {
    Metadata combined = combine(path, values);
    if (isGathered(combined) && combined.items().size() != values.size())
      throw Error::plain(
          fmt::format("the policy gave {} at {}, but a gathered value needs an item for each of the {} trees",
                      describe(combined), describe(path), values.size()));
    return combined;
  }
  const Metadata &kept = values[0];
  if (rule != Rule::First) {
    auto other = std::ranges::find_if(values, [&](const Metadata &value) { return value != kept; });
    if (rule == Rule::Gather && (other != values.end() || mustCount))
      return Metadata::gathered(values);
    if (other != values.end())
      throw differenceError(other - values.begin(), path,
                            fmt::format("one has {}, and the other {}", describe(kept), describe(*other)));
  }
  // The outermost gathered value belongs to the leading axis, so an inner stack's cannot be kept bare.
  return isGathered(kept) ? Metadata::gathered(std::vector(values.size(), kept)) : kept;
}

TreeDef TreeDef::stack(const std::vector<TreeDef> &trees, const MetadataPolicy &policy) {
  std::vector<const TreeDef *> roots(trees.size());
  std::ranges::transform(trees, roots.begin(), [](const TreeDef &tree) { return &tree; });
  return stackRoots(roots, policy);
}

Tree Tree::stack(const std::vector<Tree> &trees, const MetadataPolicy &policy) {
  std::vector<const TreeDef *> roots(trees.size());
  std::ranges::transform(trees, roots.begin(), [](const Tree &tree) { return &tree.def(); });
  TreeDef def = stackRoots(roots, policy);
  std::vector<Tensor> leaves;
  def.walk([&](const TreePath &path, const TreeDef &node) {
    if (node.kind() == TreeDef::Kind::Leaf)
      leaves.push_back(stackLeaves(trees, leaves.size(), path));
  });
  return Tree::unflatten(std::move(def), std::move(leaves));
}

std::vector<TreeDef> TreeDef::unstack(std::optional<size_t> count) const {
  std::vector<TreeDef> trees(treeCount(*this, {}, count));
  for (size_t i = 0; i < trees.size(); ++i)
    trees[i] = treeAt(*this, i);
  return trees;
}

std::vector<Tree> Tree::unstack(std::optional<size_t> count) const {
  std::vector<Tree> trees(treeCount(structure, tensors, count));
  for (size_t i = 0; i < trees.size(); ++i)
    trees[i] = Tree::unflatten(treeAt(structure, i), tensors).map([&](const Tensor &leaf) {
      return sliceOf(leaf, i, std::make_shared<Tensor>(leaf));
    });
  return trees;
}

} // namespace cofactor
