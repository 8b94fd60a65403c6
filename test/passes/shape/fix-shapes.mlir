// RUN: cofactor-opt %s --split-input-file --cof-fix-shapes | FileCheck %s

// A symbol does not broadcast, so it is checked.
// CHECK-LABEL: cof.func "undecided"
// CHECK-SAME: fixed
// CHECK: cof.require
// CHECK-NOT: cof.broadcast
// CHECK: cof.add
cof.func "undecided"(%x: tensor<?xf64> "x" ["m"], %y: tensor<?xf64> "y" ["n"]) attributes {parameters = [], result_tree = "*"} {
  %0 = cof.add %x, %y : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  cof.yield %0 : tensor<?xf64>
}

// -----

// CHECK-LABEL: cof.func "stretched"
// CHECK-NOT: cof.require
// CHECK: cof.broadcast {{.*}} {stretched = array<i64: 0>}
cof.func "stretched"(%x: tensor<?xf64> "x" ["m"], %y: tensor<1xf64> "y" ["1"]) attributes {parameters = [], result_tree = "*"} {
  %0 = cof.add %x, %y : (tensor<?xf64>, tensor<1xf64>) -> tensor<?xf64>
  cof.yield %0 : tensor<?xf64>
}
