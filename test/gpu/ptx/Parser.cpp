// From the text of a PTX module to its functions.
#include "test/gpu/ptx/Program.h"

#include <charconv>
#include <fmt/format.h>
#include <optional>
#include <unordered_map>
#include <utility>

namespace cofactor::ptx {
namespace {

using Word = std::string_view;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isInWord(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || Word("_$%.-").find(c) != Word::npos;
}
size_t alignedTo(size_t offset, size_t alignment) { return (offset + alignment - 1) / alignment * alignment; }

/// Words, and single characters of punctuation.
class Tokens {
public:
  explicit Tokens(Word text) : rest(text) { take(); }

  /// Empty at the end.
  Word peek() const { return ahead; }
  Word last() const { return taken; }
  Word take() {
    for (skip(rest.find_first_not_of(" \t\n")); rest.starts_with("//"); skip(rest.find_first_not_of(" \t\n")))
      skip(rest.find('\n'));
    size_t length = std::ranges::find_if_not(rest, isInWord) - rest.begin();
    taken = std::exchange(ahead, rest.substr(0, std::max<size_t>(length, 1)));
    skip(ahead.size());
    return taken;
  }
  bool accept(Word word) { return ahead == word && (take(), true); }
  /// Whether a list goes on, or else takes the word that ends it.
  bool continuesUntil(Word end) {
    accept(",");
    if (ahead.empty())
      throw Fault(fmt::format("a `{}` is missing", end));
    return !accept(end);
  }
  void expect(Word word) {
    if (!accept(word))
      throw Fault(fmt::format("expected `{}`, but got `{}`", word, ahead));
  }

private:
  void skip(size_t count) { rest.remove_prefix(std::min(count, rest.size())); }

  Word rest, ahead, taken;
};

/// Floats are written as their bits, after `0f` or `0d`.
uint64_t literal(Word word) {
  bool isNegative = word.starts_with('-'),
       isHexadecimal = word.size() > 2 && word[0] == '0' && !isDigit(word[1]);
  Word digits = word.substr(isHexadecimal ? 2 : isNegative);
  uint64_t value = 0;
  auto [end, problem] = std::from_chars(digits.begin(), digits.end(), value, isHexadecimal ? 16 : 10);
  if (problem != std::errc() || (end != digits.end() && *end != 'U'))
    throw Fault(fmt::format("`{}` is not a number", word));
  return isNegative ? -value : value;
}

std::optional<Type> typeNamed(Word name) {
  if (name == "pred")
    return Type{'b', 1};
  if (name.size() < 2 || Word("bsuf").find(name[0]) == Word::npos ||
      !std::ranges::all_of(name.substr(1), isDigit))
    return std::nullopt;
  return Type{name[0], static_cast<uint8_t>(literal(name.substr(1)))};
}

void addSuffix(Instruction &in, Word suffix) {
  // These change nothing where threads run one at a time.
  static constexpr Word ignored[] = {"uni", "sync", "aligned", "idx", "v2",      "v4",      "v8",
                                     "nc",  "cta",  "gpu",     "sys", "relaxed", "volatile"};
  if (auto *found = std::ranges::find(modifierNames, suffix); found != modifierNames.end())
    in.modifiers |= uint64_t{1} << (found - modifierNames.begin());
  else if (std::optional<Type> type = typeNamed(suffix))
    (in.type.kind ? in.source : in.type) = *type;
  else if (std::ranges::find(ignored, suffix) == std::end(ignored))
    throw Fault(fmt::format("the modifier `.{}` is not implemented", suffix));
}

struct Declaration {
  Word name;
  size_t bytes = 0, alignment = 0;
  bool isShared = false;
  std::vector<std::byte> initial;
};

/// Such as `.shared .align 8 .b8 name[64]`.
Declaration parseDeclaration(Tokens &tokens) {
  Declaration declared;
  size_t elementBytes = 0;
  bool isPointer = false;
  while (tokens.peek().starts_with('.')) {
    Word word = tokens.take();
    isPointer |= word == ".ptr";
    declared.isShared |= word == ".shared";
    if (word == ".align")
      declared.alignment = literal(tokens.take());
    else if (std::optional<Type> type = typeNamed(word.substr(1)))
      elementBytes = type->bytes();
  }
  declared.name = tokens.take();
  if (elementBytes == 0)
    throw Fault(fmt::format("`{}` has no type", declared.name));
  // The alignment of a pointer parameter is that of what it points to.
  declared.alignment = isPointer || !declared.alignment ? elementBytes : declared.alignment;
  declared.bytes = elementBytes;
  if (tokens.accept("[")) {
    declared.bytes *= tokens.peek() == "]" ? 0 : literal(tokens.take());
    tokens.expect("]");
  }
  if (tokens.accept("="))
    for (tokens.expect("{"); tokens.continuesUntil("}");)
      for (uint64_t value = literal(tokens.take()), i = 0; i < elementBytes; ++i)
        declared.initial.push_back(static_cast<std::byte>(value >> 8 * i));
  return declared;
}

/// What a module declares outside its functions.
struct Scope {
  std::map<Word, Function> &functions;
  std::map<Word, uint64_t> globals;
  std::map<Word, Declaration> shared;
};

class FunctionParser {
public:
  FunctionParser(Tokens &tokens, Scope &module) : tokens(tokens), module(module) {}

