#include "codegen/operand_emitter.hpp"

#include <set>

#include <fmt/ranges.h>

#include "codegen/spelling.hpp"

namespace headroom::codegen {

using ir::Operand;
using ir::Packing;
using ir::ParameterLayout;
using ir::Source;

namespace {

constexpr std::string_view fallbacks = R"(#ifndef ADVANCE
#define ADVANCE(pointer, offset) pointer += offset
#endif
#ifndef signed_byte
#define signed_byte(word, n) (i8)(word >> 8 * n)
#endif
)";

std::string type_of_several(Dtype type, int count) {
  return count > 1 ? fmt::format("{}x{}", stored_type(type), count)
                   : std::string(stored_type(type));
}

/// Where an operand's element lies in an aligned run of `count`. Such a run may overhang the array,
/// but not its buffer, whose size `exec::rounded` gave.
std::string place_among(int count, std::size_t operand_place, std::string_view offset) {
  return fmt::format("(Offset)(((u32)p.w[{}] + (u32)({})) & {})", operand_place, offset, count - 1);
}

Values cut_from_words(Dtype type, const Values& words) {
  const std::size_t bytes = itemsize(type);
  Values lanes;
  for (const std::string& word : words) {
    for (std::size_t byte = 0; byte < 4; byte += bytes) {
      lanes.push_back(type == int8
                          ? fmt::format("signed_byte({}, {})", word, byte)
                          : from_stored(type, fmt::format("({})({} >> {})", stored_type(type), word,
                                                          8 * byte)));
    }
  }
  return lanes;
}

}  // namespace

std::string count_parameter(std::size_t place) { return fmt::format("(Count)p.w[{}]", place); }

std::string guard(std::string_view condition) {
  return condition.empty() ? "" : fmt::format("if ({}) ", condition);
}

OperandEmitter::OperandEmitter(Writer& out, const ir::Kernel& kernel)
    : out_(out), kernel_(kernel), skeleton_(kernel.skeleton), layout_(kernel) {}

void OperandEmitter::declare_types(const Dialect& dialect) {
  const int bits = skeleton_.wide_indices ? 64 : 32;
  out_.verbatim(fallbacks);
  out_.line("typedef u{} Count;", bits);
  out_.line("typedef i{} Offset;", bits);
  out_.line("typedef struct {{ u64 w[{}]; }} Parameters;", layout_.size);
  std::set<std::string> declared;
  const auto declare = [&](Dtype element, int count) {
    const std::string name = type_of_several(element, count);
    if (count > 1 && declared.insert(name).second)
      out_.line("{}", dialect.declare_vector(name, element, count));
  };
  for (const Operand& input : kernel_.inputs) {
    if (is_loaded_in_words(input)) {
      declare(uint32, skeleton_.pack / 4);
    } else {
      declare(input.type, is_vector(input) ? skeleton_.pack : input.grain());
    }
  }
  for (const Operand& output : kernel_.outputs)
    declare(output.type, is_vector(output) ? skeleton_.pack : skeleton_.stored_together);
}

std::string OperandEmitter::signature() const {
  std::vector<std::string> buffers;
  for (std::size_t i = 0; i < kernel_.inputs.size(); ++i) {
    const Operand& input = kernel_.inputs[i];
    if (!input.has_buffer()) continue;
    buffers.push_back(fmt::format("{}{}* in{}", input.source == Source::memory ? "const " : "",
                                  stored_type(input.type), i));
  }
  for (std::size_t i = 0; i < kernel_.outputs.size(); ++i)
    buffers.push_back(fmt::format("{}* out{}", stored_type(kernel_.outputs[i].type), i));
  if (kernel_.can_fail()) buffers.emplace_back("u64* failure");

  std::string arguments;
  for (std::size_t i = 0; i < buffers.size(); ++i)
    arguments += fmt::format("GLOBAL {} SLOT({}), ", buffers[i], i);
  return arguments + fmt::format("PARAMETERS({})", buffers.size());
}

