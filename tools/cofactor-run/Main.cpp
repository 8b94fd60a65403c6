// The `cofactor-run` command.
#include "runtime/command/Inputs.h"
#include "runtime/command/Results.h"
#include "runtime/command/Timing.h"
#include "runtime/command/Usage.h"
#include "runtime/io/Files.h"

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
  -o, --output OUT      the file to write; - is standard output
  --threads N           the most threads that the call uses (default: one for each CPU)
  --help, --version

The exit status is 0, 1 for a fault in the library or its inputs, or 2 for wrong usage.
)";

struct Request {
  /// If not empty, it is all there is to print.
  std::string_view reply;
  std::string library, output;
  InputWords inputs;
  int threads = 0;
  bool wantsSignature = false, wantsTiming = false;
};

void addOperand(Request &request, const std::string &word) {
  size_t equals = word.find('=');
  if (request.library.empty() && (word.ends_with(".so") || equals == word.npos))
    request.library = word;
  else
    request.inputs.addOperand(word);
}

void setOption(Request &request, const std::string &option, const std::string &value) {
  oneOf(option, "option",
        {"-o", "--output", "--inputs", "--threads", "--signature", "--bench", "--help", "--version"});
  if (option == "--signature" || option == "--bench" || option == "--help" || option == "--version")
    throw UsageError(fmt::format("{} takes no value", option));
  if (value.empty())
    throw UsageError(fmt::format("{} needs a value", option));
  if (option == "--inputs")
    request.inputs.archives.push_back(value);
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

  Inputs inputs = request.inputs.read();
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
  return exitStatusOf("cofactor-run", [&] { run(parse({words + 1, words + count})); });
}
