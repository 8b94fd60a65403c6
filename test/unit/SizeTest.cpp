// The canonical forms and the proofs that shape inference counts on.
#include "dialects/size/SizeFacts.h"

#include <gtest/gtest.h>

namespace cofactor {
namespace {

class Sizes : public testing::Test {
protected:
  static std::string text(const Size &size) {
    return size.str([](SymbolId id) { return std::string(1, "mnpqijk"[id]); });
  }
  void assumeIndex(const Size &index, const Size &count) {
    facts.assumeLessEqual(0, index);
    facts.assumeLessEqual(index, count - 1);
  }
  bool provesIndex(const Size &index, const Size &count) {
    return facts.isLessEqual(0, index) == Truth::True && facts.isLessEqual(index, count - 1) == Truth::True;
  }

  Size m = Size::symbol(0, true), n = Size::symbol(1, true), p = Size::symbol(2, true),
       q = Size::symbol(3, true);
  Size i = Size::symbol(4, false), j = Size::symbol(5, false), k = Size::symbol(6, false);
  SizeFacts facts;
};

TEST_F(Sizes, PrintAsWritten) {
  EXPECT_EQ(text(m * 3), "3*m");
  EXPECT_EQ(text(n + 2 + m), "m + n + 2");
  EXPECT_EQ(text(floorDiv(n + 1, 2)), "(n + 1) // 2");
  EXPECT_EQ(text(n - floorDiv(n, 2)), "n - n // 2");
  EXPECT_EQ(text(-floorDiv(n, 2)), "-(n // 2)");
  EXPECT_EQ(text(3 * floorDiv(n, 3)), "3*(n // 3)");
  EXPECT_EQ(text(min(3, n)), "min(n, 3)");
  EXPECT_EQ(text(3 - n), "3 - n");
}

TEST_F(Sizes, Cancel) {
  EXPECT_EQ(text(floorDiv(2 * n + 8, 2) - n), "4");
  EXPECT_EQ(text(mod(n, 1)), "0");
  EXPECT_EQ(text(floorDiv(n, 0)), "0");
  EXPECT_EQ(text(floorDiv(floorDiv(n, 2), 3)), "n // 6");
  EXPECT_EQ(text(max(n + 1 - min(1, n + 2), 0)), "n");
  EXPECT_EQ(text(max(n - 1, 0) + min(n, 1)), "n");
  EXPECT_EQ(text(max(n + 1, 2) - max(n - 1, 0)), "2");
}

TEST_F(Sizes, SliceLengthsHaveOneForm) {
  Size tail = max(n - 1, 0);
  for (const Size &length : {n - min(1, n), max(n - min(1, n), 0), max(tail - 0, 0), max(min(tail, n), 0)})
    EXPECT_EQ(text(length), "max(n - 1, 0)");
  EXPECT_EQ(text(max(tail - min(1, tail), 0)), "max(n - 2, 0)");
  EXPECT_EQ(text(max(tail - min(1, n), 0)), "max(n - 2, 0)");
  EXPECT_EQ(text(facts.simplify(max(n - min(floorDiv(n, 2), n), 0))), "n - n // 2");
}

TEST_F(Sizes, ExactQuotients) {
  EXPECT_EQ(exactQuotient(m * n * p, m), n * p);
  EXPECT_EQ(exactQuotient(6 * m * n, 3), 2 * m * n);
  EXPECT_EQ(exactQuotient(m * m - n * n, m + n), m - n);
  EXPECT_FALSE(exactQuotient(n, 3));
  EXPECT_FALSE(exactQuotient(m * n + 1, m));
}

TEST_F(Sizes, DivisorMayBeZero) {
  EXPECT_EQ(facts.isEqual(floorDiv(n * m, m), n), Truth::Unknown);
  EXPECT_FALSE(provesIndex(mod(i, m), m));
  facts.assumeLessEqual(1, m);
  EXPECT_EQ(text(facts.simplify(floorDiv(n * m, m))), "n");
  EXPECT_TRUE(provesIndex(mod(i, m), m));
}

TEST_F(Sizes, OverflowProvesNothing) {
  Size huge = n * INT64_MAX * 2;
  EXPECT_FALSE(huge.isValid());
  EXPECT_FALSE(min(huge, 0).isValid());
  EXPECT_EQ(facts.isEqual(huge, huge), Truth::Unknown);
  EXPECT_EQ(facts.isLessEqual(0, huge), Truth::Unknown);
  EXPECT_FALSE(floorDiv(INT64_MIN, -1).isValid());
}

TEST_F(Sizes, ProvedWithNoFacts) {
  EXPECT_EQ(facts.isEqual(n + 1, n), Truth::False);
  EXPECT_EQ(facts.isEqual(2 * n, 2 * m + 1), Truth::False);
  EXPECT_EQ(facts.isEqual(n, m), Truth::Unknown);
  EXPECT_EQ(facts.isEqual(n - floorDiv(n, 2), floorDiv(n + 1, 2)), Truth::True);
  EXPECT_EQ(facts.isEqual(3 * floorDiv(n, 3) + mod(n, 3), n), Truth::True);
  EXPECT_EQ(facts.isLessEqual(min(n, 1), 1), Truth::True);
  EXPECT_EQ(facts.isLessEqual(min(i + 1, n) - min(i, n), 1), Truth::True);
  EXPECT_EQ(facts.isLessEqual(0, m * n * min(p, q)), Truth::True);
}

TEST_F(Sizes, LoopBounds) {
  facts.pushScope();
  assumeIndex(i, n);
  EXPECT_EQ(text(facts.simplify(min(i + 1, n))), "i + 1");
  EXPECT_EQ(text(facts.simplify(max(n - i - 1, 0))), "n - i - 1");
  EXPECT_EQ(text(facts.simplify(min(max(-i, 0), 1))), "0");
  EXPECT_TRUE(provesIndex(n - 1 - i, n));
  assumeIndex(j, i);
  EXPECT_TRUE(provesIndex(j, n));
  assumeIndex(k, m);
  EXPECT_TRUE(provesIndex(i * m + k, n * m));
  EXPECT_EQ(text(facts.simplify(floorDiv(i * m + k, m))), "i");
  facts.popScope();
  EXPECT_FALSE(provesIndex(i, n));
  facts.assumeLessEqual(i, -1);
  EXPECT_EQ(text(facts.simplify(min(max(-i, 0), 1))), "1");
}

TEST_F(Sizes, LoopsOverDerivedCounts) {
  assumeIndex(i, floorDiv(n, 2));
  EXPECT_TRUE(provesIndex(1 + 2 * i, n));
  assumeIndex(j, max(m - 1, 0));
  EXPECT_TRUE(provesIndex(j + 1, m));
  assumeIndex(k, min(p, q));
  EXPECT_TRUE(provesIndex(k, p) && provesIndex(k, q));
}

TEST_F(Sizes, FlatIndexSplits) {
  assumeIndex(i, m * n);
  EXPECT_TRUE(provesIndex(mod(i, n), n));
  EXPECT_TRUE(provesIndex(floorDiv(i, n), m));
}

TEST_F(Sizes, EquationsAreSolvedForTheYoungestSymbol) {
  facts.assumeEqual(m, n + 1);
  EXPECT_EQ(text(facts.simplify(n)), "m - 1");
  EXPECT_EQ(facts.isLessEqual(1, m), Truth::True);
  facts.assumeEqual(p, 2 * q);
  EXPECT_EQ(text(facts.simplify(p)), "p");
  EXPECT_EQ(facts.isEqual(p, 2 * q), Truth::True);
  facts.assumeEqual(m, 3);
  EXPECT_EQ(text(facts.simplify(n * m)), "6");
}

TEST_F(Sizes, InterchangeableSymbols) {
  facts.setInterchangeable(4);
  facts.assumeEqual(p, 2 * q);
  EXPECT_EQ(text(facts.simplify(p)), "2*q");
}

TEST_F(Sizes, UnsolvedEquationsStillHold) {
  for (const auto &[a, b] : {std::pair(m * n, p * q), {m, max(n - 1, 0)}, {max(m, n), min(p, q)}}) {
    facts.pushScope();
    facts.assumeEqual(a, b);
    EXPECT_EQ(facts.isEqual(a, b), Truth::True) << text(a);
    facts.popScope();
    EXPECT_EQ(facts.isEqual(a, b), Truth::Unknown) << text(a);
  }
  facts.assumeEqual(mod(n, 3), 0);
  EXPECT_EQ(facts.isEqual(3 * floorDiv(n, 3), n), Truth::True);
  EXPECT_EQ(text(facts.simplify(3 * floorDiv(n, 3))), "n");
}

TEST_F(Sizes, ContradictionsStayInTheirScope) {
  facts.pushScope();
  assumeIndex(i, 0);
  facts.assumeEqual(n, -1);
  facts.assumeEqual(n, 2);
  EXPECT_TRUE(facts.simplify(min(i, n) + floorDiv(i, n)).isValid());
  facts.popScope();
  EXPECT_EQ(facts.isEqual(n, 2), Truth::Unknown);
}

} // namespace
} // namespace cofactor
