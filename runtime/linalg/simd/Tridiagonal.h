// The symmetric eigenproblem at small orders: Householder's reduction to tridiagonal form, and then QL steps
// with Wilkinson's shift. Each rotation depends on the one before it, and applying it to the eigenvectors
// hides that latency.
#pragma once

#include "runtime/linalg/Kernels.h"
#include "runtime/linalg/simd/Simd.h"

namespace cofactor {

template <typename T, int bytes>
class Tridiagonal {
  using S = Simd<T, bytes>;
  using Vector = typename S::Vector;

  static constexpr int64_t lanes = S::lanes;
  static constexpr T epsilon = T(0.5) / T(typename S::Integer{1} << S::mantissaBits);
  /// In a matrix of magnitude 1, an entry below this is far below rounding, and yet its square is still a
  /// normal number.
  static constexpr T negligible = S::isSingle ? T(1e-17) : T(1e-140);

  static T magnitude(T x) { return x < 0 ? -x : x; }

  static T dot(const T *x, const T *y, int64_t count) {
    Vector sum = {};
    for (int64_t i = 0; i < count; i += lanes)
      sum += S::load(x + i) * S::load(y + i);
    return S::sumOfLanes(sum);
  }

  /// result = the sum of the first `count` columns times their weights, on the rows below `count`.
  static void combineColumns(const T *a, int64_t count, int64_t stride, const T *weights, T *result) {
    for (int64_t i = 0; i < count; i += lanes) {
      Vector sums[4] = {};
      int64_t j = 0;
      for (; j + 4 <= count; j += 4)
#pragma GCC unroll 4
        for (int64_t q = 0; q < 4; ++q)
          sums[q] += weights[j + q] * S::load(a + (j + q) * stride + i);
      for (; j < count; ++j)
        sums[0] += weights[j] * S::load(a + j * stride + i);
      S::store(result + i, S::lanesBelow(count - i) ? (sums[0] + sums[1]) + (sums[2] + sums[3]) : Vector{});
    }
  }

  /// From the last column back. Column k then holds the vector v of its reflection, I - scales[k] v v'.
  /// `beside[k]` joins k and k + 1.
  static void reduce(T *a, int64_t n, int64_t stride, T *diagonal, T *beside, T *scales) {
    alignas(bytes) T w[largestByKernel];
    for (int64_t k = n - 1; k > 0; --k) {
      T *v = a + k * stride, last = v[k - 1];
      diagonal[k] = v[k];
      for (int64_t i = (k - 1) / lanes * lanes; i < stride; i += lanes)
        S::store(v + i, S::lanesBelow(k - 1 - i) ? S::load(v + i) : Vector{});
      T rest = dot(v, v, k - 1);
      beside[k - 1] = last;
      scales[k] = 0;
      if (rest < negligible * negligible)
        continue;
      T length = S::root(rest + last * last), image = beside[k - 1] = last < 0 ? length : -length;
      T scale = scales[k] = (image - last) / image, shrink = 1 / (last - image);
      for (int64_t i = 0; i < k; i += lanes)
        S::store(v + i, S::laneNumbers() == static_cast<typename S::Signed>(k - 1 - i)
                            ? S::splat(1)
                            : S::load(v + i) * shrink);
      combineColumns(a, k, stride, v, w);
      T along = dot(w, v, k) * scale / 2;
      for (int64_t i = 0; i < k; i += lanes)
        S::store(w + i, scale * (S::load(w + i) - along * S::load(v + i)));
      for (int64_t i = 0; i < k; i += lanes) {
        Vector ofV = S::load(v + i), ofW = S::load(w + i);
        for (int64_t j = 0; j < k; ++j)
          S::store(a + j * stride + i, S::load(a + j * stride + i) - v[j] * ofW - w[j] * ofV);
      }
    }
    diagonal[0] = a[0];
    beside[n - 1] = 0;
  }

  /// The product of the reflections.
  static void formBasis(const T *a, int64_t n, int64_t stride, const T *scales, T *basis) {
    for (int64_t j = 0; j < n; ++j)
      for (int64_t i = 0; i < stride; i += lanes)
        S::store(basis + j * stride + i,
                 S::laneNumbers() == static_cast<typename S::Signed>(j - i) ? S::splat(1) : Vector{});
    for (int64_t k = 2; k < n; ++k) {
      const T *v = a + k * stride;
      for (T *column = basis; scales[k] != 0 && column < basis + k * stride; column += stride) {
        T along = scales[k] * dot(column, v, k);
        for (int64_t i = 0; i < k; i += lanes)
          S::store(column + i, S::load(column + i) - along * S::load(v + i));
      }
    }
  }

  /// One implicit step on the block from `top` to `bottom`, which makes e[top] small.
  static void step(T *d, T *e, int64_t top, int64_t bottom, T *basis, int64_t n, int64_t stride) {
    T half = (d[top + 1] - d[top]) / 2, reach = S::root(half * half + e[top] * e[top]);
    T lead = d[bottom] - d[top] + e[top] * (e[top] / (half < 0 ? half - reach : half + reach));
    T sine = 1, cosine = 1, moved = 0;
    for (int64_t i = bottom - 1; i >= top; --i) {
      T bulge = sine * e[i], kept = cosine * e[i], square = bulge * bulge + lead * lead;
      // Where the bulge has died out, the block splits.
      if (square < negligible * negligible) {
        d[i + 1] -= moved;
        e[i] = kept;
        e[i + 1] = e[bottom] = 0;
        return;
      }
      T length = S::root(square), inverse = length * (1 / square);
      e[i + 1] = length;
      sine = bulge * inverse;
      cosine = lead * inverse;
      T below = d[i + 1] - moved, turned = (d[i] - below) * sine + 2 * cosine * kept;
      moved = sine * turned;
      d[i + 1] = below + moved;
      lead = cosine * turned - kept;
      for (int64_t row = 0; basis && row < n; row += lanes) {
        T *x = basis + i * stride + row;
        Vector first = S::load(x), second = S::load(x + stride);
        S::store(x + stride, sine * first + cosine * second);
        S::store(x, cosine * first - sine * second);
      }
    }
    d[top] -= moved;
    e[top] = lead;
    e[bottom] = 0;
  }

public:
  static bool diagonalize(T *a, int64_t n, int64_t stride, T *values, T *vectors) {
    T beside[largestByKernel], scales[largestByKernel];
    reduce(a, n, stride, values, beside, scales);
    if (vectors)
      formBasis(a, n, stride, scales, vectors);
    int64_t stepsLeft = 30 * n;
    for (int64_t top = 0; top < n;) {
      int64_t bottom = top;
      while (bottom + 1 < n &&
             magnitude(beside[bottom]) >
                 negligible + epsilon * (magnitude(values[bottom]) + magnitude(values[bottom + 1])))
        ++bottom;
      if (bottom == top)
        ++top;
      else if (stepsLeft-- > 0)
        step(values, beside, top, bottom, vectors, n, stride);
      else
        return false;
    }
    return true;
  }
};

} // namespace cofactor
