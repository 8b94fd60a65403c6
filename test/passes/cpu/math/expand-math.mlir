// REQUIRES: x86_64
// RUN: cofactor-opt %s --cof-expand-math=cpu=haswell | FileCheck %s
// RUN: cofactor-opt %s --cof-expand-math=cpu=x86-64 | FileCheck %s --check-prefix=BASELINE

// BASELINE-NOT: math.fma

// CHECK-LABEL: func.func @inline
// CHECK-NOT: {{call|math.exp|math.log|math.tanh}}
// CHECK: math.fma {{.*}} : vector<3xf64>
// CHECK-NOT: {{call|math.exp|math.log|math.tanh}}
// CHECK: return
func.func @inline(%x: vector<3xf64>, %y: f32) -> (vector<3xf64>, f32) {
  %0 = math.exp %x : vector<3xf64>
  %1 = math.log1p %0 : vector<3xf64>
  %2 = math.tanh %y : f32
  return %1, %2 : vector<3xf64>, f32
}

// CHECK-LABEL: func.func @library
// CHECK: call @cosf
// CHECK: math.sqrt
func.func @library(%x: f32) -> f32 {
  %0 = math.cos %x : f32
  %1 = math.sqrt %0 : f32
  return %1 : f32
}
