// Tensors as NumPy's `print` writes them with its default options.
#include "cofactor/tensor.h"

#include <charconv>
#include <cmath>
#include <fmt/format.h>

namespace cofactor {
namespace {

constexpr int64_t summaryThreshold = 1000, edgeItems = 3;
constexpr size_t lineWidth = 75, precision = 8;

/// The digits of a finite float: `whole.fraction`, then `e` and `exponent` in scientific form.
struct Digits {
  std::string whole, fraction;
  int exponent = 0;
};

/// The shortest digits that read back as `value`, rounded if there are more than `limit` after the point.
template <typename T>
Digits digitsOf(T value, std::chars_format format, size_t limit) {
  auto split = [&](auto... rounding) {
    char buffer[400];
    std::string text(buffer, std::to_chars(buffer, std::end(buffer), value, format, rounding...).ptr);
    size_t mark = std::min(text.find('e'), text.size()), point = std::min(text.find('.'), mark);
    Digits digits{text.substr(0, point), point < mark ? text.substr(point + 1, mark - point - 1) : "",
                  mark < text.size() ? std::stoi(text.substr(mark + 1)) : 0};
    digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
    return digits;
  };
  Digits shortest = split();
  return shortest.fraction.size() <= limit ? shortest : split(static_cast<int>(limit));
}

template <typename T>
std::string nonFiniteText(T value) {
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

template <typename T>
std::string scalarText(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    if (!std::isfinite(value))
      return nonFiniteText(value);
    if (value == 0 || (std::abs(value) >= T(1e-4) && std::abs(value) < (sizeof(T) == 4 ? 1e6 : 1e16))) {
      Digits digits = digitsOf(value, std::chars_format::fixed, SIZE_MAX);
      return digits.whole + "." + (digits.fraction.empty() ? "0" : digits.fraction);
    }
    Digits digits = digitsOf(value, std::chars_format::scientific, SIZE_MAX);
    return fmt::format("{}{}{}e{:+03}", digits.whole, digits.fraction.empty() ? "" : ".", digits.fraction,
                       digits.exponent);
  }
}

/// If more digits are needed than the shortest form has, they are the value's true digits, and not zeros.
template <typename T>
std::string scientificText(T value, size_t fractionWidth, size_t exponentWidth) {
  std::string text = fmt::format("{:#.{}e}", value, fractionWidth);
  size_t mark = text.find('e') + 1;
  return fmt::format("{}{:+0{}}", text.substr(0, mark), std::stoi(text.substr(mark)), exponentWidth);
}

/// Texts that line up at the point once they are aligned to the right.
template <typename T>
std::vector<std::string> floatTexts(const std::vector<T> &values) {
  T smallest = INFINITY, largest = 0;
  for (T value : values)
    if (std::isfinite(value) && value != 0) {
      smallest = std::min(smallest, std::abs(value));
      largest = std::max(largest, std::abs(value));
    }
  bool scientific =
      largest >= (sizeof(T) == 4 ? 1e6 : 1e8) || smallest < T(1e-4) || largest / smallest > 1000;
  std::vector<Digits> digits(values.size());
  size_t fractionWidth = 0, exponentWidth = 3;
  for (size_t i = 0; i < values.size(); ++i)
    if (std::isfinite(values[i])) {
      digits[i] = digitsOf(values[i], scientific ? std::chars_format::scientific : std::chars_format::fixed,
                           precision);
      fractionWidth = std::max(fractionWidth, digits[i].fraction.size());
      exponentWidth = std::abs(digits[i].exponent) >= 100 ? 4 : exponentWidth;
    }
  std::vector<std::string> texts;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i]))
      texts.push_back(nonFiniteText(values[i]));
    else if (scientific)
      texts.push_back(scientificText(values[i], fractionWidth, exponentWidth));
    else
      texts.push_back(fmt::format("{}.{:<{}}", digits[i].whole, digits[i].fraction, fractionWidth));
  }
  return texts;
}

class Printer {
public:
  Printer(const Tensor &tensor, size_t indent)
      : shape(tensor.shape()), indent(indent), summarizes(tensor.size() > summaryThreshold) {
    visitDType(tensor.dtype(), [&]<typename T>(T) {
      std::vector<T> shown;
      gather(tensor.data<T>(), 0, 0, shown);
      if constexpr (std::is_floating_point_v<T>)
        items = floatTexts(shown);
      else
        for (T value : shown)
          items.push_back(scalarText(value));
    });
    itemWidth = tensor.dtype() == DType::Bool ? 5 : 0;
    for (const std::string &item : items)
      itemWidth = std::max(itemWidth, item.size());
  }

  std::string print() && {
    printAxis(0);
    return std::move(text);
  }

private:
  bool skipsFrom(size_t axis, int64_t index) const {
    return summarizes && shape[axis] > 2 * edgeItems && index == edgeItems;
  }

  template <typename T>
  void gather(const T *data, size_t axis, int64_t offset, std::vector<T> &shown) const {
    if (axis == shape.size())
      return shown.push_back(data[offset]);
    for (int64_t i = 0; i < shape[axis]; ++i) {
      if (skipsFrom(axis, i))
        i = shape[axis] - edgeItems;
      gather(data, axis + 1, offset * shape[axis] + i, shown);
    }
  }

  void breakLine(size_t axis, size_t count) {
    text.erase(text.find_last_not_of(' ') + 1);
    text.append(count, '\n').append(indent, ' ');
    lineStart = text.size();
    text.append(axis + 1, ' ');
  }

  void separate(size_t axis, size_t nextWidth) {
    if (axis + 1 < shape.size())
      breakLine(axis, shape.size() - axis - 1);
    else if (text.size() - lineStart + 1 + nextWidth + shape.size() > lineWidth)
      breakLine(axis, 1);
    else
      text += ' ';
  }

  void printAxis(size_t axis) {
    if (axis == shape.size()) {
      text += fmt::format("{:>{}}", items[nextItem++], itemWidth);
      return;
    }
    text += '[';
    for (int64_t i = 0; i < shape[axis]; ++i) {
      if (skipsFrom(axis, i)) {
        separate(axis, 3);
        text += "...";
        i = shape[axis] - edgeItems;
      }
      if (i > 0)
        separate(axis, itemWidth);
      printAxis(axis + 1);
    }
    text += ']';
  }

  const Extents &shape;
  size_t indent;
  bool summarizes;
  std::vector<std::string> items;
  size_t itemWidth = 0, nextItem = 0, lineStart = 0;
  std::string text;
};

} // namespace

std::string Tensor::str(size_t indent) const {
  if (!home.isHost())
    return to(Residence::host()).str(indent);
  if (!isContiguous())
    return contiguous().str(indent);
  if (rank() == 0)
    return visitDType(dtype(), [&]<typename T>(T) { return scalarText(*data<T>()); });
  return size() == 0 ? "[]" : Printer(*this, indent).print();
}

} // namespace cofactor
