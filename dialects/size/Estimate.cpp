#include "dialects/size/Estimate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cofactor {

Estimate::Estimate(double value) { add({}, value); }

Estimate Estimate::variable(const std::string &name) {
  Estimate result;
  result.add({{name, 1}}, 1);
  return result;
}

void Estimate::add(const Monomial &monomial, double coefficient) {
  constexpr double rounding = 1e-14;
  if (std::abs(terms[monomial] += coefficient) <= rounding * std::abs(coefficient) &&
      std::isfinite(coefficient))
    terms.erase(monomial);
}

std::optional<double> Estimate::constant() const {
  if (terms.empty())
    return 0;
  return terms.size() == 1 && terms.contains({}) ? std::optional(terms.at({})) : std::nullopt;
}

Estimate Estimate::leading() const {
  auto divides = [](const Monomial &a, Monomial b) {
    for (const auto &[name, power] : a)
      b[name] -= power;
    return std::ranges::all_of(b, [](const auto &factor) { return factor.second >= 0; });
  };
  Estimate result;
  for (const auto &term : terms)
    if (std::ranges::none_of(
            terms, [&](const auto &other) { return &other != &term && divides(term.first, other.first); }))
      result.terms.insert(term);
  return result;
}

std::string Estimate::str() const {
  std::multimap<int, std::pair<Monomial, double>, std::greater<>> byDegree;
  for (const auto &term : leading().terms) {
    int degree = 0;
    for (const auto &[name, power] : term.first)
      degree += power;
    byDegree.emplace(degree, term);
  }
  std::string text;
  for (const auto &[degree, term] : byDegree) {
    const auto &[monomial, coefficient] = term;
    text += coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    double magnitude = std::abs(coefficient);
    constexpr double largestInFull = 1e5;
    std::string product = magnitude >= 100 && magnitude < largestInFull ? fmt::format("{:.0f}", magnitude)
                                                                        : fmt::format("{:.3g}", magnitude);
    for (const auto &[name, power] : monomial)
      product += "*" + name + (power == 1 ? "" : "**" + std::to_string(power));
    text += product.starts_with("1*") ? product.substr(2) : product;
  }
  return text.empty() ? "0" : text;
}

Estimate operator+(Estimate a, const Estimate &b) {
  for (const auto &[monomial, coefficient] : b.terms)
    a.add(monomial, coefficient);
  return a;
}

Estimate operator*(const Estimate &a, const Estimate &b) {
  Estimate result;
  for (const auto &[left, x] : a.terms) {
    for (const auto &[right, y] : b.terms) {
      Estimate::Monomial product = left;
      for (const auto &[name, power] : right)
        if ((product[name] += power) == 0)
          product.erase(name);
      result.add(product, x * y);
    }
  }
  constexpr size_t mostTerms = 256;
  return result.terms.size() > mostTerms ? result.leading() : result;
}

Estimate operator/(const Estimate &a, const Estimate &b) {
  if (b.terms.empty())
    return 0;
  auto [monomial, coefficient] = std::pair<Estimate::Monomial, double>(*b.leading().terms.begin());
  for (auto &[name, power] : monomial)
    power = -power;
  Estimate reciprocal;
  reciprocal.add(monomial, 1 / coefficient);
  return a * reciprocal;
}

bool isAtMost(const Estimate &a, const Estimate &b) {
  return std::ranges::all_of((b - a).leading().terms, [](const auto &term) { return term.second > 0; });
}

Estimate Estimate::extreme(const Estimate &a, const Estimate &b, const std::string &which) {
  if (bool isLess = isAtMost(a, b); isLess || isAtMost(b, a))
    return isLess == (which == "min") ? a : b;
  std::string first = a.str(), second = b.str();
  return variable(fmt::format("{}({}, {})", which, std::min(first, second), std::max(first, second)));
}

Estimate envelope(const Estimate &a, const Estimate &b) {
  Estimate result = a;
  for (const auto &[monomial, excess] : (b - a).terms)
    result.add(monomial, std::max(excess, 0.0));
  return result;
}

} // namespace cofactor
