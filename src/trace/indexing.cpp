#include "trace/indexing.hpp"

#include <utility>
#include <vector>

#include <headroom/control.hpp>
#include <headroom/math.hpp>

#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "base/immortal.hpp"
#include "base/memo.hpp"
#include "ir/simplify.hpp"
#include "trace/tracer.hpp"
#include "trace/value.hpp"

namespace headroom::trace {
namespace {

Value update(ir::Op op, const Buffer& buffer, const Var& index, const Var& value) {
  Tracer& tracer = Tracer::current();
  const Memory& memory = tracer.writable_memory(buffer, SourceLocation::here());
  const Value at = tracer.read(index, int64);
  const Value operand = tracer.read(value, memory.type);
  return {tracer.function(),
          tracer.function().append(op, memory.type, {memory.handle, at.id(), operand.id()})};
}

}  // namespace

const ir::FunctionRef& reindex_function(std::size_t rank) {
  static const Immortal<Memo<std::size_t, ir::FunctionRef>> known;
  return known->get(rank, [&] {
    const std::vector<Dtype> inputs(2 + 2 * rank, int64);
    return std::make_shared<const ir::Function>(
        define_function(inputs, [](std::span<const Value> x) {
          Value rest = bits_of(x[0]);
          Value index = x[1];
          for (std::size_t i = 2; i + 2 < x.size(); i += 2) {
            const Value above = rest / bits_of(x[i]);
            index = index + bitcast(rest - above * bits_of(x[i]), int64) * x[i + 1];
            rest = above;
          }
          return std::vector{index + bitcast(rest, int64) * x.back()};
        }));
  });
}

const ir::FunctionRef& gather_function(Dtype type) {
  static const Immortal<Memo<Dtype, ir::FunctionRef>> known;
  return known->get(type, [&] {
    ir::Function function;
    const ir::ValueId buffer = function.add_buffer(type);
    function.outputs = {function.append(ir::Op::load, type, {buffer, function.add_input(int64)})};
    return std::make_shared<const ir::Function>(simplify(function));
  });
}

Var load_at(const Buffer& buffer, const Var& index) {
  Tracer& tracer = Tracer::current();
  const Memory& memory = tracer.memory(buffer);
  const Value at = tracer.read(index, int64);
  ir::Function& function = tracer.function();
  return tracer.make(
      {function, function.append(ir::Op::load, memory.type, {memory.handle, at.id()})});
}

void store_at(const Buffer& buffer, const Var& index, const Var& value) {
  update(ir::Op::store, buffer, index, value);
}

Var atomic_add_at(const Buffer& buffer, const Var& index, const Var& value) {
  return Tracer::current().make(update(ir::Op::atomic_add, buffer, index, value));
}

Var checked_position(std::string_view operation, const Var& index, const Var& length,
                     Negative negative) {
  Tracer& tracer = Tracer::current();
  const Dtype type = length.dtype();
  const Dtype without_sign = integer_dtype(itemsize(type), false);
  const Value given = tracer.read(index, index.dtype() == without_sign ? without_sign : type);
  const Value size = tracer.read(length);
  const bool wraps = negative == Negative::counts_from_the_end && is_signed_integer(index.dtype());
  const Value position = wraps ? select(given < 0, given + size, given) : given;
  // As unsigned numbers, negative positions are too large.
  tracer.require(bits_of(position) < bits_of(size),
                 fmt::format("{}: index {{0}} is out of range for size {{1}}", operation), given,
                 size);
  return tracer.make(cast(position, type));
}

Dtype type_for_checking(Dtype index, std::int64_t length) {
  return itemsize(index) <= 4 && std::in_range<std::int32_t>(length) ? int32 : int64;
}

Var count_leading(const Var& count, const std::function<Var(const Var&)>& passes) {
  // The answer is from `low` to `low + span`.
  Var low(0, count.dtype());
  Var span = count;
  loop_while([&] { return span > 1; },
             [&] {
               const Var half = span >> 1;
               const Var middle = low + half;
               low = where(passes(middle), middle, low);
               span -= half;
             });
  return low + passes(low).astype(count.dtype());
}

Var count_leading(const Var& count, std::int64_t power_of_two,
                  const std::function<Var(const Var&)>& passes) {
  const Var rest = count - power_of_two;
  Var low = where(passes(rest), rest, 0);
  // Added in 64 bits, `half` becomes a part of the load instruction.
  for (std::int64_t half = power_of_two / 2; half > 0; half /= 2)
    low = where(passes(low.astype(int64) + half), low + half, low);
  return low + passes(low).astype(count.dtype());
}

}  // namespace headroom::trace
