#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

Size elementCount(ArrayRef<Size> shape) {
  Size count = 1;
  for (const Size &size : shape)
    count = count * size;
  return count;
}

static bool hasOwnScope(Region &region) { return !runsInLine(region); }

mlir::LogicalResult ShapeAnalysis::run(cof::FuncOp function) {
  begin(function.getBody());
  visitBlock(function.getBody().front());
  if (std::optional<Fault> found = takeFault())
    return mlir::emitError(found->loc, found->message);
  return mlir::success();
}

bool ShapeAnalysis::visitBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    if (!fault)
      visit(&op);
  return !fault;
}

void ShapeAnalysis::visit(Operation *op) {
  for (Region &region : op->getRegions()) {
    begin(region);
    bool succeeded = visitBlock(region.front());
    leave();
    if (!succeeded)
      return;
  }
  infer(op);
}

void ShapeAnalysis::infer(Operation *op) {
  current = op;
  auto rule = llvm::dyn_cast<cof::ShapeRule>(op);
  StringRef need = rule ? rule.unmetNeed() : "to be an op of the graph";
  if (expect(need.empty(), need))
    rule.inferShapes(*this);
  if (listener && !fault)
    listener->onInferred(op);
}

void ShapeAnalysis::begin(Region &region) {
  current = region.getParentOp();
  if (auto function = llvm::dyn_cast<cof::FuncOp>(current))
    fixed = function.getFixed();
  scopes.push_back({&region.front(), !hasOwnScope(region), isUnreachable(), {}, {}});
  if (hasOwnScope(region))
    known.pushScope();
  if (auto rule = llvm::dyn_cast<cof::ShapeRule>(current);
      expect(rule != nullptr, "to be an op of the graph"))
    rule.bindRegion(*this, region);
}

void ShapeAnalysis::resume(Region &region) {
  scopes.push_back(leftScopes.at(&region.front()));
  scopes.back().hoisted.clear();
  if (!hasOwnScope(region))
    return;
  known.pushScope();
  for (const Condition &fact : scopes.back().facts)
    fact.assume(known);
}

void ShapeAnalysis::leave() {
  Scope scope = std::move(scopes.back());
  scopes.pop_back();
  if (hasOwnScope(*scope.block->getParent())) {
    known.popScope();
    for (const Condition &fact : scope.hoisted)
      fact.assume(known);
  }
  leftScopes[scope.block] = std::move(scope);
}

Shape ShapeAnalysis::shapeOf(Value tensor) const {
  Shape shape = infos.at(tensor).shape;
  for (Size &size : shape)
    size = known.simplify(size);
  return shape;
}

Size ShapeAnalysis::dimOf(Value tensor, int64_t axis) const {
  return known.simplify(infos.at(tensor).shape[axis]);
}

Size ShapeAnalysis::sizeOf(Value scalar) const {
  // Only a malformed graph, which has a fault by now, can use anything else as a size.
  return known.simplify(infos.at(scalar).size.value_or(0));
}

std::optional<Condition> ShapeAnalysis::conditionOf(Value flag) const {
  const std::shared_ptr<const Condition> &condition = infos.at(flag).condition;
  return condition ? std::optional(*condition) : std::nullopt;
}

Truth ShapeAnalysis::decide(Value flag) const {
  std::optional<Condition> condition = conditionOf(flag);
  if (!condition || dependsOnData(*condition))
    return Truth::Unknown;
  return condition->decide(known);
}

bool ShapeAnalysis::implies(const Condition &premise, const Condition &conclusion) {
  known.pushScope();
  premise.assume(known);
  bool follows = conclusion.decide(known) == Truth::True;
  known.popScope();
  return follows;
}

bool ShapeAnalysis::dependsOn(const Size &size, Region &region) const {
  return size.anySymbol(
      [&](SymbolId id) { return region.isAncestor(Value(symbols[id].value).getParentRegion()); });
}

bool ShapeAnalysis::dependsOnData(const Condition &condition) const {
  return condition.anySymbol([&](SymbolId id) { return symbols[id].kind == Symbol::Kind::Data; });
}

