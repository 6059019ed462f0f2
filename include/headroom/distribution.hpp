#pragma once

#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include <headroom/array.hpp>
#include <headroom/rng.hpp>
#include <headroom/source_location.hpp>

namespace headroom {

/// A host number, an array with a value for each element, or a `Var` inside a kernel.
class Parameter {  // NOLINT(bugprone-exception-escape): moving a Var copies it, which may throw
 public:
  Parameter(Number auto number) : value_(Scalar(number)) {}
  Parameter(Scalar number) : value_(number) {}
  Parameter(Array array) : value_(std::move(array)) {}
  Parameter(const Var& var) : value_(std::in_place_type<Var>, var) {}

  [[nodiscard]] const Scalar* number() const { return std::get_if<Scalar>(&value_); }
  [[nodiscard]] const Array* array() const { return std::get_if<Array>(&value_); }
  [[nodiscard]] const Var* var() const { return std::get_if<Var>(&value_); }

 private:
  std::variant<Scalar, Array, Var> value_;
};

/// What the built-in distributions over one number have in common.
///
/// Continuous ones give their parameters' float type (float32 for host numbers), counts give
/// int64, and `Bernoulli` bool. An invalid host number throws from the constructor; an invalid
/// element or `Var` is a `KernelError`. Both name the parameter.
class Distribution {
 public:
  Var sample(Rng& rng, std::optional<Dtype> dtype = {}) const;

  /// The logarithm of the density or the mass; minus infinity outside the support.
  /// Throws for the few distributions that have no closed form.
  [[nodiscard]] Var log_prob(const Var& x) const;
  [[nodiscard]] Array log_prob(const Array& x) const;

 protected:
  Distribution(const random::Law& law, std::vector<Parameter> parameters, SourceLocation where);

 private:
  friend detail::Access;

  const random::Law* law_;
  std::vector<Parameter> parameters_;
  SourceLocation where_;
};

}  // namespace headroom
