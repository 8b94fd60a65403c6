// RUN: cofactor-opt %s --cof-retype='leaf=x dims=6' | FileCheck %s
// RUN: not cofactor-opt %s --cof-retype='leaf=x dims=1' 2>&1 | FileCheck %s --check-prefix=PIN
// RUN: not cofactor-opt %s --cof-retype='leaf=x dims=6,2' 2>&1 | FileCheck %s --check-prefix=RANK

// CHECK: tensor<6xf64> "x" ["6"], {{.*}} tensor<4xf64> "y" ["4"]
// CHECK: cof.iota {{.*}} : tensor<6xi64>
// PIN: error: needs two, not 1
// RANK: error: in a saved graph only sizes may change
cof.func "main"(%x: tensor<4xf64> "x" ["4"], %y: tensor<4xf64> "y" ["4"]) attributes {parameters = [], result_tree = "*"} {
  %n = cof.dim %x, 0 : tensor<4xf64>
  %two = cof.constant dense<2> : tensor<i64>
  %enough = cof.le %two, %n : (tensor<i64>, tensor<i64>) -> tensor<i1>
  cof.require %enough, "needs two, not {0}"(%n : tensor<i64>)
  %0 = cof.iota %n : tensor<4xi64>
  cof.yield %0 : tensor<4xi64>
}
