#include "runtime/io/Cache.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

/// Runs `work` in a child, which exits with 0 if it returns true.
template <typename Work>
pid_t spawn(Work work) {
  pid_t child = fork();
  if (child < 0)
    throw std::runtime_error("fork failed");
  if (child == 0)
    _exit(work() ? 0 : 1);
  return child;
}

int statusOf(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void writeFile(const fs::path &path, const std::string &bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

class DiskCache : public testing::Test {
protected:
  void SetUp() override { ASSERT_TRUE(mkdtemp(folder.data())); }
  void TearDown() override {
    chmod(folder.c_str(), 0700);
    fs::remove_all(folder);
  }

  uint64_t bytesOnDisk() const {
    uint64_t bytes = 0;
    for (const auto &file : fs::directory_iterator(folder))
      bytes += file.file_size();
    return bytes;
  }

  std::string folder = testing::TempDir() + "cofactor-cache-XXXXXX";
};

TEST_F(DiskCache, FindsWhatWasStoredInAPrivateFolder) {
  Cache cache(folder + "/a/b", 1000);
  EXPECT_FALSE(cache.find("ab"));
  cache.store("ab", std::string("x\n\0y", 4));
  cache.store("cd", "");
  cache.store("../ef", "outside");
  EXPECT_EQ(cache.find("ab"), std::string("x\n\0y", 4));
  EXPECT_EQ(cache.find("cd"), "");
  EXPECT_FALSE(fs::exists(folder + "/a/ef.cofcache"));
  EXPECT_EQ(fs::status(folder + "/a/b").permissions(), fs::perms::owner_all);
}

TEST_F(DiskCache, IgnoresDamagedEntries) {
  Cache cache(folder, 1000);
  cache.store("ab", "machine code");
  std::string path = folder + "/ab.cofcache", entry;
  std::getline(std::ifstream(path), entry, '\0');
  fs::copy_file(path, folder + "/cd.cofcache");
  EXPECT_FALSE(cache.find("cd"));
  for (size_t i = 0; i < entry.size(); ++i) {
    writeFile(path, entry.substr(0, i));
    EXPECT_FALSE(cache.find("ab")) << "cut at " << i;
    std::string flipped = entry;
    flipped[i] ^= 1;
    writeFile(path, flipped);
    EXPECT_FALSE(cache.find("ab")) << "flipped at " << i;
  }
  cache.store("ab", "mended");
  EXPECT_EQ(cache.find("ab"), "mended");
}

TEST_F(DiskCache, EvictsTheLeastRecentlyUsedAndNothingForeign) {
  for (const char *name : {"/notes.cofcache", "/abcd", "/notes.cofpartial"})
    writeFile(folder + name, std::string(5000, 'n'));
  Cache cache(folder, 3500);
  for (const char *key : {"a", "b", "c"})
    cache.store(key, std::string(1000, 'x'));
  EXPECT_TRUE(cache.find("a"));
  cache.store("d", std::string(1000, 'x'));
  cache.store("e", std::string(4000, 'x'));
  for (std::string key : {"a", "b", "c", "d", "e"})
    EXPECT_EQ(cache.find(key).has_value(), key != "b" && key != "e") << key;
  EXPECT_GT(bytesOnDisk(), 15000U + 3000);
  EXPECT_LE(bytesOnDisk(), 15000U + 3500);
}

TEST_F(DiskCache, CountsAndClearsPartialFiles) {
  std::string old = folder + "/a-1-1.cofpartial", recent = folder + "/b-1-1.cofpartial";
  writeFile(old, "x");
  writeFile(recent, std::string(2000, 'x'));
  fs::last_write_time(old, fs::file_time_type::clock::now() - std::chrono::hours(1));
  Cache cache(folder, 3500);
  cache.store("c", std::string(1000, 'x'));
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(recent));
  cache.store("d", std::string(1000, 'x'));
  EXPECT_FALSE(fs::exists(recent));
}

TEST_F(DiskCache, ConcurrentWritersNeverShowHalfAnEntry) {
  Cache cache(folder, 1 << 24);
  std::vector<pid_t> writers;
  for (char letter : {'p', 'q', 'r', 's'})
    writers.push_back(spawn([&] {
      for (int round = 0; round < 100; ++round) {
        cache.store("ab", std::string(50000, letter));
        std::optional<std::string> found = cache.find("ab");
        if (!found || *found != std::string(50000, (*found)[0]))
          return false;
      }
      return true;
    }));
  for (pid_t writer : writers)
    EXPECT_EQ(statusOf(writer), 0);
  EXPECT_LT(bytesOnDisk(), 51000U);
}

TEST_F(DiskCache, SurvivesKilledWriters) {
  std::string bytes(1 << 20, 'x');
  Cache cache(folder, 1 << 30);
  cache.store("ab", bytes);
  for (int round = 0; round < 20; ++round) {
    pid_t writer = spawn([&] {
      for (int i = 0; i < 100000; ++i)
        cache.store("ab", bytes);
      return true;
    });
    usleep(1000 + 300 * round);
    kill(writer, SIGKILL);
    EXPECT_TRUE(WIFSIGNALED(statusOf(writer)));
    EXPECT_TRUE(cache.find("ab") == bytes);
  }
  Cache(folder, 3 << 19).store("cd", bytes);
  EXPECT_LE(bytesOnDisk(), 3U << 19);
  EXPECT_TRUE(cache.find("cd") == bytes);
}

TEST_F(DiskCache, ReadsAFolderThatItCannotWrite) {
  // Permissions do not bind root.
  constexpr uid_t nobody = 65534;
  bool isRoot = geteuid() == 0;
  if (isRoot && chown(folder.c_str(), nobody, nobody) != 0)
    GTEST_SKIP() << "there is no user but root";
  Cache cache(folder, 1000);
  if (isRoot) {
    cache.store("ef", "in another user's folder");
    EXPECT_TRUE(fs::is_empty(folder));
  }
  pid_t child = spawn([&] {
    if (isRoot && setuid(nobody) != 0)
      return false;
    cache.store("ab", "old");
    chmod(folder.c_str(), 0500);
    cache.store("cd", "new");
    return cache.find("ab") == "old" && !cache.find("cd");
  });
  EXPECT_EQ(statusOf(child), 0);
}

TEST_F(DiskCache, DistrustsWhatOthersCanWrite) {
  Cache cache(folder, 1000);
  cache.store("ab", "code");
  for (mode_t mode : {0770, 0707}) {
    chmod(folder.c_str(), mode);
    EXPECT_FALSE(cache.find("ab"));
    cache.store("cd", "code");
  }
  chmod(folder.c_str(), 0755);
  EXPECT_TRUE(cache.find("ab"));
  EXPECT_FALSE(cache.find("cd"));
  chmod((folder + "/ab.cofcache").c_str(), 0666);
  EXPECT_FALSE(cache.find("ab"));
}

TEST_F(DiskCache, FollowsTheEnvironment) {
  auto storeWith = [&](const char *name, const std::string &value, const char *size = "nonsense") {
    return statusOf(spawn([&] {
             unsetenv("COFACTOR_CACHE");
             unsetenv("XDG_CACHE_HOME");
             setenv("HOME", folder.c_str(), 1);
             setenv("COFACTOR_CACHE_SIZE", size, 1);
             setenv(name, value.c_str(), 1);
             std::optional<Cache> cache = Cache::fromEnvironment();
             if (cache)
               cache->store("ab", std::string(2000, 'x'));
             return cache && cache->find("ab");
           })) == 0;
  };
  for (const char *off : {"off", "0", ""})
    EXPECT_FALSE(storeWith("COFACTOR_CACHE", off));
  EXPECT_FALSE(storeWith("COFACTOR_CACHE", folder + "/chosen", "1K"));
  EXPECT_TRUE(storeWith("COFACTOR_CACHE", folder + "/chosen", "2K"));
  EXPECT_TRUE(storeWith("XDG_CACHE_HOME", folder + "/xdg", "1M"));
  EXPECT_TRUE(storeWith("HOME", folder));
  for (const char *place : {"/chosen", "/xdg/cofactor", "/.cache/cofactor"})
    EXPECT_TRUE(fs::exists(folder + place + "/ab.cofcache")) << place;
}

} // namespace
} // namespace cofactor
