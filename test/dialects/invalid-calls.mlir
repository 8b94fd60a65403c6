// A call is checked against the record of its routine.
// RUN: cofactor-opt %s --split-input-file --verify-diagnostics

func.func @valid(%n: i64, %a: !kernel.buffer<f32>, %pivots: !kernel.buffer<i64>) {
  %declined = kernel.call lu(%n, %a, %n, %pivots, %n) : i64, !kernel.buffer<f32>, i64, !kernel.buffer<i64>, i64 -> i1
  return
}

// -----

func.func @unknown_name(%n: i64) {
  // expected-error @+1 {{this release has no library routine `getrf`}}
  kernel.call getrf(%n) : i64
  return
}

// -----

func.func @unknown_number(%n: i64) {
  // expected-error @+1 {{the number of a library routine}}
  "kernel.call"(%n) <{routine = 1000 : i32}> : (i64) -> ()
  return
}

// -----

func.func @too_few(%n: i64, %a: !kernel.buffer<f64>) {
  // expected-error @+1 {{of `cholesky` needs 3 operands, but has 2}}
  kernel.call cholesky(%n, %a) : i64, !kernel.buffer<f64>
  return
}

// -----

func.func @no_floats(%n: i64, %a: !kernel.buffer<i64>) {
  // expected-error @+1 {{of `cholesky` needs buffers of f32 or f64}}
  kernel.call cholesky(%n, %a, %n) : i64, !kernel.buffer<i64>, i64
  return
}

// -----

func.func @float_pivots(%n: i64, %a: !kernel.buffer<f64>) {
  // expected-error @+1 {{of `lu` needs '!kernel.buffer<i64>' for `pivots`, but has '!kernel.buffer<f64>'}}
  kernel.call lu(%n, %a, %n, %a, %n) : i64, !kernel.buffer<f64>, i64, !kernel.buffer<f64>, i64
  return
}

// -----

func.func @no_loops(%n: i64, %a: !kernel.buffer<f64>) {
  // expected-error @+1 {{of `schur` has a result, but that routine never declines}}
  %declined = kernel.call schur(%n, %a, %n, %n, %n, %a, %n, %a, %n)
      : i64, !kernel.buffer<f64>, i64, i64, i64, !kernel.buffer<f64>, i64, !kernel.buffer<f64>, i64 -> i1
  return
}

// -----

func.func @has_its_own_op(%a: tensor<2x2xf64>) {
  // expected-error @+1 {{of `cholesky` is not allowed, since that routine has an op of its own}}
  %l = cof.routine cholesky(%a) flags [] : (tensor<2x2xf64>) -> tensor<2x2xf64>
  return
}

// -----

func.func @too_few_results(%a: tensor<2x2xf64>) {
  // expected-error @+1 {{of `schur` needs 1 operands, 0 flags and 2 results}}
  %t = cof.routine schur(%a) flags [] : (tensor<2x2xf64>) -> tensor<2x2xf64>
  return
}

// -----

func.func @mixed_dtypes(%a: tensor<2x2xf64>) {
  // expected-error @+1 {{of `schur` needs f64[n, n] for `z`, but has 'tensor<2x2xf32>'}}
  %t, %z = cof.routine schur(%a) flags [] : (tensor<2x2xf64>) -> (tensor<2x2xf64>, tensor<2x2xf32>)
  return
}

// -----

func.func @nameless(%x: tensor<f64>) {
  // expected-error @+1 {{needs a name that is not empty}}
  %y = cof.callback ""(%x) sizes() ranks [0] : (tensor<f64>) -> tensor<f64>
  return
}

// -----

func.func @wrong_rank(%x: tensor<f64>) {
  // expected-error @+1 {{result #0 has rank 1, but must have rank 0}}
  %y = cof.callback "f"(%x) sizes() ranks [0] : (tensor<f64>) -> tensor<3xf64>
  return
}

// -----

func.func @missing_size(%x: tensor<f64>) {
  // expected-error @+1 {{needs a size for each of the 1 axes of its results, but has 0}}
  %y = cof.callback "f"(%x) sizes() ranks [1] : (tensor<f64>) -> tensor<3xf64>
  return
}
