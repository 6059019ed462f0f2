#include "codegen/emit.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "codegen/frame.hpp"
#include "codegen/function_emitter.hpp"
#include "codegen/helpers.hpp"

namespace headroom::codegen {
namespace {

bool uses_float64(const ir::Function& function) {
  return std::ranges::count(function.inputs, float64) > 0 ||
         std::ranges::count(function.code, float64, &ir::Instruction::type) > 0;
}

/// A reduction promises no order, so the hardware may choose between two zeros or two NaNs.
void write_pair(Writer& out, const Dialect& dialect, const std::string& name,
                const ir::Function& pair, std::string_view kind) {
  const bool is_extreme = (kind == "min" || kind == "max") && pair.inputs.front() == float32;
  if (is_extreme) {
    out.verbatim(
        fmt::format("#ifdef DEFINE_EXTREME\nDEFINE_EXTREME({}, \"{}\")\n#else\n", name, kind));
  }
  emit_function(out, dialect, name, pair);
  if (is_extreme) out.verbatim("#endif\n");
}

/// Each name ends in `suffix`.
void write_steps(Writer& out, const Dialect& dialect, const ir::Reduction& reduction,
                 const std::string& suffix = "") {
  emit_function(out, dialect, "accumulate" + suffix, reduction.accumulate);
  emit_function(out, dialect, "combine" + suffix, reduction.combine);
  emit_function(out, dialect, "finish" + suffix, reduction.finish);
}

/// The steps that make one element of many.
void write_pairing(Writer& out, const Dialect& dialect, const ir::Reduction& reduction,
                   const std::string& suffix = "") {
  write_pair(out, dialect, "pair" + suffix, reduction.pair.value(), reduction.name);
}

void write_search(Writer& out, const Dialect& dialect, const ir::Reduction::Search& search,
                  const std::string& suffix) {
  write_pair(out, dialect, "better" + suffix, search.better, search.extreme);
  emit_function(out, dialect, "weigh" + suffix, search.weigh);
  emit_function(out, dialect, "settle" + suffix, search.settle);
}

/// Only so that its instructions can be listed: nothing calls it.
void include(ir::Function& everything, const ir::Function& function) {
  const auto first = static_cast<ir::ValueId>(everything.code.size());
  for (ir::Instruction instruction : function.code) {
    for (ir::ValueId& operand : instruction.operands()) operand += first;
    everything.code.push_back(instruction);
  }
}

void write_functions(Frame& frame, const Dialect& dialect) {
  const auto& [body, reduction, row_elements] = frame.stages;
  ir::Function everything = body;
  for (const ir::Function& function : row_elements) include(everything, function);
  for (const ir::Reduction* each : frame.kernel.reductions) include(everything, each->combine);
  if (uses_float64(everything)) frame.out.verbatim(dialect.float64_prelude);
  frame.operands.declare_types(dialect);
  emit_helpers(frame.out, dialect, everything);

  emit_function(frame.out, dialect, "body", body);
  if (reduction) write_steps(frame.out, dialect, *reduction);
  if (reduction && frame.skeleton.form != ir::Form::reduce)
    write_pairing(frame.out, dialect, *reduction);
  for (std::size_t i = 0; const ir::Reduction* part : frame.parts()) {
    const std::string suffix = std::to_string(i++);
    part->search ? write_search(frame.out, dialect, *part->search, suffix)
                 : write_pairing(frame.out, dialect, *part, suffix);
  }
  if (frame.skeleton.form == ir::Form::scan)
    emit_function(frame.out, dialect, "between", reduction.value().between);
  for (std::size_t i = 0; i < row_elements.size(); ++i) {
    emit_function(frame.out, dialect, fmt::format("element{}", i), row_elements[i]);
    write_pairing(frame.out, dialect, *frame.kernel.reductions[i], std::to_string(i));
    write_steps(frame.out, dialect, *frame.kernel.reductions[i], std::to_string(i));
  }
}

std::string kernel_qualifier(const ir::Skeleton& skeleton) {
  if (skeleton.resident_groups == 0) return fmt::format("KERNEL({})", skeleton.group_size);
  return fmt::format("CROWDED_KERNEL({}, {})", skeleton.group_size, skeleton.resident_groups);
}

void write_skeleton(Frame& frame, const Dialect& dialect) {
  switch (frame.skeleton.form) {
    case ir::Form::map: return write_map(frame);
    case ir::Form::transposing_map: return write_transposing_map(frame);
    case ir::Form::row_map: return write_row_map(frame);
    case ir::Form::reduce: return write_reduce(frame);
    case ir::Form::scan:
      return frame.skeleton.relayed_run > 0 ? write_relayed_scan(frame) : write_scan(frame);
    case ir::Form::scan_totals: return write_scan(frame);
    case ir::Form::tally: return write_tally(frame);
    case ir::Form::partition: return write_partition(frame);
    case ir::Form::row_sort: return write_row_sort(frame);
    case ir::Form::count: return write_count(frame, dialect);
    case ir::Form::sift: fail("internal error: only the CPU can sift");
  }
}

}  // namespace

std::string emit(const ir::Kernel& kernel, const Dialect& dialect) {
  Frame frame(kernel);
  Writer& out = frame.out;
  for (const std::string_view part : dialect.prelude) out.verbatim(part);
  write_functions(frame, dialect);
  out.open("{} void {}({})", kernel_qualifier(kernel.skeleton), entry_point,
           frame.operands.signature());
  out.verbatim("#ifdef ON_ENTRY\n  ON_ENTRY;\n#endif\n");
  out.line("const Count kept = {};", count_parameter(ir::ParameterLayout::kept_count));
  write_skeleton(frame, dialect);
  out.close();
  return std::move(out).text();
}

}  // namespace headroom::codegen