void OperandEmitter::apply_offsets() {
  for (std::size_t i = 0; i < kernel_.inputs.size(); ++i) {
    if (kernel_.inputs[i].source != Source::memory) continue;
    out_.line("ADVANCE(in{}, p.w[{}]);", i, layout_.inputs[i]);
  }
  if (kernel_.can_fail()) {
    out_.line("failure += p.w[{}] * {};", ParameterLayout::failure_record,
              sizeof(ir::FailureRecord) / sizeof(Word));
  }
  const std::string split = kernel_.form() == ir::Form::reduce && skeleton_.writes_states
                                ? fmt::format(" + split * p.w[{}]", ParameterLayout::split_stride)
                                : "";
  for (std::size_t i = 0; i < kernel_.outputs.size(); ++i) {
    out_.line("ADVANCE(out{}, p.w[{}]{});", i, layout_.outputs[i], split);
  }
}

OperandEmitter::Coordinates OperandEmitter::unravel(Coordinates outer, std::size_t count,
                                                    std::string_view flat) {
  const std::size_t first = outer.size();
  outer.resize(first + count);
  std::string rest = fresh("c");
  out_.line("const Offset {} = {};", rest, flat);
  for (std::size_t axis = outer.size() - 1; axis > first; --axis) {
    const std::string extent = count_parameter(ParameterLayout::extents + axis);
    const std::string above = fresh("c");
    outer[axis] = fresh("c");
    const std::string quotient =
        skeleton_.wide_indices
            ? fmt::format("(Count){} / {}", rest, extent)
            : fmt::format("multiply_high_u32(2 * (u32){0}, (u32)p.w[{1}]) >> (u32)(p.w[{1}] >> 32)",
                          rest, layout_.reciprocals + axis);
    out_.line("const Count {0} = {4}, {3} = {1} - {0} * {2};", above, rest, extent, outer[axis],
              quotient);
    rest = above;
  }
  outer[first] = rest;
  return outer;
}

std::string OperandEmitter::offset(const Operand& operand, std::size_t place,
                                   const Coordinates& at) {
  std::vector<std::string> terms;
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    const bool running = axis == skeleton_.running_axis();
    if (running && operand.packing == Packing::repeated) continue;
    std::string term = "(Offset)" + at[axis];
    if (running && skeleton_.pack > 1) term += fmt::format(" * {}", skeleton_.pack);
    if (running && skeleton_.overlap > 0)
      term = fmt::format("({} - ({} ? {} : 0))", term, is_last_pack(at), skeleton_.overlap);
    if (!running || (operand.packing != Packing::aligned && operand.packing != Packing::unaligned))
      term += fmt::format(" * (Offset)p.w[{}]", place + 1 + axis);
    terms.push_back(term);
  }
  if (terms.empty()) return "0";
  std::string name = fresh("at");
  out_.line("const Offset {} = {};", name, fmt::join(terms, " + "));
  return name;
}

std::string OperandEmitter::is_last_pack(const Coordinates& at) const {
  const std::size_t axis = skeleton_.running_axis();
  return fmt::format("(Count){} == {} - 1", at[axis],
                     count_parameter(ParameterLayout::extents + axis));
}

std::string OperandEmitter::in_pack(const Operand& operand, std::size_t place,
                                    std::string_view offset, std::size_t lane) const {
  if (lane == 0 || operand.packing == Packing::repeated) return std::string(offset);
  return fmt::format("{} + {} * (Offset)p.w[{}]", offset, lane,
                     place + 1 + skeleton_.running_axis());
}

