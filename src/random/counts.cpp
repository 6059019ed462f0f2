#include "random/counts.hpp"

#include "base/fail.hpp"
#include "random/quick.hpp"
#include "trace/tracer.hpp"

namespace headroom::random {
namespace {

Var fraction_of(const Var& high, const Var& low, Dtype real) {
  return fma(high.astype(real), 0x1p-32, fma(low.astype(real), 0x1p-64, 0x1p-65));
}

/// Half the float's digits, to balance the uneven filling of spans against their flatness.
int kept_digits(Dtype real) { return real == float64 ? 26 : 12; }

/// Adds up masses until they pass the uniform draw.
Var invert(const CountLaw& law, const Fraction& draw) {
  // With a mean below 10, the masses are negligible long before this.
  constexpr int longest_search = 128;
  const Dtype real = law.sd.dtype();

  // A sum near 1 cannot resolve the upper tail. For a draw there, go on to the last mass that
  // matters, and add them up on the way back.
  const Var tail = draw.from_one(real);
  const Var in_tail = tail < 0x1p-8;
  const Var target = where(in_tail, 2, draw.from_zero(real));
  const Var negligible = where(in_tail, tail * (real == float64 ? 0x1p-53 : 0x1p-24), 0);

  Var k(0, real);
  Var mass = law.first_mass();
  Var sum = mass;
  loop_while([&] { return sum < target && k < longest_search; },
             [&] {
               const Var next = mass * law.mass_ratio(k + 1);
               break_if(next <= negligible);
               k += 1;
               mass = next;
               sum += next;
             });
  when(in_tail, [&] {
    sum = mass;
    loop_while([&] { return sum <= tail && k > 0; },
               [&] {
                 mass /= law.mass_ratio(k);
                 k -= 1;
                 sum += mass;
               });
  });
  return k;
}

struct Proposal {
  Var offset;
  Var is_accepted;
};

/// One attempt of Hoermann's transformed rejection with a squeeze (PTRS and BTRS, 1993).
Proposal propose(const CountLaw& law, const Fraction& across, const Fraction& up) {
  const Dtype real = law.sd.dtype();
  const CountLaw::Hat& hat = law.hat;
  const Var from_edge = 0.5 * across.from_zero(real);
  const Var u = where((across.low & 1) != 0, from_edge - 0.5, 0.5 - from_edge);
  const Var v = up.from_zero(real);
  const Var stretch = quick_divide(hat.a, from_edge);
  const Var offset = floor(fma(fma(stretch, 2, hat.b), u, law.mean.fraction + hat.shift));

  Var is_accepted = from_edge >= 0.07 && v <= hat.squeeze;
  const auto decide = [&] {
    // At the very edge this underflows, and the proposal is far outside the law.
    const Var level = v * hat.height / (stretch / from_edge + hat.b);
    is_accepted = level > 0 && log(level) < law.log_mass(offset);
  };
  when(!is_accepted && offset >= -law.mean.whole.astype(real), [&] {
    if (!law.rough_log_mass) return decide();
    const CountLaw::Estimate mass = law.rough_log_mass(offset);
    const Var log_level =
        rough_log(quick_divide(v * hat.height, quick_divide(stretch, from_edge) + hat.b));
    is_accepted = log_level < mass.value;
    when(!(abs(log_level - mass.value) > fma(abs(log_level), rough_log_error, mass.error)), decide);
  });
  return {offset, is_accepted};
}

}  // namespace

Var fitted(const Terms& terms, const Var& count) {
  if (terms.result == int64 || terms.result == float32 || terms.result == float64) return count;
  const Var narrowed = count.astype(terms.result);
  const Var fits = is_float(terms.result) ? isfinite(narrowed) : narrowed == count;
  terms.require(fits, fmt::format("{{0}} does not fit {}; ask for a wider type", terms.result),
                count);
  return count;
}

Var multiply_high(const Var& a, const Var& b) {
  trace::Tracer& tracer = trace::Tracer::current();
  return tracer.make(apply(ir::Op::multiply_high, tracer.read(a), tracer.read(b)));
}

Var Fraction::from_zero(Dtype real) const { return fraction_of(high, low, real); }

Var Fraction::from_one(Dtype real) const { return fraction_of(~high, ~low, real); }

Var with_low_bits(const Var& count, const Var& spread, Dtype real,
                  const std::function<Var()>& bits) {
  Var mask = spread >> kept_digits(real);
  Var result = count;
  when(mask > 0, [&] {
    for (int shift = 1; shift < 64; shift *= 2) mask |= mask >> shift;
    result = (count & ~mask) | (bits().astype(int64) & mask);
  });
  return result;
}

Var sample_count(Stream& stream, const CountLaw& law) {
  const Dtype real = law.sd.dtype();
  const Var is_small = law.mean.rounded < rejection_mean;
  Var offset(0, real);
  Var spare(0, uint32);
  stream.until_accepted([&](Source& source) {
    const Fraction across(source);
    const Fraction up(source);
    Var is_done = true;
    when(
        is_small, [&] { offset = invert(law, across); },
        [&] {
          const Proposal proposal = propose(law, across, up);
          offset = where(proposal.is_accepted, proposal.offset, 0);
          is_done = proposal.is_accepted;
        });
    spare = up.low;
    return is_done;
  });
  Var count = where(is_small, 0, law.mean.whole) + quick_count(offset);
  // No standard deviation passes 2^31, which float64 resolves.
  if (real == float64) return count;
  // A smaller one has no low bits to fill, and is spared the work in int64.
  when(law.sd >= 1 << kept_digits(real),
       [&] { count = with_low_bits(count, quick_count(law.sd), real, [&] { return spare; }); });
  return count;
}

}  // namespace headroom::random
