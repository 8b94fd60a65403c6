// The records of Routines.def as constant data. It needs no library, so the compiler includes it too.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace cofactor {

/// The values are the numbers that generated code passes to `routine` of cof_table_t.
enum class Routine : int32_t { // NOLINT(performance-enum-size): dialects/kernel/RoutineAttr.h declares it so.
#define COF_ROUTINE(Id, ...) Id,
#include "runtime/routines/Routines.def"
};

/// The length of the first expression in a shape such as `min(m, n), n`.
constexpr size_t firstDimensionLength(std::string_view shape) {
  size_t length = 0;
  for (int depth = 0; length < shape.size() && (depth > 0 || shape[length] != ','); ++length)
    depth += (shape[length] == '(') - (shape[length] == ')');
  return length;
}

constexpr std::string_view withoutFirstDimension(std::string_view shape) {
  return shape.substr(std::min(shape.find_first_not_of(", ", firstDimensionLength(shape)), shape.size()));
}

constexpr size_t dimensionCount(std::string_view shape) {
  return shape.empty() ? 0 : 1 + dimensionCount(withoutFirstDimension(shape));
}

/// Routines.def explains the kinds.
struct RoutineParameter {
  enum class Kind : uint8_t { Size, Flag, TransposeFlag, Read, Update, Write, Workspace };
  enum class Element : uint8_t { Float, Index };

  constexpr bool isFlag() const { return kind == Kind::Flag || kind == Kind::TransposeFlag; }
  constexpr bool isInteger() const { return kind == Kind::Size || isFlag(); }
  constexpr bool isRead() const { return kind == Kind::Read || kind == Kind::Update; }
  constexpr bool isWritten() const { return kind == Kind::Update || kind == Kind::Write; }
  constexpr size_t rank() const { return dimensionCount(shape); }
  /// The expression for the length of one axis.
  constexpr std::string_view dimension(size_t axis) const {
    std::string_view rest = shape;
    for (; axis > 0; --axis)
      rest = withoutFirstDimension(rest);
    return rest.substr(0, firstDimensionLength(rest));
  }

  Kind kind;
  std::string_view name;
  /// These two are for buffers.
  Element element = Element::Float;
  std::string_view shape;
};

struct RoutineRecord {
  enum class Fallback : uint8_t { Loops, Host };

  /// Whether `cof.routine` can call it.
  constexpr bool hasGenericOp() const { return !flops.empty(); }

  std::string_view name;
  std::span<const RoutineParameter> parameters;
  bool hasGpuFunction;
  Fallback fallback;
  /// An expression in the sizes. It is empty for a routine with an op of its own.
  std::string_view flops;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists.

/// `GemmParameter::m` is the position of `m` among the parameters of `gemm`, and so on.
#define COF_INTEGER(kind, name) name,
#define COF_BUFFER(kind, element, name, ...) name,
#define COF_ROUTINE(Id, name, parameters, ...)                                                               \
  struct Id##Parameter {                                                                                     \
    enum : uint8_t { parameters };                                                                           \
  };
#include "runtime/routines/Routines.def"

#define COF_INTEGER(kind, name) {RoutineParameter::Kind::kind, #name},
#define COF_BUFFER(kind, element, name, ...)                                                                 \
  {RoutineParameter::Kind::kind, #name, RoutineParameter::Element::element, #__VA_ARGS__},
#define COF_ROUTINE(Id, name, parameters, ...)                                                               \
  inline constexpr RoutineParameter parametersOf##Id[] = {parameters};
#include "runtime/routines/Routines.def"

inline constexpr RoutineRecord routineRecords[] = {
#define COF_ROUTINE(Id, name, parameters, cpuFunction, gpuFunction, fallback, flops)                         \
  {name, parametersOf##Id, std::string_view(#gpuFunction) != "noGpuFunction",                                \
   RoutineRecord::Fallback::fallback, flops},
#include "runtime/routines/Routines.def"
};

// NOLINTEND(bugprone-macro-parentheses)

inline constexpr int64_t routineCount = std::size(routineRecords);

constexpr const RoutineRecord &recordOf(Routine routine) {
  return routineRecords[static_cast<size_t>(routine)];
}

/// For names that come from text: a saved graph, a library's description or the standard library.
constexpr std::optional<Routine> routineNamed(std::string_view name) {
  for (int32_t number = 0; number < routineCount; ++number)
    if (routineRecords[number].name == name)
      return static_cast<Routine>(number);
  return std::nullopt;
}

} // namespace cofactor
