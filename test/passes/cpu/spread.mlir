// REQUIRES: x86_64
// RUN: cofactor-opt %s --cof-spread=cpu=x86-64-v3 | FileCheck %s

!reals = !kernel.buffer<f64>

// An iteration takes less than a cycle, so the threads get them in units of 64.
// CHECK-LABEL: func.func @long
// CHECK: %[[UNITS:.*]] = arith.divsi %{{.*}}, %c64
// CHECK: kernel.spread %[[UNITS]] cost
// CHECK: kernel.parallel
func.func @long(%x: f64, %n: i64) {
  %out = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.parallel[%n] {
  ^bb0(%i: i64):
    kernel.store %x, %out[%i : i64] from f64 -> !reals
    kernel.yield
  }
  return
}

// CHECK-LABEL: func.func @short
// CHECK-NOT: kernel.spread
func.func @short(%x: f64) {
  %n = arith.constant 100 : i64
  %out = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.parallel[%n] {
  ^bb0(%i: i64):
    kernel.store %x, %out[%i : i64] from f64 -> !reals
    kernel.yield
  }
  return
}

// The blocks' results are added in order, after the threads have ended.
// CHECK-LABEL: func.func @reduction
// CHECK: %[[PARTIALS:.*]] = kernel.alloc
// CHECK: kernel.spread
// CHECK: kernel.reduce sum
// CHECK: kernel.store %{{.*}}, %[[PARTIALS]]
// CHECK: scf.for
// CHECK-NEXT: kernel.load %[[PARTIALS]]
func.func @reduction(%n: i64) -> f64 {
  %in = kernel.input 0 : !reals
  %sum = kernel.reduce sum[%n] -> f64 {
  ^bb0(%i: i64):
    %x = kernel.load %in[%i : i64] from !reals -> f64
    kernel.yield %x : f64
  }
  return %sum : f64
}

// The cost of the second loop depends on the first one's result, which sharing replaces.
// CHECK-LABEL: func.func @counted
// CHECK: kernel.spread
// CHECK: %[[COUNT:.*]] = scf.for
// CHECK: arith.muli %[[COUNT]]
// CHECK: kernel.spread
func.func @counted(%x: f64, %n: i64, %counts: !kernel.buffer<i64>, %out: !reals) {
  %count = kernel.reduce sum[%n] -> i64 {
  ^bb0(%i: i64):
    %each = kernel.load %counts[%i : i64] from !kernel.buffer<i64> -> i64
    kernel.yield %each : i64
  }
  kernel.parallel[%n, %count] {
  ^bb0(%i: i64, %j: i64):
    %row = arith.muli %i, %count : i64
    %at = arith.addi %row, %j : i64
    kernel.store %x, %out[%at : i64] from f64 -> !reals
    kernel.yield
  }
  return
}
