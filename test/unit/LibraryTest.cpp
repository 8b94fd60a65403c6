// Compiled libraries: their descriptions, their headers, and loading them.
#include "runtime/io/Files.h"
#include "runtime/library/Description.h"
#include "runtime/library/SharedObject.h"
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleFunctions.h"

#include <dlfcn.h>
#include <filesystem>
#include <fmt/format.h>
#include <fstream>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

/// Runs in a folder of its own.
class Library : public testing::Test {
protected:
  Library() {
    std::string name = testing::TempDir() + "cofactor-XXXXXX";
    fs::current_path(folder = mkdtemp(name.data()));
  }
  ~Library() override {
    fs::current_path(start);
    fs::remove_all(folder);
  }

  static int compile(std::string_view arguments) {
    std::string command =
        fmt::format("'{}' -std=c99 -pedantic -Wall -Wextra -Werror -fPIC -I'{}/runtime/include' {}",
                    COFACTOR_C_COMPILER, COFACTOR_SOURCE_FOLDER, arguments);
    return std::system(command.c_str()); // NOLINT(bugprone-command-processor)
  }
  static void buildScale(std::string_view flags) {
    ASSERT_EQ(compile(fmt::format("'{}/test/unit/Inputs/scale.c' {}", COFACTOR_SOURCE_FOLDER, flags)), 0);
  }
  static double factorOf(const Function &scale) {
    return scale({Tensor::of<double>({1}, {1})})[0].data<double>()[0];
  }

  fs::path start = fs::current_path(), folder;
};

Function linked(const LibraryDescription &description, int64_t version = 1, int64_t abi = 1,
                char last = 'R') {
  std::string text = description.serialize();
  return Function::fromLibrary(
      {{'C', 'O', 'F', 'A', 'C', 'T', 'O', last}, version, abi, text.c_str(), affine});
}

TEST_F(Library, DescriptionsParseBackAndNoPartOfOneDoes) {
  LibraryDescription description{affineSignature(), "cuda", "znver4", {"avx2", "sse4.1"}};
  description.signature.parameters[1].site = "f.cof:1:2: error: {0}\nleaf 3:f64\n  ^";
  std::string text = description.serialize();
  LibraryDescription parsed = LibraryDescription::parse(text);
  EXPECT_EQ(parsed.signature.str(), description.signature.str());
  EXPECT_EQ(parsed.signature.parameters[1].site, description.signature.parameters[1].site);
  EXPECT_EQ(std::tie(parsed.target, parsed.cpu, parsed.features),
            std::tie(description.target, description.cpu, description.features));
  for (size_t length = 0; length < text.size(); ++length)
    EXPECT_ERROR(LibraryDescription::parse(text.substr(0, length)), "damaged");
  EXPECT_ERROR(LibraryDescription::parse(text + "x"), "text follows its end");
}

TEST_F(Library, AReplacedFileGivesNewCodeAndTheOldKeepsWorking) {
  buildScale("-shared -o libm.so.6");
  buildScale("-shared -DFACTOR=3 -o triple.so");
  Function twice = Function::open("libm.so.6");
  std::ofstream("libm.so.6") << readFile("triple.so");
  EXPECT_EQ(factorOf(Function::open("libm.so.6")), 3);
  EXPECT_EQ(factorOf(twice), 2);
}

TEST_F(Library, TheLastCopyUnloadsTheCode) {
  auto isMapped = [] { return readFile("/proc/self/maps").find("cofactor-library") != std::string::npos; };
  buildScale("-shared -o scale.so");
  std::optional<Function> first = Function::open("scale.so"), copy = first;
  first.reset();
  EXPECT_TRUE(isMapped());
  copy.reset();
  EXPECT_FALSE(isMapped());
}

TEST_F(Library, OtherFilesAreRefused) {
  EXPECT_ERROR(Function::open("none.so"), "`none.so`: No such file");
  EXPECT_ERROR(Function::open("."), "Is a directory");
  writeFileAtomically("text.so", "def main(): pass");
  EXPECT_ERROR(Function::open("text.so"), "it is not a compiled library");
  buildScale("-c -o scale.o");
  EXPECT_ERROR(Function::open("scale.o"), "it is an object file");
  buildScale("-shared -DSYMBOL=other -o other.so");
  EXPECT_ERROR(Function::open("other.so"), "no symbol `cof_library`");
  std::string image = readFile("other.so");
  for (size_t length = 10; length < image.size(); length += 997) {
    std::ofstream("short.so") << image.substr(0, length);
    EXPECT_ERROR(Function::open("short.so"), "truncated");
  }
  image[18] ^= 1;
  writeFileAtomically("alien.so", image);
  EXPECT_ERROR(Function::open("alien.so"), "another architecture");
}

