// RUN: cofactor-opt %s --split-input-file --verify-diagnostics --cof-infer-shapes | FileCheck %s

// Known sizes reach the types, but their source stays.
// CHECK: cof.dim
// CHECK: cof.concat {{.*}} -> tensor<8x?xf64>
// CHECK: cof.iota {{.*}} : tensor<4xi64>
cof.func "main"(%x: tensor<?x?xf64> "x" ["4", "n"]) attributes {parameters = [], result_tree = "*"} {
  %rows = cof.dim %x, 0 : tensor<?x?xf64>
  %0 = cof.concat %x, %x along 0 : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
  %1 = cof.iota %rows : tensor<?xi64>
  cof.yield %0 : tensor<?x?xf64>
}

// -----

cof.func "main"(%x: tensor<?xf64> "x" ["n"], %y: tensor<?xf64> "y" ["n + 2"]) attributes {parameters = [], result_tree = "*"} {
  // expected-error @+1 {{cannot broadcast f64[n] with f64[n + 2]}}
  %0 = cof.add %x, %y : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  cof.yield %0 : tensor<?xf64>
}
