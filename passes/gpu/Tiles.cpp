#include "passes/gpu/Tiles.h"

#include "cofactor/abi.h"
#include "runtime/routines/Routine.h"

namespace cofactor::gpu {
namespace {

/// The threads form a square. A step takes as many terms of each sum.
constexpr int64_t side = 16;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The rows of the left operand, or the columns of the right one, that meet in one tile of the result.
struct Panel {
  Buffer source, tile, shifts;
  Scalar offset, batchStride, lineStride, termStride, lineCount, firstLine;
};

using Transform = llvm::function_ref<Scalar(Scalar element, const Panel &, Scalar line)>;
using Step = llvm::function_ref<Scalar(Scalar total, Scalar a, Scalar b, size_t entry)>;

Scalar finiteOrZero(Scalar x) { return select(abs(x) < infinity, x, x.like(0)); }

class TiledProduct {
public:
  TiledProduct(DeviceProgram &program, CallOp product, const mlir::IRMapping &onHost);
  void launch();

private:
  using Parameter = GemmParameter;
  /// The host's value for a parameter of `gemm`. A buffer's `part` 1 is its offset, and the next are its
  /// strides.
  Value given(size_t parameter, size_t part = 0) {
    return onHost.lookup(product.getArgument(parameter)[part]);
  }

  Scalar number(double value) { return e.number(value, dtype); }
  Scalars filled(double value) { return Scalars(span * span, number(value)); }
  /// The line and the term of a thread's part of a panel. Neighbouring threads get neighbours in memory.
  std::pair<Scalar, Scalar> partOf(const Panel &panel, int64_t part);
  /// Lines past the end repeat the last one, and terms past the end give `padding`.
  Scalar fetch(const Panel &panel, Scalar line, Scalar term, double padding);
  Scalar inTile(Scalar line, Scalar term) { return term * static_cast<double>(width + 1) + line; }
  Scalar rowOf(size_t entry) { return row + e.integer(side * (static_cast<int64_t>(entry) / span)); }
  Scalar columnOf(size_t entry) { return column + e.integer(side * (static_cast<int64_t>(entry) % span)); }

  Scalar chunkCount() { return partsIn(terms, e.integer(side)); }
  /// Takes each of a thread's entries through the terms of the chunks from `first` up to `end`.
  Scalars sweep(Scalar first, Scalar end, Index starts, double padding, Step step, Transform transform);
  /// Sweeps all the chunks with a step that adds. Long f32 sums go in runs, whose totals are added in f64.
  Scalars addUp(double padding, Step step, Transform transform = nullptr);
  Scalars sumProducts(double padding, Transform transform = nullptr);
  Scalars maximize();
  void findShifts(const Panel &panel);
  Scalars logSumExp();

