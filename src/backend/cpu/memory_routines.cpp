#include "backend/cpu/memory_routines.hpp"

#include <atomic>
#include <bit>
#include <cstring>

#include "ir/arithmetic.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;

/// Calls `visit(element, lane)` for each active lane. Threads of a launch may share elements,
/// as they may on a GPU, so every access is atomic; relaxed ones cost nothing extra.
template <class Stored, bool IsLocal, class Visitor>
void each_element(Operands operands, const Active& active, Visitor visit) {
  auto* buffer = reinterpret_cast<Stored*>(operands[0].data);
  const Register indices = operands[1];
  for (const std::uint32_t first : active.blocks) {
    for (unsigned bits = (*active.mask)[first / block_lanes]; bits != 0; bits &= bits - 1) {
      const std::uint32_t lane = first + std::countr_zero(bits);
      const std::int64_t index = indices.lane<std::int64_t>(lane);
      visit(std::atomic_ref(buffer[IsLocal ? index * tile_lanes + lane : index]), lane);
    }
  }
}

template <class Stored, bool IsLocal>
void load(Operands operands, const Active& active) {
  const Register result = operands[2];
  each_element<Stored, IsLocal>(operands, active, [&](auto element, std::uint32_t lane) {
    result.lane<Lane<Stored>>(lane) = to_lane(element.load(std::memory_order_relaxed));
  });
}

template <class Stored, bool IsLocal>
void store(Operands operands, const Active& active) {
  const Register values = operands[2];
  each_element<Stored, IsLocal>(operands, active, [&](auto element, std::uint32_t lane) {
    element.store(to_stored<Stored>(values.lane<Lane<Stored>>(lane)), std::memory_order_relaxed);
  });
}

template <Op Update, class T>
T updated(T old, T value) {
  if constexpr (Update == Op::atomic_add) return T(ir::wrapping(old) + ir::wrapping(value));
  const bool keeps = Update == Op::atomic_min ? old < value : old > value;
  return keeps || std::isnan(old) ? old : value;
}

template <Op Update, class T>
void update(Operands operands, const Active& active) {
  const Register values = operands[2];
  const Register result = operands[3];
  each_element<T, false>(operands, active, [&](auto element, std::uint32_t lane) {
    T old = element.load(std::memory_order_relaxed);
    while (!element.compare_exchange_weak(old, updated<Update>(old, values.lane<T>(lane)),
                                          std::memory_order_relaxed)) {
    }
    result.lane<T>(lane) = old;
  });
}

}  // namespace

Routine memory_routine(Op op, Dtype type, bool is_local) {
  if (is_atomic(op)) {
    return with_computed_type(type, [&]<class T>(T) -> Routine {
      if (op == Op::atomic_add) return update<Op::atomic_add, T>;
      return op == Op::atomic_min ? update<Op::atomic_min, T> : update<Op::atomic_max, T>;
    });
  }
  return with_stored_type(type, [&]<class T>(T) -> Routine {
    if (op == Op::load) return is_local ? load<T, true> : load<T, false>;
    return is_local ? store<T, true> : store<T, false>;
  });
}

// Idle lanes lose nothing: they have left the scope that this buffer belongs to.
void clear_local(Operands operands, const Active& /*active*/) {
  std::memset(operands[0].data, 0, operands[1].lane<std::uint64_t>(0) * tile_lanes);
}

}  // namespace headroom::backend::cpu
