// A stable argsort on top of Highway's vectorized quicksort, which is neither stable nor carries positions.
//
// Each key becomes one word, whose high bits hold a coarse, monotonic image of the key and whose low bits
// hold its place. Sorting the words then leaves only the runs of equal images in doubt, and in their first
// order. Those are sorted again, by finer images.
#include "runtime/routines/Arguments.h"

#include <bit>
#include <hwy/contrib/sort/vqsort.h>
#include <numeric>
#include <span>

namespace cofactor {
namespace {

using Positions = std::span<int64_t>;

/// An integer that has the order of the keys, in which both zeros are equal and every NaN is last.
uint64_t ordinalOf(double key) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  auto bits = std::bit_cast<uint64_t>(key + 0);
  return std::isnan(key) ? UINT64_MAX : bits & sign ? ~bits : bits | sign;
}

bool goesBefore(double a, double b) { return !(a >= b) && !std::isnan(a); }

template <typename Word>
void sortWords(Word *words, size_t count) {
  // The library starts by seeding a generator, which takes as long as sorting this many words without it.
  constexpr size_t mostWithoutVectors = 48;
  if (count <= mostWithoutVectors)
    return std::sort(words, words + count);
  static thread_local const hwy::Sorter sorter;
  sorter(words, count, hwy::SortAscending());
}

template <typename T>
struct Argsort {
  Context &context;
  const char *site;
  const T *keys;

  void sortByInsertion(Positions run) const {
    for (size_t i = 1; i < run.size(); ++i)
      for (size_t j = i; j > 0 && goesBefore(keys[run[j]], keys[run[j - 1]]); --j)
        std::swap(run[j], run[j - 1]);
  }

  /// `words` has been filled, with `placeBits` low bits for the places in `run`.
  template <typename Word>
  bool sortBy(Word *words, int placeBits, Positions run, auto positionAt) const {
    sortWords(words, run.size());
    Word mask = (Word{1} << placeBits) - 1;
    for (size_t i = 0; i < run.size(); ++i)
      run[i] = positionAt(words[i] & mask);
    // Most runs are in order already, and ties would make a test of the images unpredictable.
    for (size_t i = 1; i < run.size(); ++i) {
      if (!goesBefore(keys[run[i]], keys[run[i - 1]]))
        continue;
      size_t first = i - 1;
      while (first > 0 && (words[first - 1] ^ words[i]) <= mask)
        --first;
      while (i < run.size() && (words[i] ^ words[first]) <= mask)
        ++i;
      if (!sortByBits(run.subspan(first, i - first)))
        return false;
    }
    return true;
  }

  /// The images are the leading bits in which the ordinals differ. Returns false after a fault.
  bool sortByBits(Positions run) const {
    constexpr size_t mostByInsertion = 12;
    if (run.size() <= mostByInsertion)
      return sortByInsertion(run), true;
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t position : run) {
      least = std::min(least, ordinalOf(keys[position]));
      most = std::max(most, ordinalOf(keys[position]));
    }
    if (least == most)
      return true;
    Scratch<uint64_t> words(context, site, {std::ssize(run)});
    Scratch<int64_t> before(context, site, {std::ssize(run)});
    if (!words || !before)
      return false;
    std::ranges::copy(run, &before[0]);
    auto placeBits = static_cast<int>(std::bit_width(run.size() - 1));
    int dropped = std::max(placeBits - std::countl_zero(most - least), 0);
    for (size_t i = 0; i < run.size(); ++i)
      words[i] = (ordinalOf(keys[run[i]]) - least) >> dropped << placeBits | i;
    return sortBy<uint64_t>(words, placeBits, run, [&](uint64_t place) { return before[place]; });
  }

  /// Words of 32 bits sort twice as fast. They have room for the images of a short list, if those divide the
  /// range of the keys evenly.
  bool sortAll(Positions all) const {
    constexpr size_t fewestByValue = 13, mostByValue = 1 << 15;
    int64_t count = std::ssize(all);
    if (all.size() >= fewestByValue && all.size() <= mostByValue && allFinite(keys, count)) {
      auto placeBits = static_cast<int>(std::bit_width(all.size() - 1));
      auto [least, most] = kernels<T>().extremes(keys, count);
      double lowest = least, scale = ((UINT32_MAX >> placeBits) - 1) / (most - lowest);
      if (scale > 0 && std::isfinite(scale)) {
        Scratch<uint32_t> words(context, site, {count});
        for (uint32_t i = 0; words && i < count; ++i)
          words[i] = static_cast<uint32_t>(static_cast<int32_t>((keys[i] - lowest) * scale)) << placeBits | i;
        return words && sortBy<uint32_t>(words, placeBits, all, std::identity());
      }
    }
    std::iota(all.begin(), all.end(), 0);
    return sortByBits(all);
  }
};

} // namespace

template <typename T>
int64_t computeArgsort(Context &context, const char *site, const ArgsortArguments<T> &arguments) {
  auto [n, keys, order] = arguments;
  if (keys.rowStride == 1)
    return !Argsort<T>{context, site, keys.data}.sortAll({order, static_cast<size_t>(n)});
  Scratch<T> copy(context, site, {n});
  if (!copy)
    return 1;
  for (int64_t i = 0; i < n; ++i)
    copy[i] = keys(i, 0);
  return computeArgsort<T>(context, site, {n, Source<T>::rowMajor(copy, n, 1), order});
}

template int64_t computeArgsort(Context &, const char *, const ArgsortArguments<float> &);
template int64_t computeArgsort(Context &, const char *, const ArgsortArguments<double> &);

} // namespace cofactor
