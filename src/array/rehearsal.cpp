#include "array/rehearsal.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "array/access.hpp"
#include "base/fail.hpp"
#include "exec/evaluate.hpp"
#include "trace/overloads.hpp"

namespace headroom::detail {
namespace {

thread_local Rehearsal::State* rehearsing = nullptr;

const Array* array_in(const Given& argument) {
  const auto* array = std::get_if<const Array*>(&argument);
  return array != nullptr ? *array : nullptr;
}

}  // namespace

class Rehearsal::State {
 public:
  explicit State(std::span<const Given> arguments) {
    require_distinct_generators("record", arguments);
    Dtype widest_float = float32;
    for (const Given& argument : arguments) {
      const Array* array = array_in(argument);
      if (array == nullptr) continue;
      if (signature_.device == nullptr) signature_.device = &node_of(*array)->device();
      require_same_device("record", *signature_.device, *node_of(*array));
      if (array->dtype() == float64) widest_float = float64;
    }
    signature_.parameters.resize(arguments.size());
    for (std::size_t position = 0; position < arguments.size(); ++position) {
      if (const Array* array = array_in(arguments[position])) {
        add_array(position, *array);
      } else if (const auto* number = std::get_if<GivenNumber>(&arguments[position])) {
        add_number(position, number->is_double ? widest_float
                                               : default_dtype(kind_of(number->value.held_as())));
      } else {
        Access::origin(generators_.emplace(position, 0).first->second).argument = position;
      }
    }
    rehearsing = this;
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { rehearsing = nullptr; }

  /// A copy, which the lambda may change.
  Array& array(std::size_t position) { return lent_[position] = arrays_.at(position); }
  Generator& generator(std::size_t position) { return generators_.at(position); }
  Signature::Parameter& parameter(std::size_t position) { return signature_.parameters[position]; }

  Cue new_cues(std::uint32_t count) {
    return {current_recording(), std::exchange(signature_.cue_count, signature_.cue_count + count)};
  }

  std::pair<Signature, exec::Plan> finish(std::span<Array* const> results) {
    std::vector<graph::NodeRef> made_here;
    for (const Array* result : results) {
      if (node_of(*result)->recording() == current_recording())
        made_here.push_back(node_of(*result));
    }
    for (const graph::NodeRef& node : made_here)
      require_same_device("record", made_here.front()->device(), *node);
    if (!made_here.empty()) exec::evaluate(made_here);
    std::vector<std::size_t> outputs;
    for (const Array* result : results) add_result(*result, outputs);
    for (auto& [position, generator] : generators_) {
      if (Access::origin(generator).argument != position)
        fail(
            "record: the lambda assigns to a Generator that it was passed, which no replay could "
            "repeat; make a new one");
      parameter(position).uses_taken = Access::generator_state(generator).use;
    }

    exec::Script script = recorder_.take();
    if (signature_.device != nullptr && script.device != nullptr &&
        signature_.device != script.device) {
      fail("record: the arguments are on {}, but the work is on {}; a recording is for one device",
           signature_.device->info().name, script.device->info().name);
    }
    signature_.device = script.device != nullptr ? script.device : &device();
    exec::Plan plan(*signature_.device, std::move(script), inputs_, outputs);
    return {std::move(signature_), std::move(plan)};
  }

 private:
  [[nodiscard]] runtime::Device& device() const {
    return signature_.device != nullptr ? *signature_.device : state_of(default_device());
  }

  void add_array(std::size_t position, const Array& like) {
    auto storage = std::make_shared<runtime::Storage>(device(), node_of(like)->bytes());
    recorder_.enlist(*storage);
    inputs_.push_back(*recorder_.number_of(*storage));
    parameter(position) = {like.dtype(), like.shape()};
    arrays_[position] = make_array("record", like.dtype(), like.shape(), std::move(storage));
  }

  /// As `full` would make it, so that it costs no buffer.
  void add_number(std::size_t position, Dtype dtype) {
    const Cue cue = new_cues(1);
    parameter(position) = {dtype, {}, cue};
    arrays_[position] =
        make_array("record", device(), dtype, {}, graph::Apply{trace::cast_function(dtype, dtype)},
                   {{nullptr, 0, cue}});
  }

  void add_result(const Array& array, std::vector<std::size_t>& outputs) {
    Signature::Result& result = signature_.results.emplace_back();
    result = {array.dtype(), array.shape()};
    const runtime::StorageRef stored = node_of(array)->state().result;
    const std::optional<std::size_t> number = stored ? recorder_.number_of(*stored) : std::nullopt;
    if (!number) {
      result.captured = array;
    } else if (const auto input = std::ranges::find(inputs_, *number); input != inputs_.end()) {
      result.passed = input - inputs_.begin();
    } else {
      const std::size_t output = std::ranges::find(outputs, *number) - outputs.begin();
      result.passed = inputs_.size() + output;
      if (output < outputs.size()) return;
      outputs.push_back(*number);
      signature_.outputs.push_back(signature_.results.size() - 1);
    }
  }

  exec::Recorder recorder_;
  Signature signature_;
  /// The stand-ins, by position. Holding the arrays keeps a launch from updating them in place.
  std::map<std::size_t, Array> arrays_;
  std::map<std::size_t, Array> lent_;
  std::map<std::size_t, Generator> generators_;
  std::vector<std::size_t> inputs_;
};

Rehearsal::Rehearsal(std::initializer_list<Given> arguments)
    : state_(std::make_unique<State>(arguments)) {}

Rehearsal::~Rehearsal() = default;

Array& Rehearsal::array(std::size_t position) { return state_->array(position); }

Generator& Rehearsal::generator(std::size_t position) { return state_->generator(position); }

Recording Rehearsal::finish(std::span<Array* const> results) {
  auto [signature, plan] = state_->finish(results);
  Recording recording;
  recording.state_ = std::make_shared<Recording::State>(std::move(signature), std::move(plan));
  return recording;
}

GeneratorOrigin GeneratorOrigin::here() { return {current_recording()}; }

StreamCues cue_stream(std::string_view operation, Generator& generator,
                      random::Stream::Domain domain) {
  if (rehearsing == nullptr) return {};
  const GeneratorOrigin origin = Access::origin(generator);
  if (origin.recording != current_recording()) {
    fail(
        "{}: the Generator was captured by the lambda of hr::record, so every replay would draw "
        "the same numbers; pass it to hr::record as an argument",
        operation);
  }
  if (!origin.argument) return {};
  const StreamCues cues{rehearsing->new_cues(StreamCues::count)};
  rehearsing->parameter(*origin.argument)
      .uses.push_back({Access::generator_state(generator).use, domain, cues});
  return cues;
}

void note_elements(const Generator& generator, std::int64_t count) {
  const std::optional<std::size_t> argument = Access::origin(generator).argument;
  if (rehearsing == nullptr || !argument) return;
  std::int64_t& most = rehearsing->parameter(*argument).most_elements;
  most = std::max(most, count);
}

}  // namespace headroom::detail
