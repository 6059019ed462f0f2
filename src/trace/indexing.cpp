#include "trace/indexing.hpp"

#include <vector>

#include "base/immortal.hpp"
#include "base/memo.hpp"
#include "ir/simplify.hpp"
#include "trace/value.hpp"

namespace headroom::trace {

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

}  // namespace headroom::trace
