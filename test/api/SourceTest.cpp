#include "test/api/Host.h"

#include <pthread.h>

namespace {

const cf::Source::Files files = {
    {"model/main.cof", "from scales import K\ndef scale(x: f64[n], k: int = K): return k * x\n"},
    {"model/scales.cof", "K = 3\n"}};

TEST(Sources, GiveDefinitionsAsExpressions) {
  cf::Source source = cf::Source::fromFiles("model/main.cof", files);
  EXPECT_EQ(source.names(), (std::vector<std::string>{"K", "scale"}));
  EXPECT_EQ(source.files(), files);
  EXPECT_EQ(source["K"].kind(), cf::Expr::Kind::Number);
  EXPECT_EQ(source["K"].known(), cf::Metadata(3));
  EXPECT_EQ(cf::TreeDef::dict(source.parameters("scale")).str(), R"({"x": "f64", "k": "int"})");

  cf::Expr x = cf::input("x", cf::f64, {"m"});
  EXPECT_EQ(evaluate(x, source["scale"](x + 1), {1, 2}), (Numbers{6, 9}));
  EXPECT_TRUE(failsWith([&] { return source["scales"]; }, "`scales`"));
  EXPECT_TRUE(failsWith([] { cf::Source::parse("def f(:"); }, "program.cof:1:"));
}

TEST(Sources, ThatShareAPathQuoteTheirOwnText) {
  cf::Source first = cf::Source::parse("def f(x): return x[0, 0]  # first");
  cf::Source second = cf::Source::parse("def f(x): return x[0, 0]  # second");
  cf::Expr x = cf::input("x", cf::f64, {3}), f = first["f"], g = second["f"];
  EXPECT_TRUE(failsWith([&] { return f(x); }, "# first"));
  EXPECT_TRUE(failsWith([&] { return g(x); }, "# second"));
}

TEST(Sources, AnImportersPlaceComesBackFromACheckThatOnlyAfterKeeps) {
  cf::Source helpers = cf::Source::parse("def check(x): assert x[0] > 0", "helpers.cof");
  cf::Expr x = cf::input("x", cf::f64, {1});
  cf::Expr check = helpers["check"](cf::Operand(x, cf::Place("nodes", 7, 1)));
  EXPECT_EQ(evaluate(x, cf::after({check}, 2 * x), {1}), Numbers{2});
  try {
    evaluate(x, cf::after({check}, 2 * x), {-1});
    ADD_FAILURE() << "the check did not run";
  } catch (const cf::Error &error) {
    EXPECT_EQ(error.kind(), cf::ErrorKind::Check);
    ASSERT_EQ(error.places().size(), 2U);
    EXPECT_EQ(error.places()[0].file, "helpers.cof");
    EXPECT_EQ(error.places()[1].file, "nodes");
    EXPECT_EQ(error.places()[1].line, 7U);
  }
}

TEST(Sources, RecurseDeeplyOrFailCleanlyOnAnyStack) {
  auto recurse = [](void *worked) -> void * {
    cf::Source source = cf::Source::parse("def f(x, k): return f(x + 1, k - 1) if k else x");
    cf::Expr x = cf::input("x", cf::f64, {1});
    try {
      *static_cast<bool *>(worked) = evaluate(x, source["f"](x, 900), {0.5}) == Numbers{900.5};
    } catch (const cf::Error &error) {
      EXPECT_NE(std::string(error.what()).find("nested too deeply"), std::string::npos) << error.what();
    }
    return nullptr;
  };
  for (size_t kilobytes : {256, 8 << 10, 64 << 10}) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kilobytes << 10);
    pthread_t thread;
    bool worked = false;
    ASSERT_EQ(pthread_create(&thread, &attributes, recurse, &worked), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
    EXPECT_TRUE(worked || kilobytes < 64 << 10);
  }
}

TEST(Expressions, TellTheirInputsAndMarks) {
  cf::Expr a = cf::input("a", cf::f64, {2}), unused = cf::input("unused", cf::f64, {}),
           b = cf::input("b", cf::f32, {2});
  cf::Expr z = b * a;
  cf::Graph graph(cf::inputsOf(z), {z});
  EXPECT_EQ(graph.signature().str(), "main(a: f64[2], b: f32[2]) -> f64[2]");
  EXPECT_NE(graph.dot().find(R"([label="b", shape=ellipse])"), std::string::npos);
  EXPECT_EQ(a.shape(0).known(), cf::Metadata(2));
  EXPECT_EQ(cf::stop_gradient(cf::tuple({a, b}).withMark("left right")).mark(), "left right");
}

} // namespace
