#include "passes/rewrite/structure/Chain.h"

#include <map>

namespace cofactor {

using Kind = Matrix::Kind;

static constexpr int64_t typicalSize = 100;

double guessSize(const Size &size) {
  return size.isValid() ? static_cast<double>(size.evaluate([](SymbolId) { return typicalSize; })) : 1e19;
}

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

/// A cost, as the factors of each of its terms, so that it can be summed in floating point.
using Cost = SmallVector<Shape, 4>;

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

using Guess = std::map<SymbolId, int64_t>;

double evaluate(const Cost &cost, const Guess &guess) {
  double total = 0;
  for (const Shape &term : cost) {
    double product = 1;
    for (const Size &size : term)
      product *= !size.isValid() ? guessSize(size) : static_cast<double>(size.evaluate([&](SymbolId id) { return guess.contains(id) ? guess.at(id) : typicalSize; }));
    total += product;
  }
  return total;
}

/// The usual dynamic program. Ties go to the order as written.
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
        if (double estimate = evaluate(cost, guess); !least || estimate < *least) {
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
        consider(Order::Step::Multiply, {&best[{first, split - 1}], &best[{split, last}]}, {rows, factors[split].rows, columns});
    }
  }
  return best[{0, factors.size() - 1}];
}

/// The order for typical sizes, and any that is far cheaper when some sizes are small and the others large.
std::vector<Order> candidateOrders(ArrayRef<Matrix> factors) {
  constexpr size_t mostSymbols = 5, mostOrders = 4;
  constexpr int64_t small = 4, large = 1000;
  constexpr double worthwhileGain = 2.5;
  llvm::SmallSetVector<SymbolId, 4> symbols;
  for (const Matrix &factor : factors)
    for (const Size &size : {factor.rows, factor.columns})
      size.anySymbol([&](SymbolId id) { return symbols.insert(id) && symbols.size() == mostSymbols; });

  std::vector<Order> orders = {cheapestOrder(factors, {})};
  size_t varied = factors.size() > 2 ? std::min(symbols.size(), mostSymbols) : 0;
  for (size_t bits = 1; bits + 1 < size_t{1} << varied && orders.size() < mostOrders; ++bits) {
    Guess guess;
    for (size_t i = 0; i < varied; ++i)
      guess[symbols[i]] = bits >> i & 1 ? small : large;
    Order order = cheapestOrder(factors, guess);
    if (llvm::all_of(orders, [&](const Order &known) { return evaluate(known.cost, guess) > worthwhileGain * evaluate(order.cost, guess); }))
      orders.push_back(std::move(order));
  }
  return orders;
}

Expr emit(const Order &order, ArrayRef<Matrix> factors) {
  switch (order.step) {
  case Order::Step::Build:
    return dense(factors[order.first]);
  case Order::Step::ApplyFirst:
    return multiply(factors[order.first], emit(order.parts[0], factors));
  case Order::Step::ApplyLast:
    return transpose(multiply(transposed(factors[order.last]), transpose(emit(order.parts[0], factors))));
  case Order::Step::Multiply:
    break;
  }
  Expr left = emit(order.parts[0], factors);
  return matmul(left, emit(order.parts[1], factors));
}

Expr emitCost(const Cost &cost, Rewriter &rewriter) {
  Expr total = rewriter.of(rewriter.graph().real(0));
  for (const Shape &term : cost) {
    Expr product = total.like(1);
    for (const Size &size : term)
      product = product * (size.isValid() ? cast(rewriter.size(size), DType::F64) : total.like(guessSize(size)));
    total = total + product;
  }
  return total;
}

Expr emitCheapest(ArrayRef<Order> orders, ArrayRef<Matrix> factors) {
  if (orders.size() == 1)
    return emit(orders[0], factors);
  Rewriter &rewriter = factors[0].rewriter();
  Expr own = emitCost(orders[0].cost, rewriter), wins;
  for (const Order &other : orders.drop_front()) {
    Expr beats = own <= emitCost(other.cost, rewriter);
    wins = wins ? wins & beats : beats;
  }
  return rewriter.choose(wins, [&] { return Exprs{emit(orders[0], factors)}; }, [&] { return Exprs{emitCheapest(orders.drop_front(), factors)}; })[0];
}

bool isLeftToRight(const Order &order) {
  if (order.last <= order.first + 1)
    return true;
  return order.parts[0].first == order.first && order.parts[0].last + 1 == order.last && isLeftToRight(order.parts[0]);
}

} // namespace

Expr multiplyChain(ArrayRef<Matrix> factors) {
  std::vector<Order> orders = candidateOrders(factors);
  if (!llvm::all_of(orders, isLeftToRight))
    factors[0].rewriter().fired(Rule::ChainOrder);
  return emitCheapest(orders, factors);
}

} // namespace cofactor
