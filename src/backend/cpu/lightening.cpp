#include "backend/cpu/lightening.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "backend/cpu/bytecode.hpp"
#include "backend/cpu/routines.hpp"
#include "base/dtype.hpp"
#include "ir/packing.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {

using ir::Op;

std::optional<std::size_t> drop_position(ir::Function& body, std::span<const ir::Operand> inputs) {
  const ir::Instruction result = body.code[body.outputs.back()];
  if (result.op != ir::Op::input || inputs[result.immediate].source != ir::Source::position)
    return std::nullopt;
  ir::Function rest = body;
  rest.outputs.pop_back();
  rest = simplify(rest);
  if (inputs_read(rest)[result.immediate]) return std::nullopt;
  body = std::move(rest);
  return result.immediate;
}

ir::Function with_narrow_inputs(const ir::Function& body, const std::vector<bool>& is_narrow) {
  ir::Function result = body;
  result.code.clear();
  std::vector<ir::ValueId> renamed;
  // For each of the body's int64s that is known to fit, the same as a uint32.
  std::vector<std::optional<ir::ValueId>> narrow(body.code.size());
  const auto constant = [&](Word value) { return result.append(Op::constant, uint32, {}, value); };
  const auto narrowed = [&](const ir::Instruction& wide) -> std::optional<ir::ValueId> {
    if (wide.op != Op::bit_and && wide.op != Op::shift_right) return std::nullopt;
    const std::optional<ir::ValueId> x = narrow[wide.operand[0]];
    const ir::Instruction& by = body.code[wide.operand[1]];
    if (!x || by.op != Op::constant) return std::nullopt;
    if (wide.op == Op::shift_right && by.immediate >= 32) return constant(0);
    return result.append(wide.op, uint32, {*x, constant(by.immediate & 0xffff'ffffU)});
  };
  const auto rewritten = [&](ir::Instruction instruction) {
    if (instruction.op == Op::cast && instruction.type == uint32) {
      if (const std::optional<ir::ValueId> x = narrow[instruction.operand[0]]) return *x;
    }
    for (ir::ValueId& operand : instruction.operands()) operand = renamed[operand];
    return result.append(instruction);
  };
  for (const ir::Instruction& instruction : body.code) {
    std::optional<ir::ValueId>& twin = narrow[renamed.size()];
    twin = narrowed(instruction);
    renamed.push_back(twin ? result.append(Op::cast, int64, {*twin}) : rewritten(instruction));
    if (instruction.op == Op::input && is_narrow[instruction.immediate])
      twin = result.append(Op::cast, uint32, {renamed.back()});
  }
  for (ir::ValueId& output : result.outputs) output = renamed[output];
  return simplify(result);
}

namespace {

/// For each integer, how many of its low bits matter.
std::vector<int> bits_needed(const ir::Function& body) {
  // No bit of their results depends on a higher one.
  constexpr std::array carries_upward{Op::cast,     Op::add,     Op::subtract,
                                      Op::multiply, Op::negate,  Op::bit_and,
                                      Op::bit_or,   Op::bit_xor, Op::select};
  constexpr int all = 64;
  std::vector<int> needed(body.code.size());
  for (const ir::ValueId output : body.outputs) needed[output] = all;
  for (std::size_t at = body.code.size(); at-- > 0;) {
    const ir::Instruction& user = body.code[at];
    const bool passes_on = is_integer(user.type) && std::ranges::count(carries_upward, user.op) > 0;
    const int bits = passes_on ? std::min(needed[at], bit_width(user.type)) : all;
    for (const ir::ValueId operand : user.operands())
      needed[operand] = std::max(needed[operand], bits);
  }
  return needed;
}

}  // namespace

ir::Function with_fewer_narrowings(ir::Function body) {
  const std::vector<int> needed = bits_needed(body);
  const auto before_narrowing = [&](ir::ValueId value) {
    const ir::Instruction& wide = body.code[value];
    if (wide.op != Op::cast || !is_integer(wide.type)) return value;
    const ir::Instruction& narrow = body.code[wide.operand[0]];
    const bool is_round_trip = narrow.op == Op::cast && is_integer(narrow.type) &&
                               body.type_of(narrow.operand[0]) == wide.type;
    return is_round_trip && needed[value] <= bit_width(narrow.type) ? narrow.operand[0] : value;
  };
  bool has_changed = false;
  for (ir::Instruction& instruction : body.code) {
    for (ir::ValueId& operand : instruction.operands())
      has_changed |= std::exchange(operand, before_narrowing(operand)) != operand;
  }
  return has_changed ? simplify(body) : body;
}

void narrow_positions(ir::Function& body, std::span<ir::Operand> inputs, int pack) {
  // One that nothing reads may have been dropped, and is then read in some other way.
  std::vector<bool> is_narrow = inputs_read(body);
  const auto needs_whole = [&](ir::ValueId value) {
    if (body.code[value].op == Op::input) is_narrow[body.code[value].immediate] = false;
  };
  std::ranges::for_each(body.outputs, needs_whole);
  for (const ir::Instruction& user : body.code) {
    if (user.op != Op::cast || (user.type != int32 && user.type != uint32))
      std::ranges::for_each(user.operands(), needs_whole);
  }
  std::ptrdiff_t first = 0;
  for (ir::Operand& input : inputs) {
    const int copies = copies_in_pack(input, pack);
    if (input.source == ir::Source::position &&
        std::count(is_narrow.begin() + first, is_narrow.begin() + first + copies, true) == copies) {
      input.type = uint32;
      std::fill_n(body.inputs.begin() + first, copies, uint32);
    }
    first += copies;
  }
  for (ir::Instruction& instruction : body.code) {
    if (instruction.op == Op::input) instruction.type = body.inputs[instruction.immediate];
  }
}

namespace {

std::optional<ir::Function> dense_integers(const ir::Function& body,
                                           std::span<const ir::Operand> inputs, std::size_t item) {
  const auto fits = [&](Dtype type) {
    return type == bool_ || (!is_float(type) && itemsize(type) >= item && itemsize(type) <= 4);
  };
  ir::Function dense;
  dense.inputs.assign(inputs.size(), uint32);
  const auto constant = [&](Word value) { return dense.append(Op::constant, uint32, {}, value); };
  const auto repeated = [&](ir::ValueId value) {
    const Word mask = (Word{1} << 8 * item) - 1;
    return dense.append(
        Op::multiply, uint32,
        {dense.append(Op::bit_and, uint32, {value, constant(mask)}), constant(0xffff'ffff / mask)});
  };
  std::vector<ir::ValueId> renamed;
  for (ir::Instruction instruction : body.code) {
    if (!fits(std::exchange(instruction.type, uint32))) return std::nullopt;
    for (ir::ValueId& operand : instruction.operands()) operand = renamed[operand];
    switch (instruction.op) {
      case Op::cast: renamed.push_back(instruction.operand[0]); break;
      case Op::constant: renamed.push_back(repeated(dense.append(instruction))); break;
      case Op::input:
        renamed.push_back(dense.append(instruction));
        if (inputs[instruction.immediate].source == ir::Source::number)
          renamed.back() = repeated(renamed.back());
        break;
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::negate:
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor:
      case Op::select:
        instruction.immediate = static_cast<Word>(item == 1 ? uint8 : uint16);
        renamed.push_back(dense.append(instruction));
        break;
      default: return std::nullopt;
    }
  }
  for (const ir::ValueId output : body.outputs) dense.outputs.push_back(renamed[output]);
  return dense;
}

/// Each instruction widens its operands and rounds its result, so the body must do just that.
std::optional<ir::Function> dense_halves(const ir::Function& body,
                                         std::span<const ir::Operand> inputs) {
  constexpr std::array arithmetic{Op::add, Op::subtract, Op::multiply, Op::divide};
  constexpr auto element = static_cast<Word>(float16);
  const auto is_arithmetic = [&](Op op) { return std::ranges::count(arithmetic, op) > 0; };
  const auto is_rounded = [&](ir::ValueId value) { return !is_arithmetic(body.code[value].op); };
  ir::Function dense;
  std::vector<ir::ValueId> renamed;
  for (const ir::Operand& input : inputs)
    dense.inputs.push_back(input.source == ir::Source::number ? float32 : uint32);
  for (const ir::Instruction& instruction : body.code) {
    const auto [a, b, c] = instruction.first_three();
    if (instruction.op == Op::input && instruction.type == bool_ &&
        dense.inputs[instruction.immediate] == uint32) {
      renamed.push_back(dense.append(Op::input, uint32, {}, instruction.immediate));
    } else if (instruction.op == Op::input && instruction.type == float16) {
      const Dtype type = dense.inputs[instruction.immediate];
      const ir::ValueId value = dense.append(Op::input, type, {}, instruction.immediate);
      renamed.push_back(type == uint32 ? value : dense.append(Op::cast, uint32, {value}, element));
    } else if (instruction.op == Op::cast && widened(instruction.type) == float32 &&
               is_float(body.type_of(a))) {
      renamed.push_back(renamed[a]);
    } else if (instruction.op == Op::select && is_rounded(b) && is_rounded(c)) {
      renamed.push_back(dense.append(Op::select, uint32, {renamed[a], renamed[b], renamed[c]},
                                     static_cast<Word>(uint16)));
    } else if (is_arithmetic(instruction.op) && is_rounded(a) && is_rounded(b)) {
      renamed.push_back(dense.append(instruction.op, uint32, {renamed[a], renamed[b]}, element));
    } else {
      return std::nullopt;
    }
  }
  for (const ir::ValueId output : body.outputs) dense.outputs.push_back(renamed[output]);
  return dense;
}

}  // namespace

std::optional<ir::Function> densified(const ir::Function& body, std::span<const ir::Operand> inputs,
                                      std::span<const ir::Operand> outputs) {
  const std::size_t item = outputs.empty() ? 4 : itemsize(outputs.front().type);
  const auto suits = [&](const ir::Operand& operand) {
    return operand.source == ir::Source::number ||
           (operand.source == ir::Source::memory && itemsize(operand.type) == item);
  };
  if (item >= 4 || !std::ranges::all_of(inputs, suits) || !std::ranges::all_of(outputs, suits))
    return std::nullopt;
  if (outputs.front().type != float16) return dense_integers(body, inputs, item);
  return routines().halves ? dense_halves(body, inputs) : std::nullopt;
}

}  // namespace headroom::backend::cpu
