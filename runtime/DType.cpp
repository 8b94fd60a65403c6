#include "cofactor/dtype.h"

#include "cofactor/abi.h"

#include <algorithm>
#include <array>

namespace cofactor {

static constexpr std::array<std::string_view, COF_F64 + 1> names = {"bool", "i8",  "i16", "i32", "i64", "u8",
                                                                    "u16",  "u32", "u64", "f32", "f64"};
static_assert(static_cast<int>(DType::U8) == COF_U8 && static_cast<int>(DType::F64) == COF_F64);

std::string_view nameOf(DType dtype) { return names[static_cast<size_t>(dtype)]; }

std::optional<DType> parseDType(std::string_view name) {
  auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  return index < names.size() ? std::optional(static_cast<DType>(index)) : std::nullopt;
}

} // namespace cofactor
