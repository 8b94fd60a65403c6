// Facts about an op that passes ask for. Passes test these traits and never list ops, so an op's record is the one
// place that states them. Leaving a trait out may cost an optimization, or some care at a singular point of a
// derivative, but gives no wrong result at a regular point. Each has a class of the same name in Traits.h.
#ifndef COF_TRAITS
#define COF_TRAITS

include "mlir/IR/OpBase.td"

class Cof_Trait<string name, string what> : NativeOpTrait<name> {
  let cppNamespace = "::cofactor::cof";
  string meaning = what;
}

// How the entries of the result come from those of the operands.

def Cof_Elementwise : Cof_Trait<"Elementwise", "Each entry of the result depends only on the same entry of each operand">;
def Cof_Comparison : Cof_Trait<"Comparison", "It compares two operands, and gives bools">;
def Cof_View : Cof_Trait<"View", "It shows entries of its first operand in another shape, and needs no copy">;
def Cof_MovesEntries : Cof_Trait<"MovesEntries", "It only moves entries, or picks among them">;
def Cof_Marker : Cof_Trait<"Marker", "It gives its first operand, and is removed once derivatives are taken">;
def Cof_ExactlyRounded : Cof_Trait<"ExactlyRounded",
    "Its result has the same bits in every kernel, however that is vectorized">;
def Cof_UsesStructure : Cof_Trait<"UsesStructure", "`--cof-structure` can answer it from the structure of its matrix">;

// Algebra.

def Cof_Additive : Cof_Trait<"Additive", "It only adds, subtracts or negates">;
def Cof_Symmetric : Cof_Trait<"Symmetric", "Swapping its two operands changes at most the sign of a zero">;
def Cof_Even : Cof_Trait<"Even", "f(-x) = f(x)">;
def Cof_Odd : Cof_Trait<"Odd", "f(-x) = -f(x), to the last bit">;
def Cof_Positive : Cof_Trait<"Positive", "Its result is positive, unless it underflows">;
def Cof_KeepsSign : Cof_Trait<"KeepsSign", "Its result is negative, zero or positive where its first operand is">;

// Derivatives.

def Cof_Linear : Cof_Trait<"Linear", "It is linear in its float operands together, and so is its own forward derivative">;
def Cof_Pole : Cof_Trait<"Pole", "Its slope can be infinite where its last operand is finite">;
def Cof_Fallible : Cof_Trait<"Fallible", "It may fail numerically, which leaves NaN in its results">;
def Cof_MixesEntries : Cof_Trait<"MixesEntries", "Each entry of its derivative depends on all the others">;

// Effects. An op without any has MLIR's `NoMemoryEffect`.

def Cof_Precondition : Cof_Trait<"Precondition", "It is a check that the compiler made, and later ops rely on it">;
def Cof_Observable : Cof_Trait<"Observable", "The user wrote it for its effect, so it runs once, and in order">;

#endif
