// REQUIRES: x86_64
// RUN: cofactor-opt %s --cof-optimize | FileCheck %s --check-prefix=GRAPH --implicit-check-not=cof.composite
// RUN: cofactor-opt %s --cof-to-loops=cpu=x86-64-v3 | FileCheck %s --check-prefix=LOOPS
// RUN: cofactor-opt %s --cof-to-loops='cpu=x86-64-v3 optimize=false' | FileCheck %s --check-prefix=PLAIN
// RUN: cofactor-opt %s --cof-to-llvm=cpu=x86-64-v3 | FileCheck %s --check-prefix=LLVM --implicit-check-not='{{kernel\.|math\.|scf\.}}'

// GRAPH: fixed
// GRAPH: cof.exp
// LOOPS: kernel.spread
// LOOPS: math.exp {{.*}} : vector<
// LOOPS-NEXT: arith.negf
// PLAIN: math.exp {{.*}} : vector<
// PLAIN-NEXT: kernel.store
// LLVM: llvm.intr.fma
// LLVM: llvm.func @cof_entry
cof.func "main"(%x: tensor<?xf64> "x" ["n"]) attributes {parameters = [], result_tree = "*"} {
  %0 = cof.composite "f"(%x) : (tensor<?xf64>) -> tensor<?xf64> {
  ^bb0(%y: tensor<?xf64>):
    %1 = cof.exp %y : (tensor<?xf64>) -> tensor<?xf64>
    cof.yield %1 : tensor<?xf64>
  }
  %2 = cof.neg %0 : (tensor<?xf64>) -> tensor<?xf64>
  cof.yield %2 : tensor<?xf64>
}
