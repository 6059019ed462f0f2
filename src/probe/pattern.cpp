#include "probe/pattern.hpp"

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "base/shape.hpp"
#include "ir/simplify.hpp"
#include "trace/value.hpp"

namespace headroom::probing {
namespace {

using backend::Capacity;
using ir::Op;
using ir::ParameterLayout;
using ir::Source;
using trace::Value;

constexpr ir::Operand positions{Source::position, int64};

ir::Operand words(const Capacity& capacity) {
  return {Source::memory, uint64,
          capacity.runs_tiles ? ir::Packing::strided : ir::Packing::aligned};
}

/// A map whose body takes every input in order.
ir::Kernel map_of(const ir::Function& body, std::vector<ir::Operand> inputs,
                  const Capacity& capacity) {
  ir::Kernel kernel;
  kernel.skeleton.group_size = static_cast<std::uint16_t>(capacity.group_size);
  // A GPU reaches its bandwidth with 16-byte accesses, several in flight.
  if (!capacity.runs_tiles) kernel.skeleton.batch = kernel.skeleton.pack = 2;
  ir::Call call{std::make_shared<ir::Function>(simplify(body)), {}};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    call.arguments.push_back({ir::Link::input, static_cast<std::uint16_t>(i)});
  }
  kernel.inputs = std::move(inputs);
  kernel.calls = {std::move(call)};
  return kernel;
}

Value add_expected_word(ir::Function& body) {
  return pattern_at(bits_of(Value(body, body.add_input(int64))));
}

ir::Kernel fill_kernel(const Capacity& capacity) {
  ir::Function body;
  body.outputs = {add_expected_word(body).id()};
  ir::Kernel kernel = map_of(body, {positions}, capacity);
  kernel.results = {{0, 0}};
  kernel.outputs = {words(capacity)};
  return kernel;
}

ir::Kernel check_kernel(const Capacity& capacity) {
  ir::Function body;
  const Value expected = add_expected_word(body);
  const Value found(body, body.add_input(uint64));
  const ir::ValueId counter = body.add_buffer(uint32);
  body.append(Op::begin_if, bool_, {(found != expected).id()});
  body.append(Op::atomic_add, uint32,
              {counter, found.like(0, int64).id(), found.like(1, uint32).id()});
  body.append(Op::end_if, bool_);
  return map_of(body, {positions, words(capacity), {Source::buffer, uint32}}, capacity);
}

void launch(runtime::Device& device, const ir::Kernel& kernel, backend::Program& program,
            const Stretch& stretch, std::span<backend::Buffer* const> buffers) {
  const ir::Skeleton& skeleton = kernel.skeleton;
  const ParameterLayout layout(kernel);
  const std::uint64_t packs = stretch.count / skeleton.pack;
  std::vector<Word> block(layout.size);
  block[ParameterLayout::kept_count] = block[ParameterLayout::extents] = packs;
  block[ParameterLayout::reduced_count] = block[ParameterLayout::splits] = 1;
  const auto walk_from = [&](std::size_t operand, std::uint64_t offset) {
    block[operand] = offset;
    block[operand + 1] = 1;
  };
  walk_from(layout.inputs[0], stretch.position);
  walk_from(kernel.outputs.empty() ? layout.inputs[1] : layout.outputs[0], stretch.first);

  constexpr std::uint64_t words_in_a_task = 1 << 16;
  const std::uint64_t per_group = device.capacity().runs_tiles
                                      ? words_in_a_task
                                      : std::uint64_t{skeleton.group_size} * skeleton.batch;
  block[ParameterLayout::split_length] = per_group;
  const auto groups = static_cast<std::int64_t>(ceil_div(packs, per_group));
  device.backend().submit(std::array{backend::Dispatch{&program, buffers, block, groups}});
}

}  // namespace

PatternKernels::PatternKernels(runtime::Device& device)
    : device_(device),
      fill_(fill_kernel(device.capacity())),
      check_(check_kernel(device.capacity())),
      fill_program_(device.kernels().get(fill_)),
      check_program_(device.kernels().get(check_)) {}

void PatternKernels::fill(const Stretch& stretch) {
  launch(device_, fill_, *fill_program_, stretch, std::array{stretch.buffer});
}

void PatternKernels::check(const Stretch& stretch, backend::Buffer& counter) {
  launch(device_, check_, *check_program_, stretch, std::array{stretch.buffer, &counter});
}

}  // namespace headroom::probing
