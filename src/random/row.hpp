#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include <headroom/vector_parameter.hpp>

#include "random/law.hpp"

// What the laws with vectors for parameters share. They loop on the device over a `Row`, so one
// definition serves a few `Var`s, which go to local memory, and a row of an array.
namespace headroom::random {

/// Consecutive elements of a buffer.
struct Row {
  Buffer buffer;
  Var first;
  Var size;

  /// As for a `Buffer`, assigning to the expression itself stores.
  Var operator[](const Var& index) const { return buffer[first + index]; }
  /// Number `index` of its pieces of `length` elements.
  [[nodiscard]] Row piece(const Var& index, const Var& length) const {
    return {buffer, first + index * length, length};
  }
};

/// Zeros that belong to one thread.
Row local_row(std::int64_t size, Dtype type, SourceLocation where);
/// The same with at least this many. Its size is part of the kernel, so few sizes are used.
Row scratch_row(std::int64_t size, Dtype type, SourceLocation where);
/// Of the widest float type among `items`, or else int64.
Row local_row(const std::vector<Var>& items, SourceLocation where);
std::vector<Var> vars_in(const Row& row, std::size_t size, Dtype type);

/// A compensated sum, which may be infinite.
class Total {
 public:
  explicit Total(Dtype real) : sum_(0, real), lost_(0, real) {}

  void add(const Var& term);
  [[nodiscard]] Var value() const;

 private:
  Var sum_;
  Var lost_;
};

/// How far from 1 shares of this type may sum.
constexpr double simplex_tolerance(Dtype type) { return type == float16 ? 1e-3 : 1e-4; }

/// As an int64, which is negative unless `x` is a whole number from 0 to 2^63 - 1.
Var count_or_negative(const Var& x);

/// A vector parameter of a law, for checks and their messages.
struct VectorSpec {
  std::string_view law;
  std::string_view name;
  /// Every item is finite, too.
  bool may_be_negative = false;

  /// Checks what the host knows: that it is not empty, and the items that are host numbers.
  void check(const VectorParameter& parameter) const;
  /// `item` as a `terms.real`, once the device has checked it.
  [[nodiscard]] Var checked(const Terms& terms, const Var& index, const Var& item) const;
  /// A host number as a `real` can hold it, or an error.
  [[nodiscard]] double narrowed(Scalar number, Dtype real) const;
  /// Inside a kernel, the items of a list as `real`s.
  [[nodiscard]] std::vector<Var> listed(const VectorParameter& parameter, Dtype real) const;
  /// Throws unless `x`, the argument of `log_prob`, is as long as the parameter.
  void check_length(std::int64_t length, std::int64_t of_x) const;
};

/// Nothing unless it is a list of host numbers only.
std::optional<std::vector<double>> host_numbers_in(const VectorParameter& parameter);

/// The widest float type among the items that have one. Host numbers have none.
std::optional<Dtype> widest_float_in(const VectorParameter& parameter);

// These have no `values`. `given` is the parameters' float type.
Terms terms_for_draw(std::string_view law, SourceLocation where, std::optional<Dtype> given,
                     Outcome outcome, std::optional<Dtype> asked);
Terms terms_for_density(std::string_view law, SourceLocation where, std::optional<Dtype> given,
                        Dtype of_x);

}  // namespace headroom::random
