#pragma once

#include "random/law.hpp"

// What the continuous laws share: draws by inversion, and arithmetic that keeps to a type's range.
namespace headroom::random {

inline constexpr double log_two_pi = 1.8378770664093454836;

double largest(Dtype type);
double smallest_normal(Dtype type);
double epsilon(Dtype type);

/// A uniform point in (0, 1), as its distances from both ends. Each is accurate where it is small,
/// down to 2^-33 or 2^-65, so inverting a distribution function resolves both of its tails.
struct Split {
  /// From one word, or two for float64.
  Split(Source& source, Dtype type);
  /// A uint32 gives float32, and a uint64 float64.
  explicit Split(const Var& word);

  /// -log(above), a standard exponential.
  [[nodiscard]] Var exponential() const;
  [[nodiscard]] Var cauchy() const;

  Var below;
  Var above;
};

/// What a `Split` of this type is made from.
Var word_for(Source& source, Dtype type);

// In these, the difference of two finite numbers may be too large for their type.

/// (x - origin) / scale.
Var standardized(const Var& x, const Var& origin, const Var& scale);
/// log(high - low).
Var log_distance(const Var& low, const Var& high);
/// from + fraction * (to - from).
Var between(const Var& from, const Var& to, const Var& fraction);

/// log(1 + ((x - origin) / scale)^2), even where the square would overflow.
Var log1p_square(const Var& x, const Var& origin, const Var& scale);

/// factor * exp(exponent), even where the exponential alone would overflow or underflow.
Var times_exp(const Var& factor, const Var& exponent);

/// For heavy tails: the largest finite value of the result's type stands for all beyond it.
Var saturated(const Var& x, const Terms& terms);

enum class Upper : bool { excluded, included };

/// Moves `x` into the interval, so far that rounding to the result's type leaves it there.
Var confined(const Var& x, const Var& low, const Var& high, Upper upper, const Terms& terms);

/// `log_density`, or that of a point mass at `point` if `is_degenerate`.
Var unless_degenerate(const Var& log_density, const Var& is_degenerate, const Var& x,
                      const Var& point);

/// `inside` for x > 0. At 0, the limit of a density that goes as exp(`log_factor`) x^(shape - 1).
Var from_zero(const Var& x, const Var& inside, const Var& shape, const Var& log_factor);

}  // namespace headroom::random
