// A file that is read piece by piece, so that a large array goes straight into its tensor.
#pragma once

#include "cofactor/error.h"

#include <cstdint>
#include <cstdio>
#include <memory>

namespace cofactor {

/// Failures throw Error. What cannot seek, such as a pipe, is read whole when it is opened.
class OpenFile {
public:
  explicit OpenFile(std::string path);

  uint64_t size() const { return byteCount; }
  /// Reading past the end says that the file is cut short.
  void read(uint64_t offset, uint64_t count, void *target) const;
  std::string read(uint64_t offset, uint64_t count) const;

  /// `cannot read PATH: reason`.
  Error failure(std::string_view reason) const;

private:
  struct Closer {
    void operator()(std::FILE *file) const { std::fclose(file); }
  };
  void requireRange(uint64_t offset, uint64_t count) const;

  std::string path;
  std::unique_ptr<std::FILE, Closer> file;
  std::string contents;
  uint64_t byteCount = 0;
};

} // namespace cofactor
