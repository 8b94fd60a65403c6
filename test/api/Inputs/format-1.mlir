#loc2 = loc("format-1.cof":10:10)
#loc3 = loc("format-1.cof":10:21)
#loc4 = loc("format-1.cof":12:13)
#loc5 = loc("format-1.cof":12:28)
#loc6 = loc("format-1.cof":12:62)
#loc7 = loc("format-1.cof":12:53)
#loc8 = loc("format-1.cof":12:51)
#loc9 = loc("format-1.cof":13:14)
#loc12 = loc("format-1.cof":14:19)
#loc13 = loc("format-1.cof":6:5)
#loc17 = loc("lambda"(#loc4))
#loc18 = loc("lambda"(#loc5))
#loc19 = loc("tripled"(#loc12))
#loc20 = loc(callsite(#loc5 at #loc17))
#loc21 = loc(callsite(#loc18 at #loc17))
#loc22 = loc(callsite(#loc13 at #loc19))
#loc26 = loc(callsite(#loc6 at #loc21))
#loc27 = loc(callsite(#loc7 at #loc21))
#loc28 = loc(callsite(#loc8 at #loc21))
module attributes {cof.sources = {"format-1.cof" = "\22\22\22The source of format-1.mlir, which is never written again.\22\22\22\0A\0A@blockwise\0Adef tripled(v: f64):\0A    total = 0.0\0A    for i in range(3):\0A        total += v if v > 0 else 0.0\0A    return total\0A\0Adef main(x: f64[n], a: f64[n, n]):\0A    same = custom_jvp(lambda v: v, lambda inputs, output, tangents: tangents[0])\0A    slope = grad(lambda x: checkpoint(lambda v: v @ solve(a, same(v)))(x))(x)\0A    x[0] = x[arange(n)][0]\0A    return slope, jvp(tripled, (x,), (stop_gradient(x),))[1]\0A"}, cof.version = 1 : i64} {
  cof.func "main"(%arg0: tensor<?xf64> loc("format-1.cof":10:10) "x" ["n"], %arg1: tensor<?x?xf64> loc("format-1.cof":10:21) "a" ["n", "n"]) attributes {parameters = ["x", "*", "a", "*"], result_tree = "(*, *)"} {
    %0 = cof.dim %arg0, 0 {symbol = "n"} : tensor<?xf64> loc(#loc2)
    %1:2 = cof.linearize(%arg0) : (tensor<?xf64>) -> (tensor<f64>, tensor<ui8>) {
    ^bb0(%arg2: tensor<?xf64> loc("format-1.cof":12:13)):
      %17 = cof.checkpoint(%arg2) : (tensor<?xf64>) -> tensor<f64> {
      ^bb0(%arg3: tensor<?xf64> loc(callsite(#loc5 at #loc17))):
        %19 = cof.custom(%arg3) : (tensor<?xf64>) -> tensor<?xf64> {
        ^bb0(%arg4: tensor<?xf64> loc(callsite(#loc6 at #loc21))):
          cof.yield %arg4 : tensor<?xf64> loc(#loc26)
        } rule {
        ^bb0(%arg4: tensor<?xf64> loc(callsite(#loc6 at #loc21)), %arg5: tensor<?xf64> loc(callsite(#loc6 at #loc21)), %arg6: tensor<?xf64> loc(callsite(#loc6 at #loc21))):
          %22 = cof.dim %arg6, 0 : tensor<?xf64> loc(#loc26)
          %23 = cof.dim %arg5, 0 : tensor<?xf64> loc(#loc26)
          %24 = cof.eq %22, %23 : (tensor<i64>, tensor<i64>) -> tensor<i1> loc(#loc26)
          cof.require %24, "in `custom_jvp`: the rule's tangent is {0}, but stands for {1}"(%arg6, %arg5 : tensor<?xf64>, tensor<?xf64>) loc(#loc26)
          cof.yield %arg6 : tensor<?xf64> loc(#loc26)
        } loc(#loc26)
        %20 = cof.composite builtin "solve"(%arg1, %19) : (tensor<?x?xf64>, tensor<?xf64>) -> tensor<?xf64> {
        ^bb0(%arg4: tensor<?x?xf64> loc(callsite(#loc7 at #loc21)), %arg5: tensor<?xf64> loc(callsite(#loc7 at #loc21))):
          %22 = cof.dim %arg4, 0 : tensor<?x?xf64> loc(#loc27)
          %23 = cof.dim %arg4, 1 : tensor<?x?xf64> loc(#loc27)
          %24 = cof.eq %22, %23 : (tensor<i64>, tensor<i64>) -> tensor<i1> loc(#loc27)
          %25 = cof.dim %arg4, 0 : tensor<?x?xf64> loc(#loc27)
          %26 = cof.dim %arg4, 1 : tensor<?x?xf64> loc(#loc27)
          cof.require %24, "in `solve`: this needs a square matrix, but {0} has {1} rows and {2} columns"(%arg4, %25, %26 : tensor<?x?xf64>, tensor<i64>, tensor<i64>) loc(#loc27)
          %27 = cof.dim %arg5, 0 : tensor<?xf64> loc(#loc27)
          %28 = cof.dim %arg4, 1 : tensor<?x?xf64> loc(#loc27)
          %29 = cof.eq %28, %27 : (tensor<i64>, tensor<i64>) -> tensor<i1> loc(#loc27)
          %30 = cof.dim %arg4, 1 : tensor<?x?xf64> loc(#loc27)
          cof.require %29, "in `solve`: the sizes differ: the matrix {0} has {1} rows, the right-hand side {2} has {3}"(%arg4, %30, %arg5, %27 : tensor<?x?xf64>, tensor<i64>, tensor<?xf64>, tensor<i64>) loc(#loc27)
          %31 = cof.dim %arg5, 0 : tensor<?xf64> loc(#loc27)
          %32 = cof.constant dense<1> : tensor<i64> loc(#loc27)
          %33 = cof.reshape %arg5 to[%31, %32] : tensor<?xf64> -> tensor<?x1xf64> loc(#loc27)
          %34 = cof.solve %arg4, %33 : (tensor<?x?xf64>, tensor<?x1xf64>) -> tensor<?x1xf64> loc(#loc27)
          %35 = cof.dim %arg5, 0 : tensor<?xf64> loc(#loc27)
          %36 = cof.reshape %34 to[%35] : tensor<?x1xf64> -> tensor<?xf64> loc(#loc27)
          cof.yield %36 : tensor<?xf64> loc(#loc27)
        } loc(#loc27)
        %21 = cof.composite builtin "matmul"(%arg3, %20) : (tensor<?xf64>, tensor<?xf64>) -> tensor<f64> {
        ^bb0(%arg4: tensor<?xf64> loc(callsite(#loc8 at #loc21)), %arg5: tensor<?xf64> loc(callsite(#loc8 at #loc21))):
          %22 = cof.einsum real "k,k->" %arg4, %arg5 {what = "@"} : (tensor<?xf64>, tensor<?xf64>) -> tensor<f64> loc(#loc28)
          cof.yield %22 : tensor<f64> loc(#loc28)
        } loc(#loc28)
        cof.yield %21 : tensor<f64> loc(#loc20)
      } loc(#loc20)
      %18 = cof.constant dense<0> : tensor<ui8> loc(#loc4)
      cof.yield %17, %18 : tensor<f64>, tensor<ui8> loc(#loc4)
    } loc(#loc4)
    %2 = cof.constant dense<1.000000e+00> : tensor<f64> loc(#loc4)
    %3 = cof.pull_back %1#1 like(%arg0) seeds(%2) at [0] : (tensor<ui8>, tensor<?xf64>, tensor<f64>) -> tensor<?xf64> loc(#loc4)
    %4 = cof.composite builtin "arange"(%0) : (tensor<i64>) -> tensor<?xi64> {
    ^bb0(%arg2: tensor<i64> loc("format-1.cof":13:14)):
      %17 = cof.constant dense<0> : tensor<i64> loc(#loc9)
      %18 = cof.maximum %arg2, %17 : (tensor<i64>, tensor<i64>) -> tensor<i64> loc(#loc9)
      %19 = cof.iota %18 : tensor<?xi64> loc(#loc9)
      cof.yield %19 : tensor<?xi64> loc(#loc9)
    } loc(#loc9)
    %5 = cof.dim %arg0, 0 : tensor<?xf64> loc(#loc10)
    %6 = cof.index %4 below %5 {axis = 0 : i64} : tensor<?xi64> -> tensor<?xi64> loc(#loc10)
    %7 = cof.gather %arg0[%6] on [0] : (tensor<?xf64>, tensor<?xi64>) -> tensor<?xf64> loc(#loc10)
    %8 = cof.constant dense<0> : tensor<i64> loc(#loc10)
    %9 = cof.dim %7, 0 : tensor<?xf64> loc(#loc10)
    %10 = cof.index %8 below %9 {axis = 0 : i64} : tensor<i64> -> tensor<i64> loc(#loc10)
    %11 = cof.slice %7 ranged [] from[] length[] step[] dropped [0] at[%10] : tensor<?xf64> -> tensor<f64> loc(#loc10)
    %12 = cof.constant dense<0> : tensor<i64> loc(#loc11)
    %13 = cof.dim %arg0, 0 : tensor<?xf64> loc(#loc11)
    %14 = cof.index %12 below %13 {axis = 0 : i64} : tensor<i64> -> tensor<i64> loc(#loc11)
    %15 = cof.update %arg0 ranged [] from[] length[] step[] dropped [0] at[%14] with %11 : tensor<?xf64>, tensor<f64> -> tensor<?xf64> loc(#loc11)
    %16:2 = cof.composite builtin "jvp"(%15, %15) : (tensor<?xf64>, tensor<?xf64>) -> (tensor<?xf64>, tensor<?xf64>) {
    ^bb0(%arg2: tensor<?xf64> loc("format-1.cof":14:19), %arg3: tensor<?xf64> loc("format-1.cof":14:19)):
      %17 = cof.dim %arg3, 0 : tensor<?xf64> loc(#loc12)
      %18 = cof.dim %arg2, 0 : tensor<?xf64> loc(#loc12)
      %19 = cof.eq %17, %18 : (tensor<i64>, tensor<i64>) -> tensor<i1> loc(#loc12)
      cof.require %19, "in `jvp`: `tangents`[0] is {0}, but stands for {1}"(%arg3, %arg2 : tensor<?xf64>, tensor<?xf64>) loc(#loc12)
      %20:2 = cof.linearize(%arg2) : (tensor<?xf64>) -> (tensor<?xf64>, tensor<ui8>) {
      ^bb0(%arg4: tensor<?xf64> loc("format-1.cof":14:19)):
        %22 = cof.map(%arg4) over [1] : (tensor<?xf64>) -> tensor<?xf64> {
        ^bb0(%arg5: tensor<f64> loc("format-1.cof":14:19)):
          %24 = cof.composite "tripled"(%arg5) : (tensor<f64>) -> tensor<f64> {
          ^bb0(%arg6: tensor<f64> loc("format-1.cof":14:19)):
            %25 = cof.constant dense<3> : tensor<i64> loc(#loc22)
            %26 = cof.constant dense<0.000000e+00> : tensor<f64> loc(#loc22)
            %27 = cof.loop count %25 carry(%26) {names = ["total"]} : (tensor<f64>) -> tensor<f64> {
            ^bb0(%arg7: tensor<i64> loc(callsite(#loc13 at #loc19)), %arg8: tensor<f64> loc(callsite(#loc13 at #loc19))):
              %28 = cof.constant dense<0.000000e+00> : tensor<f64> loc(#loc23)
              %29 = cof.lt %28, %arg6 : (tensor<f64>, tensor<f64>) -> tensor<i1> loc(#loc23)
              %30 = cof.if %29 attributes {names = [""]} -> tensor<f64> {
                cof.yield %arg6 : tensor<f64> loc(#loc24)
              } else {
                %32 = cof.constant dense<0.000000e+00> : tensor<f64> loc(#loc24)
                cof.yield %32 : tensor<f64> loc(#loc24)
              } loc(#loc24)
              %31 = cof.add %arg8, %30 : (tensor<f64>, tensor<f64>) -> tensor<f64> loc(#loc25)
              cof.yield %31 : tensor<f64> loc(#loc22)
            } loc(#loc22)
            cof.yield %27 : tensor<f64> loc(#loc22)
          } loc(#loc12)
          cof.yield %24 : tensor<f64> loc(#loc12)
        } loc(#loc12)
        %23 = cof.constant dense<0> : tensor<ui8> loc(#loc12)
        cof.yield %22, %23 : tensor<?xf64>, tensor<ui8> loc(#loc12)
      } loc(#loc12)
      %21 = cof.push_forward %20#1 like(%20#0) seeds(%arg3) at [0] : (tensor<ui8>, tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64> loc(#loc12)
      cof.yield %20#0, %21 : tensor<?xf64>, tensor<?xf64> loc(#loc12)
    } loc(#loc12)
    cof.yield %3, %16#1 : tensor<?xf64>, tensor<?xf64> loc(#loc1)
  } loc(#loc1)
} loc(#loc)
#loc = loc(unknown)
#loc1 = loc("format-1.cof":10:5)
#loc10 = loc("format-1.cof":13:12)
#loc11 = loc("format-1.cof":13:5)
#loc14 = loc("format-1.cof":7:25)
#loc15 = loc("format-1.cof":7:20)
#loc16 = loc("format-1.cof":7:15)
#loc23 = loc(callsite(#loc14 at #loc19))
#loc24 = loc(callsite(#loc15 at #loc19))
#loc25 = loc(callsite(#loc16 at #loc19))