TEST_F(Library, OtherVersionsTargetsAndCpusAreRefused) {
  LibraryDescription description{affineSignature(), "cpu", "future", {"sse2", "sse3", "fast-gather", "aes"}};
  EXPECT_EQ(errorOf([&] { linked(description); }), "");
  EXPECT_ERROR(linked(description, 2), "a newer Cofactor compiled it: its format version is 2");
  EXPECT_ERROR(linked(description, 1, 99), "its ABI version is 99");
  EXPECT_ERROR(linked(description, 0), "damaged");
  EXPECT_ERROR(linked(description, 1, 1, 'Y'), "not compiled by Cofactor");
  EXPECT_ERROR(linked({affineSignature(), "tpu"}), "the target `tpu`");
  EXPECT_ERROR(linked({.signature = affineSignature(), .routines = {"gemm", "teleport"}}),
               "it calls the library routine `teleport`, which this runtime lacks");
  setenv("COFACTOR_DISABLE_CPU_FEATURES", "sse3,sse2", 1);
  EXPECT_ERROR(linked(description),
               "`future`, and this one lacks sse2, sse3; compile it again with an older `--cpu`");
  unsetenv("COFACTOR_DISABLE_CPU_FEATURES");
#if defined(__x86_64__)
  auto lacks = [](const char *name) {
    return !errorOf([&] { linked({affineSignature(), "cpu", "", {name}}); }).empty();
  };
  EXPECT_EQ(lacks("avx2"), !__builtin_cpu_supports("avx2"));
  EXPECT_EQ(lacks("avx512vl"), !__builtin_cpu_supports("avx512vl"));
  EXPECT_EQ(lacks("xop"), !__builtin_cpu_supports("xop"));
#endif
}

TEST_F(Library, AHeaderCallsTheFunctionFromC) {
  writeFileAtomically("scale.h",
                      headerFor({"scale", {{"x", {}, {{f64, {"n"}}}}}, {}, {{f64, {"n"}}}}, "scale"));
  writeFileAtomically("host.c", R"(#include "scale.h"
    double host(void) {
      double x[] = {1, 2, 3}, out[3];
      cof_function_t *function;
      if (scale_load(&function) || scale_call(function, 3, x, out))
        return -1;
      cof_function_release(function);
      return out[2];
    }
)");
  buildScale("-shared -DSYMBOL=scale_library host.c -o host.so");
  std::shared_ptr<void> host = loadSharedObject("host.so");
  EXPECT_EQ(reinterpret_cast<double (*)()>(dlsym(host.get(), "host"))(), 6);
}

TEST_F(Library, AnyNamesMakeAValidHeader) {
  TreeDef keys = TreeDef::dict({"a b", "a_b", "*/ oops /*", "é\\"}, {{}, {}, {}, {}});
  Signature signature{"*/\n#error ?"
                      "?/",
                      {{"int", keys, {{boolean, {"int"}}, {u8, {"_", "2*int"}}, {f32, {}}, {i64, {"é"}}}}},
                      TreeDef::dict({"library", "call"}, {{}, {}}),
                      {{f64, {"int//2"}}, {f64, {}}}};
  std::string text = headerFor(signature, "out") + headerFor({"none", {}, TreeDef::none(), {}}, "none");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "const uint8_t *in_int_a_b_2", text);
  signature.results[0].dims = {"_"};
  std::string undecided = headerFor(signature, "open");
  EXPECT_EQ(undecided.find("open_call"), std::string::npos);
  writeFileAtomically("odd.h", text + undecided);
  writeFileAtomically("odd.c", "#include \"odd.h\"\n");
  EXPECT_EQ(compile("-fsyntax-only odd.c"), 0);
  EXPECT_EQ(compile("-fsyntax-only -x c++ -std=c++11 odd.c"), 0);
  EXPECT_ERROR(headerFor(signature, "a-b"), "not a C identifier");
}

} // namespace
} // namespace cofactor
