#include "backend/cpu/memory_routines.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstring>
#include <span>

#include "backend/cpu/routines.hpp"
#include "ir/arithmetic.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;

/// Calls `visit(element, block, lane in it)` for each active lane. Threads of a launch may share
/// elements, as they may on a GPU, so every access is atomic; relaxed ones cost nothing extra.
template <class Stored, bool IsLocal, class Index = std::int64_t, class Visitor>
[[gnu::flatten]] void each_element(Operands operands, const Active& active, Visitor visit) {
  auto* buffer = reinterpret_cast<Stored*>(operands[0].data);
  const Register indices = operands[1];
  const auto access = [&](std::uint32_t first, std::size_t i) {
    const Index index = indices.block<Index>(first)[i];
    visit(std::atomic_ref(buffer[IsLocal ? index * tile_lanes + first + i : index]), first, i);
  };
  Mask ragged{};
  bool has_ragged = false;
  for (const auto [begin, end] : active.blocks) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      if (const std::uint16_t bits = (*active.mask)[first / block_lanes]; bits != 0xffff) {
        ragged[first / block_lanes] = bits;
        has_ragged = true;
        continue;
      }
#pragma GCC unroll 16
      for (std::uint32_t i = 0; i < block_lanes; ++i) access(first, i);
    }
  }
  if (!has_ragged) return;
  // From a list, since a loop over each block's bits would end unpredictably.
  std::array<std::uint16_t, tile_lanes + 8> lanes;
  for (const std::uint32_t lane :
       std::span(lanes).first(routines().list_lanes(ragged, active.blocks, lanes.data())))
    access(lane - lane % block_lanes, lane % block_lanes);
}

/// Calls `visit(elements, block)` for each block that indexes neighbours, and returns the other
/// lanes. Such a block is moved in vectors, which tear no element either.
template <class Stored, class Index, class Visitor>
[[gnu::flatten]] Active each_run(Operands operands, Active active, Visitor visit) {
  auto* buffer = reinterpret_cast<Stored*>(operands[0].data);
  const Register indices = operands[1];
  const Blocks runs = routines().find_runs(indices, sizeof(Index), active);
  if (runs.bits == 0) return active;
  // If the runs lie close together and in order, the next tile's probably follow them.
  const auto start_of = [&](int block) { return *indices.block<Index>(block * block_lanes); };
  const std::uint64_t span = ir::wrapping(start_of(63 - std::countl_zero(runs.bits))) -
                             ir::wrapping(start_of(std::countr_zero(runs.bits))) + block_lanes;
  const bool fetches = span > tile_lanes / 4 && span <= 4 * std::uint64_t{tile_lanes};
  for (const auto [begin, end] : runs) {
    for (std::uint32_t first = begin; first < end; first += block_lanes) {
      Stored* elements = buffer + *indices.block<Index>(first);
      if (fetches) prefetch_block(elements, static_cast<std::ptrdiff_t>(span * sizeof(Stored)));
      visit(elements, first);
    }
  }
  active.blocks.bits &= ~runs.bits;
  return active;
}

template <class To, class From, class Conversion>
void convert_block(const From* from, To* to, Conversion converted) {
  std::array<To, block_lanes> block;  // The compiler cannot tell that the two lie apart.
#pragma GCC unroll 16
  for (std::size_t i = 0; i < block.size(); ++i) block[i] = converted(from[i]);
  std::memcpy(to, block.data(), sizeof block);
}

template <class Stored, bool IsLocal, class Index = std::int64_t>
void load(Operands operands, const Active& active) {
  auto* result = operands[2].block<Lane<Stored>>(0);
  const auto load_run = [=](const Stored* elements, std::uint32_t first) {
    convert_block(elements, result + first, to_lane<Stored>);
  };
  const Active rest = IsLocal ? active : each_run<Stored, Index>(operands, active, load_run);
  each_element<Stored, IsLocal, Index>(
      operands, rest, [=](auto element, std::uint32_t first, std::size_t i) {
        result[first + i] = to_lane(element.load(std::memory_order_relaxed));
      });
}

/// Converting each as it is loaded would take several times as long.
template <class Index>
void load_halves(Operands operands, const Active& active) {
  load<std::uint16_t, false, Index>(operands, active);
  routines().halves.value().widen(operands[2], active.blocks);
}

template <class Stored, bool IsLocal, class Index = std::int64_t>
void store(Operands operands, const Active& active) {
  const Register values = operands[2];
  const auto store_run = [=](Stored* elements, std::uint32_t first) {
    convert_block(values.block<Lane<Stored>>(first), elements, to_stored<Stored>);
  };
  const Active rest = IsLocal ? active : each_run<Stored, Index>(operands, active, store_run);
  each_element<Stored, IsLocal, Index>(
      operands, rest, [=](auto element, std::uint32_t first, std::size_t i) {
        element.store(to_stored<Stored>(values.block<Lane<Stored>>(first)[i]),
                      std::memory_order_relaxed);
      });
}

template <Op Update, class T>
T updated(T old, T value) {
  if constexpr (Update == Op::atomic_add) return T(ir::wrapping(old) + ir::wrapping(value));
  const bool keeps = Update == Op::atomic_min ? old < value : old > value;
  return keeps || std::isnan(old) ? old : value;
}

template <Op Update, class T>
T exchange_for_update(std::atomic_ref<T> element, T value) {
  if constexpr (Update == Op::atomic_add && std::integral<T>)
    return element.fetch_add(value, std::memory_order_relaxed);
  T old = element.load(std::memory_order_relaxed);
  while (
      !element.compare_exchange_weak(old, updated<Update>(old, value), std::memory_order_relaxed)) {
  }
  return old;
}

template <Op Update, class T>
void update(Operands operands, const Active& active) {
  const Register values = operands[2];
  const Register result = operands[3];
  each_element<T, false>(operands, active, [=](auto element, std::uint32_t first, std::size_t i) {
    result.block<T>(first)[i] = exchange_for_update<Update>(element, values.block<T>(first)[i]);
  });
}

}  // namespace

Routine memory_routine(Op op, Dtype type, Dtype index, bool is_local) {
  if (is_atomic(op)) {
    return with_computed_type(type, [&]<class T>(T) -> Routine {
      if (op == Op::atomic_add) return update<Op::atomic_add, T>;
      return op == Op::atomic_min ? update<Op::atomic_min, T> : update<Op::atomic_max, T>;
    });
  }
  if (op == Op::load && type == float16 && !is_local && routines().halves)
    return index == uint32 ? load_halves<std::uint32_t> : load_halves<std::int64_t>;
  return with_stored_type(type, [&]<class T>(T) -> Routine {
    if (index == uint32)
      return op == Op::load ? load<T, false, std::uint32_t> : store<T, false, std::uint32_t>;
    if (op == Op::load) return is_local ? load<T, true> : load<T, false>;
    return is_local ? store<T, true> : store<T, false>;
  });
}

// Idle lanes lose nothing: they have left the scope that this buffer belongs to.
void clear_local(Operands operands, const Active& /*active*/) {
  std::memset(operands[0].data, 0, operands[1].lane<std::uint64_t>(0) * tile_lanes);
}

}  // namespace headroom::backend::cpu
