// RUN: cofactor-opt %s --cof-decompose | FileCheck %s --implicit-check-not=cof.composite

// Composites go at any depth, and other regions stay.
// CHECK: cof.map
// CHECK-NEXT: ^bb0(%[[MEMBER:.*]]: tensor<f64>)
// CHECK-NEXT: %[[RESULT:.*]] = cof.exp %[[MEMBER]]
// CHECK-NEXT: cof.yield %[[RESULT]]
cof.func "main"(%x: tensor<?xf64> "x" ["n"]) attributes {fixed, parameters = [], result_tree = "*"} {
  %0 = cof.map(%x) over [1] : (tensor<?xf64>) -> tensor<?xf64> {
  ^bb0(%member: tensor<f64>):
    %1 = cof.composite "f"(%member) : (tensor<f64>) -> tensor<f64> {
    ^bb0(%y: tensor<f64>):
      %2 = cof.exp %y : (tensor<f64>) -> tensor<f64>
      cof.yield %2 : tensor<f64>
    }
    cof.yield %1 : tensor<f64>
  }
  cof.yield %0 : tensor<?xf64>
}
