#include "test/fuzz/Fuzzing.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  try {
    cofactor::tryInput(std::string(reinterpret_cast<const char *>(data), size));
  } catch (const cofactor::Error &error) {
    cofactor::require(std::string_view(error.what()).find("error: ") != std::string_view::npos);
  }
  return 0;
}
