#include "cofactor/error.h"

#include "cofactor/abi.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

namespace cofactor {
namespace {

/// Insertions, deletions, substitutions and swaps of neighbours each count 1.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i)
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  return cost[a.size()][b.size()];
}

/// Without a final newline, and without the middle of each line that quotes something huge.
std::string readable(std::string_view text) {
  constexpr size_t longestLine = 1000, keptAtEachEnd = 400;
  if (text.ends_with('\n'))
    text.remove_suffix(1);
  std::string result;
  while (!text.empty()) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (line.size() > longestLine) {
      auto startOfCharacter = [&](size_t position) {
        for (int i = 0; i < 3 && (line[position] & 0xC0) == 0x80; ++i)
          --position;
        return position;
      };
      result.append(line.substr(0, startOfCharacter(keptAtEachEnd))).append(" ... ");
      line.remove_prefix(startOfCharacter(line.size() - keptAtEachEnd));
    }
    result += line;
  }
  return result;
}

std::string_view firstLine(std::string_view text) { return text.substr(0, text.find('\n')); }

/// Reads `FILE:LINE:COLUMN`. It starts at the end, since the name of a file may hold colons.
std::optional<SourcePlace> parsePlace(std::string_view text) {
  SourcePlace place;
  for (unsigned *number : {&place.column, &place.line}) {
    size_t colon = text.rfind(':');
    if (colon == text.npos)
      return std::nullopt;
    const char *end = text.data() + text.size();
    if (auto [after, error] = std::from_chars(text.data() + colon + 1, end, *number);
        error != std::errc() || after != end)
      return std::nullopt;
    text = text.substr(0, colon);
  }
  place.file = text;
  return place;
}

} // namespace

Error::Error(std::string_view text, ErrorKind kind, std::string_view reason, std::vector<SourcePlace> places)
    : std::runtime_error(readable(text)), errorKind(kind),
      details(std::make_shared<Details>(
          Details{readable(firstLine(reason.empty() ? text : reason)), std::move(places)})) {}

Error Error::plain(std::string_view words, ErrorKind kind) {
  return Error("error: " + std::string(words), kind, words);
}

Error Error::at(std::string_view site, std::string_view words, ErrorKind kind) {
  if (site.empty())
    return plain(words, kind);
  return fromCompiledMessage(fillMessage(site, [&](size_t) { return std::string(words); }), kind);
}

Error Error::fromCompiledMessage(std::string_view text, ErrorKind kind) {
  constexpr std::string_view withoutPlace = "error: ", afterPlace = ": error: ",
                             afterCall = ": note: in the call to `";
  if (text.starts_with(withoutPlace))
    return Error(text, kind, text.substr(withoutPlace.size()));
  size_t end = text.find(afterPlace);
  std::optional<SourcePlace> place = end == text.npos ? std::nullopt : parsePlace(text.substr(0, end));
  if (!place)
    return Error(text, kind);

  std::vector<SourcePlace> places = {*place};
  for (size_t newline = text.find('\n', end); newline != text.npos; newline = text.find('\n', newline + 1)) {
    std::string_view line = firstLine(text.substr(newline + 1));
    if (size_t note = line.find(afterCall); note != line.npos)
      if (std::optional<SourcePlace> call = parsePlace(line.substr(0, note)))
        places.push_back(std::move(*call));
  }
  return Error(text, kind, text.substr(end + afterPlace.size()), std::move(places));
}

Cancelled::Cancelled() : Error(fromCompiledMessage(COF_CANCELLED, ErrorKind::Cancelled)) {}

std::string fillMessage(std::string_view message, const std::function<std::string(size_t)> &valueOf) {
  std::string text;
  const char *end = message.data() + message.size();
  for (const char *next = message.data(); next != end;) {
    char c = *next++;
    size_t index = 0;
    if ((c == '{' || c == '}') && next != end && *next == c) {
      ++next;
    } else if (c == '{') {
      auto [after, error] = std::from_chars(next, end, index);
      if (error == std::errc() && after != end && *after == '}') {
        text += valueOf(index);
        next = after + 1;
        continue;
      }
    }
    text += c;
  }
  return text;
}

std::string closestName(std::string_view name, std::span<const std::string> candidates) {
  std::string closest;
  size_t bestDistance = std::max<size_t>(name.size() / 3, 1) + 1;
  // The distance takes memory for each pair of characters.
  constexpr size_t longestCompared = 256;
  for (const std::string &candidate : candidates) {
    if (std::max(name.size(), candidate.size()) > longestCompared)
      continue;
    if (size_t distance = editDistance(name, candidate); distance < bestDistance) {
      closest = candidate;
      bestDistance = distance;
    }
  }
  return closest;
}

} // namespace cofactor
