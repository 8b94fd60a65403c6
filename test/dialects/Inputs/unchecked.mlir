module attributes {cof.version = 1 : i64} {
  cof.func "main"(%x: tensor<?xf64> "x" ["n"], %p: tensor<?xi64> "p" ["m"], %i: tensor<i64> "i" [], %k: tensor<i64> "k" [])
      attributes {parameters = ["x", "*", "p", "*", "i", "*", "k", "*"], result_tree = "*"} {
    %twice = cof.add %k, %k : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %unused = cof.iota %twice : tensor<?xi64>
    %one = cof.constant dense<1> : tensor<i64>
    %0 = cof.gather %x[%p] on [0] : (tensor<?xf64>, tensor<?xi64>) -> tensor<?xf64>
    %1 = cof.slice %x ranged [0] from[%one] length[%k] step[%one] dropped [] at[] : tensor<?xf64> -> tensor<?xf64>
    %2 = cof.slice %x ranged [] from[] length[] step[] dropped [0] at[%i] : tensor<?xf64> -> tensor<f64>
    %3 = cof.minimum %1, %2 : (tensor<?xf64>, tensor<f64>) -> tensor<?xf64>
    %4 = cof.concat %0, %3 along 0 : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
    cof.yield %4 : tensor<?xf64>
  }
}
