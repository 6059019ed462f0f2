#pragma once

#include <concepts>
#include <memory>

#include <headroom/var.hpp>

namespace headroom {

class Rng;

/// Anything with `Var sample(Rng&) const`.
template <class D>
concept Samplable = requires(const D& distribution, Rng& rng) {
  { distribution.sample(rng) } -> std::convertible_to<Var>;
};

/// One element's random stream inside a kernel. Take it by reference.
class Rng {
 public:
  Rng(const Rng&) = delete;
  Rng& operator=(const Rng&) = delete;
  ~Rng();

  /// A `Var`, or several for a distribution over vectors.
  template <class D>
  auto sample(const D& distribution) -> decltype(distribution.sample(*this)) {
    return distribution.sample(*this);
  }

  /// Names the type, which for float64 also sets the precision of the draw.
  template <Samplable D>
  Var sample(const D& distribution, Dtype dtype) {
    if constexpr (requires { distribution.sample(*this, dtype); }) {
      return distribution.sample(*this, dtype);
    } else {
      return Var(distribution.sample(*this)).astype(dtype);
    }
  }

  /// 32 random bits, as a uint32.
  Var bits();

 private:
  friend class random::Stream;
  explicit Rng(std::unique_ptr<random::Stream> stream);

  std::unique_ptr<random::Stream> stream_;
};

}  // namespace headroom
