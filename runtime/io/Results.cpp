#include "runtime/io/Results.h"

#include "runtime/io/Files.h"
#include "runtime/io/Inputs.h"
#include "runtime/io/NumpyFiles.h"
#include "runtime/io/ProgressBar.h"

#include <fmt/format.h>

namespace cofactor {

void callAndWrite(const Function &function, std::span<const Tensor> inputs, const std::string &output) {
  const Signature &signature = function.signature();
  bool wantsNpy = output.ends_with(".npy");
  if (wantsNpy && signature.results.size() != 1)
    throw Error::plain(
        fmt::format("a .npy file holds one tensor, but the result has {}; write to a .npz file",
                    signature.results.size()));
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