  /// From after `.entry` or `.func`.
  void parse() {
    function.results = parseParameters();
    function.name = tokens.take();
    function.parameters = parseParameters();
    while (tokens.peek().starts_with('.'))
      if (tokens.take() == ".maxntid")
        function.maxThreads = static_cast<int>(literal(tokens.take()));
    if (!tokens.accept(";")) {
      tokens.expect("{");
      parseBlock();
      link();
    }
    module.functions[function.name] = std::move(function);
  }

private:
  Register addRegister(uint64_t initial) {
    function.registers.push_back(initial);
    return function.registers.size() - 1;
  }

  /// Each variable gets no more alignment than it asks for, so that code which assumes more fails.
  static size_t place(const Declaration &declared, size_t &used) {
    size_t offset = alignedTo(used, 2 * declared.alignment) + declared.alignment;
    used = offset + declared.bytes;
    return offset;
  }

  Variable addLocal(const Declaration &declared) {
    Variable variable{place(declared, function.localBytes), declared.bytes};
    function.frameAddresses.push_back(names[declared.name] = addRegister(variable.offset));
    return variable;
  }

  /// One without a size starts the dynamic shared memory.
  Register addShared(const Declaration &declared) {
    size_t offset = declared.bytes ? place(declared, function.sharedBytes) : function.sharedBytes;
    return names[declared.name] = addRegister(offset);
  }

  std::vector<Variable> parseParameters() {
    std::vector<Variable> variables;
    if (tokens.accept("("))
      while (tokens.continuesUntil(")"))
        variables.push_back(addLocal(parseDeclaration(tokens)));
    return variables;
  }

  void parseBlock() {
    while (tokens.continuesUntil("}")) {
      Word first = tokens.peek();
      if (tokens.accept("{")) {
        parseBlock();
      } else if (first == ".reg" || first == ".pragma") {
        while (tokens.continuesUntil(";"))
          tokens.take();
      } else if (first.starts_with('.')) {
        Declaration declared = parseDeclaration(tokens);
        declared.isShared ? (void)addShared(declared) : (void)addLocal(declared);
        tokens.expect(";");
      } else if (tokens.take(); !tokens.accept(":")) {
        parseInstruction(first);
      } else if (tokens.accept(".branchtargets")) {
        while (tokens.continuesUntil(";"))
          tables[first].push_back(tokens.take());
      } else {
        labels[first] = function.code.size();
      }
    }
  }

  /// A name that is not declared otherwise is a register, which starts with all its bits set.
  Register registerOf(Word word) {
    if (auto known = names.find(word); known != names.end())
      return known->second;
    if (auto shared = module.shared.find(word); shared != module.shared.end())
      return addShared(shared->second);
    bool isLiteral = isDigit(word[0]) || word[0] == '-';
    if (!isInWord(word[0]) || (!isLiteral && word.find('.') != Word::npos))
      throw Fault(fmt::format("the operand `{}` is not implemented", word));
    auto global = module.globals.find(word);
    return names[word] = addRegister(isLiteral                        ? literal(word)
                                     : global != module.globals.end() ? global->second
                                                                      : -1);
  }

