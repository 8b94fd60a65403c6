// What the interpreter of PTX refuses. The conformance cases check what it computes.
#include "test/gpu/ptx/Machine.h"

#include <gtest/gtest.h>

namespace cofactor::ptx {
namespace {

/// Runs `body` in a block of 64 threads, where %data is the address of 16 bytes and %first marks thread 0.
std::string faultOf(const std::string &body) try {
  Memory memory;
  uint64_t data = memory.allocate(16);
  memory.allocate(16);
  void *argument = &data;
  Module module(".entry k(.param .u64 data) { .shared .align 4 .b8 tile[8]; .local .align 4 .b8 own[8];"
                "ld.param.u64 %data, [data]; setp.eq.u32 %first, %tid.x, 0;" +
                    body + "ret; }",
                memory);
  run({module.functions.at("k"), 1, 64, 0, &argument}, memory);
  return "";
} catch (const Fault &fault) {
  return fault.what();
}

TEST(Interpreter, AllowsWhatPtxDoes) {
  EXPECT_EQ(faultOf("st.global.u32 [%data+12], 1; st.shared.u32 [tile+4], 1; bar.sync 0;"
                    "cvta.local.u64 %p, own; ld.u32 %r, [%p+4]; shfl.sync.bfly.b32 %r, %r, 1, 31, -1;"),
            "");
}

TEST(Interpreter, RefusesWhatPtxForbidsOrLeavesOpen) {
  for (auto [body, words] : {
           std::pair("st.global.u32 [%data+16], 1;", "outside its memory, at `st.global.u32 [%data+16], 1`"),
           {"ld.u32 %r, [%data+-4];", "outside"},
           {"ld.shared.u32 %r, [tile+8];", "outside"},
           {"ld.local.u32 %r, [own+8];", "outside"},
           {"cvta.shared.u64 %p, tile; ld.global.u32 %r, [%p];", "outside"},
           {"ld.global.v2.u32 {%a, %b}, [%data+4];", "misaligned"},
           {"ld.shared.u64 %r, [tile];", "misaligned"},
           {"cvta.local.u64 %p, own; atom.add.u32 %r, [%p], 1;", "an atomic on local memory"},
           {"@%first ret; bar.sync 0;", "thread 0 has ended, while others wait at `bar.sync 0`"},
           {"@%first bar.sync 0; @!%first bar.sync 0;", "waits elsewhere"},
           {"@!%first shfl.sync.bfly.b32 %r, %r, 1, 31, -1;", "thread 0 has ended"},
           {"sin.approx.f32 %f, %f;", "`sin.approx.f32 %f, %f` is not implemented"},
           {"ld.acquire.u32 %r, [%data];", "`.acquire` is not implemented"},
           {"mov.u32 %r, %tid.y;", "`%tid.y` is not implemented"},
       })
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, faultOf(body));
}

} // namespace
} // namespace cofactor::ptx
