#include "runtime/linalg/Blas.h"

#include "runtime/Room.h"

#include <atomic>
#include <climits>
#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <fmt/format.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <tuple>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

/// The folder of the program or the shared library that this code is linked into.
const fs::path &ownFolder() {
  static const fs::path folder = [] {
    Dl_info symbol;
    link_map *module = nullptr;
    dladdr1(reinterpret_cast<void *>(&ownFolder), &symbol, reinterpret_cast<void **>(&module),
            RTLD_DL_LINKMAP);
    std::error_code ignored;
    return fs::canonical(module && *module->l_name ? module->l_name : "/proc/self/exe", ignored)
        .parent_path();
  }();
  return folder;
}

/// A library's name may be relative, so it is resolved before the host can change its directory.
[[gnu::constructor]] void findOwnFolder() { ownFolder(); }

/// If the build chose the system's BLAS, COFACTOR_BLAS_LIBRARY is an absolute path, and the operator `/` then
/// returns it unchanged.
fs::path blasPath() {
  if (const char *chosen = std::getenv("COFACTOR_BLAS"); chosen && *chosen)
    return chosen;
  std::error_code ignored;
  fs::path beside = ownFolder() / "cofactor" / COFACTOR_BLAS_LIBRARY;
  return fs::exists(beside, ignored) ? beside
                                     : ownFolder().parent_path() / "lib/cofactor" / COFACTOR_BLAS_LIBRARY;
}

/// As it loads, OpenBLAS starts a spinning thread with a 32 MB buffer for each CPU that the loading thread
/// may use. Narrowing that for a moment prevents it; setting its environment variable would race with the
/// host.
void *openWithoutThreads(const char *path) {
  cpu_set_t allowed, current;
  CPU_ZERO(&current);
  CPU_SET(std::max(sched_getcpu(), 0), &current);
  bool narrowed = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                  sched_setaffinity(0, sizeof current, &current) == 0;
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (narrowed)
    sched_setaffinity(0, sizeof allowed, &allowed);
  return handle;
}

std::atomic<int> threadsInBlas = 0;

class Library {
public:
  Library() {
    handle = openWithoutThreads(blasPath().c_str());
    if (!handle) {
      problem = dlerror();
      return;
    }
    pthread_atfork(nullptr, nullptr, [] { threadsInBlas = 0; });
    bind(std::get<Blas<float>>(routines), 's');
    bind(std::get<Blas<double>>(routines), 'd');
    if (void *setThreads = find("openblas_set_num_threads"))
      reinterpret_cast<void (*)(int)>(setThreads)(1);
  }

  std::tuple<Blas<float>, Blas<double>> routines;
  std::string problem;

  void *find(const std::string &name) const {
    void *prefixed = dlsym(handle, ("scipy_" + name).c_str());
    return prefixed ? prefixed : dlsym(handle, name.c_str());
  }

private:
  /// Sets `function` to a wrapper of the routine `name` that holds a BlasAdmission. `field` only gives each
  /// routine a static variable of its own.
  template <auto field, typename... Args>
  void require(void (*&function)(Args...), const std::string &name) {
    static void (*routine)(Args...);
    routine = reinterpret_cast<void (*)(Args...)>(find(name));
    if (!routine)
      problem = fmt::format("the library has no `{}`", name);
    function = [](Args... arguments) {
      BlasAdmission admission;
      routine(arguments...);
    };
  }

  template <typename T>
  void bind(Blas<T> &blas, char letter) {
    require<&Blas<T>::gemm>(blas.gemm, fmt::format("cblas_{}gemm", letter));
    require<&Blas<T>::syrk>(blas.syrk, fmt::format("cblas_{}syrk", letter));
    require<&Blas<T>::geqrf>(blas.geqrf, fmt::format("{}geqrf_", letter));
    require<&Blas<T>::sytrd>(blas.sytrd, fmt::format("{}sytrd_", letter));
    require<&Blas<T>::stedc>(blas.stedc, fmt::format("{}stedc_", letter));
    require<&Blas<T>::gesdd>(blas.gesdd, fmt::format("{}gesdd_", letter));
  }

  void *handle = nullptr;
};

const Library &library() {
  static const Library loaded;
  return loaded;
}

/// OpenBLAS takes about 30 MB, and a buffer of 32 MB for each thread that calls it. It ends the process if it
/// cannot map that.
bool hasRoom() {
  static thread_local bool isKnown = false;
  return isKnown = isKnown || hasRoomFor(size_t{128} << 20);
}

} // namespace

BlasAdmission::BlasAdmission() {
  constexpr int mostThreads = 64;
  for (int seen = threadsInBlas; seen >= mostThreads || !threadsInBlas.compare_exchange_weak(seen, seen + 1);
       seen = threadsInBlas)
    if (seen >= mostThreads)
      threadsInBlas.wait(seen);
}

BlasAdmission::~BlasAdmission() {
  --threadsInBlas;
  threadsInBlas.notify_all();
}

template <typename T>
const Blas<T> *loadBlas(Context &context, const char *site) {
  if (!hasRoom()) {
    context.fail(site, "out of memory: there is no room for BLAS", ErrorKind::OutOfMemory);
    return nullptr;
  }
  if (library().problem.empty())
    return &std::get<Blas<T>>(library().routines);
  context.fail(site, fmt::format("cannot load BLAS: {}; set COFACTOR_BLAS to the path of an OpenBLAS library",
                                 library().problem));
  return nullptr;
}

void *findLapack(Context &context, const char *site, char letter, const char *name) {
  std::string symbol = fmt::format("{}{}_", letter, name);
  void *address = library().find(symbol);
  if (!address)
    context.fail(site,
                 fmt::format("the BLAS library has no `{}`; set COFACTOR_BLAS to the path of an OpenBLAS "
                             "library with all of LAPACK",
                             symbol));
  return address;
}

bool fitsLapack(Context &context, const char *site, double count) {
  if (count > INT_MAX)
    context.fail(site, "the matrix is too large for LAPACK, whose integers have 32 bits");
  return count <= INT_MAX;
}

template const Blas<float> *loadBlas(Context &, const char *);
template const Blas<double> *loadBlas(Context &, const char *);

} // namespace cofactor
