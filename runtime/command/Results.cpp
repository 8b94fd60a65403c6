#include "runtime/command/Results.h"

#include "runtime/command/ProgressBar.h"
#include "runtime/io/Files.h"
#include "runtime/io/NumpyFiles.h"

#include <fmt/format.h>

namespace cofactor {

std::string resultText(const Signature &signature, std::span<const Tensor> results) {
  if (signature.resultTree.kind() == TreeDef::Kind::Leaf)
    return results[0].str() + '\n';
  if (results.empty())
    return signature.resultTree.str() + '\n';
  std::vector<std::string> names = signature.resultNames();
  std::string text;
  for (size_t i = 0; i < results.size(); ++i)
    text += fmt::format("{} = {}\n", names[i], results[i].str(names[i].size() + 3));
  return text;
}

void callAndWrite(const Function &function, std::span<const Tensor> inputs, const std::string &output) {
  const Signature &signature = function.signature();
  bool wantsNpy = output.ends_with(".npy");
  if (wantsNpy && signature.results.size() != 1)
    throw Error::plain(
        fmt::format("a .npy file holds one tensor, but the result has {}; write to a .npz file",
                    signature.results.size()));
  if (!output.empty()) {
    requireWritable(output);
    requireDistinctPaths(signature.resultNames(), fmt::format("cannot write `{}`", output));
  }
  std::vector<Tensor> results =
      ProgressBar::suitsTerminal() ? function.call(inputs, ProgressBar().watched) : function.call(inputs);
  if (output.empty())
    writeFileAtomically("-", resultText(signature, results));
  else if (wantsNpy)
    writeNpy(output, results[0]);
  else
    writeNpz(output, signature.resultNames(), results);
}

} // namespace cofactor
