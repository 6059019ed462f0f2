#include "trace/reductions.hpp"

#include <array>
#include <vector>

#include "base/immortal.hpp"
#include "base/memo.hpp"
#include "trace/compensation.hpp"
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
  const ir::Function weigh = define_function(std::array{type, type, place}, [&](Values x) {
    return std::vector{select((x[1] == x[0]) | is_nan(x[1]), x[2], highest(place))};
  });
  reduction.search = {of_values.name, of_values.accumulate, weigh,
                      extreme(place, false).accumulate};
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
  if (type == bool_) return std::int64_t{1} << 31;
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

const ir::Reduction& reduction_of(Fold fold, Dtype type) {
  static const Immortal<Memo<int, ir::Reduction>> known;
  return known->get(static_cast<int>(fold) << 8 | static_cast<int>(type),
                    [&] { return define(fold, type); });
}

const ir::FunctionRef& fold_function(const ir::Reduction& reduction, std::size_t count) {
  using ByCount = std::array<Memo<const ir::Reduction*, ir::FunctionRef>, most_folded + 1>;
  static const Immortal<ByCount> known;
  return known->at(count).get(&reduction, [&] {
    return std::make_shared<const ir::Function>(ir::folding(reduction, count));
  });
}

}  // namespace headroom::trace
