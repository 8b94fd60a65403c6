// The representation of sizes, shared by the files of this folder only.
#pragma once

#include "dialects/size/Size.h"

#include <compare>

namespace cofactor {

/// Bounds on a value. An absent bound is infinite.
struct Interval {
  std::optional<int64_t> low, high;

  bool atLeast(int64_t value) const { return low && *low >= value; }
  bool atMost(int64_t value) const { return high && *high <= value; }
};

struct Size::Polynomial {
  /// Sorted, with distinct factors and no zero coefficient. Empty only in an invalid size.
  std::vector<SizeTerm> terms;
  Interval bounds;
  size_t hash = 0;
  size_t weight = 0;
};

struct SizeAccess {
  static Size invalid();
  /// The polynomial with these terms, which may be unsorted and repeat. Leaves `min` and `max` as they are.
  static Size collect(std::vector<SizeTerm> terms, int64_t offset);
  static Size fromAtom(SizeAtom atom) { return collect({{1, {std::move(atom)}}}, 0); }
  static Size withOffset(Size size, int64_t offset) {
    size.constantPart = offset;
    return size;
  }
  /// `a + scale * b`, term by term.
  static Size addScaled(const Size &a, int64_t scale, const Size &b);
  /// The number of atoms, at any depth.
  static size_t weight(const Size &size) { return size.polynomial ? size.polynomial->weight : 0; }
  /// What follows from the signs of the symbols, term by term.
  static Interval bounds(const Size &size);
};

std::strong_ordering compare(const Size &a, const Size &b);
std::strong_ordering compare(const SizeAtom &a, const SizeAtom &b);

Interval boundsOf(const SizeAtom &atom);
Interval boundsOf(const std::vector<SizeTerm> &terms);

inline bool isExtremum(const SizeAtom &atom) {
  return atom.kind == SizeAtom::Kind::Min || atom.kind == SizeAtom::Kind::Max;
}
/// The canonical form of an operation on these operands.
Size applyOperation(SizeAtom::Kind kind, const std::vector<Size> &operands);
/// Shortens a sum where a `min` or `max` in it cancels against its other terms.
Size cancelExtrema(const Size &sum);
/// Rebuilds `size` with `replacement(atom)` for each factor of each term.
Size mapAtoms(const Size &size, const std::function<Size(const SizeAtom &)> &replacement);

/// Python's `//` and `%`, with 0 for a divisor of 0. INT64_MIN // -1 wraps.
int64_t floorDivide(int64_t a, int64_t b);
int64_t floorModulo(int64_t a, int64_t b);

} // namespace cofactor