Values OperandEmitter::load_input(std::size_t input, const Coordinates& at,
                                  std::string_view condition) {
  const Operand& operand = kernel_.inputs[input];
  const std::size_t place = layout_.inputs[input];
  if (operand.source == Source::fold) return fold_variables(input);
  if (operand.source == Source::buffer) return Values(skeleton_.pack, fmt::format("in{}", input));
  if (operand.source == Source::number) {
    const std::string number = from_parameter(operand.type, fmt::format("p.w[{}]", place));
    // Read again after a barrier, it would seem to be another, and the stages would share no work.
    const bool is_kept = kernel_.form() == ir::Form::row_map;
    return Values(skeleton_.pack, is_kept ? read(value_type(operand.type), number, {}) : number);
  }
  const std::string first = offset(operand, place, at);
  if (operand.packing == Packing::unaligned)
    return cut_from_words(operand.type, unaligned_words(input, first, condition));
  if (is_loaded_in_words(operand))
    return cut_from_words(operand.type, aligned_words(input, first, condition));
  const std::string pack =
      is_vector(operand)
          ? read(vector_type(operand),
                 fmt::format("*(GLOBAL const {}*)(in{} + {})", vector_type(operand), input, first),
                 condition)
          : "";
  Values lanes;
  for (std::size_t lane = 0; lane < skeleton_.pack; ++lane) {
    const std::string element = in_pack(operand, place, first, lane);
    if (is_vector(operand)) {
      lanes.push_back(from_stored(operand.type, fmt::format("{}.s{:x}", pack, lane)));
    } else if (operand.source == Source::memory) {
      const std::string from = fmt::format("in{}[{}]", input, element);
      lanes.push_back(from_stored(operand.type, read(stored_type(operand.type), from, condition)));
    } else if (operand.packing == Packing::aligned) {
      // Spelled so that the compiler sees the low bits, and shares work across the pack.
      lanes.push_back(
          fmt::format("(({} & ~(i64){}) | {})", position(place, first), skeleton_.pack - 1, lane));
    } else {
      lanes.push_back(position(place, element));
    }
  }
  return lanes;
}

Values OperandEmitter::fold_variables(std::size_t input) const {
  Values names;
  for (int lane = 0; lane < skeleton_.pack; ++lane)
    names.push_back(fmt::format("fold{}_{}", input, skeleton_.holds_columns ? lane : 0));
  return names;
}

std::string OperandEmitter::position(std::size_t place, std::string_view offset) const {
  return skeleton_.has_small_positions
             ? fmt::format("(i64)((u32)p.w[{}] + (u32)({}))", place, offset)
             : fmt::format("((i64)p.w[{}] + {})", place, offset);
}

std::string OperandEmitter::read(std::string_view type, std::string_view from,
                                 std::string_view condition) {
  std::string name = fresh("x");
  if (condition.empty()) {
    out_.line("const {} {} = {};", type, name, from);
  } else {
    out_.line("{0} {1} = ZEROS({0}); if ({2}) {1} = {3};", type, name, condition, from);
  }
  return name;
}

Values OperandEmitter::aligned_words(std::size_t input, std::string_view offset,
                                     std::string_view condition) {
  const int count = skeleton_.pack / 4;
  const std::string type = type_of_several(uint32, count);
  const std::string from = fmt::format("*(GLOBAL const {}*)(in{} + {})", type, input, offset);
  Values words(count, read(type, from, condition));
  for (int n = 0; count > 1 && n < count; ++n) words[n] += fmt::format(".s{}", n);
  return words;
}

Values OperandEmitter::unaligned_words(std::size_t input, std::string_view offset,
                                       std::string_view condition) {
  const Dtype type = kernel_.inputs[input].type;
  const int bits = 8 * static_cast<int>(itemsize(type));
  const int in_word = 32 / bits;
  const std::string skew = fresh("skew");
  out_.line("const Offset {} = {};", skew, place_among(in_word, layout_.inputs[input], offset));
  const auto word = [&](int n, std::string_view is_needed) {
    return read("u32",
                fmt::format("((GLOBAL const u32*)(in{} + ({} - {})))[{}]", input, offset, skew, n),
                is_needed);
  };
  Values words;
  for (int n = 0; n < skeleton_.pack / in_word; ++n) words.push_back(word(n, condition));
  words.push_back(word(skeleton_.pack / in_word,
                       fmt::format("{} != 0 && {}", skew, condition.empty() ? "true" : condition)));

  for (std::size_t n = 0; n + 1 < words.size(); ++n)
    words[n] =
        fmt::format("(u32)(((u64){} << 32 | {}) >> {} * {})", words[n + 1], words[n], skew, bits);
  words.pop_back();
  return words;
}

std::vector<Values> OperandEmitter::load(const Coordinates& at, std::string_view condition) {
  std::vector<Values> elements(skeleton_.pack);
  for (std::size_t input = 0; input < kernel_.inputs.size(); ++input) {
    const Values lanes = load_input(input, at, condition);
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) elements[lane].push_back(lanes[lane]);
  }
  return elements;
}

