#include "trace/reductions.hpp"

#include <array>
#include <vector>

#include "base/immortal.hpp"
#include "base/memo.hpp"
#include "trace/numerics.hpp"
#include "trace/value.hpp"

namespace headroom::trace {
namespace {

using Values = std::span<const Value>;

/// A reduction whose state is just another element.
ir::Reduction simple(std::string_view name, Dtype type, Word identity,
                     Value (*step)(Value, Value)) {
  const ir::Function fold = define_function(
      std::array{type, type}, [&](Values x) { return std::vector{step(x[0], x[1])}; });
  const ir::Function finish =
      define_function(std::array{type}, [](Values x) { return std::vector{x[0]}; });
  const ir::Function between = define_function(
      std::array{type, type, type, type}, [&](Values x) { return std::vector{step(x[0], x[1])}; });
  return {name, {identity}, {identity}, fold, fold, fold, finish, between};
}

ir::Reduction extreme(Dtype type, bool greatest) {
  return greatest ? simple("max", type, lowest(type), maximum)
                  : simple("min", type, highest(type), minimum);
}

/// Knuth's two-sum: the rounded sum, and exactly what the rounding lost.
std::vector<Value> two_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value b_taken = sum - a;
  return {sum, (a - (sum - b_taken)) + (b - b_taken)};
}

Value finite_or_zero(Value x) { return select(is_finite(x), x, 0); }

/// Adds `x` to a state, which is a total and the digits below it.
std::vector<Value> add_compensated(Value total, Value low, Value x) {
  const std::vector<Value> sum = two_sum(total, x);
  // Once the total is infinite the lost part is NaN, and must not spread.
  const Value below = finite_or_zero(low + sum[1]);
  // Moving what fits into the total keeps the low part small, however long the run.
  const Value high = sum[0] + below;
  return {high, finite_or_zero(below - (high - sum[0]))};
}

/// Loses only what the short trees of `pair` do, whatever the length or the order.
ir::Reduction compensated_sum(Dtype type) {
  ir::Reduction sum = simple("sum", type, 0, [](Value a, Value b) { return a + b; });
  sum.identity = {0, 0};
  sum.accumulate = define_function(std::array{type, type, type},
                                   [](Values x) { return add_compensated(x[0], x[1], x[2]); });
  sum.combine = define_function(std::array{type, type, type, type},
                                [](Values x) { return add_compensated(x[0], x[1] + x[3], x[2]); });
  sum.finish = define_function(std::array{type, type}, [](Values x) { return std::vector{x[0]}; });
  return sum;
}

/// Kahan's sum, for scans. They cut a row into nested runs, and give an element the total before
/// its run plus its total within the run. A sum of non-negative values never steps back from one
/// run to the next: `between` gives no more than the result after its run, and the state after a
/// run finishes as that run's end did. `add_compensated` is closer, but cannot promise that.
ir::Reduction running_sum(Dtype type) {
  ir::Reduction sum = compensated_sum(type);
  sum.neutral = {convert(-0.0, type)};
  sum.identity.assign(2, sum.neutral.front());
  sum.accumulate = define_function(std::array{type, type, type}, [](Values x) {
    const std::vector<Value> total = two_sum(x[0], x[1] + x[2]);
    // Where nothing was lost that leaves -0, which does not change the sign of the next zero.
    return std::vector{total[0], -finite_or_zero(0 - total[1])};
  });
  // The result after the run was rounded another way, and only rounding can take one past it.
  sum.between = define_function(std::array{type, type, type, type}, [](Values x) {
    const Value result = x[0] + x[1];
    return std::vector{select((x[1] <= x[2]) & (x[3] < result), x[3], result)};
  });
  return sum;
}

/// A sample's mean is `origin + offset`, so it loses no digit of the spread however large it is.
/// Both are kept at a quarter of their size, so that no difference of means overflows.
struct Moments {
  static constexpr int shrinkage = 4;

  explicit Moments(Values x) : origin(x[0]), offset(x[1]), count(x[2]), squares(x[3]) {}

  /// Takes on the other's mean and count. Returns what the distance between the two adds to their
  /// squares (Chan, Golub and LeVeque, 1979).
  Value meet(const Moments& other) {
    origin = select(count == 0, other.origin, origin);
    const Value distance = (other.origin - origin) + (other.offset - offset);
    const Value both = count + other.count;
    const Value share = other.count / select(both == 0, 1, both);
    const Value weight = count * share * (shrinkage * shrinkage);
    offset = offset + distance * share;
    count = both;
    return distance * (distance * weight);
  }

