// RUN: cofactor-opt %s -split-input-file -verify-diagnostics

// expected-error @+1 {{a buffer holds integers or floats of whole bytes, not 'i1'}}
func.func private @bools(!kernel.buffer<i1>)

// -----

func.func @load(%b: !kernel.buffer<f64>, %i: i64) {
  // expected-error @+1 {{accesses 'f32' in a buffer of 'f64'}}
  %0 = kernel.load %b[%i : i64] from !kernel.buffer<f64> -> f32
  return
}

// -----

func.func @gather(%b: !kernel.buffer<f64>, %i: vector<4xi64>) {
  // expected-error @+1 {{needs one offset, or one for each lane}}
  %0 = kernel.load %b[%i : vector<4xi64>] from !kernel.buffer<f64> -> vector<8xf64>
  return
}

// -----

func.func @mask(%b: !kernel.buffer<f64>, %i: i64, %x: vector<8xf64>, %m: vector<4xi1>) {
  // expected-error @+1 {{needs a mask with one flag for each lane}}
  kernel.store %x, %b[%i : i64] mask %m : vector<4xi1> from vector<8xf64> -> !kernel.buffer<f64>
  return
}

// -----

func.func @atomic(%b: !kernel.buffer<f64>, %i: i64, %x: f64) {
  // expected-error @+1 {{cannot compare floats as unsigned integers}}
  kernel.atomic umax %x, %b[%i] from f64 -> !kernel.buffer<f64>
  return
}

// -----

func.func @alloc(%n: i64) {
  // expected-error @+1 {{needs a `dtype` at least as wide as its elements}}
  %0 = kernel.alloc[%n] {dtype = 9} : !kernel.buffer<f64>
  return
}

// -----

func.func @constant() {
  // expected-error @+1 {{accesses 'i64' in a buffer of 'f64'}}
  %0 = kernel.constant dense<[1, 2]> : tensor<2xi64> : !kernel.buffer<f64>
  return
}

// -----

func.func @copy(%a: !kernel.buffer<f64>, %b: !kernel.buffer<f32>, %n: i64) {
  // expected-error @+1 {{all of {source, target} have same type}}
  kernel.copy %a to %b, %n : !kernel.buffer<f64>, !kernel.buffer<f32>
  return
}

// -----

func.func @parallel(%n: i64) {
  // expected-error @+1 {{needs a body that takes 2 values of i64}}
  kernel.parallel[%n, %n] {
  ^bb0(%i: i64):
    kernel.yield
  }
  return
}

// -----

func.func @reduce(%n: i64) {
  // expected-error @+1 {{needs a body that ends by yielding the types of its results}}
  %0 = kernel.reduce sum[%n] -> f64 {
  ^bb0(%i: i64):
    kernel.yield %i : i64
  }
  return
}

// -----

func.func @spread(%n: i64) {
  // expected-error @+1 {{needs a body that takes 2 values of i64}}
  kernel.spread %n cost %n align 1 {
  ^bb0(%i: i64):
    kernel.yield
  }
  return
}

// -----

func.func @yield() {
  // expected-error @+1 {{expects parent op to be one of}}
  kernel.yield
}
