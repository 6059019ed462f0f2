#include "trace/one_pass.hpp"

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "base/immortal.hpp"
#include "base/memo.hpp"
#include "trace/compensation.hpp"
#include "trace/numerics.hpp"
#include "trace/reductions.hpp"

namespace headroom::trace {
namespace {

using Values = std::span<const Value>;

ir::Function define(std::size_t inputs, Dtype type, const auto& body) {
  return define_function(std::vector(inputs, type), body);
}

ir::FunctionRef define_element(Dtype type, const auto& body) {
  return std::make_shared<const ir::Function>(define(1, type, body));
}

/// A sample's mean is `origin + offset`, so it loses no digit of the spread however large it is.
struct Moments {
  static constexpr int shrinkage = ir::moments_shrinkage;
  /// A compiler folds an exact division of constants, and is slow to compile any other.
  enum class Counts : bool { are_constant, vary };

  explicit Moments(Values x) : origin(x[0]), offset(x[1]), count(x[2]), squares(x[3]) {}

  static std::vector<Value> of_one(Values x) {
    const Value zero = x[0].like(-0.0);  // A compiler knows that adding this one changes nothing.
    return {x[0] * (1.0 / shrinkage), zero, x[0].like(1), zero};
  }

  /// Takes on the other's mean and count. Returns what the distance between the two adds to their
  /// squares (Chan, Golub and LeVeque, 1979). That is positive, so nothing cancels.
  Value meet(const Moments& other, Counts counts) {
    origin = select(count == 0, other.origin, origin);
    const Value distance = (other.origin - origin) + (other.offset - offset);
    const Value both = count + other.count;
    Value share = other.count / select(both == 0, 1, both);
    if (counts == Counts::vary) share = marked_quick(share);
    const Value weight = count * share * (shrinkage * shrinkage);
    offset = offset + distance * share;
    count = both;
    return distance * (distance * weight);
  }

  Value origin;
  Value offset;
  Value count;
  /// Of the deviations from the mean. In a state, their low digits come next.
  Value squares;
};

ir::Reduction define_squared_deviations(Dtype type) {
  const auto pair = [](Values x) {
    Moments all(x);
    const Moments other(x.subspan(4));
    const Value squares =
        all.meet(other, Moments::Counts::are_constant) + (all.squares + other.squares);
    return std::vector{all.origin, all.offset, all.count, squares};
  };
  const auto merge = [](Values x, Value low) {
    Moments all(x);
    const Moments other(x.subspan(5));
    const Value added = all.meet(other, Moments::Counts::vary) + other.squares;
    const std::vector<Value> mean = two_sum(all.origin, all.offset);
    const std::vector<Value> squares = add_compensated(all.squares, low, added);
    return std::vector{mean[0], mean[1], all.count, squares[0], squares[1]};
  };
  const auto finish = [](Values x) {
    const Moments all(x);
    return std::vector{
        select(is_finite(all.origin), all.squares, std::numeric_limits<float>::quiet_NaN())};
  };
  return {.name = "squared deviations",
          .identity = std::vector<Word>(5),
          .neutral = std::vector<Word>(4),
          .pair = define(8, type, pair),
          .accumulate = define(9, type, [&](Values x) { return merge(x, x[4]); }),
          .combine = define(10, type, [&](Values x) { return merge(x, x[4] + x[9]); }),
          .finish = define(5, type, finish),
          .element = define_element(type, Moments::of_one),
          .summary = ir::Summary::moments};
}

/// Two sums of exponentials, each in units of `exp(level)`, brought to one of those levels.
struct Levelling {
  /// The second is taken if it is higher by more than `slack`.
  Levelling(Value first, Value second, int slack)
      : rises(slack > 0 ? second > first + slack : second > first),
        level(select(rises, second, first)),
        // An infinity less itself is NaN.
        scale(
            apply(ir::Op::exp, select(first == second, 0, select(rises, first, second) - level))) {}

  /// Of a value from each sum, the one that is at that level already, and the other scaled.
  [[nodiscard]] Value kept(Value first, Value second) const { return select(rises, second, first); }
  [[nodiscard]] Value scaled(Value first, Value second) const {
    return select(rises, first, second) * scale;
  }

  Value rises;
  Value level;
  Value scale;
};

/// Of two states, each a level, a sum and that sum's low digits. The second may lack those digits.
std::vector<Value> merge_exponentials(Values a, Values b) {
  // If it followed every small rise, the errors of the scales would add up.
  const Levelling to(a[0], b[0], 1);
  const Value low = to.kept(a[2], b.size() > 2 ? b[2] : a[2].like(0));
  const std::vector<Value> sum = add_compensated(to.kept(a[1], b[1]), low, to.scaled(a[1], b[1]));
  return {to.level, sum[0], sum[1]};
}

ir::Reduction define_log_sum_exp(Dtype type) {
  const auto pair = [](Values x) {
    const Levelling to(x[0], x[2], 0);
    return std::vector{to.level, to.kept(x[1], x[3]) + to.scaled(x[1], x[3])};
  };
  const auto merge = [](Values x) { return merge_exponentials(x, x.subspan(3)); };
  const auto weigh = [](Values x) {
    return std::vector{x[2] * apply(ir::Op::exp, x[1] - finite_or_zero(x[0]))};
  };
  const ir::Reduction::Search search{"max", reduction_of(Fold::max, type).accumulate,
                                     define(3, type, weigh),
                                     reduction_of(Fold::sum, type).pair.value()};
  return {.name = "logsumexp",
          .identity = {lowest(type), 0, 0},
          .neutral = {lowest(type), 0},
          .pair = define(4, type, pair),
          .accumulate = define(5, type, merge),
          .combine = define(6, type, merge),
          .finish = define(3, type,
                           [](Values x) { return std::vector{apply(ir::Op::log, x[1]) + x[0]}; }),
          .search = search,
          .element = define_element(type, [](Values x) { return std::vector{x[0], x[0].like(1)}; }),
          .summary = ir::Summary::exponentials};
}

/// The same, but a state ends with the greatest exponent, which its level may lag behind.
ir::Reduction define_softmax_divisor(Dtype type) {
  const auto merge = [](Values x, Value second_greatest) {
    std::vector<Value> state = merge_exponentials(x, x.subspan(4));
    state.push_back(maximum(x[3], second_greatest));
    return state;
  };
  ir::Reduction sum = log_sum_exp(type);
  sum.name = "softmax divisor";
  sum.identity.push_back(lowest(type));
  sum.accumulate = define(6, type, [&](Values x) { return merge(x, x[4]); });
  sum.combine = define(8, type, [&](Values x) { return merge(x, x[7]); });
  sum.finish =
      define(4, type, [](Values x) { return std::vector{x[1] * apply(ir::Op::exp, x[0] - x[3])}; });
  return sum;
}

}  // namespace

const ir::Reduction& squared_deviations(Dtype type) {
  static const Immortal<Memo<Dtype, ir::Reduction>> known;
  return known->get(type, [&] { return define_squared_deviations(type); });
}

const ir::Reduction& log_sum_exp(Dtype type) {
  static const Immortal<Memo<Dtype, ir::Reduction>> known;
  return known->get(type, [&] { return define_log_sum_exp(type); });
}

const ir::Reduction& softmax_divisor(Dtype type) {
  static const Immortal<Memo<Dtype, ir::Reduction>> known;
  return known->get(type, [&] { return define_softmax_divisor(type); });
}

}  // namespace headroom::trace
