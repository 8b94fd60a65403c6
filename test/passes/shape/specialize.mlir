// RUN: cofactor-opt %s --cof-fix-shapes | cofactor-opt --cof-specialize=sizes=3,3 | FileCheck %s --check-prefix=ALONE
// RUN: cofactor-opt %s --cof-fix-shapes --cof-specialize=sizes=3,3 --cof-simplify | FileCheck %s --check-prefix=SAME
// RUN: cofactor-opt %s --cof-fix-shapes --cof-specialize=sizes=3,1 --cof-simplify | FileCheck %s --check-prefix=ONE
// RUN: not cofactor-opt %s --cof-specialize=sizes=3,3 2>&1 | FileCheck %s --check-prefix=OPEN

// The pass declares the sizes, and leaves it to `--cof-simplify` to remove the check.
// ALONE: cof.func "main"({{.*}} "x" ["3"], {{.*}} "y" ["3"])
// ALONE: cof.require
// SAME-NOT: cof.require
// SAME: cof.add {{.*}} -> tensor<3xf64>
// A size that happens to be 1 still fails its check.
// ONE: %[[NO:.*]] = cof.constant dense<false>
// ONE: cof.require %[[NO]]
// OPEN: error: this graph is open
cof.func "main"(%x: tensor<?xf64> "x" ["m"], %y: tensor<?xf64> "y" ["n"]) attributes {parameters = [], result_tree = "*"} {
  %0 = cof.add %x, %y : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  cof.yield %0 : tensor<?xf64>
}