bool ShapeAnalysis::dependsOnParametersAlone(const Condition &condition) const {
  return !condition.anySymbol(
      [&](SymbolId id) { return symbols[id].kind != Symbol::Kind::Entry || symbols[id].definition; });
}

SymbolNames ShapeAnalysis::names() const {
  return [this](SymbolId id) { return symbols[id].name.empty() ? "_" : symbols[id].name; };
}

std::string ShapeAnalysis::str(const Size &size) const {
  bool unnamed = size.anySymbol([&](SymbolId id) { return symbols[id].name.empty(); });
  return unnamed || !size.isValid() ? "_" : size.str(names());
}

std::string ShapeAnalysis::typeStr(Value tensor) const {
  std::string text(nameOf(dtypeOf(tensor)));
  Shape shape = shapeOf(tensor);
  for (auto [axis, size] : llvm::enumerate(shape))
    text += (axis ? ", " : "[") + str(size);
  return shape.empty() ? text : text + "]";
}

std::vector<std::string> ShapeAnalysis::entryConditions() const {
  auto function = llvm::cast<cof::FuncOp>(scopes.front().block->getParentOp());
  SymbolNames spelling = [&](SymbolId id) -> std::string {
    const Symbol &symbol = symbols[id];
    if (symbol.definition)
      return "_";
    if (!symbol.name.empty())
      return symbol.name;
    mlir::Attribute leaf = function.getNames()[llvm::cast<mlir::BlockArgument>(symbol.value).getArgNumber()];
    return llvm::cast<mlir::StringAttr>(leaf).str() + ".shape[" + std::to_string(symbol.axis) + "]";
  };
  // Each condition was undecided by those before it, but those after it may imply it.
  std::vector<Condition> needed = onEntry;
  constexpr size_t mostCompared = 64;
  for (size_t i = needed.size() <= mostCompared ? needed.size() : 0; i-- > 0;) {
    SizeFacts others;
    for (auto [j, condition] : llvm::enumerate(needed))
      if (j != i)
        condition.assume(others);
    if (needed[i].decide(others) == Truth::True)
      needed.erase(needed.begin() + static_cast<ptrdiff_t>(i));
  }
  std::vector<std::string> lines;
  for (const Condition &condition : needed)
    if (std::string line = condition.str(spelling); !llvm::is_contained(lines, line))
      lines.push_back(std::move(line));
  return lines;
}

void ShapeAnalysis::setShape(Value tensor, Shape shape) {
  constexpr size_t highestRank = 64;
  if (shape.size() > highestRank)
    fail(Message() << "a tensor cannot have more than " << std::to_string(highestRank) << " dimensions");
  SmallVector<int64_t, 4> sizes;
  for (Size &size : shape) {
    if (!size.isValid()) {
      fail(Message() << "a size of this result is too large or too complicated");
      size = 0;
    }
    int64_t constant = size.constant().value_or(-1);
    sizes.push_back(constant < 0 ? mlir::ShapedType::kDynamic : constant);
  }
  tensor.setType(mlir::RankedTensorType::get(sizes, mlir::getElementTypeOrSelf(tensor)));
  infos[tensor] = {std::move(shape), std::nullopt, nullptr};
  if (isSizeLike(tensor))
    infos[tensor].size = makeSymbol({Symbol::Kind::Data, tensor, -1, ""}, false);
}

void ShapeAnalysis::setSize(Value scalar, const Size &size) {
  if (!size.isValid())
    return setShape(scalar, {});
  scalar.setType(mlir::RankedTensorType::get({}, mlir::getElementTypeOrSelf(scalar)));
  infos[scalar] = {{}, size, nullptr};
}

static bool isValid(const Condition &condition) {
  return condition.lhs.isValid() && condition.rhs.isValid() && llvm::all_of(condition.parts, isValid);
}

void ShapeAnalysis::setCondition(Value flag, Condition condition) {
  constexpr size_t mostNodes = 64;
  setShape(flag, {});
  if (condition.nodeCount() <= mostNodes && isValid(condition))
    infos[flag].condition = std::make_shared<const Condition>(std::move(condition));
}

