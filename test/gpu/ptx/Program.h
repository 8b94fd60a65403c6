// A PTX module in the form that the interpreter runs. It covers the instructions that LLVM and libdevice give
// our kernels, and refuses any other when the module is parsed.
#pragma once

#include "test/gpu/ptx/Memory.h"

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cofactor::ptx {

/// PTX that cannot be parsed, or a kernel that does what PTX forbids.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Type {
  /// `b`, `s`, `u` or `f`, as in `.s32`. A predicate is one bit of kind `b`.
  char kind = 0;
  uint8_t bits = 0;

  bool isFloat() const { return kind == 'f'; }
  bool isSigned() const { return kind == 's'; }
  size_t bytes() const { return bits / 8; }
  /// The low bits of `value`, with their sign or with zeros above them.
  uint64_t extended(uint64_t value) const {
    int spare = 64 - bits;
    return isSigned() ? static_cast<int64_t>(value << spare) >> spare : value << spare >> spare;
  }
};

/// The suffixes of an opcode that change its result, other than types.
inline constexpr auto modifierNames = std::to_array<std::string_view>(
    {"rn",     "rz",    "rm",    "rp",  "rni",  "rzi", "rmi",  "rpi",   "ftz", "sat",
     "approx", "NaN",   "lo",    "hi",  "wide", "cc",  "eq",   "ne",    "lt",  "le",
     "gt",     "ge",    "ls",    "hs",  "equ",  "neu", "ltu",  "leu",   "gtu", "geu",
     "num",    "nan",   "add",   "max", "min",  "cas", "and",  "or",    "xor", "global",
     "shared", "local", "param", "to",  "l",    "r",   "wrap", "clamp", "bfly"});

/// A modifier by its name. One that is misspelt does not compile.
struct Modifier {
  consteval Modifier(const char *name) {
    while (modifierNames.at(index) != name)
      ++index;
  }
  size_t index = 0;
};

/// An index into a frame's registers. Literals and the addresses of variables have registers too, so that
/// every operand is read in the same way.
using Register = uint32_t;
/// The registers that every frame starts with.
enum : Register { Zero, Discarded, ThreadIndex, ThreadCount, BlockIndex, BlockCount, ReservedRegisters };

struct Function;
struct Instruction;
struct Thread;
using Semantics = void (*)(Thread &, const Instruction &);

struct Instruction {
  bool has(Modifier modifier) const { return modifiers >> modifier.index & 1; }

  Semantics execute = nullptr;
  /// The instruction is skipped if the low bit of `guard` equals `skipsIf`.
  Register guard = Zero;
  bool skipsIf = true;
  /// `cvt` has a second type, that of its source.
  Type type, source;
  /// The position and length of the operand in braces, whose elements stand in its place in `operands`.
  uint8_t vectorStart = 0, vectorLength = 1;
  uint8_t operandCount = 0;
  /// Those past the count are Zero.
  std::array<Register, 9> operands{};
  uint64_t modifiers = 0;
  /// What an operand in brackets adds to its address.
  int64_t offset = 0;
  /// The positions that a branch chooses from.
  std::vector<size_t> targets;
  /// A call's operands are the addresses of its result, if any, and of its arguments.
  const Function *callee = nullptr;
  std::string_view text;
};

/// A place in a frame's local memory.
struct Variable {
  size_t offset, bytes;
};

struct Function {
  std::string_view name;
  std::vector<Instruction> code;
  /// What the registers hold on entry. Those in `frameAddresses` count from the frame's local memory.
  std::vector<uint64_t> registers = std::vector<uint64_t>(ReservedRegisters);
  std::vector<Register> frameAddresses;
  std::vector<Variable> results, parameters;
  size_t localBytes = 0, sharedBytes = 0;
  int maxThreads = 1024;
};

class Module {
public:
  /// Puts the global variables in `memory`. Throws Fault.
  Module(std::string text, Memory &memory);
  Module(const Module &) = delete;
  ~Module();

  std::map<std::string_view, Function> functions;

private:
  /// Names and instructions point into it.
  std::string text;
  Memory &memory;
  std::vector<uint64_t> globals;
};

/// Each is null if the opcode is of another family, or has a form that is not implemented.
Semantics arithmeticOf(std::string_view opcode, const Instruction &instruction);
Semantics accessOf(std::string_view opcode, const Instruction &instruction);
Semantics controlOf(std::string_view opcode, const Instruction &instruction);

} // namespace cofactor::ptx
