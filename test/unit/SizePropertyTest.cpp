// Random size expressions and facts, checked against plain integer arithmetic at every point of a small grid.
#include "dialects/size/SizeFacts.h"
#include "test/unit/Seed.h"

#include <array>
#include <cmath>
#include <gtest/gtest.h>

namespace cofactor {
namespace {

/// Two size symbols, then one run-time integer.
using Point = std::array<int64_t, 3>;

struct Sample {
  Size size;
  /// Its value at each point.
  std::vector<int64_t> values;
};

int64_t plainOperation(int operation, int64_t a, int64_t b) {
  int64_t quotient =
      b == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
  return std::array{a + b,          a - b,         a * b, quotient, b == 0 ? 0 : a - b * quotient,
                    std::min(a, b), std::max(a, b)}[operation];
}

Size sizeOperation(int operation, const Size &a, const Size &b) {
  return std::array{a + b, a - b, a * b, floorDiv(a, b), mod(a, b), min(a, b), max(a, b)}[operation];
}

class SizeProperty : public testing::Test {
protected:
  SizeProperty() {
    for (int64_t m : {0, 1, 2, 3, 4, 7})
      for (int64_t n : {0, 1, 2, 3, 6, 9})
        for (int64_t i : {-8, -2, -1, 0, 1, 2, 3, 5})
          points.push_back({m, n, i});
  }

  int pick(int count) { return static_cast<int>(random() % count); }

  Sample sample(int depth) {
    Sample result;
    if (depth == 0 || pick(6) == 0) {
      int symbol = pick(5), constant = pick(7) - 2;
      result.size = symbol < 3 ? Size::symbol(symbol, symbol < 2) : constant;
      for (const Point &point : points)
        result.values.push_back(symbol < 3 ? point[symbol] : constant);
      return result;
    }
    Sample a = sample(depth - 1), b = sample(pick(depth));
    int operation = pick(7);
    result.size = sizeOperation(operation, a.size, b.size);
    for (size_t at = 0; at < points.size(); ++at)
      result.values.push_back(plainOperation(operation, a.values[at], b.values[at]));
    return result;
  }

  int64_t valueAt(const Size &size, size_t at) const {
    return size.evaluate([&](SymbolId id) { return points[at][id]; });
  }

  static std::string text(const Size &size) {
    return size.str([](SymbolId id) { return std::string(1, "mni"[id]); });
  }

  std::mt19937_64 random = seededGenerator();
  std::vector<Point> points;
};

TEST_F(SizeProperty, CanonicalFormsKeepTheirValues) {
  for (int trial = 0; trial < 5000; ++trial) {
    Sample a = sample(4), b = sample(1);
    std::optional<Size> quotient = exactQuotient(a.size, b.size);
    for (size_t at = 0; at < points.size() && a.size.isValid(); ++at) {
      ASSERT_EQ(valueAt(a.size, at), a.values[at]) << text(a.size);
      if (quotient)
        ASSERT_EQ(valueAt(*quotient, at) * b.values[at], a.values[at])
            << text(a.size) << " by " << text(b.size);
    }
  }
}

TEST_F(SizeProperty, ProofsHoldWhereverTheFactsDo) {
  int proofs = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    SizeFacts facts;
    facts.setInterchangeable(2 * pick(2));
    std::vector<bool> holds(points.size(), true);
    std::string assumed;
    for (int count = pick(4); count > 0; --count) {
      Sample a = sample(pick(3)), b = sample(pick(2));
      bool isEquation = pick(3) == 0;
      isEquation ? facts.assumeEqual(a.size, b.size) : facts.assumeLessEqual(a.size, b.size);
      assumed += text(a.size) + (isEquation ? " == " : " <= ") + text(b.size) + "; ";
      for (size_t at = 0; at < points.size(); ++at)
        holds[at] = holds[at] && (isEquation ? a.values[at] == b.values[at] : a.values[at] <= b.values[at]);
    }
    for (int question = 0; question < 4; ++question) {
      Sample a = sample(3), b = sample(pick(3));
      SCOPED_TRACE(assumed + "about " + text(a.size) + " and " + text(b.size));
      Size simple = facts.simplify(a.size);
      Truth equal = facts.isEqual(a.size, b.size), lessEqual = facts.isLessEqual(a.size, b.size);
      proofs += lessEqual != Truth::Unknown;
      for (size_t at = 0; at < points.size() && a.size.isValid(); ++at) {
        if (!holds[at])
          continue;
        ASSERT_EQ(valueAt(simple, at), a.values[at]) << text(simple);
        ASSERT_NE(equal, a.values[at] == b.values[at] ? Truth::False : Truth::True);
        ASSERT_NE(lessEqual, a.values[at] <= b.values[at] ? Truth::False : Truth::True);
      }
    }
  }
  EXPECT_GT(proofs, 2000);
}

} // namespace
} // namespace cofactor
