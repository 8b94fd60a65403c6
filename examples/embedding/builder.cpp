// Builds a graph, gives it another shape, compiles it and calls it.
#include <cofactor/cofactor.h>

#include <iostream>

namespace cf = cofactor;

int main() try {
  const double pa[] = {1, 2, 3, 4, 5, 6, 7, 8}, pb[] = {9, 8, 7, 6, 5, 4, 3, 2, 1};

  cf::Expr a = cf::input("a", cf::f64, {4, 2}), b = cf::input("b", cf::f64, {"p", 3});
  cf::Expr z = cf::kron(a, b);                                         // z.type() prints f64[4*p, 6]
  cf::Expr w = cf::replace(z, {{a, cf::input("a", cf::f64, {6, 2})}}); // clone_replace: f64[6*p, 6]
  cf::Composite op({a, b}, {z});             // OpFromGraph; cf::blockwise(op) batches it
  cf::Function f = cf::compile({a, b}, {z}); // or cf::load("model.cof")
  std::vector<cf::Tensor> out = f({cf::Tensor::view(pa, {4, 2}), cf::Tensor::view(pb, {3, 3})});
  std::cout << w.type() << " " << out[0].data<double>()[0];

  cf::Expr batch = cf::input("batch", cf::f64, {"n", 5, 5});
  std::cout << "\n" << z.type() << "\n" << cf::blockwise(op)(batch, b).type() << "\n";
} catch (const cf::Error &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
