#include <array>
#include <utility>

#include <headroom/discrete.hpp>

#include "random/counts.hpp"

// The two laws that are drawn in exact arithmetic, and so are the same on every device.
namespace headroom {
namespace random {
namespace {

constexpr Range any_integer{-infinity, infinity, false, false, "a whole number that fits int64",
                            true};
constexpr std::array integers_parameters{ParameterSpec{"low", any_integer},
                                         ParameterSpec{"high", any_integer}};
constexpr std::array integers_order{Ordering{0, 1}};

/// Lemire's multiplication (2019). The few products that would favour some values are redrawn.
Var sample_integers(Stream& stream, const Terms& terms) {
  const Var low = fitted(terms, terms[0]);
  const Var width = (fitted(terms, terms[1] - 1) - low + 1).astype(uint64);
  Var bits = stream.bits64();
  when(bits * width < width, [&] {
    const Var surplus = -width % width;
    when(bits * width < surplus, [&] {
      stream.until_accepted([&](Source& source) {
        bits = source.bits64();
        return bits * width >= surplus;
      });
    });
  });
  return low + multiply_high(bits, width).astype(int64);
}

Var integers_log_prob(const Var& k, const Terms& terms) {
  const Var width = (terms[1] - terms[0]).astype(uint64);
  return where(k >= terms[0] && k < terms[1], -log(width.astype(terms.real)), -infinity);
}

constexpr Law integers_law{"Integers",      Outcome::integer,  integers_parameters,
                           sample_integers, integers_log_prob, integers_order};

constexpr std::array bernoulli_parameters{ParameterSpec{"p", probability}, rounding};

/// Compares random bits with those of the smaller chance: 32, and 64 more if these tie.
Var sample_bernoulli(Stream& stream, const Terms& terms) {
  const Chance chance = chance_of(unrounded(terms));
  const Var scaled = chance.rarer().high * 0x1p32;
  const Var leading = scaled.astype(uint32);
  const Var word = stream.bits();
  // Either way, a low word gives true.
  const Var drawn = where(chance.is_likely(), ~word, word);
  Var is_rare = drawn < leading;
  when(drawn == leading,
       [&] { is_rare = stream.bits64() < ((scaled - floor(scaled)) * 0x1p64).astype(uint64); });
  return is_rare != chance.is_likely();
}

Var bernoulli_log_prob(const Var& k, const Terms& terms) {
  const Chance chance = chance_of(unrounded(terms));
  return where(k == 1, chance.log_p(), where(k == 0, chance.log_q(), -infinity));
}

constexpr Law bernoulli_law{"Bernoulli", Outcome::boolean, bernoulli_parameters, sample_bernoulli,
                            bernoulli_log_prob};

}  // namespace
}  // namespace random

Integers::Integers(Parameter low, Parameter high, SourceLocation where)
    : Distribution(random::integers_law, {std::move(low), std::move(high)}, where) {}

Bernoulli::Bernoulli(const Parameter& p, SourceLocation where)
    : Distribution(random::bernoulli_law, {p, random::rounding_of(p)}, where) {}

}  // namespace headroom