void ShapeAnalysis::forward(Value from, Value to) {
  to.setType(from.getType());
  Info info = infos.at(from);
  infos[to] = std::move(info);
}

Size ShapeAnalysis::makeSymbol(Symbol symbol, bool nonNegative) {
  symbols.push_back(std::move(symbol));
  return Size::symbol(symbols.size() - 1, nonNegative);
}

size_t ShapeAnalysis::scopeFor(const Condition &condition) const {
  auto isInside = [&](Block *block) {
    return condition.anySymbol([&](SymbolId id) {
      return block->getParent()->isAncestor(Value(symbols[id].value).getParentRegion());
    });
  };
  size_t depth = scopes.size() - 1;
  while (scopes[depth].transparent && !isInside(scopes[depth].block))
    --depth;
  return depth;
}

Operation *ShapeAnalysis::placeOfCheck(size_t depth) const {
  for (const Scope &scope : llvm::drop_begin(scopes, depth + 1))
    if (hasOwnScope(*scope.block->getParent()))
      return scope.block->getParentOp();
  Block *block = scopes.back().block;
  return block->getParentOp() == current && block->mightHaveTerminator() ? block->getTerminator() : current;
}

void ShapeAnalysis::record(const Condition &condition, size_t depth) {
  // An equation would let the prover replace the newer symbol by the older one. A symbol with a definition
  // may be newer than one that exists in fewer places, and must not be replaced by it. So we record two
  // inequalities.
  if (condition.kind == Condition::Kind::Equal &&
      condition.anySymbol([&](SymbolId id) { return symbols[id].definition.has_value(); }))
    return record(Condition::all({Condition::lessEqual(condition.lhs, condition.rhs),
                                  Condition::lessEqual(condition.rhs, condition.lhs)}),
                  depth);
  while (!hasOwnScope(*scopes[depth].block->getParent()))
    --depth;
  scopes[depth].facts.push_back(condition);
  for (size_t inner = depth + 1; inner < scopes.size(); ++inner)
    scopes[inner].hoisted.push_back(condition);
  condition.assume(known);
}

void ShapeAnalysis::assume(const Condition &condition) { record(condition, scopes.size() - 1); }

void ShapeAnalysis::announceCheck(const Condition &condition, size_t depth, LazyMessage message) {
  if (!listener)
    return;
  // The message may show sizes that do not exist yet where the check stands. That check then gets a plainer
  // message, which only states the condition.
  Message text = message();
  size_t messageDepth = depth;
  for (const Size &size : text.sizes())
    messageDepth = std::max(messageDepth, scopeFor(Condition::equal(size, 0)));
  Operation *place = placeOfCheck(depth);
  if (place != placeOfCheck(messageDepth))
    text = Message() << "the sizes here do not meet the condition " << condition.str(names());
  listener->onCheck(place, current->getLoc(), condition, text);
}

void ShapeAnalysis::require(const Condition &condition, LazyMessage message) {
  if (fixed || fault)
    return;
  if (!isValid(condition))
    return fail(Message() << "a size here is too large or too complicated");
  Truth truth = condition.decide(known);
  if (truth == Truth::True)
    return;
  if (truth == Truth::False && !isUnreachable())
    return fail(message());

  Condition open = condition.simplified(known);
  size_t depth = scopeFor(open);
  announceCheck(open, depth, message);
  if (truth == Truth::False)
    return;
  if (depth == 0 && !open.anySymbol([&](SymbolId id) { return symbols[id].kind != Symbol::Kind::Entry; })) {
    if (open.kind == Condition::Kind::All)
      llvm::append_range(onEntry, open.parts);
    else
      onEntry.push_back(open);
  }
  record(open, depth);
}

void ShapeAnalysis::requireEqual(const Size &a, const Size &b, LazyMessage message) {
  if (!(a == b))
    require(Condition::equal(a, b), message);
}

