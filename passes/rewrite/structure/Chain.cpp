#include "passes/rewrite/structure/Chain.h"

#include "passes/rewrite/Alternatives.h"
#include "passes/rewrite/Range.h"

namespace cofactor {

using Kind = Matrix::Kind;

Size applyCost(const Matrix &a) {
  if (a.is(Kind::Dense) || a.is(Kind::Diagonal))
    return a.is(Kind::Dense) ? a.rows * a.columns : a.rows;
  if (a.is(Kind::Scaled) || a.is(Kind::Inverse) || a.is(Kind::Guarded))
    return applyCost(a.parts[0]);
  Size total = 0;
  for (auto [i, part] : llvm::enumerate(a.parts)) {
    Size repeats = 1;
    for (auto [j, other] : llvm::enumerate(a.parts))
      if (a.is(Kind::Kron) && j != i)
        repeats = repeats * (j < i ? other.rows : other.columns);
    total = total + repeats * applyCost(part);
  }
  return total;
}

namespace {

Cost buildCost(const Matrix &a) {
  if (a.is(Kind::Dense))
    return {};
  Cost cost = {{a.rows, a.columns}};
  if (a.is(Kind::Inverse))
    cost.push_back({a.rows, applyCost(a)});
  if (a.is(Kind::Product))
    cost.push_back({a.rows, a.columns, a.parts[0].columns});
  else
    for (const Matrix &part : a.parts)
      cost.append(buildCost(part));
  return cost;
}

/// How the product of factors `first` to `last` is made.
struct Order {
  /// A factor is applied to the rest, whose product is dense; or two dense products are multiplied.
  enum class Step : uint8_t { Build, ApplyFirst, ApplyLast, Multiply };
  Step step = Step::Build;
  size_t first = 0, last = 0;
  std::vector<Order> parts;
  /// Of this step and all its parts.
  Cost cost;
};

/// The usual dynamic program for a matrix chain. At equal costs the order as written wins.
Order cheapestOrder(ArrayRef<Matrix> factors, const Guess &guess) {
  std::map<std::pair<size_t, size_t>, Order> best;
  for (size_t i = 0; i < factors.size(); ++i)
    best[{i, i}] = {Order::Step::Build, i, i, {}, buildCost(factors[i])};
  for (size_t length = 2; length <= factors.size(); ++length) {
    for (size_t first = 0, last = length - 1; last < factors.size(); ++first, ++last) {
      std::optional<double> least;
      auto consider = [&](Order::Step step, ArrayRef<const Order *> parts, const Shape &work) {
        Cost cost = {work};
        for (const Order *part : parts)
          cost.append(part->cost);
        if (double estimate = guessCost(cost, guess); !least || estimate < *least) {
          least = estimate;
          Order &order = best[{first, last}] = {step, first, last, {}, cost};
          for (const Order *part : parts)
            order.parts.push_back(*part);
        }
      };
      const Size &rows = factors[first].rows, &columns = factors[last].columns;
      if (!factors[last].is(Kind::Dense))
        consider(Order::Step::ApplyLast, &best[{first, last - 1}], {rows, applyCost(factors[last])});
      if (!factors[first].is(Kind::Dense))
        consider(Order::Step::ApplyFirst, &best[{first + 1, last}], {applyCost(factors[first]), columns});
      for (size_t split = last; split > first; --split)
        consider(Order::Step::Multiply, {&best[{first, split - 1}], &best[{split, last}]},
                 {rows, factors[split].rows, columns});
    }
  }
  return best[{0, factors.size() - 1}];
}

Formula emit(const Order &order, ArrayRef<Matrix> factors, Rescale rescale) {
  auto part = [&](size_t i) { return rescale(emit(order.parts[i], factors, rescale)); };
  switch (order.step) {
  case Order::Step::Build:
    return dense(factors[order.first]);
  case Order::Step::ApplyFirst:
    return multiply(factors[order.first], part(0));
  case Order::Step::ApplyLast:
    return transpose(multiply(transposed(factors[order.last]), transpose(part(0))));
  case Order::Step::Multiply:
    break;
  }
  Formula left = part(0);
  return matmul(left, part(1));
}

bool isLeftToRight(const Order &order) {
  if (order.last <= order.first + 1)
    return true;
  return order.parts[0].first == order.first && order.parts[0].last + 1 == order.last &&
         isLeftToRight(order.parts[0]);
}

} // namespace

Formula multiplyChain(ArrayRef<Matrix> factors, bool isRegrouped) {
  Shape sizes;
  for (const Matrix &factor : factors)
    if (factors.size() > 2)
      sizes.append({factor.rows, factor.columns});
  return emitCheapest(factors[0].rewriter(), sizes, [&](const Guess &guess) {
    Order order = cheapestOrder(factors, guess);
    return Alternative{order.cost, isLeftToRight(order), [=] {
                         if (isLeftToRight(order) && !isRegrouped)
                           return emit(order, factors, [](Formula x) { return x; });
                         return withOverflowFallback(
                             [&](Rescale rescale) { return emit(order, factors, rescale); });
                       }};
  });
}

} // namespace cofactor