  KernelWriter k;
  Emitter &e;
  CallOp product;
  const mlir::IRMapping &onHost;
  DType dtype;
  cof_semiring_t semiring;
  /// Each thread has span x span entries of a tile of width x width.
  int64_t span, width;
  Scalar terms, row, column;
  Panel left, right;
};

TiledProduct::TiledProduct(DeviceProgram &program, CallOp product, const mlir::IRMapping &onHost)
    : k(program, product.getLoc(), side * side), e(k.e), product(product), onHost(onHost),
      dtype(product.getFloatType().isF32() ? DType::F32 : DType::F64),
      semiring(static_cast<cof_semiring_t>(*constantOf(given(Parameter::semiring)))) {
  // Large tiles read less, and small ones give more blocks.
  constexpr double enoughEntries = 1 << 18;
  Value m = given(Parameter::m), n = given(Parameter::n);
  double shorter = std::min(mostOf(m), mostOf(n));
  span = shorter <= side ? 1
         : shorter <= 2 * side || mostOf({given(Parameter::batch), m, n}) < enoughEntries ||
                 (semiring == COF_LOG && dtype == DType::F64)
             ? 2
             : 4;
  width = span * side;
}

std::pair<Scalar, Scalar> TiledProduct::partOf(const Panel &panel, int64_t part) {
  Scalar position = k.thread + static_cast<double>(part * k.threads),
         runsAlongTerms = equal(panel.termStride, 1);
  auto [slowLine, fastTerm] = splitIndex(position, e.integer(side));
  auto [slowTerm, fastLine] = splitIndex(position, e.integer(width));
  return {select(runsAlongTerms, slowLine, fastLine), select(runsAlongTerms, fastTerm, slowTerm)};
}

Scalar TiledProduct::fetch(const Panel &panel, Scalar line, Scalar term, double padding) {
  Scalar offset = panel.offset + minimum(panel.firstLine + line, panel.lineCount - 1) * panel.lineStride;
  return select(term < terms, e.load(panel.source, offset + minimum(term, terms - 1) * panel.termStride),
                number(padding));
}

Scalars TiledProduct::sweep(Scalar first, Scalar end, Index starts, double padding, Step step,
                            Transform transform) {
  return e.carry(first, end, starts, [&](Scalar chunk, Index before) {
    SmallVector<std::tuple<const Panel *, Scalar, Scalar>> fetched;
    for (const Panel *panel : {&left, &right}) {
      for (int64_t part = 0; part < span; ++part) {
        auto [line, term] = partOf(*panel, part);
        Scalar element = fetch(*panel, line, chunk * side + term, padding);
        fetched.emplace_back(panel, inTile(line, term),
                             transform ? transform(element, *panel, line) : element);
      }
    }
    k.barrier();
    for (auto [panel, position, element] : fetched)
      e.store(panel->tile, position, element);
    k.barrier();
    return e.carry(e.integer(0), e.integer(side), before, [&](Scalar term, Index totals) {
      Scalars a, b, next;
      for (int64_t i = 0; i < span; ++i) {
        a.push_back(e.load(left.tile, inTile(rowOf(i * span), term)));
        b.push_back(e.load(right.tile, inTile(columnOf(i), term)));
      }
      for (auto [entry, total] : llvm::enumerate(totals))
        next.push_back(step(total, a[entry / span], b[entry % span], entry));
      return next;
    });
  });
}

Scalars TiledProduct::addUp(double padding, Step step, Transform transform) {
  constexpr int64_t chunksInRun = 16;
  Scalar chunks = chunkCount();
  if (dtype != DType::F32 || mostOf(given(Parameter::k)) <= chunksInRun * side)
    return sweep(e.integer(0), chunks, filled(0), padding, step, transform);
  Scalars zeros(span * span, e.number(0, DType::F64));
  Scalars totals =
      e.carry(e.integer(0), partsIn(chunks, e.integer(chunksInRun)), zeros, [&](Scalar run, Index before) {
        Scalar first = run * chunksInRun;
        Scalars sums =
            sweep(first, minimum(first + chunksInRun, chunks), filled(0), padding, step, transform);
        for (auto [sum, total] : llvm::zip_equal(sums, before))
          sum = total + sum.as(DType::F64);
        return sums;
      });
  return llvm::map_to_vector<4>(totals, [&](Scalar total) { return total.as(dtype); });
}

Scalars TiledProduct::sumProducts(double padding, Transform transform) {
  return addUp(
      padding,
      [&](Scalar total, Scalar a, Scalar b, size_t) {
        return e.combined(Combiner::Sum, total, fusibleProduct(a, b));
      },
      transform);
}

Scalars TiledProduct::maximize() {
  return sweep(
      e.integer(0), chunkCount(), filled(-infinity), -infinity,
      [&](Scalar total, Scalar a, Scalar b, size_t) { return maximum(total, a + b); }, nullptr);
}

void TiledProduct::findShifts(const Panel &panel) {
  Scalars tops =
      e.carry(e.integer(0), chunkCount(), Scalars(span, number(-infinity)), [&](Scalar chunk, Index before) {
        Scalars next;
        for (auto [part, top] : llvm::enumerate(before)) {
          auto [line, term] = partOf(panel, static_cast<int64_t>(part));
          next.push_back(maximum(top, fetch(panel, line, chunk * side + term, -infinity)));
        }
        return next;
      });
  k.barrier();
  for (auto [part, top] : llvm::enumerate(tops)) {
    auto [line, term] = partOf(panel, static_cast<int64_t>(part));
    e.store(panel.tile, inTile(line, term), top);
  }
  k.barrier();
  e.when(k.thread < static_cast<double>(width), [&] {
    Scalar top = e.carry(e.integer(0), e.integer(side), number(-infinity), [&](Scalar term, Index before) {
      return Scalars{maximum(before[0], e.load(panel.tile, inTile(k.thread, term)))};
    })[0];
    e.store(panel.shifts, k.thread, finiteOrZero(top));
  });
}

/// A real product of the shifted exponentials. If a sum is too small to trust, the tile is done again with a
/// shift for each entry.
Scalars TiledProduct::logSumExp() {
  findShifts(left);
  findShifts(right);
  k.barrier();
  Scalars sums = sumProducts(-infinity, [&](Scalar x, const Panel &panel, Scalar line) {
    return exp(x - e.load(panel.shifts, line));
  });
  double leastTrusted = dtype == DType::F32 ? 1e-15 : 1e-100;
  Scalar isTrusted = e.integer(1, DType::Bool);
  for (const Scalar &sum : sums)
    isTrusted = isTrusted & (sum >= leastTrusted) & (sum < infinity);

  auto withShifts = [&] {
    Scalars both = sums;
    for (size_t entry = 0; entry < sums.size(); ++entry)
      both.push_back(e.load(left.shifts, rowOf(entry)) + e.load(right.shifts, columnOf(entry)));
    return both;
  };
  auto exactly = [&] {
    Scalars shifts = llvm::map_to_vector<4>(maximize(), finiteOrZero);
    Scalars both = addUp(-infinity, [&](Scalar total, Scalar a, Scalar b, size_t entry) {
      return total + exp(a + b - shifts[entry]);
    });
    both.append(shifts);
    return both;
  };
  Scalars both = e.branch(k.combineBlock(Combiner::UnsignedMin, isTrusted), withShifts, exactly);
  for (auto [entry, sum] : llvm::enumerate(sums))
    sum = log(both[entry]) + both[sums.size() + entry];
  return sums;
}

void TiledProduct::launch() {
  auto value = [&](size_t parameter, size_t part = 0) { return e.wrap(k.import(given(parameter, part))); };
  enum Part : uint8_t { Offset = 1, BatchStride, RowStride, ColumnStride };
  auto panel = [&](size_t matrix, Scalar lineCount, bool isLeft) {
    return Panel{{k.import(given(matrix)), dtype},
                 *k.shared(dtype, side * (width + 1)),
                 semiring == COF_LOG ? *k.shared(dtype, width) : Buffer(),
                 value(matrix, Offset),
                 value(matrix, BatchStride),
                 value(matrix, isLeft ? RowStride : ColumnStride),
                 value(matrix, isLeft ? ColumnStride : RowStride),
                 lineCount};
  };
  Scalar m = value(Parameter::m), n = value(Parameter::n);
  terms = value(Parameter::k);
  left = panel(Parameter::a, m, true);
  right = panel(Parameter::b, n, false);
  Buffer result{k.import(given(Parameter::c)), dtype};
  std::tie(row, column) = splitIndex(k.thread, e.integer(side));

  Emitter &host = k.host();
  Scalars tiles = {host.wrap(given(Parameter::batch)),
                   partsIn(host.wrap(given(Parameter::m)), host.integer(width)),
                   partsIn(host.wrap(given(Parameter::n)), host.integer(width))};
  Scalar count = productOf(host, tiles);
  e.loop(k.block, k.import(count), [&](Scalar tile) {
    llvm::cast<mlir::scf::ForOp>(tile.value.getParentBlock()->getParentOp()).setStep(k.blocks.value);
    Scalars at = unflatten(tile, {k.import(tiles[0]), k.import(tiles[1]), k.import(tiles[2])});
    for (auto [each, position] : {std::pair(&left, at[1]), std::pair(&right, at[2])}) {
      each->offset = each->offset + at[0] * each->batchStride;
      each->firstLine = position * static_cast<double>(width);
    }
    Scalars totals = semiring == COF_REAL ? sumProducts(0) : semiring == COF_MAX ? maximize() : logSumExp();
    for (auto [entry, total] : llvm::enumerate(totals)) {
      Scalar i = left.firstLine + rowOf(entry), j = right.firstLine + columnOf(entry);
      e.when((i < m) & (j < n), [&] {
        Scalar offset = value(Parameter::c, Offset) + (at[0] * m + i) * n + j;
        e.store(result, offset,
                constantOf(given(Parameter::form)) == COF_PRODUCT_ADDED ? total + e.load(result, offset)
                                                                        : total);
      });
    }
  });
  k.note(e.loc, llvm::Twine(semiring == COF_REAL  ? "a product"
                            : semiring == COF_LOG ? "a log product"
                                                  : "a max product") +
                    " by tiles of " + llvm::Twine(width) + " in shared memory");
  k.launch(count);
}

} // namespace

void launchTiledProduct(DeviceProgram &program, CallOp product, const mlir::IRMapping &onHost) {
  TiledProduct(program, product, onHost).launch();
}

} // namespace cofactor::gpu
