// Between each two integers below -2, |gamma| passes through 1 twice. Its logarithm is 0 there, and keeps its
// digits only if gamma has twice as many. For x = t - n with |t| <= 1/2, the recurrence gives
//
//   1 / gamma(x) = t (t - 1) ... (t - n) / gamma(1 + t)
//
// whose factors are exact, and 1 / gamma(1 + t) is a power series that converges quickly.
#include "passes/gpu/math/Functions.h"
#include "passes/gpu/math/Pairs.h"

namespace cofactor::gpu {

using namespace kernel;

/// Taylor's series of 1 / gamma(1 + t), as `taylor(lambda t: rgamma(1 + t), 0, 33)` gives it in mpmath. The
/// terms that it leaves out are below 1e-33.
static constexpr std::pair<double, double> series[] = {
    {0x1.0000000000000p+0, 0x0.0p+0},
    {0x1.2788cfc6fb619p-1, -0x1.6cb90701fbfabp-58},
    {-0x1.4fcf4026afa2ep-1, 0x1.8a3db7a90c42ap-56},
    {-0x1.5815e8fa27048p-5, 0x1.b85ea59bc3638p-60},
    {0x1.5512320b43fbep-3, 0x1.77e9bfd84d0f8p-57},
    {-0x1.59af103c34092p-5, -0x1.ef8da0241c465p-59},
    {-0x1.3b4af28483e21p-7, -0x1.38dbcf40c139bp-61},
    {0x1.d919c527f60b2p-8, -0x1.a91714b11611fp-62},
    {-0x1.317112ce3a2a8p-10, 0x1.0b48922be53b9p-64},
    {-0x1.c364fe6f1563dp-13, 0x1.6707f71f86f2ep-69},
    {0x1.0c8a78cd9f9d2p-13, -0x1.6193e5e682992p-67},
    {-0x1.51ce8af47eabep-16, 0x1.26de8c501cb48p-75},
    {-0x1.4fad41fc34fbbp-20, -0x1.01776ab160dc8p-75},
    {0x1.302509dbc0de3p-20, -0x1.bf09003481b1ap-75},
    {-0x1.b9986666c225dp-23, -0x1.d12e45de59d01p-79},
    {0x1.a44b7ba22d629p-28, -0x1.4d6f19c81365fp-82},
    {0x1.57bc3fc384334p-28, -0x1.30a82205f48c5p-86},
    {-0x1.44b4cedca388fp-30, -0x1.f1c4c0ce1c9c5p-84},
    {0x1.cae7675c18607p-34, -0x1.d04082c7c66aap-89},
    {0x1.11d065bfaf067p-37, 0x1.16b58cf85bbf4p-91},
    {-0x1.0423bac8ca3fbp-38, 0x1.56e661d0c83b0p-92},
    {0x1.1f20151323cd0p-41, 0x1.c8f6862a8bddcp-96},
    {-0x1.72cb88ea5ae6ep-46, -0x1.de95486d20bfdp-100},
    {-0x1.815f72a05f16fp-48, -0x1.a4cb318673048p-103},
    {0x1.6198491a83bcdp-50, -0x1.07669bbb14734p-104},
    {-0x1.10613dde57a89p-53, 0x1.0ac528c8febccp-107},
    {0x1.5e3fee81de0eap-60, -0x1.bf04525509a98p-115},
    {0x1.a0dc770fb8a4ap-60, -0x1.92dc0de693e1ep-114},
    {-0x1.0f635344a29eap-62, 0x1.c5c86e6ee7520p-120},
    {0x1.43d79a4b90ce8p-66, 0x1.1cc98752f9af2p-124},
    {0x1.435a100c67b42p-73, 0x1.cc8bd883afb88p-129},
    {-0x1.f0aee5efb2fccp-73, 0x1.41119dde8b2c8p-128},
    {0x1.089cd2aab3897p-75, -0x1.f245358d858b4p-129},
    {-0x1.0c11b581fb5bap-79, -0x1.e8f7ed7596709p-133},
};

static Scalar nearNegativeZeros(Scalar x) {
  Emitter &e = *x.emitter;
  Scalar n = -rounded(x), t = x + n;
  Pair sum{x.like(0), x.like(0)};
  for (auto [high, low] : llvm::reverse(series))
    sum = sum * t + constantLike(x, high, low);
  Scalars product =
      e.carry(e.integer(0), n.as(DType::I64) + 1, {sum.high, sum.low}, [&](Scalar j, Index before) {
        Pair next = Pair{before[0], before[1]} * (t - j.as(x.dtype));
        return Scalars{next.high, next.low};
      });
  // log(high + low) = log(high) + low / high, if low is within rounding of high. At a pole both are 0.
  Pair inverse = orderedSum(product[0], product[1]);
  return 0 - (log(abs(inverse.high)) + select(equal(t, 0), t, inverse.low / inverse.high));
}

Scalar accurateLogGamma(Scalar x, llvm::function_ref<Scalar()> usual) {
  // Further down the zeros are nearer to the poles than any float, and the logarithm is below -8 elsewhere.
  constexpr double lowest = -20;
  return x.emitter->branch((x > lowest) & (x < -2), [&] { return Scalars{nearNegativeZeros(x)}; },
                           [&] { return Scalars{usual()}; })[0];
}

} // namespace cofactor::gpu
