#include "cofactor/tensor_tree.h"
#include "test/unit/ErrorOf.h"

namespace cofactor {
namespace {

Tensor number(double value) { return Tensor::scalar(value); }
TreeDef def(std::string_view text) { return TreeDef::parse(text).value(); }

/// Shows the leaves' types and elements as well.
std::string show(const Tree &tree) {
  return tree.def().print([&](size_t i) { return Metadata(tree.leaves()[i]).str(); });
}

std::string show(const std::vector<Tree> &trees) { return show(Tree::list(trees)); }

Tree person(double age, Metadata name) {
  return Tree::record("Person", {{"age", number(age)}}, {{"name", std::move(name)}, {"legs", 2}});
}

TEST(TensorTree, EditsKeepTheLeavesInStep) {
  Tree tree = Tree::dict({{"a", Tree::list({number(1), number(2)})}, {"b", number(3)}});
  EXPECT_EQ(tree.str(), R"({"a": [f64, f64], "b": f64})");
  EXPECT_EQ(show(tree.at("a.1")), "f64[]{2.0}");
  EXPECT_EQ(show(tree.insert("a.1", Tree::tuple({number(4), number(5)})).remove("a.0")),
            R"({"a": [(f64[]{4.0}, f64[]{5.0}), f64[]{2.0}], "b": f64[]{3.0}})");
  EXPECT_EQ(show(tree.replace("a", number(6)).rename("b", "c")), R"({"a": f64[]{6.0}, "c": f64[]{3.0}})");
  Tree frozen = tree.leafToMetadata("a.1");
  EXPECT_EQ(frozen.leaves().size(), 2U);
  EXPECT_EQ(show(frozen.metadataToLeaf("a.1")), show(tree));
  *tree.tensor("a.1").data<double>() = 7;
  *frozen.metadataToLeaf("a.1").tensor("a.1").data<double>() = 8;
  EXPECT_EQ(frozen.metadataAt("a.1"), Metadata(number(2)));
  EXPECT_EQ(person(1, "x").metadataToLeaf("legs").str(), R"(Person(age=f64, name="x", legs=i64))");
  EXPECT_ERROR((void)person(1, "x").metadataToLeaf("name"), "`name` cannot become a leaf");
  EXPECT_ERROR(tree.tensor("a"), "`a` is a list of 2 items, not a leaf");
  EXPECT_ERROR(Tree::unflatten(tree.def(), {}), "has 3 leaves, but was given 0");
}

TEST(TensorTree, MapsByKey) {
  Tree a = Tree::dict({{"x", number(1)}, {"y", number(2)}}),
       b = Tree::dict({{"y", number(20)}, {"x", number(10)}});
  Tree difference = a.map(
      b, [](const Tensor &p, const Tensor &q) { return number(*p.data<double>() - *q.data<double>()); });
  EXPECT_EQ(show(difference.map([](const Tensor &leaf) { return *leaf.convert(i32); })),
            R"({"x": i32[]{-9}, "y": i32[]{-18}})");
}

TEST(TreeStacking, FollowsThePolicy) {
  std::vector people = {person(1, "ann"), person(2, "bob")};
  EXPECT_EQ(show(Tree::stack(people)),
            R"(Person(age=f64[2]{1.0, 2.0}, name=gathered["ann", "bob"], legs=2))");
  EXPECT_EQ(Tree::stack(people, MetadataPolicy::first()).metadataAt("name"), "ann");
  EXPECT_ERROR(Tree::stack(people, MetadataPolicy::requireEqual()),
               R"(differ at `name`: one has "ann", and the other "bob")");
  auto labelled = MetadataPolicy::custom([](const TreePath &path, const std::vector<Metadata> &values) {
    return Metadata::list({path.str(), values.back()});
  });
  EXPECT_EQ(Tree::stack(people, labelled).str(),
            R"(Person(age=f64[2], name=list["name", "bob"], legs=list["legs", 2]))");
  EXPECT_ERROR(
      Tree::stack(people, MetadataPolicy::custom([](auto &, auto &) { return Metadata::gathered({1}); })),
      "each of the 2 trees");
}

TEST(TreeStacking, GivesTheOriginalsBack) {
  std::vector<Metadata> names = {
      {}, "ann", Metadata::list({1, 2}), Tensor::of<double>({1, 2}, {2}), Metadata::gathered({1, 2})};
  for (const Metadata &a : names)
    for (const Metadata &b : names) {
      std::vector pair = {person(1, a), person(2, b)}, single = {person(3, a)};
      std::vector bare = {Tree::metadata(a), Tree::metadata(b), Tree::metadata(b)};
      std::vector nested = {Tree::stack(pair), Tree::stack(pair), Tree::stack({person(4, b), person(5, b)})};
      for (const std::vector<Tree> &trees : {pair, single, bare, nested, {nested[0], nested[1]}})
        EXPECT_EQ(show(Tree::stack(trees).unstack()), show(trees));
      EXPECT_EQ(
          show(Tree::stack({nested[0], nested[1]}, MetadataPolicy::requireEqual()).unstack()[1].unstack()),
          show(pair));
      std::vector defs = {pair[0].def(), pair[1].def()};
      EXPECT_EQ(TreeDef::stack(defs).unstack(2), defs);
    }
}

TEST(TreeStacking, TakesStridedAndEmptyLeaves) {
  double values[] = {1, 2, 3, 4};
  std::vector<Tree> columns = Tree(Tensor::view(values, {2, 2}, {1, 2})).unstack();
  EXPECT_EQ(show(Tree::stack(columns)), "f64[2, 2]{1.0, 3.0, 2.0, 4.0}");
  EXPECT_EQ(show(Tree::stack(std::vector<Tree>(2, Tensor())).unstack()), "[f64[0]{}, f64[0]{}]");
}

TEST(TreeStacking, SaysWhatDoesNotFit) {
  Tree ann = person(1, "ann");
  EXPECT_ERROR(Tree::stack(std::vector<Tree>()), "at least one tree");
  EXPECT_ERROR(Tree::stack({ann, ann, ann.replace("age", Tensor())}),
               "trees 0 and 2, which differ at `age`: one has f64, and the other f64[0]");
  EXPECT_ERROR(Tree::stack({ann, ann.metadataToLeaf("legs")}),
               "`legs`: one has the metadata 2, and the other a leaf");
  EXPECT_ERROR(ann.unstack(), "`age` is a scalar");
  EXPECT_ERROR(Tree::stack({ann, ann}).withMetadata("name", Metadata::gathered({1})).unstack(),
               "`age` is a stack of 2, but `name` is a stack of 1");
  EXPECT_ERROR(ann.def().unstack(), "give the count");
}

int64_t subtract(cof_context_t *context, const cof_input_t *inputs) {
  auto *result =
      static_cast<double *>(context->table->allocate_result(context, "{0}", COF_F64, 0, nullptr, 0));
  *result = *static_cast<const double *>(inputs[0].data) - *static_cast<const double *>(inputs[1].data);
  context->table->set_result_shape(context, 0, nullptr);
  return 0;
}

TEST(TensorTree, IsPassedToFunctions) {
  Function function(
      {"f", {{"p", def(R"({"a": *, "b": [*]})"), {{}, {}}}}, def(R"({"d": *, "unit": "m"})"), {{}}},
      subtract);
  Tree::Fields fields = {{"b", Tree::tuple({number(2)})}, {"a", number(7)}};
  Tree argument = Tree::dict(fields);
  for (const Tree &given : {argument, Tree::record("P", fields, {{"name", "ann"}})})
    EXPECT_EQ(show(call(function, {given})), R"({"d": f64[]{5.0}, "unit": "m"})");
  EXPECT_ERROR(call(function, {}), "`f` takes 1 argument, but was given 0");
  EXPECT_ERROR(call(function, {argument.remove("a")}), "`p` lacks the key \"a\"");
  EXPECT_ERROR(call(function, {argument.insert("c", number(1))}), "`p` has the unexpected key \"c\"");
  EXPECT_ERROR(call(function, {argument.replace("b.0", {})}), "`p.b.0` should be a leaf, but is None");
  EXPECT_ERROR(call(function, {argument.replace("a", Tensor())}), "p.a");
}

} // namespace
} // namespace cofactor
