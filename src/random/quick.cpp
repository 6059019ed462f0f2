#include "random/quick.hpp"

#include "trace/numerics.hpp"
#include "trace/tracer.hpp"

namespace headroom::random {
namespace {

using ir::Op;
using trace::Tracer;
using trace::Value;

Value value_of(const Var& var) { return Tracer::current().read(var); }

Var quickly(Value result) { return Tracer::current().make(marked_quick(result)); }

}  // namespace

Var quick_divide(const Var& a, const Var& b) { return quickly(value_of(a) / value_of(b)); }

Var quick_divide(double a, const Var& b) { return quickly(a / value_of(b)); }

Var quick_sqrt(const Var& x) { return quickly(apply(Op::sqrt, value_of(x))); }

Var rough_log(const Var& x) { return quickly(apply(Op::log, value_of(x))); }

Var quick_count(const Var& x) {
  const Value real = value_of(x);
  const Value in_range = select(absolute(real) < 0x1p63, real, 0);
  return Tracer::current().make(
      {real.function(), real.function().append(Op::cast, int64, {in_range.id()})});
}

}  // namespace headroom::random
