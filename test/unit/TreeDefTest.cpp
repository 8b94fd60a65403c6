#include "cofactor/tree.h"
#include "test/unit/ErrorOf.h"

#include <cmath>
#include <fstream>
#include <unordered_set>

namespace cofactor {
namespace {

TreeDef def(std::string_view text) { return TreeDef::parse(text).value(); }

struct Colour : HostObject {
  explicit Colour(size_t code) : code(code) {}
  bool equals(const HostObject &other) const override {
    return code == static_cast<const Colour &>(other).code;
  }
  size_t hash() const override { return code; }
  std::string str() const override { return "colour " + std::to_string(code); }
  size_t code;
};
struct Shade : Colour {
  using Colour::Colour;
};

TreeDef everyKind() {
  return TreeDef::dict(
      {{"tuple", TreeDef::tuple({TreeDef::leaf()})},
       {"list", TreeDef::list({TreeDef::none(), TreeDef::string("a\"\n"), TreeDef::metadata(true)})},
       {"record", TreeDef::record("zoo.Pet", {{"w", {}}}, {{"age", INT64_MIN}, {"odd name", 2.0}})},
       {"floats", TreeDef::metadata(Metadata::list({0.1, -0.0, 5e-324, -HUGE_VAL, -std::nan("1")}))},
       {"tensors", TreeDef::metadata(Metadata::gathered(
                       {Tensor::of<float>({0.1F, 2}, {2, 1}), Tensor::scalar(UINT64_MAX),
                        Tensor::of<int8_t>({-128}, {1}), Tensor::scalar(false), Tensor()}))}});
}

TEST(TreeDef, OpensTheFixtureOfVersion1) {
  std::string text;
  std::getline(std::ifstream(COFACTOR_INPUT_FOLDER "/every_kind.v1.tree"), text, '\0');
  EXPECT_EQ(TreeDef::deserialize(text), everyKind());
  EXPECT_EQ(TreeDef::deserialize(everyKind().serialize()), everyKind());
  EXPECT_EQ(TreeDef::deserialize(text).hash(), everyKind().hash());
}

TEST(TreeDef, RefusesDamagedAndNewerText) {
  std::string text = everyKind().serialize(), plain = everyKind().str();
  for (size_t i = 0; i < text.size(); ++i) {
    std::string flipped = text;
    flipped[i] ^= 4;
    EXPECT_THROW(TreeDef::deserialize(flipped), Error) << i;
    EXPECT_THROW(TreeDef::deserialize(text.substr(0, i)), Error) << i;
    EXPECT_EQ(TreeDef::parse(plain.substr(0, i)).has_value(), i >= plain.size());
  }
  EXPECT_ERROR(TreeDef::deserialize("cofactor-tree 2 anything"),
               "format version 2, and this Cofactor reads up to");
  for (const char *bad :
       {"f64[2]{1}", "f64[-1]{}", "i8[]{128}", "u8[99999999999999]{}", "9223372036854775808", "{a: *}",
        R"({"a": *, "a": *})", "P(*)", R"(""())", "[* *]", "list[*]", "word"})
    EXPECT_FALSE(TreeDef::parse(bad)) << bad;
}

TEST(TreeDef, BoundsNesting) {
  for (const char *opener : {"[", "(", "{\"a\":", "P(a=", "list["}) {
    std::string text;
    for (int i = 0; i < 200000; ++i)
      text += opener;
    EXPECT_FALSE(TreeDef::parse(text));
  }
  TreeDef tree;
  Metadata value;
  for (int i = 0; i < TreeDef::maxDepth; ++i) {
    tree = TreeDef::list({tree});
    value = Metadata::list({value});
  }
  EXPECT_EQ(TreeDef::deserialize(tree.serialize()), tree);
  EXPECT_ERROR(TreeDef::list({tree}), "more than 200 deep");
  EXPECT_ERROR(Metadata::list({value}), "more than 200 deep");
}

TEST(TreeDef, IsBuiltFromCheckedParts) {
  EXPECT_ERROR(TreeDef::dict({"a"}, {}), "keys number 1 and the children 0");
  EXPECT_ERROR(TreeDef::record("P", {{"a", {}}}, {{"a", 1}}), "\"a\" appears twice");
  EXPECT_ERROR(TreeDef::record("", {}), "needs a type name");
  EXPECT_ERROR(Metadata{UINT64_MAX}, "must fit i64");
  EXPECT_ERROR(Metadata(2.5).asInteger(), "2.5 is not an integer");
  EXPECT_EQ(TreeDef::metadata("abc").text(), "abc");
  EXPECT_EQ(def("P(w=*, n=3)").namedMetadata(), (NamedMetadata{{"n", 3}}));
}

TEST(TreeDef, TellsValuesApart) {
  std::vector<TreeDef> trees =
      def(R"([*, None, 1, 1.0, True, "1", 0.0, -0.0, nan, i64[]{1}, i64[1]{1}, u64[]{1}, list[1],
      gathered[1], [1], (1,), {"a": 1}, {"b": 1}, P(a=1), Q(a=1), P(a=*, b=*), P(b=*, a=*), [[], *], [[*]]])")
          .children();
  std::unordered_set<size_t> hashes;
  for (const TreeDef &a : trees) {
    hashes.insert(std::hash<TreeDef>()(a));
    for (const TreeDef &b : trees) {
      EXPECT_EQ(a == def(b.str()), &a == &b) << a << " " << b;
      EXPECT_EQ(!mismatch(a, b), &a == &b) << a << " " << b;
    }
  }
  EXPECT_EQ(hashes.size(), trees.size());
}

TEST(TreeDef, NamesTheFirstMismatch) {
  EXPECT_EQ(mismatch(def("P(a=[*, 2], b=*)"), def("P(a=[*, 3], b=None)"))->str(),
            "the trees differ at `a.1`: one has the metadata 2, and the other the metadata 3");
  EXPECT_EQ(mismatch(def("P(a=*)"), def("P(a=*, b=*)"))->how, "only the second has the key \"b\"");
}

TEST(TreeDef, CarriesHostObjects) {
  auto holding = [](std::shared_ptr<HostObject> object) {
    return TreeDef::record("P", {}, {{"paint", Metadata::list({Metadata::opaque(std::move(object))})}});
  };
  TreeDef tree = holding(std::make_shared<Colour>(7));
  EXPECT_EQ(tree, holding(std::make_shared<Colour>(7)));
  EXPECT_EQ(tree.hash(), holding(std::make_shared<Colour>(7)).hash());
  EXPECT_NE(tree, holding(std::make_shared<Colour>(8)));
  EXPECT_NE(tree, holding(std::make_shared<Shade>(7)));
  EXPECT_ERROR(tree.serialize(), "`paint` holds the host object <colour 7>");
}

TEST(TreeDef, WalksPathsThatLeadBack) {
  TreeDef tree = def(R"({"a.b": [*], "": P(x=1)})");
  std::string paths;
  tree.walk([&](const TreePath &path, const TreeDef &node) {
    paths += path.str() + ";";
    EXPECT_EQ(tree.at(path.str()), node);
  });
  EXPECT_EQ(paths, R"(;"a.b";"a.b".0;"";"".x;)");
  EXPECT_TRUE(tree.contains({"a.b", 0}));
  EXPECT_FALSE(tree.contains({"a.b", "00"}));
  EXPECT_ERROR(tree.at("a..b"), "is not a path");
}

TEST(TreeDef, IsEditedByPath) {
  TreeDef tree = def("P(weights=[*, None], n=3)");
  EXPECT_EQ(tree.insert("weights.1", def("()")).insert("weights.3", {}).insert("z", {}).str(),
            "P(weights=[*, (), None, *], n=3, z=*)");
  EXPECT_EQ(tree.remove("weights.0").rename("weights", "w").withTypeName({}, "Q").str(), "Q(w=[None], n=3)");
  EXPECT_EQ(tree.replace("weights", {}).withMetadata("n", "x").str(), "P(weights=*, n=\"x\")");
  EXPECT_EQ(tree.metadataToLeaf("n").leafToMetadata("weights.0", 0.5).str(), "P(weights=[0.5, None], n=*)");
  EXPECT_ERROR(tree.at("weihgts.0"), "did you mean \"weights\"");
  EXPECT_ERROR((void)tree.insert("n", {}), "already has `n`");
  EXPECT_ERROR((void)tree.insert("weights.3", {}), "positions 0 to 2");
  EXPECT_ERROR((void)tree.insert("n.0", {}), "not a container");
  EXPECT_ERROR((void)tree.remove({}), "has no parent");
  EXPECT_ERROR((void)tree.rename("weights", "n"), "already has `n`");
  EXPECT_ERROR((void)tree.rename("weights.0", "n"), "not a dict or a record");
  EXPECT_ERROR((void)tree.withMetadata("weights.0", 1), "`weights.0` is a leaf, not metadata");
  EXPECT_ERROR((void)tree.leafToMetadata("n", 1), "not a leaf");
}

} // namespace
} // namespace cofactor
