// RUN: cofactor-opt %s --split-input-file --verify-diagnostics --cof-lower-to-llvm | FileCheck %s --implicit-check-not=kernel.

// CHECK: llvm.mlir.global {{.*}}error: too few: {0}
// CHECK: llvm.func internal @cof_task_0
// CHECK: llvm.store %{{.*}} : i64
// CHECK: llvm.func @cof_entry(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i64
// CHECK: llvm.alloca {{.*}} !llvm.array<32 x i8>
// CHECK: llvm.mlir.addressof @cof_task_0
func.func @cof_entry() {
  %four = arith.constant 4 : i64
  %n = kernel.input_dim 0, 0
  %enough = arith.cmpi sge, %n, %four : i64
  kernel.check %enough, "too few: {0}"(%n)
  %small = kernel.alloc[%four] {dtype = 4} : !kernel.buffer<i64>
  kernel.spread %four cost %n align 1 {
  ^bb0(%begin: i64, %end: i64):
    kernel.store %end, %small[%begin : i64] from i64 -> !kernel.buffer<i64>
    kernel.yield
  }
  return
}

// -----

// expected-error @+1 {{first}}
module {
  func.func @cof_entry() {
    %n = kernel.input_dim 0, 0
    kernel.parallel[%n] {
    ^bb0(%i: i64):
      kernel.yield
    }
    return
  }
}
