#pragma once

#include <cstdint>
#include <exception>
#include <string_view>
#include <vector>

#include <headroom/dtype.hpp>
#include <headroom/scalar.hpp>

// What the library should compute, worked out one element and one operation at a time. It takes
// only the names of the types from the library, so that the two cannot share a mistake.
namespace headroom::oracle {

__extension__ using Integer = __int128;
using Lengths = std::vector<std::int64_t>;

/// Floats are held in `real`; booleans and integers in `integer`.
struct Value {
  Integer integer = 0;
  double real = 0;
};

struct Tensor {
  Dtype dtype = float32;
  Lengths shape;
  std::vector<Value> values;  ///< Row-major.
};

/// The operation is an error, or has more than one right answer.
struct NoAnswer : std::exception {};

// Types.
bool is_float(Dtype dtype);
bool is_signed(Dtype dtype);
int width(Dtype dtype);
/// The bits in a float type's significand.
int precision(Dtype dtype);
Integer lowest(Dtype dtype);
Integer highest(Dtype dtype);
Value convert(Value value, Dtype from, Dtype to);
Value convert(Scalar number, Dtype to);

// Element-wise functions, by their names in the library; "quotient" is the operator `/`.
Tensor astype(const Tensor& x, Dtype dtype);
/// The 0-d tensor that a host number becomes when it meets a value of type `other`.
Tensor host_number(Scalar number, Dtype other);
Tensor elementwise(std::string_view f, std::vector<Tensor> operands);

// Views and reductions. Axes count from 0.
std::int64_t size_of(const Lengths& shape);
Lengths broadcast_shapes(const Lengths& a, const Lengths& b);
Tensor broadcast_to(const Tensor& x, const Lengths& shape);
Tensor transpose(const Tensor& x, const Lengths& axes);
Tensor slice(const Tensor& x, const Lengths& start, const Lengths& stop, const Lengths& step);
Tensor take(const Tensor& x, const Lengths& indices, std::size_t axis);
Tensor roll(const Tensor& x, std::int64_t shift, std::size_t axis);
/// For each element of a reduction over `axes`, the values that go into it, in row-major order.
std::vector<std::vector<Value>> groups(const Tensor& x, const Lengths& axes);
/// sum, prod, min, max, argmin, argmax, any or all.
Tensor reduce(std::string_view f, const Tensor& x, const Lengths& axes, bool keepdims);

}  // namespace headroom::oracle
