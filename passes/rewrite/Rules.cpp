#include "passes/rewrite/Rules.h"

namespace cofactor {

ArrayRef<RuleText> allRules() {
  static constexpr RuleText rules[] = {
#define COF_RULE(Name, name, equation, precondition) {name, equation, precondition},
#include "passes/rewrite/Rules.def"
  };
  return rules;
}

void reportFired(Location loc, Rule rule) {
  const RuleText &text = allRules()[static_cast<size_t>(rule)];
  mlir::emitRemark(loc) << text.name << ": " << text.equation;
}

void reportDeclined(Location loc, Rule rule, StringRef reason) {
  mlir::emitRemark(loc) << allRules()[static_cast<size_t>(rule)].name << " did not apply: " << reason.str();
}

} // namespace cofactor
