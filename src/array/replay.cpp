#include <algorithm>
#include <utility>

#include "array/access.hpp"
#include "array/rehearsal.hpp"
#include "base/fail.hpp"
#include "exec/admission.hpp"
#include "exec/evaluate.hpp"
#include "exec/shortage.hpp"

namespace headroom::detail {
namespace {

constexpr std::string_view operation = "replay";
constexpr std::uint64_t widest_pack = 16;

}  // namespace

void require_distinct_generators(std::string_view caller, std::span<const Given> arguments) {
  for (auto one = arguments.begin(); one != arguments.end(); ++one) {
    const auto is_the_same = [generator = std::get_if<Generator*>(&*one)](const Given& other) {
      const auto* theirs = std::get_if<Generator*>(&other);
      return generator != nullptr && theirs != nullptr && *generator == *theirs;
    };
    if (std::any_of(arguments.begin(), one, is_the_same))
      fail("{}: one Generator is passed twice; pass it once, and use it for both", caller);
  }
}

Recording::State::State(Signature signature, exec::Plan plan)
    : signature_(std::move(signature)), player_(*signature_.device, std::move(plan)) {}

void Recording::State::replay(std::span<const Given> arguments, std::span<Array* const> results) {
  refuse_while_recording(operation, "recordings do not nest; call the inner lambda directly");
  require_distinct_generators(operation, arguments);
  runtime::Device& device = *signature_.device;
  std::vector<Word> words(signature_.cue_count);
  exec::Player::Cues cues{words};
  std::vector<graph::NodeRef> nodes;
  nodes.reserve(arguments.size() + signature_.outputs.size());
  for (std::size_t position = 0; position < arguments.size(); ++position) {
    const Signature::Parameter& parameter = signature_.parameters[position];
    if (const auto* array = std::get_if<const Array*>(&arguments[position])) {
      check(position, **array);
      nodes.push_back(node_of(**array));
    } else if (const auto* number = std::get_if<GivenNumber>(&arguments[position])) {
      check(position, number->value);
      words[parameter.cue.index] = convert_checked(operation, number->value, parameter.dtype);
    } else {
      const Generator& generator = *std::get<Generator*>(arguments[position]);
      cue(position, generator, words);
      cues.keep_packs_aligned &= generator.state().first_element % widest_pack == 0;
    }
  }
  if (exec::exceeds_limit(device, player_.peak_bytes()))
    throw OutOfMemory(exec::describe_shortage(device, player_.peak_bytes(), operation, {}));
  if (!std::ranges::all_of(nodes, &graph::Node::is_stored)) exec::evaluate(nodes);

  std::vector<runtime::StorageRef> arrays;
  arrays.reserve(nodes.capacity());
  for (const graph::NodeRef& input : nodes) arrays.push_back(input->state().result);
  const std::size_t first_output = arrays.size();
  for (const std::size_t output : signature_.outputs) {
    const Signature::Result& result = signature_.results[output];
    const std::uint64_t bytes = element_count(result.shape) * itemsize(result.dtype);
    arrays.push_back(std::make_shared<runtime::Storage>(device, bytes));
    nodes.push_back(node_of(make_array(operation, result.dtype, result.shape, arrays.back())));
  }
  player_.play(std::move(arrays), first_output, cues);

  for (std::size_t i = 0; i < results.size(); ++i) {
    const Signature::Result& result = signature_.results[i];
    *results[i] = result.passed ? Access::handle(nodes[*result.passed]) : result.captured;
  }
  for (std::size_t position = 0; position < arguments.size(); ++position) {
    if (const auto* generator = std::get_if<Generator*>(&arguments[position]))
      Access::generator_state(**generator).use += signature_.parameters[position].uses_taken;
  }
}

void Recording::State::check(std::size_t position, const Array& array) const {
  const Signature::Parameter& recorded = signature_.parameters[position];
  require_same_device(operation, *signature_.device, *node_of(array));
  if (array.dtype() == recorded.dtype && array.shape() == recorded.shape) return;
  fail(
      "{}: argument {} is {} with shape {}, but was recorded as {} with shape {}; record again "
      "for each shape and type",
      operation, position + 1, array.dtype(), to_string(array.shape()), recorded.dtype,
      to_string(recorded.shape));
}

void Recording::State::check(std::size_t position, Scalar number) const {
  const Dtype recorded = signature_.parameters[position].dtype;
  if (kind_of(number.held_as()) <= kind_of(recorded)) return;
  fail("{}: argument {} is {}, but was recorded as {}; record with a number of that kind",
       operation, position + 1, to_string(number), recorded);
}

void Recording::State::cue(std::size_t position, const Generator& generator,
                           std::span<Word> words) const {
  const Signature::Parameter& recorded = signature_.parameters[position];
  const Generator::State state = generator.state();
  random::check_uses(operation, state.use, recorded.uses_taken);
  random::check_elements(operation, state.first_element, recorded.most_elements);
  for (const Signature::Use& use : recorded.uses) {
    std::ranges::copy(random::Stream::key_of(use.domain, state.seed, state.use + use.number),
                      &words[use.cues.first.index]);
    words[use.cues.first_element().index] = state.first_element;
  }
}

Recording::State& Recording::state() const {
  if (!state_) fail("this Recorded holds nothing: it was never assigned, or was moved from");
  return *state_;
}

void Recording::replay(std::initializer_list<Given> arguments,
                       std::span<Array* const> results) const {
  state().replay(arguments, results);
}

void Recording::set_encoders(int count) { state().player().set_encoders(count); }

int Recording::encoders() const { return state().player().encoders(); }

std::uint64_t Recording::peak_bytes() const { return state().player().peak_bytes(); }

}  // namespace headroom::detail
