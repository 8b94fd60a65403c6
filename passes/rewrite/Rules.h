// The names of the rewrites, and how a pass says that one fired or nearly did.
#pragma once

#include "dialects/Names.h"

namespace cofactor {

enum class Rule : uint8_t {
#define COF_RULE(Name, name, equation, precondition) Name,
#include "passes/rewrite/Rules.def"
};

struct RuleText {
  StringRef name, equation, precondition;
};

/// Indexed by Rule.
ArrayRef<RuleText> allRules();

/// Both emit a remark. Its text is `NAME: EQUATION`, or `NAME did not apply: REASON`.
void reportFired(Location loc, Rule rule);
void reportDeclined(Location loc, Rule rule, StringRef reason);

} // namespace cofactor