  Value origin;
  Value offset;
  Value count;
  /// Of the deviations from the mean.
  Value squares;
};

/// Only positive terms are added, so nothing cancels. The state also has the low digits of their
/// sum.
ir::Reduction squared_deviations(Dtype type) {
  const auto define = [&](std::size_t inputs, const auto& body) {
    return define_function(std::vector(inputs, type), body);
  };
  const auto merged = [](Values x, Value low) {
    Moments all(x);
    const Moments other(x.subspan(5));
    const Value added = all.meet(other) + other.squares;
    const std::vector<Value> mean = two_sum(all.origin, all.offset);
    const std::vector<Value> squares = add_compensated(all.squares, low, added);
    return std::vector{mean[0], mean[1], all.count, squares[0], squares[1]};
  };
  return {.name = "deviations",
          .identity = std::vector<Word>(5),
          .neutral = std::vector<Word>(4),
          .pair = define(8,
                         [](Values x) {
                           Moments all(x);
                           const Moments other(x.subspan(4));
                           const Value squares = all.meet(other) + (all.squares + other.squares);
                           return std::vector{all.origin, all.offset, all.count, squares};
                         }),
          .accumulate = define(9, [&](Values x) { return merged(x, x[4]); }),
          .combine = define(10, [&](Values x) { return merged(x, x[4] + x[9]); }),
          // Nothing has a deviation from a mean that is not finite.
          .finish = define(5, [](Values x) { return std::vector{x[3] + (x[0] - x[0])}; })};
}

/// The state is the best value so far and its position. NaN beats all, and ties go to the first.
ir::Reduction position_of_extreme(Dtype type, Dtype place, bool greatest) {
  const ir::Function fold = define_function(std::array{type, place, type, place}, [&](Values x) {
    const Value a = x[0];
    const Value b = x[2];
    const Value better = (greatest ? a > b : a < b) | (is_nan(a) & !is_nan(b));
    const Value tied = (a == b) | (is_nan(a) & is_nan(b));
    const Value keep = better | (tied & (x[1] < x[3]));
    return std::vector{select(keep, a, b), select(keep, x[1], x[3])};
  });
  const ir::Function finish = define_function(
      std::array{type, place}, [](Values x) { return std::vector{cast(x[1], int64)}; });
  const std::vector<Word> worst{greatest ? lowest(type) : highest(type), highest(place)};
  ir::Reduction reduction{greatest ? "argmax" : "argmin", worst, worst, fold, fold, fold, finish};

  const ir::Reduction of_values = extreme(type, greatest);
  reduction.search = {of_values.name, of_values.accumulate,
                      define_function(std::array{place, type, type, place}, [&](Values x) {
                        const Value is_best = (x[2] == x[1]) | is_nan(x[2]);
                        return std::vector{minimum(x[0], select(is_best, x[3], highest(place)))};
                      })};
  return reduction;
}

/// A rank has a value's merit above these bits, which hold its position turned upside down.
Word position_mask(Dtype type) { return most_ranked_elements(type) - 1; }

/// The greatest of some `rank_function`'s results, and then the position in it.
ir::Reduction position_of_best_rank(Dtype type) {
  ir::Reduction best = simple("best rank", uint32, 0, maximum);
  best.finish = define_function(std::array{uint32}, [&](Values x) {
    return std::vector{cast(~x[0] & position_mask(type), int64)};
  });
  return best;
}

ir::Reduction define_wide(Fold fold, Dtype type) {
  switch (fold) {
    case Fold::sum:
    case Fold::running_sum:
      if (is_float(type)) return fold == Fold::sum ? compensated_sum(type) : running_sum(type);
      return simple("sum", type, 0, [](Value a, Value b) { return a + b; });
    case Fold::prod:
      return simple("prod", type, convert(1, type), [](Value a, Value b) { return a * b; });
    case Fold::min:
    case Fold::max: return extreme(type, fold == Fold::max);
    case Fold::deviations: return squared_deviations(type);
    case Fold::argmin:
    case Fold::argmax: return position_of_extreme(type, int64, fold == Fold::argmax);
    default: return position_of_extreme(type, uint32, fold == Fold::argmax32);
  }
}

ir::Reduction define(Fold fold, Dtype type) {
  if (fold == Fold::best_rank) return position_of_best_rank(type);
  const Dtype wide = wide_number(type);
  ir::Reduction reduction = define_wide(fold, wide);
  // Casting the results afterwards would take a launch, and short rows give many.
  if (type != wide && reduction.element_count() == 1) {
    reduction.finish = define_function(reduction.state_types(),
                                       [&](Values x) { return std::vector{cast(x[0], type)}; });
  }
  return reduction;
}

}  // namespace

std::int64_t most_ranked_elements(Dtype type) {
  return is_integer(type) && itemsize(type) < 4 ? std::int64_t{1} << (32 - bit_width(type)) : 0;
}

const ir::FunctionRef& rank_function(Dtype type, bool greatest) {
  static const Immortal<Memo<int, ir::FunctionRef>> known;
  return known->get(static_cast<int>(type) << 1 | (greatest ? 1 : 0), [&] {
    return std::make_shared<const ir::Function>(
        define_function(std::array{type, int64}, [&](Values x) {
          // The merit is the distance from the worst value. So arranged, each value takes one
          // multiply-add.
          const Word scale = (greatest ? 1 : -1) * most_ranked_elements(type);
          const Word worst = greatest ? lowest(type) : highest(type);
          const auto rest = static_cast<std::uint32_t>(position_mask(type) - worst * scale);
          return std::vector{bits_of(cast(x[0], int32)) * static_cast<std::uint32_t>(scale) +
                             (rest - cast(x[1], uint32))};
        }));
  });
}

const ir::FunctionRef& lone_moments(Dtype type) {
  static const Immortal<Memo<Dtype, ir::FunctionRef>> known;
  return known->get(type, [&] {
    return std::make_shared<const ir::Function>(define_function(std::array{type}, [](Values x) {
      // A compiler knows that adding -0 changes nothing.
      const Value zero = x[0].like(-0.0);
      return std::vector{x[0] * (1.0 / Moments::shrinkage), zero, x[0].like(1), zero};
    }));
  });
}

const ir::Reduction& reduction_of(Fold fold, Dtype type) {
  static const Immortal<Memo<int, ir::Reduction>> known;
  return known->get(static_cast<int>(fold) << 8 | static_cast<int>(type),
                    [&] { return define(fold, type); });
}

}  // namespace headroom::trace
