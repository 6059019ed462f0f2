#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include <headroom/discrete.hpp>

#include "random/counts.hpp"
#include "random/special.hpp"

namespace headroom {
namespace random {
namespace {

/// NumPy's limit. It keeps the product of two counts inside int64.
constexpr Range items{0, 1e9, true, true, "a whole number from 0 to 10^9", true};

constexpr std::array hypergeometric_parameters{ParameterSpec{"ngood", items},
                                               ParameterSpec{"nbad", items},
                                               ParameterSpec{"nsample", any_count}};

/// The items, sorted into four cells: good or bad, and taken or left.
class Urn {
 public:
  explicit Urn(const Terms& terms)
      : real_(terms.real),
        good_(terms[0]),
        bad_(terms[1]),
        taken_(terms[2]),
        left_(good_ + bad_ - taken_),
        divisor_(maximum(good_ + bad_, 1)),
        mean_{expected(good_, taken_), good_ * taken_ / divisor_,
              as_real(good_ * taken_ % divisor_) / as_real(divisor_)} {
    terms.require(left_ >= 0, "nsample is {0}, but must be at most ngood + nbad", taken_);
  }

  [[nodiscard]] const Mean& mean() const { return mean_; }
  [[nodiscard]] Var mode() const { return (good_ + 1) * (taken_ + 1) / (good_ + bad_ + 2); }
  [[nodiscard]] Var variance() const {
    return mean_.rounded * expected(bad_, left_) / as_real(maximum(divisor_ - 1, 1));
  }

  [[nodiscard]] Var allows(const Var& k) const {
    return k >= maximum(taken_ - bad_, 0) && k <= minimum(good_, taken_);
  }

  /// Of taking an allowed number of good items, less `log_scale`.
  [[nodiscard]] Var log_mass(const Var& k) const {
    const Var excess = mean_.excess(k);
    Var sum(0, real_);
    // A loop on the device, so that the term is compiled once.
    loop(4, [&](const Var& cell) {
      const Var is_good = cell < 2;
      const Var is_taken = (cell & 1) == 0;
      const Var kind = where(is_good, good_, bad_);
      const Var taken = where(is_good, k, taken_ - k);
      sum += log_poisson_mass(as_real(where(is_taken, taken, kind - taken)),
                              expected(kind, where(is_taken, taken_, left_)),
                              where(is_good == is_taken, excess, -excess));
    });
    return sum;
  }

  [[nodiscard]] Var log_scale() const {
    const auto at_mean = [&](const Var& count) {
      return log_poisson_mass(as_real(count), as_real(count), Var(0, real_));
    };
    return at_mean(good_ + bad_) - at_mean(good_) - at_mean(bad_) - at_mean(taken_) -
           at_mean(left_);
  }

 private:
  [[nodiscard]] Var as_real(const Var& count) const { return count.astype(real_); }
  [[nodiscard]] Var expected(const Var& kind, const Var& place) const {
    return as_real(kind * place) / as_real(divisor_);
  }

  Dtype real_;
  Var good_;
  Var bad_;
  Var taken_;
  Var left_;
  Var divisor_;
  Mean mean_;
};

/// Stadlober's ratio of uniforms (HRUA, 1989), whose hat covers every urn.
Var sample_hypergeometric(Stream& stream, const Terms& terms) {
  using std::numbers::e;
  const Urn urn(terms);
  const Var sd = sqrt(urn.variance() + 0.5);
  const Var half_width = fma(sd, std::sqrt(2 / e), 1.5 - std::sqrt(3 / e));
  Var count = urn.mode();
  const Var at_mode = urn.log_mass(count);
  Var spare(0, uint32);
  stream.until_accepted([&](Source& source) {
    const Fraction across(source);
    const Fraction up(source);
    const Var u = up.from_zero(terms.real);
    const Var distance = half_width * across.from_zero(terms.real) / u;
    const Var offset = where((across.low & 1) != 0, -distance, distance);
    const Var k = urn.mean().whole +
                  floor(clip(offset + (urn.mean().fraction + 0.5), -0x1p32, 0x1p32)).astype(int64);
    Var is_accepted = false;
    when(urn.allows(k), [&] { is_accepted = 2 * log(u) <= urn.log_mass(k) - at_mode; });
    count = where(is_accepted, k, count);
    spare = up.low;
    return is_accepted;
  });
  return fitted(terms, with_low_bits(count, sd.astype(int64), terms.real, [&] { return spare; }));
}

Var hypergeometric_log_prob(const Var& k, const Terms& terms) {
  const Urn urn(terms);
  return where(urn.allows(k), urn.log_mass(k) + urn.log_scale(), -infinity);
}

constexpr Law hypergeometric_law{"Hypergeometric", Outcome::integer, hypergeometric_parameters,
                                 sample_hypergeometric, hypergeometric_log_prob};

}  // namespace
}  // namespace random

Hypergeometric::Hypergeometric(Parameter ngood, Parameter nbad, Parameter nsample,
                               SourceLocation where)
    : Distribution(random::hypergeometric_law,
                   {std::move(ngood), std::move(nbad), std::move(nsample)}, where) {}

}  // namespace headroom
