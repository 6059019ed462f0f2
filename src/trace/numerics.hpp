#pragma once

#include "trace/value.hpp"

// The element-wise functions that are more than one instruction, each written once for all
// devices. They follow NumPy, and none leaves a case undefined.
namespace headroom::trace {

// For integers and floats.
Value absolute(Value x);
Value sign(Value x);
Value maximum(Value a, Value b);
Value minimum(Value a, Value b);
Value is_nan(Value x);
Value quotient(Value a, Value b);
Value truncated_remainder(Value a, Value b);
Value floor_divide(Value a, Value b);
Value floored_remainder(Value a, Value b);
Value power(Value base, Value exponent);

// For integers.
Value shift_left(Value x, Value count);
Value shift_right(Value x, Value count);
Value gcd(Value a, Value b);
Value lcm(Value a, Value b);

// For floats. `stored` is the type that the result will be narrowed to.
Value is_finite(Value x);
Value sign_bit(Value x);
Value copy_sign(Value magnitude, Value sign);
Value next_after(Value from, Value toward, Dtype stored);
Value nan_to_num(Value x, Dtype stored);
Value scale_by_power_of_two(Value x, Value exponent);
Value log_add_exp(Value a, Value b);
Value log_add_exp2(Value a, Value b);
Value sinc(Value x);
Value erfinv(Value y);

/// Makes the instruction that gives a float32 `ir::quick`.
Value marked_quick(Value result);

}  // namespace headroom::trace
