// One element of a reduction from several of its inputs, so that the reduction's own costly steps
// are seldom needed. See `ir::Summary`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/summaries.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/polynomials-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

/// The inputs that go through a formula side by side.
constexpr int together = 4;
constexpr int bundles = most_summarised / together;

/// One vector from each input. The first input stands in for any that are missing.
template <class T>
class Column {
 public:
  using Reals = Bundle<Vector<T>, together>;

  explicit Column(std::span<const Register> inputs) : count_(static_cast<T>(inputs.size())) {
    for (std::size_t i = 0; i < most_summarised; ++i) {
      inputs_[i] = inputs[i < inputs.size() ? i : 0];
      presence_[i] = i < inputs.size() ? 1 : 0;
    }
  }

  void move_to(int lane) { lane_ = lane; }
  [[nodiscard]] T count() const { return count_; }

  [[nodiscard]] HWY_INLINE Reals values(int bundle) const {
    return each_of(bundle, [&](int i) HWY_ATTR { return hn::LoadU(Tag<T>{}, place_in(i)); });
  }
  /// Zeros for the inputs that are missing, and ones for the rest.
  [[nodiscard]] HWY_INLINE Reals presence(int bundle) const {
    return each_of(bundle, [&](int i) HWY_ATTR { return hn::Set(Tag<T>{}, presence_[i]); });
  }
  HWY_INLINE void fetch_ahead(int bundle) const {
    HWY_UNROLL(4)
    for (int i = bundle * together; i < (bundle + 1) * together; ++i)
      prefetch(place_in(i), inputs_[i].ahead);
  }

 private:
  [[nodiscard]] HWY_INLINE const T* place_in(int input) const {
    return reinterpret_cast<const T*>(inputs_[input].data) + lane_;
  }
  template <class Make>
  static HWY_INLINE Reals each_of(int bundle, Make make) {
    Reals all;
    HWY_UNROLL(4)
    for (int i = 0; i < together; ++i) all.parts[i] = make(bundle * together + i);
    return all;
  }

  std::array<Register, most_summarised> inputs_;
  std::array<T, most_summarised> presence_;
  T count_;
  std::ptrdiff_t lane_ = 0;
};

/// Pairs up all the vectors of `make(bundle)`, as a balanced tree.
template <class Pair, int Count = bundles, class Make>
HWY_INLINE Vector<typename Pair::Lane> paired(Make make, int first = 0) {
  if constexpr (Count == 1) {
    const auto x = make(first);
    return Pair::pair(Pair::pair(x.parts[0], x.parts[1]), Pair::pair(x.parts[2], x.parts[3]));
  } else {
    const auto lower = paired<Pair, Count / 2>(make, first);
    return Pair::pair(lower, paired<Pair, Count / 2>(make, first + Count / 2));
  }
}

struct Moments {
  template <class T, class Put>
  HWY_INLINE void operator()(const Column<T>& column, Put put) const {
    constexpr T shrinkage = ir::moments_shrinkage;
    const auto origin = (column.values(0) * (1 / shrinkage)).parts[0];
    const auto distances = [&](int i)
                               HWY_ATTR { return column.values(i) * (1 / shrinkage) - origin; };
    // Each is divided first, so that no sum overflows. A missing input is at the origin, and adds
    // 0.
    const T share = 1 / column.count();
    const auto offset = paired<Sum<T>>([&](int i) HWY_ATTR { return distances(i) * share; });
    const auto squares = paired<Sum<T>>([&](int i) HWY_ATTR {
      column.fetch_ahead(i);
      const auto deviations = (distances(i) - offset) * column.presence(i) * shrinkage;
      return deviations * deviations;
    });
    put(origin, offset, hn::Set(Tag<T>{}, column.count()), squares);
  }
};

/// With no fused multiply-add, `Exp` loses digits only in terms that are small beside the rest.
struct Exponentials {
  template <class T, class Put>
  HWY_INLINE void operator()(const Column<T>& column, Put put) const {
    const auto level = paired<Extreme<T, true>>([&](int i) HWY_ATTR { return column.values(i); });
    // An infinity less itself is NaN.
    const auto shift = hn::IfThenElseZero(hn::IsFinite(level), level);
    put(level, paired<Sum<T>>([&](int i) HWY_ATTR {
          column.fetch_ahead(i);
          return where(T{0} < column.presence(i), Exp{}(column.values(i) - shift), T{0});
        }));
  }
};

template <class F, class T>
[[gnu::flatten]] void summarise(std::span<const Register> inputs, int count,
                                std::span<const Register> element) {
  Column<T> column(inputs);
  for (int lane = 0; lane < count; lane += lanes_of<T>) {
    column.move_to(lane);
    F{}(column, [&](auto... values) HWY_ATTR {
      auto to = element.begin();
      (hn::StoreU(values, Tag<T>{}, to++->block<T>(lane)), ...);
    });
  }
}

template <class F>
Summariser summariser_of(Dtype type) {
  return type == float32 ? summarise<F, float> : summarise<F, double>;
}

Summariser summariser(ir::Summary summary, Dtype type) {
  return summary == ir::Summary::moments ? summariser_of<Moments>(type)
                                         : summariser_of<Exponentials>(type);
}

void provide(Routines& all) { all.summariser = summariser; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_summaries)
#endif
