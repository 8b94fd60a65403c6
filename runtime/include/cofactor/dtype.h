// Element types of tensors.
#pragma once

#include "cofactor/export.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace cofactor {

/// Has the values of cof_dtype_t.
enum class DType : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64 };

inline constexpr DType boolean = DType::Bool, i8 = DType::I8, i16 = DType::I16, i32 = DType::I32,
                       i64 = DType::I64, u8 = DType::U8, u16 = DType::U16, u32 = DType::U32, u64 = DType::U64,
                       f32 = DType::F32, f64 = DType::F64;

/// The language's spelling: `f64`, `bool`.
COF_API std::string_view nameOf(DType dtype);
COF_API std::optional<DType> parseDType(std::string_view name);

constexpr bool isFloat(DType dtype) { return dtype >= DType::F32; }
constexpr bool isSigned(DType dtype) { return dtype >= DType::I8 && dtype <= DType::I64; }
constexpr bool isUnsigned(DType dtype) { return dtype >= DType::U8 && dtype <= DType::U64; }
constexpr bool isInteger(DType dtype) { return isSigned(dtype) || isUnsigned(dtype); }

/// Calls `visitor` with a zero of the C++ type of `dtype`.
template <typename Visitor>
constexpr decltype(auto) visitDType(DType dtype, Visitor &&visitor) {
  switch (dtype) {
  case DType::Bool:
    return visitor(bool{});
  case DType::I8:
    return visitor(int8_t{});
  case DType::I16:
    return visitor(int16_t{});
  case DType::I32:
    return visitor(int32_t{});
  case DType::I64:
    return visitor(int64_t{});
  case DType::U8:
    return visitor(uint8_t{});
  case DType::U16:
    return visitor(uint16_t{});
  case DType::U32:
    return visitor(uint32_t{});
  case DType::U64:
    return visitor(uint64_t{});
  case DType::F32:
    return visitor(float{});
  case DType::F64:
    break;
  }
  return visitor(double{});
}

constexpr size_t byteSize(DType dtype) {
  return visitDType(dtype, [](auto zero) { return sizeof(zero); });
}

template <typename T>
constexpr DType dtypeOf() {
  auto dtype = DType::Bool;
  while (!visitDType(dtype, [](auto zero) { return std::is_same_v<decltype(zero), std::remove_const_t<T>>; }))
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  return dtype;
}

} // namespace cofactor
