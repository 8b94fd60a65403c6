// The `cofactor-run` command.
#include "runtime/io/Files.h"
#include "runtime/io/Inputs.h"
#include "runtime/io/Interrupt.h"
#include "runtime/io/Results.h"
#include "runtime/io/Timing.h"

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <fmt/format.h>

namespace cofactor {
namespace {

constexpr std::string_view helpText = R"(Runs a library that `cofactor compile` wrote.

usage: cofactor-run LIB.so [INPUTS] [-o OUT.npz]   run it; print the result unless -o is given
       cofactor-run LIB.so [INPUTS] --bench        time it, and print a JSON object
       cofactor-run LIB.so --signature             print what it takes and gives

INPUTS
  --inputs all.npz      arrays by name; a tree's leaves are named by path, as in params.w
  a=a.npy               one array from a file
  a='[[1, 2], [3, 4]]'  a literal
  k=3                   a scalar

options
  --threads N           the most threads that the call uses (default: one for each CPU)
  --help, --version

The exit status is 0, 1 for a fault in the library or its inputs, or 2 for wrong usage.
)";

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Request {
  /// If not empty, it is all there is to print.
  std::string_view reply;
  std::string library, output;
  std::vector<std::string> archives, assignments;
  int threads = 0;
  bool wantsSignature = false, wantsTiming = false;
};

int threadCountOf(const std::string &word) {
  constexpr int most = 4096;
  int count = 0;
  auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), count);
  if (failure != std::errc() || end != word.data() + word.size() || count < 1 || count > most)
    throw UsageError(fmt::format("--threads takes a number from 1 to {}, but got `{}`", most, word));
  return count;
}

void addOperand(Request &request, const std::string &word) {
  size_t equals = word.find('=');
  if (request.library.empty() && (word.ends_with(".so") || equals == word.npos))
    request.library = word;
  else if (equals != word.npos && equals > 0)
    request.assignments.push_back(word);
  else
    throw UsageError(fmt::format(
        "unexpected `{}`; an input is written `name=value`, `name=file.npy` or `--inputs file.npz`", word));
}

void setOption(Request &request, const std::string &option, const std::string &value) {
  const std::string options[] = {"-o",          "--output", "--inputs", "--threads",
                                 "--signature", "--bench",  "--help",   "--version"};
  if (!std::ranges::count(options, option)) {
    std::string closest = closestName(option, options);
    throw UsageError(fmt::format("unknown option `{}`{}", option,
                                 closest.empty() ? "" : "; did you mean `" + closest + "`?"));
  }
  if (option == "--signature" || option == "--bench" || option == "--help" || option == "--version")
    throw UsageError(fmt::format("{} takes no value", option));
  if (value.empty())
    throw UsageError(fmt::format("{} needs a value", option));
  if (option == "--inputs")
    request.archives.push_back(value);
  else if (option == "--threads")
    request.threads = threadCountOf(value);
  else
    request.output = value;
}

Request parse(std::span<char *const> words) {
  Request request;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    if (word == "--help" || word == "-h")
      return {helpText};
    if (word == "--version")
      return {"cofactor-run " COFACTOR_VERSION "\n"};
    if (word == "--signature" || word == "--bench")
      (word == "--bench" ? request.wantsTiming : request.wantsSignature) = true;
    else if (!word.starts_with('-'))
      addOperand(request, word);
    else if (size_t equals = word.find('='); equals != word.npos)
      setOption(request, word.substr(0, equals), word.substr(equals + 1));
    else
      setOption(request, word, ++i < words.size() ? words[i] : "");
  }
  if (request.library.empty())
    throw UsageError("no library was given");
  if ((request.wantsSignature || request.wantsTiming) && !request.output.empty())
    throw UsageError(fmt::format("{} does not take -o", request.wantsTiming ? "--bench" : "--signature"));
  return request;
}

void run(const Request &request) {
  if (!request.reply.empty())
    return writeFileAtomically("-", request.reply);
  if (std::error_code ignored; std::filesystem::equivalent(request.library, request.output, ignored))
    throw Error::plain(fmt::format("the output would overwrite the library {}", request.library));
  Function function = Function::open(request.library);
  const Signature &signature = function.signature();
  if (request.wantsSignature)
    return writeFileAtomically("-", signature.str() + "\n");

  Inputs inputs;
  for (const std::string &path : request.archives)
    inputs.addArchive(path);
  for (const std::string &word : request.assignments)
    inputs.addAssignment(word);
  if (inputs.all().empty() && !signature.inputNames().empty())
    writeFileAtomically("-", signature.str() + "\n");
  setThreadCount(request.threads);
  if (request.wantsTiming)
    return writeFileAtomically("-", Timing(function, inputs.bind(signature)).text(true));
  callAndWrite(function, inputs.bind(signature), request.output);
}

} // namespace
} // namespace cofactor

int main(int count, char **words) {
  using namespace cofactor;
  tidyUpWhenInterrupted();
  try {
    run(parse({words + 1, words + count}));
    return 0;
  } catch (const UsageError &error) {
    std::fprintf(stderr, "error: %s\nrun `cofactor-run --help` for the usage\n", error.what());
    return 2;
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::bad_alloc &) {
    std::fprintf(stderr, "error: out of memory\n");
  }
  return 1;
}
