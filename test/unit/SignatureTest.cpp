// Trees, signatures, and the inputs of a command line.
#include "runtime/command/Inputs.h"
#include "runtime/io/Literal.h"
#include "test/unit/ErrorOf.h"

namespace cofactor {
namespace {

TreeDef tree(std::string_view text) { return TreeDef::parse(text).value_or(TreeDef::none()); }

Parameter tensorParameter(std::string name, DType dtype, std::vector<std::string> dims) {
  return {std::move(name), TreeDef::leaf(), {{dtype, std::move(dims)}}, "f.cof:1:1: error: {0}\n{{source}}"};
}

std::vector<Tensor> bindWords(const Signature &signature, std::initializer_list<std::string_view> words) {
  Inputs inputs;
  for (std::string_view word : words)
    inputs.addAssignment(word);
  return inputs.bind(signature);
}

TEST(Tree, TextParsesBack) {
  std::string text = R"({"loss": *, "layers": [*, *], "n": None, "s": "a\"b\\c\x0a", "t": (*,), "e": ()})";
  EXPECT_EQ(tree(text).str(), text);
  EXPECT_EQ(tree(text).leafPaths("p"),
            (std::vector<std::string>{"p.loss", "p.layers.0", "p.layers.1", "p.t.0"}));
  EXPECT_NE(tree("[*]"), tree("(*,)"));
  for (const std::string &bad :
       std::vector<std::string>{"", "[* *]", "{*}", "\"a", "*,", std::string(100000, '[')})
    EXPECT_FALSE(TreeDef::parse(bad)) << bad.substr(0, 10);
}

TEST(Tree, FromPaths) {
  EXPECT_EQ(TreeDef::fromPaths("p", std::vector<std::string>{"p.w.1.x", "p.b", "p.w.0"}),
            tree(R"({"w": [*, {"x": *}], "b": *})"));
  EXPECT_FALSE(TreeDef::fromPaths("p", std::vector<std::string>{"p", "p.b"}));
}

TEST(Signature, SymbolsAreBoundWhereTheyStandAlone) {
  Signature signature{
      "main",
      {tensorParameter("y", DType::F64, {"max(2*μ - 1, 0)", "_"}), tensorParameter("x", DType::I64, {"μ"})},
      tree("(*,)"),
      {{DType::F64, {}}}};
  EXPECT_EQ(signature.str(), "main(y: f64[max(2*μ - 1, 0), _], x: i64[μ]) -> (f64,)");
  EXPECT_EQ(bindWords(signature, {"x=[1, 2]", "y=[[1], [2], [3]]"})[0].str(), "[[1.]\n [2.]\n [3.]]");
  EXPECT_EQ(errorOf([&] { bindWords(signature, {"x=[1, 2]", "y=[[1]]"}); }),
            "f.cof:1:1: error: input `y` is f64[1, 1], but `main` takes f64[max(2*μ - 1, 0), _]: axis 0 has "
            "size 1, "
            "not 3, since μ = 2 from axis 0 of `x`\n{source}");
  EXPECT_ERROR(bindWords(signature, {"x=1", "y=[[1]]"}), "the rank is 0, not 1");
  EXPECT_ERROR(InputChecker(signature).check(std::vector<Tensor>()), "takes 2 tensors");
  signature.parameters.pop_back();
  EXPECT_ERROR(InputChecker{signature}, "`μ` never stands alone");
}

TEST(Signature, SizesFollowPython) {
  Signature signature{"f", {tensorParameter("x", DType::U8, {"n", "-((1 - n) // 2) + -n % 4*2 + n // 0"})}};
  EXPECT_EQ(errorOf([&] { InputChecker(signature).check({{Tensor::allocate(DType::U8, {6, 7})}}); }), "");
  EXPECT_ERROR(InputChecker(signature).check({{Tensor::allocate(DType::U8, {6, 6})}}), "size 6, not 7");
  signature.parameters[0].leaves[0].dims[1] = "n +";
  EXPECT_ERROR(InputChecker{signature}, "is not a size");
}

TEST(Inputs, Literals) {
  auto describe = [](std::string_view text) {
    std::optional<Tensor> tensor = parseLiteral(text);
    return tensor ? tensor->typeText() + " " + tensor->str() : "none";
  };
  EXPECT_EQ(describe("True"), "bool True");
  EXPECT_EQ(describe("-1e3"), "f64 -1000.0");
  EXPECT_EQ(describe("[ -inf, nan, 1 ]"), "f64[3] [-inf  nan   1.]");
  EXPECT_EQ(describe("[[], []]"), "f64[2, 0] []");
  EXPECT_EQ(describe("(1, True)"), "i64[2] [1 1]");
  EXPECT_EQ(describe("-9223372036854775808"), "i64 -9223372036854775808");
  EXPECT_EQ(describe("18446744073709551615"), "u64 18446744073709551615");
  EXPECT_EQ(describe("0." + std::string(400, '0') + "1"), "f64 0.0");
  EXPECT_EQ(describe("1" + std::string(400, '0') + "e-1"), "f64 inf");
  for (const char *bad :
       {"", "0x1", "[1, [2]]", "[[1], 2]", "[[1], [2, 3]]", "[[], 1]", "[1, []]", "[1 2]", "1x", "--1", "["})
    EXPECT_EQ(describe(bad), "none") << bad;
}

TEST(Inputs, ConversionFollowsSameKind) {
  auto convert = [](std::string_view word, DType dtype) {
    return bindWords({"f", {tensorParameter("k", dtype, {})}}, {word})[0].str();
  };
  EXPECT_EQ(convert("k=3", DType::U8), "3");
  EXPECT_EQ(convert("k=True", DType::F32), "1.0");
  EXPECT_ERROR(convert("k=300", DType::U8), "`k` holds 300, which does not fit u8");
  EXPECT_ERROR(convert("k=2.5", DType::I64), "cannot be converted to i64");
  EXPECT_ERROR(convert("k=1", DType::Bool), "cannot be converted to bool");
  EXPECT_ERROR(convert("k=three", DType::I64), "not a tensor");
  EXPECT_ERROR((Input{"k", Tensor::scalar<int64_t>(3)}.as(DType::U8)), "cannot be converted to u8");
}

TEST(Inputs, MissingUnknownAndRepeated) {
  Signature signature{"main", {tensorParameter("weights", DType::F64, {})}};
  EXPECT_ERROR(bindWords(signature, {}), "missing input `weights`");
  EXPECT_ERROR(bindWords(signature, {"wieghts=1"}), "no input `wieghts`; did you mean `weights`?");
  EXPECT_ERROR(bindWords(signature, {"weights=1", "weights=2"}), "given twice");
  EXPECT_ERROR(bindWords(signature, {"weights"}), "write `name=value`");
  signature.parameters.push_back(signature.parameters[0]);
  EXPECT_ERROR(bindWords(signature, {"weights=1"}), "two tensors have the path `weights`");
}

} // namespace
} // namespace cofactor
