// Chooses the kernels for this CPU, gives them their workspace, and spreads them over the threads.
#include "runtime/linalg/SemiringGemm.h"

#include "cofactor/threads.h"
#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/Block.h"
#include "runtime/linalg/Kernels.h"

namespace cofactor {
namespace {

/// A block of the result. Its rows of `a` are exponentiated once, and its panels stay in the L2 cache.
constexpr int64_t panelsPerBlock = 64;
constexpr double cyclesPerExp = 2;

template <typename T>
double cyclesOfBlock(const SemiringKernels<T> &kernels, int64_t rows, int64_t panels, int64_t k) {
  return static_cast<double>(k) *
             (static_cast<double>(rows * panels) + cyclesPerExp * static_cast<double>(rows)) +
         cyclesPerExp * static_cast<double>(rows * panels * kernels.panelWidth);
}

/// For a batch that shares one `b`, so that the rows of all its matrices `a` can be treated as one matrix.
template <typename T>
int64_t multiplyByOneMatrix(Context &context, const char *site, bool isLog, const Product<T> &p,
                            const SemiringKernels<T> &kernels) {
  int64_t width = kernels.panelWidth, panels = ceilDiv(p.n, width), rows = p.batch * p.m;
  Scratch<T> raw(context, site, {panels, p.k, width}),
      scaled(context, site, {isLog ? panels : 0, p.k, width});
  Scratch<T> shifts(context, site, {panels, width});
  if (!raw || !scaled || !shifts)
    return 1;
  SemiringJob<T> job{p, isLog, raw, scaled, shifts};
  if (parallelFor(context, panels, cyclesPerExp * static_cast<double>(p.k * width),
                  [&](Context &, int64_t begin, int64_t end) {
                    for (int64_t panel = begin; panel < end; ++panel)
                      kernels.packPanel(job, panel);
                    return 0;
                  }))
    return 1;

  int64_t height = std::min(rows, semiringBlockRows), across = ceilDiv(panels, panelsPerBlock);
  double cycles = cyclesOfBlock(kernels, height, std::min(panels, panelsPerBlock), p.k);
  return parallelFor(context, ceilDiv(rows, height) * across, cycles,
                     [&](Context &worker, int64_t begin, int64_t end) {
                       int64_t stride = ceilDiv(p.k, width) * width;
                       Scratch<T> packedRows(worker, site, {isLog ? 2 : 1, height, stride});
                       if (!packedRows)
                         return 1;
                       for (int64_t index = begin; index < end; ++index) {
                         int64_t row = index / across * height, panel = index % across * panelsPerBlock;
                         kernels.multiplyBlock(job, {row, std::min(height, rows - row), panel,
                                                     std::min(panels, panel + panelsPerBlock), packedRows,
                                                     packedRows + height * stride, stride});
                       }
                       return 0;
                     });
}

} // namespace

template <typename T>
int64_t semiringGemm(Context &context, const char *site, bool isLog, const Product<T> &p,
                     InstructionSet instructions) {
  const SemiringKernels<T> &kernels = kernelsFor<T>(instructions).semiring;
  // Panels would be mostly padding, and shifting would save no exponentials.
  if ((p.n == 1 && p.k >= 32) || (p.n < 4 && p.k >= (1 << 16)))
    return parallelFor(context, p.batch * p.m * p.n, cyclesPerExp * static_cast<double>(p.k),
                       [&](Context &, int64_t begin, int64_t end) {
                         for (int64_t index = begin; index < end; ++index)
                           p.c[index] = kernels.reduceEntry(p, isLog, index / p.n, index % p.n);
                         return 0;
                       });
  if (p.b.batchStride == 0 || p.batch == 1)
    return multiplyByOneMatrix(context, site, isLog, p, kernels);

  auto multiplyBatchElements = [&](Context &worker, int64_t begin, int64_t end) {
    for (int64_t batchIndex = begin; batchIndex < end; ++batchIndex)
      if (multiplyByOneMatrix(worker, site, isLog, batchElement(p, batchIndex), kernels))
        return 1;
    return 0;
  };
  if (p.batch < 2 * int64_t{threadCount()} && p.m > semiringBlockRows)
    return multiplyBatchElements(context, 0, p.batch);
  return parallelFor(context, p.batch,
                     cyclesOfBlock(kernels, p.m + kernels.panelWidth, ceilDiv(p.n, kernels.panelWidth), p.k),
                     multiplyBatchElements);
}

template int64_t semiringGemm(Context &, const char *, bool, const Product<float> &, InstructionSet);
template int64_t semiringGemm(Context &, const char *, bool, const Product<double> &, InstructionSet);

} // namespace cofactor
