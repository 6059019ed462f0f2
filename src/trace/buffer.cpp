#include <headroom/buffer.hpp>
#include <headroom/control.hpp>

#include "base/fail.hpp"
#include "base/shape.hpp"
#include "trace/numerics.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace {

using ir::Op;
using trace::Memory;
using trace::Tracer;
using trace::Value;

Value value_of(ir::ValueId id) { return {Tracer::current().function(), id}; }

/// In 64 bits, keeping its sign.
Value index_of(const Subscript& subscript) {
  Tracer& tracer = Tracer::current();
  const auto& [array, var, number] = subscript.value;
  if (var == nullptr) return tracer.number(convert_checked("Buffer", number, int64), int64);
  if (!is_integer(var->dtype())) {
    fail("Buffer: {}: the index is a {}; convert it to an integer with astype",
         trace::to_string(subscript.where), var->dtype());
  }
  return tracer.read(*var, var->dtype() == uint64 ? uint64 : int64);
}

/// As unsigned numbers, negative indices are too large.
Value is_within(Value index, Value length) { return bits_of(index) < bits_of(length); }

Value checked_index(const Subscript& subscript, ir::ValueId length, std::string_view of_what) {
  const Value index = index_of(subscript);
  Tracer::current().require(
      is_within(index, value_of(length)),
      fmt::format("{}index {{0}} is out of range for {} of size {{1}}; to read where an index may "
                  "fall outside, use buffer.get(i, fallback)",
                  trace::message_prefix(subscript.where), of_what),
      index, value_of(length));
  return cast(index, int64);
}

Value load(const Memory& memory, Value index) {
  return value_of(index.function().append(Op::load, memory.type, {memory.handle, index.id()}));
}

}  // namespace

Var Buffer::operator[](const Subscript& index) const {
  Tracer& tracer = Tracer::current();
  const Value flat = checked_index(index, tracer.memory(*this).size, "a Buffer");
  return tracer.make_element(load(tracer.memory(*this), flat), *this, flat, index.where);
}

Var Buffer::at(std::initializer_list<Subscript> indices) const {
  Tracer& tracer = Tracer::current();
  const Memory& memory = tracer.memory(*this);
  const SourceLocation where = indices.begin()->where;
  if (indices.size() != memory.lengths.size()) {
    fail(
        "Buffer: {}: {} indices were given for {} axes; give one for each, or a flat one as "
        "buffer[i]",
        trace::to_string(where), indices.size(), memory.lengths.size());
  }
  Value flat = tracer.literal(0, int64);
  std::size_t axis = 0;
  for (const Subscript& index : indices) {
    const ir::ValueId length = memory.lengths[axis];
    flat = flat * value_of(length) + checked_index(index, length, fmt::format("axis {}", axis));
    ++axis;
  }
  return tracer.make_element(load(memory, flat), *this, flat, where);
}

Var Buffer::read_or(const Subscript& index, const detail::Argument& fallback) const {
  Tracer& tracer = Tracer::current();
  const Memory& memory = tracer.memory(*this);
  const Value flat = index_of(index);
  Var result = tracer.make(tracer.convert_for("an element", memory.type, fallback));
  when(tracer.make(is_within(flat, value_of(memory.size))),
       [&] { result = tracer.make(load(memory, cast(flat, int64))); });
  return result;
}

Var Buffer::size() const {
  return Tracer::current().make(value_of(Tracer::current().memory(*this).size));
}

Var Buffer::shape(int axis) const {
  const std::vector<ir::ValueId>& lengths = Tracer::current().memory(*this).lengths;
  return Tracer::current().make(
      value_of(lengths[resolve_axis("Buffer::shape", axis, lengths.size())]));
}

int Buffer::ndim() const {
  return static_cast<int>(Tracer::current().memory(*this).lengths.size());
}

Dtype Buffer::dtype() const { return Tracer::current().memory(*this).type; }

Buffer local(std::int64_t count, Dtype dtype, SourceLocation where) {
  Tracer& tracer = Tracer::current();
  tracer.claim_local_bytes(count, dtype, where);
  const ir::ValueId size = tracer.literal(count, int64).id();
  const ir::ValueId handle = tracer.function().append(Op::local, dtype, {}, count);
  return tracer.add_memory({handle, dtype, size, {size}, {}, true});
}

Var detail::atomic(Atomic update, const Buffer& buffer, const Subscript& index,
                   const Argument& value) {
  Tracer& tracer = Tracer::current();
  const Memory& memory = tracer.writable_memory(buffer, index.where);
  if (itemsize(memory.type) < 4) {
    fail("atomic: {}: no device updates a {} atomically; use a 32- or 64-bit array",
         trace::to_string(index.where), memory.type);
  }
  const Value operand = tracer.convert_for(
      fmt::format("the Buffer at {}", trace::to_string(index.where)), memory.type, value);
  const Value flat = checked_index(index, memory.size, "a Buffer");
  ir::Function& function = tracer.function();
  if (!memory.is_local) {
    const Op op = update == Atomic::add   ? Op::atomic_add
                  : update == Atomic::min ? Op::atomic_min
                                          : Op::atomic_max;
    return tracer.make(
        value_of(function.append(op, memory.type, {memory.handle, flat.id(), operand.id()})));
  }
  const Value old = load(memory, flat);
  const Value updated =
      update == Atomic::add
          ? old + operand
          : (update == Atomic::min ? trace::minimum : trace::maximum)(old, operand);
  function.append(Op::store, memory.type, {memory.handle, flat.id(), updated.id()});
  return tracer.make(old);
}

}  // namespace headroom
