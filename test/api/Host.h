// What the tests of the C++ API share.
#pragma once

#include <cofactor/cofactor.h>
#include <gtest/gtest.h>

namespace cf = cofactor;

using Numbers = std::vector<double>;

inline cf::Tensor vectorOf(const Numbers &values) { return cf::Tensor::of(values, {std::ssize(values)}); }

inline Numbers numbersOf(const cf::Tensor &tensor) {
  return {tensor.data<double>(), tensor.data<double>() + tensor.size()};
}

/// The one result of a function of one vector.
inline Numbers evaluate(const cf::Expr &x, const cf::Expr &y, const Numbers &values) {
  return numbersOf(cf::compile({x}, {y})({vectorOf(values)}).at(0));
}

/// Whether `work` throws an Error that holds `words`.
inline testing::AssertionResult failsWith(const std::function<void()> &work, const std::string &words) {
  try {
    work();
  } catch (const cf::Error &error) {
    if (std::string(error.what()).find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}
