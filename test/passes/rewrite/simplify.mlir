// RUN: cofactor-opt %s --cof-specialize=sizes=5 --cof-simplify | FileCheck %s --check-prefix=KNOWN --implicit-check-not='cof.{{if|sin|cos|dim}}'
// RUN: cofactor-opt %s --cof-simplify | FileCheck %s --check-prefix=UNKNOWN

// KNOWN: %[[EXP:.*]] = cof.exp
// KNOWN-NEXT: cof.add %[[EXP]], %[[EXP]]
// UNKNOWN: cof.if
// UNKNOWN: cof.sin
cof.func "main"(%x: tensor<?xf64> "x" ["n"]) attributes {fixed, parameters = [], result_tree = "*"} {
  %n = cof.dim %x, 0 : tensor<?xf64>
  %two = cof.constant dense<2> : tensor<i64>
  %long = cof.lt %two, %n : (tensor<i64>, tensor<i64>) -> tensor<i1>
  %unused = cof.cos %x : (tensor<?xf64>) -> tensor<?xf64>
  %0 = cof.if %long sizes[%n] attributes {names = []} -> tensor<?xf64> {
    %1 = cof.exp %x : (tensor<?xf64>) -> tensor<?xf64>
    %2 = cof.exp %x : (tensor<?xf64>) -> tensor<?xf64>
    %3 = cof.add %1, %2 : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
    cof.yield %3 : tensor<?xf64>
  } else {
    %1 = cof.sin %x : (tensor<?xf64>) -> tensor<?xf64>
    cof.yield %1 : tensor<?xf64>
  }
  cof.yield %0 : tensor<?xf64>
}
