// RUN: cofactor-opt %s -split-input-file -verify-diagnostics

// The ops of the graph check their attributes against their operands, and the ranks of their results.

func.func @transpose(%x: tensor<2x3xf64>) {
  // expected-error @+1 {{needs a permutation of the axes of its input}}
  %0 = cof.transpose %x, [1, 7] : tensor<2x3xf64> -> tensor<3x2xf64>
  return
}

// -----

func.func @transpose_repeats(%x: tensor<2x3xf64>) {
  // expected-error @+1 {{needs a permutation of the axes of its input}}
  %0 = cof.transpose %x, [1, 1] : tensor<2x3xf64> -> tensor<3x3xf64>
  return
}

// -----

func.func @exp(%x: tensor<3xf64>) {
  // expected-error @+1 {{result #0 has rank 2, but must have rank 1}}
  %0 = cof.exp %x : (tensor<3xf64>) -> tensor<3x3xf64>
  return
}

// -----

func.func @exp_of_integers(%x: tensor<3xi64>) {
  // expected-error @+1 {{operand #0 must be ranked tensor of 32-bit float or 64-bit float}}
  %0 = cof.exp %x : (tensor<3xi64>) -> tensor<3xi64>
  return
}

// -----

cof.func "main"(%x: tensor<3xf64> "x" ["3"], %y: tensor<3x3xf64> "y" ["3", "3"])
    attributes {fixed, parameters = [], result_tree = "*"} {
  // expected-error @+1 {{operand #0 needs a `cof.broadcast`, since the graph is fixed}}
  %0 = cof.add %x, %y : (tensor<3xf64>, tensor<3x3xf64>) -> tensor<3x3xf64>
  cof.yield %0 : tensor<3x3xf64>
}

// -----

// expected-error @+1 {{needs a size for each axis of argument #0}}
cof.func "main"(%x: tensor<3xf64> "x" ["3", "n"]) attributes {parameters = [], result_tree = "*"} {
  cof.yield %x : tensor<3xf64>
}

// -----

func.func @dim(%x: tensor<3xf64>) {
  // expected-error @+1 {{needs an axis that its input has}}
  %0 = cof.dim %x, 1 : tensor<3xf64>
  return
}

// -----

func.func @broadcast(%x: tensor<3x3xf64>, %n: tensor<i64>) {
  // expected-error @+1 {{its input has no more axes than there are sizes}}
  %0 = cof.broadcast %x to [%n] : tensor<3x3xf64> -> tensor<?xf64>
  return
}

// -----

func.func @stretched(%x: tensor<1xf64>, %n: tensor<i64>) {
  // expected-error @+1 {{needs ascending axes of its input in `stretched`}}
  %0 = cof.broadcast %x to [%n] {stretched = array<i64: 1>} : tensor<1xf64> -> tensor<?xf64>
  return
}

// -----

func.func @reshape(%x: tensor<6xf64>, %n: tensor<i64>) {
  // expected-error @+1 {{result #0 has rank 1, but must have rank 2}}
  %0 = cof.reshape %x to [%n, %n] : tensor<6xf64> -> tensor<?xf64>
  return
}

// -----

func.func @slice(%x: tensor<6xf64>, %i: tensor<i64>) {
  // expected-error @+1 {{needs distinct, ascending axes of its input}}
  %0 = cof.slice %x ranged [0] from [%i] length [%i] step [%i] dropped [0] at [%i] : tensor<6xf64> -> tensor<f64>
  return
}

// -----

func.func @concat(%x: tensor<6xf64>) {
  // expected-error @+1 {{needs an axis that its inputs have}}
  %0 = cof.concat %x, %x along 1 : (tensor<6xf64>, tensor<6xf64>) -> tensor<12xf64>
  return
}

// -----

func.func @gather(%x: tensor<6xf64>, %i: tensor<2xi64>) {
  // expected-error @+1 {{needs ascending axes of its input, at least one, and a tensor of indices for each}}
  %0 = cof.gather %x[%i, %i] on [0] : (tensor<6xf64>, tensor<2xi64>, tensor<2xi64>) -> tensor<2xf64>
  return
}

// -----

func.func @reduce(%x: tensor<2x3xf64>) {
  // expected-error @+1 {{needs ascending axes of its input}}
  %0 = cof.reduce sum %x over [1, 0] : tensor<2x3xf64> -> tensor<f64>
  return
}

// -----

func.func @arg_reduce(%x: tensor<3xf64>) {
  // expected-error @+1 {{needs `max` or `min`}}
  %0 = cof.arg_reduce sum %x along 0 : tensor<3xf64> -> tensor<i64>
  return
}

// -----

func.func @einsum(%x: tensor<3x3xf64>) {
  // expected-error @+1 {{needs a letter for each axis of each operand}}
  %0 = cof.einsum real "ij,j->i" %x, %x : (tensor<3x3xf64>, tensor<3x3xf64>) -> tensor<3xf64>
  return
}

// -----

func.func @semiring(%x: tensor<3xi64>) {
  // expected-error @+1 {{needs floats in this semiring}}
  %0 = cof.einsum log "i,i->" %x, %x : (tensor<3xi64>, tensor<3xi64>) -> tensor<i64>
  return
}

// -----

func.func @cholesky(%x: tensor<3xf64>) {
  // expected-error @+1 {{needs operands of rank 2}}
  %0 = cof.cholesky %x : (tensor<3xf64>) -> tensor<3xf64>
  return
}

// -----

func.func @svd(%x: tensor<3x3xf64>) {
  // expected-error @+1 {{needs one result or three}}
  %0:2 = cof.svd %x : (tensor<3x3xf64>) -> (tensor<3xf64>, tensor<3x3xf64>)
  return
}

// -----

func.func @lu(%x: tensor<3x3xf64>) {
  // expected-error @+1 {{result #1 has rank 2, but must have rank 1}}
  %0:2 = cof.lu %x : (tensor<3x3xf64>) -> (tensor<3x3xf64>, tensor<3x3xi64>)
  return
}

// -----

func.func @composite(%x: tensor<3xf64>) {
  // expected-error @+1 {{needs a region whose arguments have the ranks of its operands}}
  %0 = cof.composite "f"(%x) : (tensor<3xf64>) -> tensor<f64> {
  ^bb0(%y: tensor<f64>):
    cof.yield %y : tensor<f64>
  }
  return
}

// -----

func.func @branch(%flag: tensor<i1>, %x: tensor<3xf64>) {
  // expected-error @+1 {{result #0 has rank 0, but must have rank 1}}
  %0 = cof.if %flag attributes {names = []} -> tensor<f64> {
    cof.yield %x : tensor<3xf64>
  } else {
    cof.yield %x : tensor<3xf64>
  }
  return
}

// -----

func.func @loop(%n: tensor<i64>, %x: tensor<3xf64>) {
  // expected-error @+1 {{must keep the rank of each carried value}}
  %0 = cof.loop count %n carry(%x) {names = []} : (tensor<3xf64>) -> tensor<3xf64> {
  ^bb0(%i: tensor<i64>, %y: tensor<f64>):
    cof.yield %x : tensor<3xf64>
  }
  return
}

// -----

func.func @map(%x: tensor<3xf64>) {
  // expected-error @+1 {{needs a body that takes each input without its batch axes}}
  %0 = cof.map(%x) over [2] : (tensor<3xf64>) -> tensor<3xf64> {
  ^bb0(%y: tensor<f64>):
    cof.yield %y : tensor<f64>
  }
  return
}
