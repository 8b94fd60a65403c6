// RUN: cofactor-opt %s --split-input-file --cof-fuse | FileCheck %s
// RUN: cofactor-opt %s --split-input-file --cof-fuse=enable=false | FileCheck %s --check-prefix=APART

// A chain goes into its reduction, over one merged axis.
// CHECK-LABEL: func.func @cof_entry
// CHECK-NOT: kernel.alloc
// CHECK: kernel.reduce sum[%{{[0-9]+}}]
// CHECK: math.exp
// CHECK: arith.mulf
// CHECK-NEXT: kernel.yield
// APART: math.exp
// APART-NEXT: kernel.store
cof.func "chain"(%x: tensor<?x?xf64> "x" ["m", "n"]) attributes {fixed, parameters = [], result_tree = "*"} {
  %0 = cof.exp %x : (tensor<?x?xf64>) -> tensor<?x?xf64>
  %1 = cof.mul %0, %x : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
  %2 = cof.reduce sum %1 over [0, 1] : tensor<?x?xf64> -> tensor<f64>
  cof.yield %2 : tensor<f64>
}

// -----

// A dear value that is read many times is stored.
// CHECK-LABEL: func.func @cof_entry
// CHECK: math.exp
// CHECK-NEXT: kernel.store
// CHECK-NOT: math.exp
cof.func "repeated"(%x: tensor<?xf64> "x" ["n"]) attributes {fixed, parameters = [], result_tree = "*"} {
  %n = cof.dim %x, 0 : tensor<?xf64>
  %0 = cof.exp %x : (tensor<?xf64>) -> tensor<?xf64>
  %1 = cof.broadcast %0 to [%n, %n] : tensor<?xf64> -> tensor<?x?xf64>
  cof.yield %1 : tensor<?x?xf64>
}
