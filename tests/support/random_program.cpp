#include "support/random_program.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/checks.hpp"
#include "support/dice.hpp"

namespace headroom::test {
namespace {

using detail::Fn;
using oracle::Lengths;
using oracle::NoAnswer;
using oracle::Tensor;
using Arrays = std::vector<Array>;

struct Function {
  std::string_view name;
  Fn fn;
  std::size_t arity;
};

#define FUNCTION(name, arity) \
  Function { #name, Fn::name, arity }
constexpr Function add_function = FUNCTION(add, 2);
constexpr std::array exact_functions{
    FUNCTION(add, 2),         FUNCTION(add, 2),           FUNCTION(subtract, 2),
    FUNCTION(subtract, 2),    FUNCTION(multiply, 2),      FUNCTION(multiply, 2),
    FUNCTION(quotient, 2),    FUNCTION(true_divide, 2),   FUNCTION(floor_divide, 2),
    FUNCTION(remainder, 2),   FUNCTION(fmod, 2),          FUNCTION(power, 2),
    FUNCTION(negative, 1),    FUNCTION(abs, 1),           FUNCTION(sign, 1),
    FUNCTION(square, 1),      FUNCTION(sqrt, 1),          FUNCTION(fma, 3),
    FUNCTION(floor, 1),       FUNCTION(ceil, 1),          FUNCTION(trunc, 1),
    FUNCTION(round, 1),       FUNCTION(maximum, 2),       FUNCTION(minimum, 2),
    FUNCTION(bitwise_and, 2), FUNCTION(bitwise_or, 2),    FUNCTION(bitwise_xor, 2),
    FUNCTION(invert, 1),      FUNCTION(left_shift, 2),    FUNCTION(right_shift, 2),
    FUNCTION(equal, 2),       FUNCTION(not_equal, 2),     FUNCTION(less, 2),
    FUNCTION(less_equal, 2),  FUNCTION(greater_equal, 2), FUNCTION(greater, 2),
    FUNCTION(logical_and, 2), FUNCTION(logical_or, 2),    FUNCTION(logical_not, 1),
    FUNCTION(isnan, 1),       FUNCTION(where, 3),         FUNCTION(where, 3)};
constexpr std::array inexact_functions{FUNCTION(exp, 1),  FUNCTION(log, 1), FUNCTION(sin, 1),
                                       FUNCTION(tanh, 1), FUNCTION(erf, 1), FUNCTION(arctan2, 2)};
#undef FUNCTION

struct Reduction {
  std::string_view name;
  Array (*call)(const Array&, const Axes&, bool);
};
constexpr std::array<Reduction, 10> reductions{{{"sum", sum},
                                                {"sum", sum},
                                                {"sum", sum},
                                                {"prod", prod},
                                                {"min", min},
                                                {"max", max},
                                                {"argmin", argmin},
                                                {"argmax", argmax},
                                                {"any", any},
                                                {"all", all}}};

/// An earlier step, or a host number.
struct Input {
  std::size_t step = 0;
  std::optional<Scalar> number = std::nullopt;
};

std::string to_string(const Input& input) {
  if (!input.number) return fmt::format("v{}", input.step);
  if (input.number->held_as() == bool_) return fmt::to_string(input.number->as<bool>());
  if (input.number->held_as() == float64) return fmt::format("{:#}", input.number->as<double>());
  return fmt::to_string(input.number->as<std::int64_t>());
}

bool is_varied(const Tensor& x) {
  return std::ranges::any_of(x.values, [&](oracle::Value value) {
    const oracle::Value first = x.values.front();
    return value.integer != first.integer || value.real < first.real || value.real > first.real;
  });
}

class Author {
 public:
  Author(std::uint64_t seed, const Recipe& recipe) : dice_(seed), recipe_(recipe) {}

  Program write() && {
    add_source(dice_.shape(recipe_.max_size));
    for (int written = 0; written < recipe_.operations;) {
      const std::size_t before = steps().size();
      try {
        const std::size_t tip = usable_.back();
        const std::size_t x =
            dice_.one_in(is_varied(value(tip)) ? 8 : 2) ? dice_.pick(usable_) : tip;
        add_operation(x);
        // Once all elements are equal, a wrong index no longer shows.
        if (is_varied(value(x)) && !is_varied(value(usable_.back())) && !dice_.one_in(10)) {
          throw NoAnswer();
        }
        steps().back().evaluated = dice_.one_in(12);
        if (x != tip) program_.results.push_back(tip);
        ++written;
      } catch (const NoAnswer&) {
        steps().resize(before);
        std::erase_if(usable_, [&](std::size_t step) { return step >= before; });
      }
    }
    program_.results.push_back(usable_.back());
    if (dice_.one_in(3)) program_.results.push_back(dice_.pick(usable_));
    return std::move(program_);
  }

 private:
  std::vector<Step>& steps() { return program_.steps; }
  const Tensor& value(std::size_t step) { return steps()[step].expected; }

  std::size_t add(std::string text, Tensor expected, std::function<Array(const Arrays&)> call) {
    if (std::ssize(expected.values) > recipe_.max_size) throw NoAnswer();
    usable_.push_back(steps().size());
    steps().push_back({std::move(text), std::move(call), std::move(expected)});
    return usable_.back();
  }

  void add_operation(std::size_t x) {
    switch (dice_.between(0, 15)) {
      case 0: add_astype(x); break;
      case 1:
      case 2: add_transpose(x); break;
      case 3: add_reshape(x); break;
      case 4: add_slice(x); break;
      case 5: add_broadcast(x); break;
      case 6:
      case 7:
      case 8:
        recipe_.inexact ? add_call(dice_.pick(inexact_functions), x) : add_reduction(x);
        break;
      default: add_call(dice_.pick(exact_functions), x);
    }
  }

  std::size_t add_source(const Lengths& shape) {
    const Dtype dtype = dice_.one_in(4) ? float32 : dice_.pick(dtypes());
    Tensor tensor = dice_.tensor(dtype, shape);
    if (dice_.one_in(20)) {
      const std::int64_t fill = dice_.between(0, dtype == bool_ ? 1 : 3);
      std::ranges::fill(tensor.values, oracle::convert(fill, dtype));
      return add(fmt::format("full({}, {})", shape, fill), tensor,
                 [=](const Arrays&) { return full(Shape(shape), fill, dtype); });
    }
    if (dice_.one_in(10)) {
      std::int64_t next = 0;
      for (oracle::Value& element : tensor.values) element = oracle::convert(next++, dtype);
      return add(fmt::format("reshape(arange({}).astype(...), ...)", next), tensor,
                 [=](const Arrays&) { return reshape(arange(next).astype(dtype), Shape(shape)); });
    }
    return add("array(...)", tensor, [=](const Arrays&) { return upload(tensor); });
  }

  void add_astype(std::size_t x) {
    const Dtype dtype = dice_.pick(dtypes());
    add(fmt::format("v{}.astype({})", x, name(dtype)), oracle::astype(value(x), dtype),
        [=](const Arrays& v) { return v[x].astype(dtype); });
  }

  void add_transpose(std::size_t x) {
    const Lengths axes = dice_.permutation(value(x).shape.size());
    add(fmt::format("transpose(v{}, {})", x, axes), oracle::transpose(value(x), axes),
        [=](const Arrays& v) { return transpose(v[x], axes); });
  }

  void add_reshape(std::size_t x) {
    const Lengths shape = dice_.shape_of_size(std::ssize(value(x).values));
    add(fmt::format("reshape(v{}, {})", x, shape), {value(x).dtype, shape, value(x).values},
        [=](const Arrays& v) { return reshape(v[x], Shape(shape)); });
  }

  void add_slice(std::size_t x) {
    Lengths start;
    Lengths stop;
    Lengths step;
    for (const std::int64_t n : value(x).shape) {
      step.push_back(dice_.pick({1, 1, 1, 2, 3, -1, -1, -2}));
      // Most slices keep most of the axis; some ends lie outside it, and some count backwards.
      std::int64_t low = dice_.between(0, n / 3) - dice_.pick<std::int64_t>({0, 0, n, 2 * n + 1});
      std::int64_t high = n + 1 - dice_.between(0, n / 3 + 1);
      if (step.back() < 0 || dice_.one_in(40)) std::swap(low, high);
      start.push_back(low);
      stop.push_back(high);
      if (dice_.one_in(5)) break;
    }
    add(fmt::format("slice(v{}, {}, {}, {})", x, start, stop, step),
        oracle::slice(value(x), start, stop, step),
        [=](const Arrays& v) { return slice(v[x], start, stop, step); });
  }

  void add_broadcast(std::size_t x) {
    Lengths shape = value(x).shape;
    if (shape.size() < 4) shape.insert(shape.begin(), 1);
    for (std::int64_t& length : shape) {
      if (length == 1) length = dice_.pick({1, 2, 3, 17});
    }
    if (oracle::size_of(shape) > recipe_.max_size) throw NoAnswer();
    add(fmt::format("broadcast_to(v{}, {})", x, shape), oracle::broadcast_to(value(x), shape),
        [=](const Arrays& v) { return broadcast_to(v[x], Shape(shape)); });
  }

  void add_reduction(std::size_t x) {
    const Reduction f = dice_.pick(reductions);
    const bool keepdims = dice_.one_in(2);
    const std::int64_t ndim = std::ssize(value(x).shape);
    Lengths axes = dice_.permutation(ndim);
    axes.resize(dice_.one_in(2) ? std::min<std::int64_t>(1, ndim) : dice_.between(0, ndim));
    Tensor expected = oracle::reduce(f.name, value(x), axes, keepdims);
    for (std::int64_t& axis : axes) axis -= dice_.pick<std::int64_t>({0, ndim});
    add(fmt::format("{}(v{}, {}, {})", f.name, x, axes, keepdims), std::move(expected),
        [=](const Arrays& v) { return f.call(v[x], axes, keepdims); });
    settle_zeros();
    // Bring the result back to its source, as a softmax does.
    if (keepdims && dice_.one_in(2)) add_call(add_function, {{x}, {usable_.back()}});
  }

  void add_call(const Function& f, std::size_t x) {
    std::vector<Input> inputs{{x}};
    // A host number's type is plain to see only where it meets a single array.
    if (f.arity == 2 && dice_.one_in(3)) inputs.push_back({.number = host_number()});
    while (inputs.size() < f.arity) inputs.push_back({partner_of(x)});
    std::swap(inputs.front(), inputs[dice_.between(0, std::ssize(inputs) - 1)]);
    const std::optional<Scalar>& last = inputs.back().number;
    if (f.fn == Fn::power && last && last->as<double>() < 0) throw NoAnswer();
    add_call(f, inputs);
    if (f.fn == Fn::maximum || f.fn == Fn::minimum) settle_zeros();
  }

  void add_call(const Function& f, const std::vector<Input>& inputs) {
    const Dtype met = value(inputs[inputs[0].number ? 1 : 0].step).dtype;
    std::vector<Tensor> operands;
    std::vector<std::string> names;
    Lengths shape;
    for (const Input& input : inputs) {
      operands.push_back(input.number ? oracle::host_number(*input.number, met)
                                      : value(input.step));
      names.push_back(to_string(input));
      shape = oracle::broadcast_shapes(shape, operands.back().shape);
    }
    if (oracle::size_of(shape) > recipe_.max_size) throw NoAnswer();
    add(fmt::format("{}({})", f.name, fmt::join(names, ", ")),
        oracle::elementwise(f.name, std::move(operands)), [=](const Arrays& v) {
          std::vector<detail::Argument> arguments;
          for (const Input& input : inputs) {
            input.number ? arguments.emplace_back(*input.number)
                         : arguments.emplace_back(v[input.step]);
          }
          return detail::apply_to<Array>(f.fn, arguments);
        });
  }

  /// The last step may give either zero, so only its sum with +0 is used.
  void settle_zeros() {
    const std::size_t x = usable_.back();
    if (!oracle::is_float(value(x).dtype)) return;
    usable_.pop_back();
    add_call(add_function, {{x}, {.number = 0}});
  }

  /// 0, 1, -1 and 2 tempt a simplifier.
  Scalar host_number() {
    return dice_.pick<Scalar>(
        {0, 1, -1, 2, 3, 8, -7, 100, 65537, true, false, 0.0, -0.0, 1.0, 0.5, 0.1, -2.75, 3.0});
  }

  /// An earlier step, which `add_call` may yet refuse, or a new source that broadcasts with `x`.
  std::size_t partner_of(std::size_t x) {
    if (!dice_.one_in(3)) return dice_.pick(usable_);
    Lengths shape = value(x).shape;
    if (dice_.one_in(3))
      shape.erase(shape.begin(), shape.begin() + dice_.between(0, std::ssize(shape)));
    for (std::int64_t& length : shape) {
      if (dice_.one_in(4)) length = length == 1 ? dice_.between(2, 5) : 1;
    }
    return add_source(shape);
  }

  Dice dice_;
  Recipe recipe_;
  Program program_;
  std::vector<std::size_t> usable_;
};

}  // namespace

Arrays Program::build(bool step_by_step) const {
  Arrays arrays;
  for (const Step& step : steps) {
    arrays.push_back(step.call(arrays));
    if (step_by_step || step.evaluated) eval(arrays.back());
  }
  Arrays kept;
  for (const std::size_t step : results) kept.push_back(arrays[step]);
  return kept;
}

Arrays Program::run(bool step_by_step) const {
  Arrays kept = build(step_by_step);
  eval(kept);
  return kept;
}

std::string Program::listing() const {
  std::string text;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    text += fmt::format("v{} = {};  // {}{}\n", i, step.text, name(step.expected.dtype),
                        step.expected.shape);
    if (step.evaluated) text += fmt::format("eval(v{});\n", i);
  }
  return text + fmt::format("eval(v{});", fmt::join(results, ", v"));
}

Program random_program(std::uint64_t seed, const Recipe& recipe) {
  return Author(seed, recipe).write();
}

}  // namespace headroom::test
