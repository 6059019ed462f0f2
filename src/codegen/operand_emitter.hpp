#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/dialect.hpp"
#include "codegen/writer.hpp"
#include "ir/kernel.hpp"

namespace headroom::codegen {

/// Expressions for the values of one element, or of one state.
using Values = std::vector<std::string>;

/// Writes the code that moves operands between memory and registers, a pack at a time.
class OperandEmitter {
 public:
  /// An expression for the coordinate on each axis.
  using Coordinates = std::vector<std::string>;

  OperandEmitter(Writer& out, const ir::Kernel& kernel);

  /// Before the kernel: the types of its parameters, indices and packs.
  void declare_types(const Dialect& dialect);
  [[nodiscard]] std::string signature() const;
  /// First in the kernel: moves each buffer to its operand's origin.
  void apply_offsets();

  /// Appends to `outer` the coordinates of a flat index over the next `count` axes.
  Coordinates unravel(Coordinates outer, std::size_t count, std::string_view flat);

  /// The inputs of each element in the pack. Memory reads as zeros unless the condition holds.
  std::vector<Values> load(const Coordinates& at, std::string_view condition = {});
  /// One input of each.
  Values load_input(std::size_t input, const Coordinates& at, std::string_view condition = {});
  /// The first outputs of each element in the pack, as many as they have values. Under the
  /// condition, if there is one.
  void store(const Coordinates& at, const std::vector<Values>& elements,
             std::string_view condition = {});

  /// Where a row map is to leave such an input for each element of a pack.
  [[nodiscard]] Values fold_variables(std::size_t input) const;

  /// Whether the pack is the last on the running axis.
  [[nodiscard]] std::string is_last_pack(const Coordinates& at) const;

  /// Of an output whose elements are stored together: which of its word's is at this offset.
  [[nodiscard]] std::string place_in_stored_word(std::string_view offset) const;
  /// From the offset of a word's first element, each of these values that is inside the row.
  void store_word(std::string_view first, const Values& values, const Values& is_inside);

  /// Declares an operand's offset at these coordinates, and returns its name.
  std::string output_offset(std::size_t output, const Coordinates& at) {
    return offset(kernel_.outputs[output], layout_.outputs[output], at);
  }
  std::string input_offset(std::size_t input, const Coordinates& at) {
    return offset(kernel_.inputs[input], layout_.inputs[input], at);
  }

  /// Of a crosswise input: the cell that holds each element of the pack at this offset, as it is
  /// stored.
  Values load_cells(std::size_t input, std::string_view first);
  /// And which of that cell's elements it is.
  Values places_in_cells(std::size_t input, std::string_view first);
  static std::string cell_type(const ir::Operand& operand);

  /// A name that nothing else in the kernel has.
  std::string fresh(std::string_view stem) { return fmt::format("{}{}", stem, names_++); }

 private:
  std::string offset(const ir::Operand& operand, std::size_t place, const Coordinates& at);
  /// From that offset to the one of a later element of the pack.
  [[nodiscard]] std::string in_pack(const ir::Operand& operand, std::size_t place,
                                    std::string_view offset, std::size_t lane) const;
  [[nodiscard]] std::string position(std::size_t place, std::string_view offset) const;
  /// Declares a variable that has what is in memory there, or zeros unless the condition holds.
  std::string read(std::string_view type, std::string_view from, std::string_view condition);
  /// The words that hold a pack of narrow elements.
  Values aligned_words(std::size_t input, std::string_view offset, std::string_view condition);
  Values unaligned_words(std::size_t input, std::string_view offset, std::string_view condition);
  [[nodiscard]] Values offsets_in_pack(std::size_t input, std::string_view first) const;
  [[nodiscard]] std::string place_in_cell(std::size_t input, std::string_view offset) const;
  [[nodiscard]] bool is_vector(const ir::Operand& operand) const;
  /// Compilers take a vector of bytes apart in several steps for each.
  [[nodiscard]] bool is_loaded_in_words(const ir::Operand& input) const;
  /// Of a pack in memory, if that has several elements.
  [[nodiscard]] std::string vector_type(const ir::Operand& operand) const;

  Writer& out_;
  const ir::Kernel& kernel_;
  const ir::Skeleton& skeleton_;
  ir::ParameterLayout layout_;
  int names_ = 0;
};

/// A word of the parameter block, as an unsigned index.
std::string count_parameter(std::size_t place);
/// What puts a statement under the condition, if there is one.
std::string guard(std::string_view condition);

}  // namespace headroom::codegen
