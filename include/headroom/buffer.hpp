#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>

#include <headroom/source_location.hpp>
#include <headroom/var.hpp>

namespace headroom {

/// An integer `Var` or a host integer, and the line that it is used on.
struct Subscript {
  Subscript(const Var& index, SourceLocation at = SourceLocation::here())
      : value(index), where(at) {}
  Subscript(std::integral auto index, SourceLocation at = SourceLocation::here())
      : value(index), where(at) {}

  detail::Argument value;
  SourceLocation where;
};

/// An array as a kernel sees it. Copies refer to the same memory.
///
/// An index out of range, a negative one included, touches no memory: the element's work stops,
/// and a `KernelError` gives the line, the index and the size.
class Buffer {
 public:
  /// The element at a flat, row-major index. Assigning to the expression itself stores;
  /// `auto x = buffer[i]` is a copy.
  Var operator[](const Subscript& index) const;

  /// The same, with an index for each axis.
  template <std::convertible_to<Subscript>... More>
  Var operator()(const Subscript& first, const More&... more) const {
    return at({first, Subscript(more, first.where)...});
  }

  /// The element, or `fallback` if the index is out of range.
  [[nodiscard]] Var get(const Subscript& index, const Operand auto& fallback) const {
    return read_or(index, fallback);
  }

  /// As int64 `Var`s, so that one compiled kernel serves every size.
  [[nodiscard]] Var size() const;
  [[nodiscard]] Var shape(int axis) const;

  [[nodiscard]] int ndim() const;
  [[nodiscard]] Dtype dtype() const;

 private:
  friend class trace::Tracer;
  Buffer(std::uint64_t kernel, std::uint32_t memory) : kernel_(kernel), memory_(memory) {}

  [[nodiscard]] Var at(std::initializer_list<Subscript> indices) const;
  [[nodiscard]] Var read_or(const Subscript& index, const detail::Argument& fallback) const;

  std::uint64_t kernel_;
  std::uint32_t memory_;
};

/// `count` zeros that belong to one thread. A kernel may have up to 16 KiB of them.
Buffer local(std::int64_t count, Dtype dtype = float32,
             SourceLocation where = SourceLocation::here());

namespace detail {
enum class Atomic : std::uint8_t { add, min, max };
Var atomic(Atomic update, const Buffer& buffer, const Subscript& index, const Argument& value);
}  // namespace detail

// Indivisible updates of a 32- or 64-bit element. Each returns the value from before.
Var atomic_add(const Buffer& buffer, const Subscript& index, const Operand auto& value) {
  return detail::atomic(detail::Atomic::add, buffer, index, value);
}
Var atomic_min(const Buffer& buffer, const Subscript& index, const Operand auto& value) {
  return detail::atomic(detail::Atomic::min, buffer, index, value);
}
Var atomic_max(const Buffer& buffer, const Subscript& index, const Operand auto& value) {
  return detail::atomic(detail::Atomic::max, buffer, index, value);
}

}  // namespace headroom
