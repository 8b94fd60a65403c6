// The text of the Error that some code throws.
#pragma once

#include "cofactor/error.h"

#include <gtest/gtest.h>

namespace cofactor {

/// Empty if nothing is thrown.
template <typename Action>
std::string errorOf(Action action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

#define EXPECT_ERROR(statement, words)                                                                       \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, errorOf([&] { statement; }))

} // namespace cofactor
