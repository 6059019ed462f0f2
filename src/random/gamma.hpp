#pragma once

#include "random/stream.hpp"

// Gamma draws of scale 1, on which many laws are built. `shape` is float32 or float64, finite and
// at least 0, and the draw is of its type.
namespace headroom::random {

/// The draw `core * exp(-exponential / shape)`, in parts that do not underflow as it can.
/// `exponential` is 0 for a shape of 1 or more.
struct GammaDraw {
  Var shape;
  Var core;
  Var exponential;

  [[nodiscard]] Var value() const;
  /// `scale * value()`, even where the value alone would underflow.
  [[nodiscard]] Var times(const Var& scale) const;
};

GammaDraw draw_gamma(Stream& stream, const Var& shape);

Var standard_gamma(Stream& stream, const Var& shape);

/// The logarithm of such a draw, which is still finite where a small shape makes the draw itself
/// underflow. Minus infinity for a shape of 0.
Var log_standard_gamma(Stream& stream, const Var& shape);

}  // namespace headroom::random
