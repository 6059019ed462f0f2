#include "ir/kernel.hpp"

#include <algorithm>
#include <bit>

#include "base/fail.hpp"
#include "base/shape.hpp"
#include "ir/dependence.hpp"
#include "ir/simplify.hpp"

namespace headroom::ir {
namespace {

/// Runs functions side by side. Each one's inputs are a left part, of `left_count` values, and a
/// right part; the result takes all the left parts, then all the right ones.
template <class Pick, class Count>
Function side_by_side(const std::vector<const Reduction*>& parts, Pick pick, Count left_count) {
  Function all;
  std::vector<std::vector<ValueId>> arguments(parts.size());
  for (const bool left : {true, false}) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const std::vector<Dtype>& types = pick(*parts[i]).inputs;
      const std::size_t end = left ? left_count(*parts[i]) : types.size();
      while (arguments[i].size() < end) {
        arguments[i].push_back(all.add_input(types[arguments[i].size()]));
      }
    }
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const ValueId value : all.call(pick(*parts[i]), arguments[i])) {
      all.outputs.push_back(value);
    }
  }
  return simplify(all);
}

Function pass_through(const std::vector<Dtype>& types) {
  Function function;
  for (const Dtype type : types) function.outputs.push_back(function.add_input(type));
  return simplify(function);
}

Reduction join_reductions(const Kernel& kernel) {
  const auto& parts = kernel.reductions;
  const auto over_states = [&](Function Reduction::* step) {
    return side_by_side(
        parts, [&](const Reduction& part) -> const Function& { return part.*step; },
        [](const Reduction& part) { return part.identity.size(); });
  };
  Reduction all;
  if (parts.size() == 1) all.name = parts.front()->name;
  for (const Reduction* part : parts) {
    all.identity.insert(all.identity.end(), part->identity.begin(), part->identity.end());
    all.neutral.insert(all.neutral.end(), part->neutral.begin(), part->neutral.end());
  }
  all.combine = over_states(&Reduction::combine);
  all.finish = for_storing(over_states(&Reduction::finish));
  if (kernel.skeleton.writes_states) all.finish = pass_through(all.state_types());
  if (kernel.skeleton.reads_states) {
    all.accumulate = all.combine;
    all.neutral = all.identity;
    return all;
  }
  all.accumulate = over_states(&Reduction::accumulate);
  if (parts.size() == 1) all.search = parts.front()->search;
  if (std::ranges::all_of(parts, [](const Reduction* part) { return part->pair.has_value(); })) {
    all.pair = side_by_side(
        parts, [](const Reduction& part) -> const Function& { return *part.pair; },
        [](const Reduction& part) { return part.element_count(); });
  }
  return all;
}

}  // namespace

bool Kernel::can_fail() const {
  return std::ranges::any_of(calls,
                             [](const Call& call) { return !call.function->checks.empty(); });
}

bool Kernel::is_pure() const {
  return std::ranges::all_of(calls, [](const Call& call) {
    return std::ranges::all_of(call.function->code, ir::is_pure, &Instruction::op);
  });
}

bool Kernel::has_large_state() const {
  return std::ranges::any_of(reductions,
                             [](const Reduction* each) { return each->identity.size() > 2; });
}

std::vector<FunctionRef> fallible_functions(const Kernel& kernel) {
  std::vector<FunctionRef> functions;
  for (const Call& call : kernel.calls) {
    if (!call.function->checks.empty()) functions.push_back(call.function);
  }
  return functions;
}

Sieve sieve_of(const Kernel& kernel) {
  const std::vector<Link>& arguments = kernel.calls.back().arguments;
  // Each buffer brings numbers of its own.
  std::vector<std::size_t> buffers;
  for (const auto [call, index] : arguments) {
    if (call == Link::input && kernel.inputs[index].source == Source::buffer)
      buffers.push_back(index);
  }
  const auto input_from_end = [&](int place, Source source) -> std::size_t {
    const Link link = arguments.end()[-place];
    if (link.call != Link::input || kernel.inputs[link.index].source != source)
      fail("internal error: a sift's arguments are out of order");
    return link.index;
  };
  return {buffers.at(0), buffers.at(1), buffers.at(2), input_from_end(2, Source::number),
          input_from_end(1, Source::position)};
}

Digest digest_of(const Kernel& kernel) {
  Fingerprint print;
  print.add(kernel.skeleton);
  print.add(kernel.is_row_reduction);
  print.add_all(kernel.inputs);
  print.add_all(kernel.outputs);
  print.add_all(kernel.results);
  print.add_all(kernel.reductions);
  for (const Call& call : kernel.calls) {
    print.add(call.function->digest);
    print.add_all(call.arguments);
  }
  return print.digest();
}

Function inline_calls(const Kernel& kernel, std::span<const Link> outputs,
                      const std::vector<bool>& included) {
  Function body;
  std::vector<ValueId> inputs;
  inputs.reserve(kernel.inputs.size());
  for (const Operand& input : kernel.inputs) {
    inputs.push_back(input.source == Source::buffer ? body.add_buffer(input.type)
                                                    : body.add_input(input.type));
  }
  std::vector<std::vector<ValueId>> results;
  const auto values_of = [&](std::span<const Link> links) {
    std::vector<ValueId> values;
    values.reserve(links.size());
    for (const Link link : links) {
      values.push_back((link.call == Link::input ? inputs : results[link.call])[link.index]);
    }
    return values;
  };
  for (const Call& call : kernel.calls) {
    if (included[results.size()]) {
      results.push_back(body.call(*call.function, values_of(call.arguments)));
    } else {
      results.emplace_back();
      std::ranges::copy(call.function->checks, std::back_inserter(body.checks));
    }
  }
  body.outputs = values_of(outputs);
  return simplify(body);
}

Stages flatten(const Kernel& kernel) {
  Stages stages;
  std::span<const Link> results = kernel.results;
  if (kernel.form() == Form::row_map) {
    for (const Reduction* reduction : kernel.reductions) {
      const std::span elements = results.first(reduction->element_count());
      stages.row_elements.push_back(inline_calls(kernel, elements, calls_behind(kernel, elements)));
      results = results.subspan(elements.size());
    }
  } else if (kernel.form() == Form::reduce) {
    stages.reduction = join_reductions(kernel);
  } else if (!kernel.reductions.empty()) {
    stages.reduction = *kernel.reductions.front();
  }
  stages.body = inline_calls(kernel, results, std::vector(kernel.calls.size(), true));
  return stages;
}

ParameterLayout::ParameterLayout(const Kernel& kernel)
    : reciprocals(extents + kernel.skeleton.rank()), size(reciprocals + kernel.skeleton.rank()) {
  const auto place = [&](const std::vector<Operand>& operands, std::vector<std::size_t>& places) {
    for (const Operand& operand : operands) {
      places.push_back(size);
      if (operand.source == Source::number) size += 1;
      if (operand.is_strided()) size += 1 + kernel.skeleton.rank();
    }
  };
  place(kernel.inputs, inputs);
  place(kernel.outputs, outputs);
}

Word reciprocal_of(std::int64_t length) {
  const Word divisor = std::clamp<Word>(length, 1, Word{1} << 31);
  const Word shift = std::bit_width(divisor - 1);
  return shift << 32 | ceil_div(Word{1} << (31 + shift), divisor);
}

}  // namespace headroom::ir
