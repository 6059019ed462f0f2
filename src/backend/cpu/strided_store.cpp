#include "backend/cpu/strided_store.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/bytecode.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {

std::optional<StridedStore> take_strided_store(ir::Function& body,
                                               std::span<const ir::Operand> inputs) {
  using ir::Op;
  if (!body.outputs.empty() || body.code.empty() || body.code.back().op != Op::store ||
      std::ranges::count_if(body.code, ir::has_effect, &ir::Instruction::op) > 1)
    return std::nullopt;
  auto [buffer, index, value] = body.code.back().first_three();
  // A store with no check is the library's own, which narrows a position only if it fits.
  while (body.code[index].op == Op::cast && itemsize(body.type_of(index)) >= 4 &&
         is_integer(body.type_of(index)))
    index = body.code[index].operand[0];
  if (body.code[buffer].op != Op::input || body.code[index].op != Op::input) return std::nullopt;
  const StridedStore store{body.code[buffer].immediate, body.code[index].immediate};
  if (inputs[store.position].source != ir::Source::position) return std::nullopt;

  ir::Function map = body;
  map.code.pop_back();
  map.outputs = {value};
  map = simplify(map);
  const std::vector<bool> reads = inputs_read(map);
  if (reads[store.buffer] || reads[store.position]) return std::nullopt;
  body = std::move(map);
  return store;
}

}  // namespace headroom::backend::cpu
