// RUN: cofactor-opt %s --cof-plan-memory | FileCheck %s

!reals = !kernel.buffer<f64>

// CHECK-LABEL: func.func @in_place
// CHECK: kernel.alloc{{.*}} result_index = 0
// CHECK-NOT: kernel.{{alloc|parallel}}
func.func @in_place(%n: i64, %i: i64, %x: f64) {
  %old = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.store %x, %old[%i : i64] from f64 -> !reals
  %new = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.copy %old to %new, %n : !reals, !reals
  kernel.store %x, %new[%i : i64] from f64 -> !reals
  %first = arith.constant 0 : i64
  kernel.result %first, %new[%n] : !reals
  return
}

// CHECK-LABEL: func.func @read_later
// CHECK: %[[OLD:.*]] = kernel.alloc
// CHECK: kernel.alloc
// CHECK: kernel.parallel
// CHECK: kernel.store
// CHECK: kernel.store
// CHECK: kernel.load %[[OLD]]
func.func @read_later(%n: i64, %i: i64, %x: f64) -> f64 {
  %old = kernel.alloc[%n] {dtype = 10} : !reals
  %new = kernel.alloc[%n] {dtype = 10} : !reals
  kernel.copy %old to %new, %n : !reals, !reals
  kernel.store %x, %new[%i : i64] from f64 -> !reals
  %y = kernel.load %old[%i : i64] from !reals -> f64
  %first = arith.constant 0 : i64
  kernel.result %first, %new[%n] : !reals
  return %y : f64
}

// The sizes agree only where the copy runs.
// CHECK-LABEL: func.func @other_size
// CHECK-COUNT-2: kernel.alloc
func.func @other_size(%m: i64, %n: i64, %i: i64, %x: f64) {
  %short = kernel.alloc[%m] {dtype = 10} : !reals
  %long = kernel.alloc[%n] {dtype = 10} : !reals
  %same = arith.cmpi eq, %m, %n : i64
  scf.if %same {
    kernel.copy %short to %long, %n : !reals, !reals
  } else {
    kernel.store %x, %long[%i : i64] from f64 -> !reals
  }
  %first = arith.constant 0 : i64
  kernel.result %first, %long[%n] : !reals
  return
}