  void addOperand(Instruction &in) {
    if (in.operandCount == in.operands.size())
      throw Fault("an instruction has too many operands");
    in.operands[in.operandCount++] = registerOf(tokens.take());
  }

  void parseOperand(Instruction &in, Word opcode) {
    if (tokens.accept("{")) {
      for (in.vectorStart = in.operandCount; tokens.continuesUntil("}");)
        addOperand(in);
      in.vectorLength = in.operandCount - in.vectorStart;
    } else if (tokens.accept("(")) {
      while (tokens.continuesUntil(")"))
        addOperand(in);
    } else if (tokens.accept("[")) {
      addOperand(in);
      in.offset = tokens.accept("+") ? static_cast<int64_t>(literal(tokens.take())) : 0;
      tokens.expect("]");
    } else if (opcode == "call") {
      // The entry is filled in when the definition comes.
      in.callee = &module.functions[tokens.take()];
    } else if (opcode == "bra" || (opcode == "brx" && in.operandCount == 1)) {
      branches.emplace_back(function.code.size(), tokens.take());
    } else {
      addOperand(in);
    }
  }

  void parseInstruction(Word first) {
    Instruction in;
    Word mnemonic = first;
    if (first == "@") {
      in.skipsIf = tokens.accept("!");
      in.guard = registerOf(tokens.take());
      mnemonic = tokens.take();
    }
    Word opcode = mnemonic.substr(0, mnemonic.find('.'));
    for (size_t dot = opcode.size(), end; dot < mnemonic.size(); dot = end) {
      end = std::min(mnemonic.find('.', dot + 1), mnemonic.size());
      addSuffix(in, mnemonic.substr(dot + 1, end - dot - 1));
    }
    while (tokens.continuesUntil(";"))
      parseOperand(in, opcode);
    in.text = {first.begin(), tokens.last().begin()};
    for (auto family : {accessOf, controlOf, arithmeticOf})
      in.execute = in.execute ? in.execute : family(opcode, in);
    if (!in.execute)
      throw Fault(fmt::format("`{}` is not implemented", in.text));
    function.code.push_back(std::move(in));
  }

  void link() {
    // A thread that runs past the last instruction meets this.
    function.code.push_back({.execute = controlOf("trap", {}), .text = "}"});
    for (auto [position, name] : branches)
      for (Word label : tables.contains(name) ? tables[name] : std::vector{name}) {
        if (!labels.contains(label))
          throw Fault(fmt::format("there is no label `{}`", label));
        function.code[position].targets.push_back(labels[label]);
      }
  }

  Tokens &tokens;
  Scope &module;
  Function function;
  std::unordered_map<Word, Register> names = {{"_", Discarded},
                                              {"%tid.x", ThreadIndex},
                                              {"%ntid.x", ThreadCount},
                                              {"%ctaid.x", BlockIndex},
                                              {"%nctaid.x", BlockCount}};
  std::map<Word, size_t> labels;
  std::map<Word, std::vector<Word>> tables;
  /// The position of each branch, and its label or table.
  std::vector<std::pair<size_t, Word>> branches;
};

} // namespace

Module::Module(std::string source, Memory &memory) : text(std::move(source)), memory(memory) {
  Tokens tokens(text);
  Scope scope{functions};
  while (!tokens.peek().empty()) {
    if (tokens.accept(".version") || tokens.accept(".target") || tokens.accept(".address_size")) {
      tokens.take();
    } else if (tokens.accept(".entry") || tokens.accept(".func")) {
      FunctionParser(tokens, scope).parse();
    } else if (!tokens.accept(".visible")) {
      Declaration declared = parseDeclaration(tokens);
      tokens.expect(";");
      if (declared.isShared) {
        scope.shared[declared.name] = declared;
        continue;
      }
      uint64_t address = scope.globals[declared.name] = globals.emplace_back(memory.allocate(declared.bytes));
      declared.initial.resize(declared.bytes);
      std::ranges::copy(declared.initial, memory.find(address, declared.bytes));
    }
  }
}

Module::~Module() {
  for (uint64_t address : globals)
    memory.release(address);
}

} // namespace cofactor::ptx