Values OperandEmitter::offsets_in_pack(std::size_t input, std::string_view first) const {
  Values offsets;
  for (std::size_t lane = 0; lane < skeleton_.pack; ++lane)
    offsets.push_back(in_pack(kernel_.inputs[input], layout_.inputs[input], first, lane));
  return offsets;
}

std::string OperandEmitter::place_in_cell(std::size_t input, std::string_view offset) const {
  return place_among(kernel_.inputs[input].grain(), layout_.inputs[input], offset);
}

Values OperandEmitter::places_in_cells(std::size_t input, std::string_view first) {
  Values places;
  for (const std::string& offset : offsets_in_pack(input, first)) {
    places.push_back(fresh("skew"));
    out_.line("const Offset {} = {};", places.back(), place_in_cell(input, offset));
  }
  return places;
}

Values OperandEmitter::load_cells(std::size_t input, std::string_view first) {
  Values cells;
  for (const std::string& offset : offsets_in_pack(input, first)) {
    cells.push_back(fresh("x"));
    out_.line("const {0} {1} = *(GLOBAL const {0}*)(in{2} + ({3} - {4}));",
              cell_type(kernel_.inputs[input]), cells.back(), input, offset,
              place_in_cell(input, offset));
  }
  return cells;
}

void OperandEmitter::store(const Coordinates& at, const std::vector<Values>& elements,
                           std::string_view condition) {
  for (std::size_t output = 0; output < elements.front().size(); ++output) {
    const Operand& operand = kernel_.outputs[output];
    const std::size_t place = layout_.outputs[output];
    const std::string first = offset(operand, place, at);
    const std::string pack = fresh("y");
    if (is_vector(operand)) out_.line("{} {};", vector_type(operand), pack);
    for (std::size_t lane = 0; lane < elements.size(); ++lane) {
      const std::string value = to_stored(operand.type, elements[lane][output]);
      if (is_vector(operand)) {
        out_.line("{}.s{:x} = {};", pack, lane, value);
      } else {
        out_.line("{}out{}[{}] = {};", guard(condition), output,
                  in_pack(operand, place, first, lane), value);
      }
    }
    if (is_vector(operand)) {
      out_.line("{}*(GLOBAL {}*)(out{} + {}) = {};", guard(condition), vector_type(operand), output,
                first, pack);
    }
  }
}

std::string OperandEmitter::place_in_stored_word(std::string_view offset) const {
  return place_among(skeleton_.stored_together, layout_.outputs[0], offset);
}

void OperandEmitter::store_word(std::string_view first, const Values& values,
                                const Values& is_inside) {
  const Dtype type = kernel_.outputs[0].type;
  const std::string word_type = type_of_several(type, skeleton_.stored_together);
  const std::string word = fresh("y");
  out_.line("{} {};", word_type, word);
  for (std::size_t lane = 0; lane < values.size(); ++lane)
    out_.line("{}.s{} = {};", word, lane, to_stored(type, values[lane]));
  out_.line("if ({} && {}) *(GLOBAL {}*)(out0 + ({})) = {};", is_inside.front(), is_inside.back(),
            word_type, first, word);
  out_.open("else");
  for (std::size_t lane = 0; lane < values.size(); ++lane)
    out_.line("if ({0}) out0[{1} + {2}] = {3}.s{2};", is_inside[lane], first, lane, word);
  out_.close();
}

bool OperandEmitter::is_vector(const Operand& operand) const {
  return skeleton_.pack > 1 && operand.source == Source::memory &&
         operand.packing == Packing::aligned;
}

bool OperandEmitter::is_loaded_in_words(const Operand& input) const {
  return is_vector(input) && itemsize(input.type) == 1 && skeleton_.pack >= 4;
}

std::string OperandEmitter::vector_type(const Operand& operand) const {
  return type_of_several(operand.type, skeleton_.pack);
}

std::string OperandEmitter::cell_type(const Operand& operand) {
  return type_of_several(operand.type, operand.grain());
}

}  // namespace headroom::codegen
