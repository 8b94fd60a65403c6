// The table of library routines, and the entries through which generated code reaches it.
#include "runtime/SizeFormula.h"
#include "runtime/execution/Context.h"
#include "runtime/routines/Routine.h"

#include <bit>
#include <gtest/gtest.h>

namespace cofactor {
namespace {

using Kind = RoutineParameter::Kind;

/// The name, and a letter and a rank for each parameter that compiled code passes.
std::string layoutOf(const RoutineRecord &record) {
  std::string text(record.name);
  for (const RoutineParameter &parameter : record.parameters) {
    if (parameter.isInteger())
      text += " i";
    else if (parameter.kind != Kind::Workspace)
      text += (parameter.kind == Kind::Read ? " r" : " w") + std::to_string(parameter.rank());
  }
  return text;
}

TEST(Routines, ReleasedRecordsKeepTheirNumbersAndParameters) {
  const std::vector<std::string> released = {
      "gemm i i i i i r3 r3 w3 i",      "lu i w2 w1",        "cholesky i w2",
      "triangular_solve i i r2 i i w2", "qr i i r2 i w2 w2", "eigh i r2 i w1 w2",
      "svd i i r2 i i w1 w2 w2",        "schur i r2 w2 w2",  "schur_sylvester i i r2 r2 i w2"};
  ASSERT_GE(routineCount, std::ssize(released));
  for (size_t number = 0; number < released.size(); ++number)
    EXPECT_EQ(layoutOf(routineRecords[number]), released[number]);
}

/// What `cof.routine` relies on. A new record is checked here without a change to this test.
TEST(Routines, RecordsAreWellFormed) {
  for (const RoutineRecord &record : routineRecords) {
    SCOPED_TRACE(record.name);
    EXPECT_EQ(&recordOf(routineNamed(record.name).value()), &record);
    if (!record.hasGenericOp())
      continue;
    EXPECT_EQ(record.fallback, RoutineRecord::Fallback::Host);
    std::vector<std::string> known, used;
    EXPECT_TRUE(SizeFormula::parse(record.flops, used));
    for (const RoutineParameter &parameter : record.parameters) {
      if (parameter.isFlag())
        known.emplace_back(parameter.name);
      if (parameter.kind == Kind::Size)
        used.emplace_back(parameter.name);
      for (size_t axis = 0; axis < parameter.rank(); ++axis) {
        EXPECT_TRUE(SizeFormula::parse(parameter.dimension(axis), used));
        if (parameter.isRead())
          known.emplace_back(parameter.dimension(axis));
      }
    }
    for (const std::string &name : used)
      EXPECT_NE(std::ranges::find(known, name), known.end()) << name << " stands alone in no operand's shape";
    if (std::ranges::count(record.parameters, Kind::TransposeFlag, &RoutineParameter::kind) > 0) {
      EXPECT_EQ(std::ranges::count(record.parameters, Kind::Update, &RoutineParameter::kind), 1);
      EXPECT_EQ(std::ranges::count(record.parameters, Kind::Write, &RoutineParameter::kind), 0);
    }
  }
}

TEST(Routines, ShapesAreSplitOnlyAtTheirOwnCommas) {
  RoutineParameter parameter{.kind = Kind::Write, .shape = "min(m, n), 2 * max(m, min(n, k))"};
  EXPECT_EQ(parameter.rank(), 2U);
  EXPECT_EQ(parameter.dimension(0), "min(m, n)");
  EXPECT_EQ(parameter.dimension(1), "2 * max(m, min(n, k))");
}

TEST(Routines, TheEntriesOfVersionOneAgreeWithTheGenericOne) {
  Context context;
  // A column-major [[2, 0], [1, 4]].
  double a[] = {2, 1, 0, 4}, named[] = {2, 9}, generic[] = {2, 9};
  const int64_t slots[] = {2, 1, std::bit_cast<int64_t>(+a), 1, 2, 1, 0, std::bit_cast<int64_t>(+generic)};
  ASSERT_EQ(runtimeTable.triangular_solve(&context, "", COF_F64, 2, 1, a, 1, 2, 1, 0, named), 0);
  ASSERT_EQ(
      runtimeTable.routine(&context, "", static_cast<int64_t>(Routine::TriangularSolve), COF_F64, slots), 0);
  for (const double *x : {named, generic})
    EXPECT_EQ(std::pair(x[0], x[1]), std::pair(1.0, 2.0));
}

TEST(Routines, AnUnknownNumberIsAFault) {
  Context context;
  EXPECT_EQ(runtimeTable.routine(&context, "here: {0}", routineCount, COF_F64, nullptr), 1);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "here: this runtime has no library routine", context.fault);
}

} // namespace
} // namespace cofactor
