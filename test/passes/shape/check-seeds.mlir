// RUN: cofactor-opt %s --split-input-file --cof-check-seeds | FileCheck %s --implicit-check-not=cof.require

// Nothing says that the tangent is as long as the input.
// CHECK-LABEL: cof.func "unchecked"
// CHECK: %[[GIVEN:.*]] = cof.dim %arg1, 0
// CHECK-NEXT: %[[WANTED:.*]] = cof.dim %arg0, 0
// CHECK-NEXT: %[[SAME:.*]] = cof.eq %[[GIVEN]], %[[WANTED]]
// CHECK-NEXT: cof.require %[[SAME]], "a derivative has an axis of size {0}
// CHECK-NEXT: cof.push_forward
cof.func "unchecked"(%x: tensor<?xf64> "x" ["m"], %t: tensor<?xf64> "t" ["n"]) attributes {fixed, parameters = [], result_tree = "*"} {
  %y, %token = cof.linearize(%x) : (tensor<?xf64>) -> (tensor<?xf64>, tensor<ui8>) {
  ^bb0(%input: tensor<?xf64>):
    %0 = cof.sin %input : (tensor<?xf64>) -> tensor<?xf64>
    %1 = cof.constant dense<0> : tensor<ui8>
    cof.yield %0, %1 : tensor<?xf64>, tensor<ui8>
  }
  %tangent = cof.push_forward %token like(%y) seeds(%t) at [0] : (tensor<ui8>, tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  cof.yield %tangent : tensor<?xf64>
}

// -----

// The tangent is the input itself, so there is nothing to check.
// CHECK-LABEL: cof.func "same_value"
// CHECK: cof.push_forward
cof.func "same_value"(%x: tensor<?xf64> "x" ["m"]) attributes {fixed, parameters = [], result_tree = "*"} {
  %y, %token = cof.linearize(%x) : (tensor<?xf64>) -> (tensor<?xf64>, tensor<ui8>) {
  ^bb0(%input: tensor<?xf64>):
    %0 = cof.sin %input : (tensor<?xf64>) -> tensor<?xf64>
    %1 = cof.constant dense<0> : tensor<ui8>
    cof.yield %0, %1 : tensor<?xf64>, tensor<ui8>
  }
  %tangent = cof.push_forward %token like(%y) seeds(%x) at [0] : (tensor<ui8>, tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  cof.yield %tangent : tensor<?xf64>
}
