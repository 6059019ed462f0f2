#include "codegen/frame.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <bit>

#include "codegen/spelling.hpp"
#include "ir/ordering.hpp"
#include "ir/packing.hpp"
#include "ir/shared_divisors.hpp"
#include "ir/simplify.hpp"

namespace headroom::codegen {
namespace {

using ir::ParameterLayout;

/// A compiler would find the same work to share, but slowly, and moves no load past a check.
bool gains_from_packed_body(const ir::Kernel& kernel) {
  return kernel.skeleton.pack > 1 && kernel.form() != ir::Form::row_map &&
         (neighbours_share_work(kernel) ||
          std::ranges::count(kernel.inputs, ir::Source::buffer, &ir::Operand::source) > 0);
}

/// Its reciprocal then costs each of them little.
constexpr int fewest_to_share_a_divisor = 4;

/// How many of the elements that a thread computes together have the same value of an input. Where
/// columns are held, a number is most likely a mean's count, so only one column's are counted.
int elements_sharing(const ir::Operand& input, const ir::Skeleton& skeleton) {
  if (input.source == ir::Source::number || input.source == ir::Source::fold)
    return skeleton.batch * (skeleton.holds_columns ? 1 : skeleton.pack);
  return input.packing == ir::Packing::repeated ? skeleton.pack : 1;
}

/// Most functions of floats have special cases, and so has division.
bool may_branch(const ir::Function& body) {
  return std::ranges::any_of(body.code, [](const ir::Instruction& instruction) {
    const ir::Op op = instruction.op;
    return op == ir::Op::check || op == ir::Op::begin_if || op == ir::Op::begin_loop ||
           op == ir::Op::divide || op == ir::Op::remainder || op == ir::Op::sqrt ||
           op == ir::Op::fmod || (is_transcendental(op) && op != ir::Op::exp);
  });
}

/// A warp exchanges 32 bits at a time.
std::string exchanged(Dtype type, std::string_view value) {
  Values words = to_words(type, value);
  for (std::string& word : words) word = fmt::format("exchange({}, gap)", word);
  return from_words(type, words);
}

}  // namespace

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values chosen(std::string_view condition, Values a, const Values& b) {
  for (std::size_t i = 0; i < a.size(); ++i)
    a[i] = fmt::format("({} ? {} : {})", condition, a[i], b[i]);
  return a;
}

std::string Places::of(std::size_t n) const {
  return fmt::format("(Offset)({}) + {} * (Offset){}", first, n, apart);
}

std::string Places::is_inside(std::size_t n) const {
  if (n < surely_inside) return "true";
  return fmt::format("{} * (Offset){} < (Offset)(end - ({}))", n, apart, first);
}

Frame::Frame(const ir::Kernel& from)
    : kernel(from),
      skeleton(from.skeleton),
      has_packed_body(gains_from_packed_body(from)),
      has_pure_body(from.is_pure()),
      stages(flatten(from)),
      operands(out, from) {
  if (has_packed_body) stages.body = packed(from);
  if (is_map(from.form())) stages.body = for_storing(stages.body);
  if (from.form() == ir::Form::reduce && !has_packed_body)
    pair_narrow_terms(stages.body, stages.reduction.value());
  std::vector<bool> invariant;
  std::vector<bool> shared;
  for (const ir::Operand& input : from.inputs) {
    // What is repeated is the same at least throughout a pack.
    const bool is_fixed = input.source == ir::Source::number ||
                          input.source == ir::Source::buffer ||
                          input.packing == ir::Packing::repeated;
    const std::size_t copies = has_packed_body ? copies_in_pack(input, skeleton.pack) : 1;
    invariant.insert(invariant.end(), copies, is_fixed);
    shared.insert(shared.end(), copies,
                  elements_sharing(input, skeleton) >= fewest_to_share_a_divisor);
  }
  stages.body = ordered_for_threads(stages.body, invariant);
  mark_shared_divisors(stages.body, shared);
}

std::vector<const ir::Reduction*> Frame::parts() const {
  if (kernel.form() != ir::Form::reduce || !stages.reduction.value().pair) return {};
  // A lone one may have been narrowed.
  return kernel.reductions.size() > 1 ? kernel.reductions : std::vector{&*stages.reduction};
}

Values Frame::call(std::string_view name, const ir::Function& function, Values arguments) {
  Values results;
  if (!function.checks.empty())
    arguments.insert(arguments.begin(),
                     fmt::format("failure, (u32)p.w[{}]", ParameterLayout::first_check));
  for (std::size_t i = 0; i < function.outputs.size(); ++i) {
    results.push_back(operands.fresh("r"));
    out.line("{} {};", value_type(function.output_type(i)), results[i]);
    arguments.push_back("&" + results[i]);
  }
  out.line("{}({});", name, fmt::join(arguments, ", "));
  return results;
}

void Frame::update(std::string_view name, const Values& state, const Values& with) {
  out.line("{}({}, &{});", name, fmt::join(joined(state, with), ", "), fmt::join(state, ", &"));
}

Values Frame::paired(std::string_view name, const ir::Function& pair,
                     std::span<const Values> elements) {
  if (elements.size() == 1) return elements.front();
  const Values lower = paired(name, pair, elements.first(elements.size() / 2));
  const Values upper = paired(name, pair, elements.subspan(elements.size() / 2));
  return call(name, pair, joined(lower, upper));
}

void Frame::assign(const Values& variables, const Values& values) {
  for (std::size_t i = 0; i < values.size(); ++i) out.line("{} = {};", variables[i], values[i]);
}

Values Frame::variables(std::span<const Dtype> types, const Values& first) {
  Values names;
  for (std::size_t i = 0; i < first.size(); ++i) {
    names.push_back(operands.fresh("s"));
    out.line("{} {} = {};", value_type(types[i]), names[i], first[i]);
  }
  return names;
}

Values Frame::empty_state(const ir::Reduction& reduction) {
  Values first;
  for (const Dtype type : reduction.state_types())
    first.push_back(literal(type, reduction.identity[first.size()]));
  return variables(reduction.state_types(), first);
}

Values Frame::neutral_element(const ir::Reduction& reduction) {
  Values element;
  for (const Dtype type : std::span(reduction.accumulate.inputs).last(reduction.element_count()))
    element.push_back(literal(type, reduction.neutral[element.size()]));
  return element;
}

void Frame::compute(std::span<Pack> packs) {
  // A compiler would put each pack's loads off until after the branches or atomics of the one
  // before.
  if (packs.size() > 1 && (may_branch(stages.body) || skeleton.form == ir::Form::count))
    out.verbatim("#ifdef LOADS_FIRST\nLOADS_FIRST;\n#endif\n");
  for (Pack& pack : packs) {
    if (has_packed_body) {
      compute_together(pack.elements);
      continue;
    }
    for (Values& element : pack.elements) element = call("body", stages.body, element);
  }
}

void Frame::compute_together(std::vector<Values>& elements) {
  Values arguments;
  for (std::size_t input = 0; input < kernel.inputs.size(); ++input) {
    for (int lane = 0; lane < copies_in_pack(kernel.inputs[input], skeleton.pack); ++lane)
      arguments.push_back(elements[lane][input]);
  }
  const Values results = call("body", stages.body, arguments);
  const std::ptrdiff_t each = std::ssize(results) / std::ssize(elements);
  for (auto next = results.begin(); Values & element : elements) {
    element.assign(next, next + each);
    next += each;
  }
}

void Frame::walk(int batch, const Coordinates& outer, std::size_t axes,
                 const std::function<void(const std::vector<Pack>&)>& consume) {
  out.verbatim("#pragma unroll 1\n");
  // The threads of a row leave together, or their warp would take both this path and the ragged
  // one.
  out.open("for (; {} + {} * step < end; i += {} * step)",
           skeleton.reduced_rank > 0 ? "(i | (step - 1))" : "i", batch - 1, batch);
  // Every load comes first, so that all are in flight together.
  std::vector<Pack> packs(batch);
  for (int n = 0; n < batch; ++n) {
    packs[n].at = operands.unravel(outer, axes, Places{"i"}.of(n));
    packs[n].elements = operands.load(packs[n].at);
  }
  compute(packs);
  consume(packs);
  out.close();
}

void Frame::place_group() {
  operands.apply_offsets();
  out.line("const Count span = {}, first = GROUP_ID * span, step = {};",
           count_parameter(ParameterLayout::split_length), skeleton.group_size);
  out.line("const Count end = kept - first < span ? kept : first + span;");
}

void Frame::walk_kept(const std::function<void(const Pack&)>& consume) {
  const auto consume_each = [&](const std::vector<Pack>& packs) {
    std::ranges::for_each(packs, consume);
  };
  out.line("Count i = first + THREAD_ID;");
  if (skeleton.batch > 1) walk(skeleton.batch, {}, skeleton.kept_rank, consume_each);
  walk(1, {}, skeleton.kept_rank, consume_each);
}

void Frame::count_kept(std::uint32_t bins) {
  out.line("SHARED u32 counts[{}];", bins);
  out.line("for (u32 bin = THREAD_ID; bin < {}; bin += step) counts[bin] = 0;", bins);
  out.line("BARRIER;");
  walk_kept([&](const Pack& pack) {
    for (const Values& bin : pack.elements) out.line("increment_shared(&counts[{}]);", bin.front());
  });
  out.line("BARRIER;");
}

// Neighbouring threads differ on the running axis, so that their loads coalesce.
void Frame::place_thread(std::string_view group) {
  out.line("const u32 bits = {}, step = 1u << bits, width = {}u >> bits;",
           skeleton.sharing > 0 ? std::to_string(std::countr_zero(skeleton.sharing))
                                : fmt::format("(u32)p.w[{}]", ParameterLayout::sharing_bits),
           skeleton.group_size);
  if (skeleton.runs_along_kept && !skeleton.is_staged) {
    out.line(
        "const u32 slot = THREAD_ID & (width - 1), rank = (THREAD_ID << bits) / {}, apart = width;",
        skeleton.group_size);
  } else {
    out.line("const u32 slot = THREAD_ID >> bits, rank = THREAD_ID & (step - 1), apart = 1;");
  }
  if (!skeleton.is_split) {
    out.line("const u32 split = 0, nth = {};", group);
  } else if (skeleton.form == ir::Form::row_map) {
    // A row's splits are neighbours, so that they run at the same time.
    out.line("const u32 splits = (u32)p.w[{}], nth = {} / splits;", ParameterLayout::splits, group);
    out.line("const u32 split = {} - nth * splits;", group);
  } else {
    out.line("const u32 groups = (u32)((kept + width - 1) / width);");
    // Totals are found backwards, so that the scan proper starts on what is still in the cache.
    out.line("const u32 split = {0}{1} / groups, nth = {1} % groups;",
             skeleton.form == ir::Form::scan_totals
                 ? fmt::format("(u32)p.w[{}] - 1 - ", ParameterLayout::splits)
                 : "",
             group);
  }
  out.line("const Count k = (Count)nth * width + slot;");
  out.line("const Count reduced = {}, span = {};", count_parameter(ParameterLayout::reduced_count),
           count_parameter(ParameterLayout::split_length));
  bound_split("split");
}

void Frame::bound_split(std::string_view split) {
  if (skeleton.form == ir::Form::row_map && skeleton.is_split) {
    // They differ by at most one pack, so only the last of a batch can fall outside.
    out.line("const Count longer = reduced - (span - 1) * splits;");
    out.line("const Count first = {0} * (span - 1) + ({0} < longer ? {0} : longer);", split);
    out.line("const Count end = first + span - ({} < longer ? 0 : 1);", split);
    return;
  }
  out.line("const Count first = {} * span;", split);
  out.line("const Count end = reduced - first < span ? reduced : first + span;");
}

std::vector<Pack> Frame::load_batch(const Coordinates& kept_at, const Places& places,
                                    std::size_t count) {
  std::vector<Pack> packs(count);
  for (std::size_t n = 0; n < count; ++n) {
    // Zeros are cheaper, but any other body must be given the row's own first pack.
    const std::string is_inside = places.is_inside(n);
    packs[n].at = operands.unravel(
        kept_at, skeleton.reduced_rank,
        has_pure_body ? places.of(n) : fmt::format("{} ? {} : 0", is_inside, places.of(n)));
    packs[n].elements = operands.load(packs[n].at, has_pure_body ? is_inside : "");
  }
  return packs;
}

Values Frame::declare_mailboxes(std::span<const Dtype> types) {
  Values names;
  for (const Dtype type : types) {
    names.push_back(operands.fresh("mail"));
    out.line("SHARED {} {}[{}];", value_type(type), names.back(), skeleton.group_size);
  }
  return names;
}

void Frame::butterfly(std::span<const Dtype> types, const Values& mailboxes, const Values& values,
                      std::string_view first_gap, std::string_view limit,
                      const std::function<void(const Values&)>& meet) {
  Values theirs(values.size());
  // Unrolled, it is slow to compile, and gains little unless it is much of a thread's work.
  const bool is_minor =
      skeleton.sharing == 0 || skeleton.relayed_run > 0 || kernel.has_large_state() ||
      (skeleton.form == ir::Form::row_map && skeleton.pack * skeleton.batch >= 16);
  const char* unrolling = is_minor ? "#pragma unroll 1\n" : "";
  out.open("/* butterfly */");
  out.line("u32 gap = {};", first_gap);
  out.verbatim("#ifdef WARP\n");
  out.verbatim(unrolling);
  out.open("for (; gap < {} && gap < WARP; gap <<= 1)", limit);
  for (std::size_t i = 0; i < values.size(); ++i) theirs[i] = exchanged(types[i], values[i]);
  meet(variables(types, theirs));
  out.close();
  out.verbatim("#endif\n");
  out.verbatim(unrolling);
  out.open("for (; gap < {}; gap <<= 1)", limit);
  for (std::size_t i = 0; i < values.size(); ++i) {
    out.line("{}[THREAD_ID] = {};", mailboxes[i], values[i]);
    theirs[i] = mailboxes[i] + "[THREAD_ID ^ gap]";
  }
  out.line("BARRIER;");
  meet(variables(types, theirs));
  out.line("BARRIER;");
  out.close();
  out.close();
}

void Frame::scan_across_threads(const Values& mailboxes, const Values& totals,
                                std::string_view first_gap, std::string_view limit,
                                std::string_view place, const std::vector<Values>& prefixes) {
  const std::vector types(totals.size(), stages.reduction.value().state_types().front());
  butterfly(types, mailboxes, totals, first_gap, limit, [&](const Values& theirs) {
    if (!prefixes.empty()) {
      out.open("if ({} & gap)", place);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        for (const Values& prefix : prefixes) update("pair", {prefix[i]}, {theirs[i]});
      }
      out.close();
    }
    for (std::size_t i = 0; i < totals.size(); ++i) update("pair", {totals[i]}, {theirs[i]});
  });
}

}  // namespace headroom::codegen
