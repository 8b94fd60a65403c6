// An approximate count of operations or bytes, as a polynomial in sizes that are taken to be large.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace cofactor {

/// Unlike a Size, it has real coefficients, never overflows, and proves nothing.
class Estimate {
public:
  Estimate(double value = 0);
  static Estimate variable(const std::string &name);
  /// A size that only the data decide.
  static Estimate unknown() { return variable("_"); }

  std::optional<double> constant() const;
  /// The terms that no other term outgrows, as in `0.667*n**3 + 2*k*n**2`.
  std::string str() const;

  friend Estimate operator+(Estimate a, const Estimate &b);
  friend Estimate operator-(const Estimate &a, const Estimate &b) { return a + -1 * b; }
  friend Estimate operator*(const Estimate &a, const Estimate &b);
  /// Divides by the first of the divisor's leading terms. A divisor of 0 gives 0.
  friend Estimate operator/(const Estimate &a, const Estimate &b);
  /// Where neither outgrows the other, these two give a new variable.
  friend Estimate min(const Estimate &a, const Estimate &b) { return extreme(a, b, "min"); }
  friend Estimate max(const Estimate &a, const Estimate &b) { return extreme(a, b, "max"); }
  /// At least as large as both: it has the larger coefficient of each term.
  friend Estimate envelope(const Estimate &a, const Estimate &b);
  /// Whether a <= b for all large sizes.
  friend bool isAtMost(const Estimate &a, const Estimate &b);

private:
  /// The power of each variable.
  using Monomial = std::map<std::string, int>;

  static Estimate extreme(const Estimate &a, const Estimate &b, const std::string &which);
  void add(const Monomial &monomial, double coefficient);
  Estimate leading() const;

  std::map<Monomial, double> terms;
};

} // namespace cofactor
