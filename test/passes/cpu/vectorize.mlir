// REQUIRES: x86_64
// RUN: cofactor-opt %s --cof-vectorize=cpu=x86-64-v3 | FileCheck %s
// RUN: not cofactor-opt %s --cof-vectorize=cpu=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown CPU `abacus`

!reals = !kernel.buffer<f64>

// CHECK-LABEL: func.func @masked_tail
// CHECK: kernel.load %{{[0-9]+}}[%{{.*}} : i64] from <f64> -> vector<4xf64>
// CHECK: kernel.load {{.*}} mask {{.*}} -> vector<4xf64>
func.func @masked_tail(%n: i64) {
  %in = kernel.input 0 : !reals
  %out = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.parallel[%n] {
  ^bb0(%i: i64):
    %x = kernel.load %in[%i : i64] from !reals -> f64
    kernel.store %x, %out[%i : i64] from f64 -> !reals
    kernel.yield
  }
  return
}

// Loops of different lengths run as long as the longest, and a lane that is done keeps its value.
// CHECK-LABEL: func.func @ragged
// CHECK: %[[LONGEST:.*]] = vector.reduction <maxsi>
// CHECK: scf.for {{.*}} to %[[LONGEST]] {{.*}} iter_args(%[[BEFORE:[a-z0-9]+]] =
// CHECK: %[[NEXT:.*]] = arith.mulf %[[BEFORE]]
// CHECK: arith.select {{.*}}, %[[NEXT]], %[[BEFORE]]
// CHECK: return
func.func @ragged(%n: i64, %x: f64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %out = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.parallel[%n] {
  ^bb0(%i: i64):
    %power = scf.for %j = %zero to %i step %one iter_args(%before = %x) -> f64 : i64 {
      %next = arith.mulf %before, %x : f64
      scf.yield %next : f64
    }
    kernel.store %power, %out[%i : i64] from f64 -> !reals
    kernel.yield
  }
  return
}
