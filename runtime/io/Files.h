// Reading a whole file, and writing one so that it appears whole or not at all. Failures throw Error.
#pragma once

#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace cofactor {

std::string readFile(const std::string &path);

/// Tells before long work whether its output would have no place to go.
void requireWritable(const std::string &path);

/// `-` is standard output. A device or a pipe is written to, and a symbolic link followed, never replaced.
void writeFileAtomically(const std::string &path, std::string_view contents);
/// The same, for contents that lie in several pieces.
void writeFileAtomically(const std::string &path, std::span<const std::string_view> pieces);
/// The same, for contents that `fill` writes to an empty stream in which it may seek. If `path` is no regular
/// file, they wait in memory until they are complete.
void writeSeekableAtomically(const std::string &path, const std::function<void(std::FILE *)> &fill);

} // namespace cofactor
