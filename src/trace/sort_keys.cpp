#include "trace/sort_keys.hpp"

#include "base/immortal.hpp"
#include "base/memo.hpp"

namespace headroom::trace {

Value sort_key(Value bits, Value sign, Value infinity) {
  const Value magnitude = bits & ~sign;
  const Value of_number = select(magnitude == bits, sign + magnitude, sign - magnitude);
  const Value of_float = select(magnitude > infinity, ~bits.like(0), of_number);
  return select(infinity == 0, bits ^ sign, of_float);
}

const ir::FunctionRef& key_digit_function(Dtype bits) {
  static const Immortal<Memo<Dtype, ir::FunctionRef>> known;
  return known->get(bits, [&] {
    const Dtype wide = widened(bits);
    return std::make_shared<const ir::Function>(
        define_function(std::array{bits, wide, wide, wide}, [&](std::span<const Value> x) {
          const Value key = sort_key(cast(x[0], wide), x[1], x[2]);
          return std::vector{cast(key >> x[3], uint32) & 255};
        }));
  });
}

KeyParameters key_parameters(Dtype type) {
  const Word sign =
      is_float(type) || is_signed_integer(type) ? Word{1} << (bit_width(type) - 1) : 0;
  constexpr Word half_infinity = 0x7c00;
  return {sign, type == float16 ? half_infinity : is_float(type) ? highest(type) : 0};
}

}  // namespace headroom::trace
