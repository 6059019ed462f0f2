#include <algorithm>
#include <array>
#include <vector>

#include <headroom/detail/apply.hpp>

#include "array/access.hpp"
#include "trace/functions.hpp"
#include "trace/overloads.hpp"

namespace headroom::detail {

template <>
Array apply_to<Array>(Fn fn, std::span<const Argument> arguments) {
  const std::string_view name = trace::definition_of(fn).name;
  std::array<trace::OperandType, trace::max_operands> types;
  std::vector<graph::Input> inputs(arguments.size());
  runtime::Device* device = nullptr;
  Shape shape;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].array == nullptr) {
      types.at(i) = arguments[i].number;
      continue;
    }
    const graph::Node& node = *(inputs[i].node = node_of(*arguments[i].array));
    types.at(i) = node.dtype();
    if (device == nullptr) device = &node.device();
    require_same_device(name, *device, node);
    shape = broadcast_shapes(name, shape, node.shape());
  }
  trace::Overload overload = trace::resolve(fn, std::span(types).first(arguments.size()));
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].number = overload.numbers.at(i);
  const Dtype dtype = overload.function->output_type(0);
  return make_array(name, *device, dtype, shape, graph::Apply{std::move(overload.function)},
                    std::move(inputs));
}

Scalar apply_to_numbers(Fn fn, Dtype common, std::span<const Argument> arguments) {
  std::array<Scalar, trace::max_operands> numbers{0, 0, 0};
  std::ranges::transform(arguments, numbers.begin(), &Argument::number);
  return trace::compute(fn, common, std::span(numbers).first(arguments.size()));
}

}  // namespace headroom::detail
