// Files that NumPy wrote, whole and damaged, and the files that we write.
#include "runtime/io/NumpyFiles.h"
#include "runtime/io/Files.h"
#include "test/unit/ErrorOf.h"

#include <filesystem>
#include <numeric>
#include <sys/stat.h>
#include <thread>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

class NumpyFiles : public testing::Test {
protected:
  NumpyFiles() { fs::create_directories(folder); }
  ~NumpyFiles() override { fs::remove_all(folder); }

  static std::string sample(const std::string &name) { return COFACTOR_SAMPLE_FOLDER "/" + name; }

  static bool holdsCounts(const Tensor &tensor) {
    std::vector<int64_t> counts(24);
    std::iota(counts.begin(), counts.end(), 0);
    return tensor.convert(DType::I64).value_or(Tensor()).str() == Tensor::of(counts, {2, 3, 4}).str();
  }

  static std::string describe(const std::vector<NamedTensor> &tensors) {
    std::string text;
    for (const auto &[name, tensor] : tensors)
      text += name + ": " + tensor.typeText() + " " + tensor.str() + "\n";
    return text;
  }

  fs::path folder = fs::temp_directory_path() / ("cofactor-test-" + std::to_string(getpid()));
  std::string scratch = folder / "scratch";
};

TEST_F(NumpyFiles, ReadsEveryLayout) {
  for (const char *name : {"stored.npz", "deflated.npz", "zip64.npz", "streamed.npz"}) {
    std::vector<NamedTensor> tensors = readNpz(sample(name));
    ASSERT_EQ(tensors.size(), 6U);
    for (size_t i = 0; i < 4; ++i)
      EXPECT_TRUE(holdsCounts(tensors[i].tensor)) << name << " " << tensors[i].name;
    EXPECT_EQ(describe({tensors[4], tensors[5]}), "scalar: bool True\nempty: u32[0, 3] []\n");
  }
  for (const char *name : {"version1.npy", "version2.npy", "version3.npy"})
    EXPECT_TRUE(holdsCounts(readNpy(sample(name)))) << name;
}

TEST_F(NumpyFiles, RefusesWhatIsNotATensor) {
  EXPECT_ERROR(readNpy(sample("pickled.npy")), "pickled");
  EXPECT_ERROR(readNpy(sample("complex.npy")), "complex numbers");
  EXPECT_ERROR(readNpy(sample("records.npy")), "holds records");
  EXPECT_ERROR(readNpy(sample("stored.npz")), "not in NumPy's .npy format");
  EXPECT_ERROR(readNpz(sample("version1.npy")), "not an .npz");
  EXPECT_ERROR(readNpy(scratch), "No such file");
  EXPECT_ERROR(readNpy(folder), "Is a directory");
}

TEST_F(NumpyFiles, AHeaderCannotAskForMoreThanTheFileHolds) {
  std::string bytes = readFile(sample("version1.npy"));
  writeFileAtomically(scratch, bytes.replace(bytes.find("(2, 3, 4)"), 22, "(99999999999, 99999),}"));
  EXPECT_ERROR(readNpy(scratch), "truncated");
}

TEST_F(NumpyFiles, DamageIsReportedOrHarmless) {
  for (const char *name : {"stored.npz", "deflated.npz", "zip64.npz"}) {
    std::string bytes = readFile(sample(name)), original = describe(readNpz(sample(name)));
    for (size_t at = 0; at < bytes.size(); ++at) {
      std::string changed = bytes, text;
      changed[at] = static_cast<char>(changed[at] ^ 0x55);
      fs::remove(scratch);
      writeFileAtomically(scratch, changed);
      std::string error = errorOf([&] { text = describe(readNpz(scratch)); });
      ASSERT_TRUE(!error.empty() || text == original) << name << " at " << at;
      fs::resize_file(scratch, at);
      ASSERT_NE(errorOf([&] { readNpz(scratch); }), "") << name << " cut at " << at;
    }
  }
}

TEST_F(NumpyFiles, WritesWhatNumPyWould) {
  writeNpy(scratch, readNpy(sample("version1.npy")));
  EXPECT_EQ(readFile(scratch), readFile(sample("version1.npy")));
  std::vector<std::string> names = {"out.μ", "out.1"};
  writeNpz(scratch, names, {{Tensor::scalar(2.5F), Tensor()}});
  EXPECT_EQ(describe(readNpz(scratch)), "out.μ: f32 2.5\nout.1: f64[0] []\n");
}

TEST_F(NumpyFiles, AnArchiveIsTheSameInAPipeAndMayBeEmpty) {
  std::vector<std::string> names = {"large"};
  std::vector<double> values(100'000);
  std::iota(values.begin(), values.end(), 0);
  std::vector<Tensor> tensors = {Tensor::of(values, {std::ssize(values)})};
  writeNpz(folder / "file", names, tensors);
  EXPECT_TRUE(std::ranges::equal(std::span(readNpz(folder / "file")[0].tensor.data<double>(), values.size()),
                                 values));
  ASSERT_EQ(mkfifo(scratch.c_str(), 0600), 0);
  std::thread writer([&] { writeNpz(scratch, names, tensors); });
  EXPECT_TRUE(readFile(scratch) == readFile(folder / "file"));
  writer.join();
  EXPECT_ERROR(writeNpz("/dev/full", names, tensors), "No space left on device");
  writeNpz(folder / "file", {}, {});
  EXPECT_TRUE(readNpz(folder / "file").empty());
}

TEST_F(NumpyFiles, AWrongChecksumNamesItsArray) {
  std::string bytes = readFile(sample("stored.npz"));
  bytes[bytes.find("NUMPY") + 150] ^= 1;
  writeFileAtomically(scratch, bytes);
  EXPECT_ERROR(readNpz(scratch), "`plain.npy` is damaged: its checksum is wrong");
}

TEST_F(NumpyFiles, WritingKeepsLinksAndLeavesNothingBehind) {
  fs::create_symlink("scratch", folder / "link");
  writeFileAtomically(folder / "link", "text");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(readFile(scratch), "text");
  EXPECT_ERROR(writeFileAtomically(folder / "absent/file", "text"), "cannot write");
  EXPECT_ERROR(writeFileAtomically(folder, "text"), "Is a directory");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

TEST_F(NumpyFiles, APipeIsWrittenToAndNotReplaced) {
  ASSERT_EQ(mkfifo(scratch.c_str(), 0600), 0);
  std::thread writer([&] { writeFileAtomically(scratch, "text"); });
  EXPECT_EQ(readFile(scratch), "text");
  writer.join();
  EXPECT_TRUE(fs::is_fifo(scratch));
}

} // namespace
} // namespace cofactor
