// RUN: cofactor-opt %s --cof-annotate-shapes | FileCheck %s

cof.func "main"(%x: tensor<?x3xf64> "x" ["m", "3"], %k: tensor<i64> "k" []) attributes {parameters = [], result_tree = "*"} {
  // CHECK: cof.reshape {{.*}} {cof.types = "f64[3*m]"}
  %rest = cof.constant dense<-1> : tensor<i64>
  %0 = cof.reshape %x to [%rest] : tensor<?x3xf64> -> tensor<?xf64>
  // CHECK: cof.dim {{.*}} {cof.size = "3*m"}
  %1 = cof.dim %0, 0 : tensor<?xf64>
  // A run-time integer has no name.
  // CHECK: cof.iota {{.*}} {cof.types = "i64[_]"}
  %2 = cof.iota %k : tensor<?xi64>
  cof.yield %0 : tensor<?xf64>
}