void ShapeAnalysis::requireSize(const Size &size) {
  require(Condition::lessEqual(0, size),
          [&] { return Message() << "a size cannot be negative, but this is " << size; });
  // This bound leaves room to add to the size. It is checked but not assumed, since the prover's own sums
  // would overflow with it.
  constexpr int64_t largest = int64_t{1} << 62;
  if (Condition fits = Condition::lessEqual(size, largest); !fixed && !fault && mayWrap(size))
    announceCheck(fits, scopeFor(fits),
                  [&] { return Message() << "out of memory: a size of " << size << " is too large"; });
}

void ShapeAnalysis::fail(const Message &message) {
  if (!fault)
    fault = Fault{current->getLoc(), message.str(names())};
}

bool ShapeAnalysis::expect(bool holds, StringRef what) {
  if (!holds)
    fail(Message() << "the graph is damaged: `" << current->getName().getStringRef() << "` needs " << what);
  return holds;
}

Shape ShapeAnalysis::commonShape(ArrayRef<Shape> shapes) const {
  size_t rank = 0;
  for (const Shape &shape : shapes)
    rank = std::max(rank, shape.size());
  Shape common(rank, 1);
  for (const Shape &shape : shapes) {
    for (auto [size, chosen] : llvm::zip(llvm::reverse(shape), llvm::reverse(common))) {
      if (size == chosen || size == Size(1))
        continue;
      if (chosen == Size(1))
        chosen = size;
      else if (!fixed && provablyLessEqual(chosen, 1))
        chosen = provablyLessEqual(size, 1) ? known.simplify(min(size, chosen)) : size;
    }
  }
  return common;
}

void ShapeAnalysis::broadcastOperand(mlir::OpOperand &operand, ArrayRef<Size> target, LazyMessage context) {
  if (fixed || fault)
    return;
  Shape shape = shapeOf(operand.get());
  SmallVector<int64_t> stretched;
  for (auto [axis, item] : llvm::enumerate(shape)) {
    const Size &size = item;
    int64_t targetAxis = static_cast<int64_t>(axis + target.size()) - static_cast<int64_t>(shape.size());
    Size wanted = targetAxis < 0 ? Size(1) : known.simplify(target[targetAxis]);
    if (targetAxis >= 0 && (size == wanted || provablyEqual(size, wanted)))
      continue;
    auto differ = [&] { return context() << ": sizes " << wanted << " and " << size << " differ"; };
    if (provablyLessEqual(size, 1)) {
      require(Condition::lessEqual(min(wanted, 1), size), differ);
      stretched.push_back(static_cast<int64_t>(axis));
    } else {
      requireEqual(wanted, size, [&] {
        bool mayBeOne = (!size.constant() && known.isEqual(size, 1) != Truth::False) ||
                        (!wanted.constant() && known.isEqual(wanted, 1) != Truth::False);
        return differ() << (mayBeOne ? " (a size broadcasts only where its declared type shows it to be one)"
                                     : "");
      });
    }
  }
  if (listener && !fault &&
      (shape.size() != target.size() || !stretched.empty() ||
       llvm::isa<cof::BroadcastOp>(operand.getOwner())))
    listener->onBroadcast(operand, target, stretched);
}

void ShapeAnalysis::settle(mlir::OpOperand &operand, const Size &size) {
  if (listener && !fault)
    listener->onSettledOperand(operand, size);
}

void ShapeAnalysis::settle(Operation *op, ArrayRef<Size> results) {
  for (auto [result, size] : llvm::zip_equal(op->getResults(), results)) {
    if (!size.isValid())
      fail(Message() << "a size here is too large or too complicated");
    setSize(result, size);
  }
  if (listener && !fault)
    listener->onSettledOp(op, results);
}

Message ShapeAnalysis::describe(DType dtype, ArrayRef<Size> shape) {
  Message text;
  text << std::string(nameOf(dtype));
  for (auto [axis, size] : llvm::enumerate(shape))
    text << (axis ? ", " : "[") << size;
  return text << (shape.empty() ? "" : "]");
}

Message ShapeAnalysis::describe(StringRef format, ValueRange values) const {
  return Message::fromFormat(format, [&](size_t i) {
    if (i >= values.size())
      return Message() << "?";
    return isSizeLike(values[i]) ? Message() << sizeOf(values[i]) : describe(values[i]);
  });
}

} // namespace cofactor
