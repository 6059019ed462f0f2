#pragma once

#include "random/law.hpp"

// The mean of a large count must be known to far better than its standard deviation, which takes
// more digits than one float has. These are pairs of floats, with twice the digits.
namespace headroom::random {

struct Precise {
  Var high;
  /// What rounding took from `high`.
  Var low;
};

Precise precise(const Var& x);
Precise precise_count(const Var& count, Dtype real);

Precise operator+(const Precise& a, const Precise& b);
Precise operator-(const Precise& a, const Precise& b);
Precise operator*(const Precise& a, const Precise& b);
Precise operator/(const Precise& a, const Precise& b);

/// What float32 takes from a host number, even one passed to the kernel; 0 for anything else.
/// A law has it as a last, hidden parameter, so that p = 1 - 1e-10 does not become 1.
Parameter rounding_of(const Parameter& parameter);
inline constexpr ParameterSpec rounding{"the rounding error", finite};

/// The parameter just before that one, with the digits put back.
Precise unrounded(const Terms& terms);

/// A probability and its complement, each accurate however small it is.
struct Chance {
  Precise p;
  Precise q;

  [[nodiscard]] Var is_likely() const { return p.high > q.high; }
  /// The smaller of the two.
  [[nodiscard]] Precise rarer() const;
  [[nodiscard]] Var log_p() const;
  [[nodiscard]] Var log_q() const { return Chance{q, p}.log_p(); }
};

Chance chance_of(const Precise& p);

/// The mean of a count, from which the count is measured as a small offset.
struct Mean {
  Var rounded;
  /// An int64, and the rest, from 0 to 1.
  Var whole;
  Var fraction;

  /// `count` less the mean.
  [[nodiscard]] Var excess(const Var& count) const {
    return (count - whole).astype(fraction.dtype()) - fraction;
  }
};

Mean mean_of(const Precise& mean);

}  // namespace headroom::random
