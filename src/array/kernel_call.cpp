#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include <headroom/creation.hpp>
#include <headroom/detail/kernel_call.hpp>

#include "array/access.hpp"
#include "array/rehearsal.hpp"
#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "exec/evaluate.hpp"
#include "exec/launch.hpp"
#include "exec/recorder.hpp"
#include "random/stream.hpp"
#include "trace/overloads.hpp"
#include "trace/tracer.hpp"

namespace headroom::detail {
namespace {

using trace::Value;

/// What stands behind one of the recorded function's inputs, unless that is a plain host number.
struct Binding {
  enum class Kind : std::uint8_t { element, whole, index, key };

  Kind kind{};
  Array array = {};
  /// Where the result goes if the kernel stores to it.
  Array* variable = nullptr;
  std::optional<Buffer> buffer = std::nullopt;
  /// For an index, that of the first element; for a word of a stream's key, the word.
  Word number = 0;
  Cue cue = {};

  [[nodiscard]] bool is_array() const { return kind == Kind::element || kind == Kind::whole; }
};

graph::NodeRef copy_of(const graph::NodeRef& node) {
  return std::make_shared<graph::Node>(
      "launch", node->device(), node->dtype(), node->shape(),
      graph::Apply{trace::cast_function(node->dtype(), node->dtype())},
      std::vector<graph::Input>{{node}});
}

/// If there is no room, it is left to the launch to say so.
runtime::StorageRef stored(graph::NodeRef node) {
  if (node->is_stored()) return node->state().result;
  if (node->is_captured()) node = copy_of(node);
  exec::evaluate({&node, 1}, exec::IfNoRoom::defer);
  return node->state().result;
}

/// The node's elements in storage that nothing else can see, copied if need be.
runtime::StorageRef own_storage(const graph::NodeRef& node, bool is_shared) {
  if (node->is_captured()) {
    fail(
        "launch: it stores to an array that the lambda of hr::record captured, which is frozen; "
        "pass the array to hr::record and return it, or store to a new one, such as +array");
  }
  const runtime::StorageRef own = node->state().result;
  const exec::Recorder* recorder = exec::Recorder::current();
  // A deferred array may be waiting to read the storage, and every replay will read a constant.
  const bool is_needed =
      own && (own.use_count() > 2 || (recorder != nullptr && !recorder->number_of(*own)));
  return stored(is_shared || is_needed ? copy_of(node) : node);
}

}  // namespace

class KernelCall::State {
 public:
  State(std::string_view operation, bool has_float64, Draws draws)
      : operation_(operation),
        draws_(draws),
        tracer_(std::make_unique<trace::Tracer>(operation, has_float64 ? float64 : float32)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    for (Generator* generator : uses_taken_) --Access::generator_state(*generator).use;
  }

  trace::Tracer& tracer() { return *tracer_; }

  Value add_input(Dtype type, Binding binding) {
    ir::Function& function = tracer_->function();
    const bool is_buffer = binding.kind == Binding::Kind::whole;
    bindings_.emplace(function.inputs.size(), std::move(binding));
    return {function, is_buffer ? function.add_buffer(type) : function.add_input(type)};
  }

  Buffer add_buffer(const Array& array, Array* variable, std::string_view read_only) {
    const std::size_t input = tracer_->function().inputs.size();
    trace::Memory memory{
        .handle = add_input(array.dtype(), {Binding::Kind::whole, array, variable}).id(),
        .type = array.dtype(),
        .size = tracer_->parameter(array.size(), int64).id(),
        .lengths = {},
        .read_only = read_only};
    for (const std::int64_t length : array.shape()) {
      memory.lengths.push_back(array.ndim() == 1 ? memory.size
                                                 : tracer_->parameter(length, int64).id());
    }
    const Buffer buffer = tracer_->add_memory(std::move(memory));
    bindings_.at(input).buffer = buffer;
    passed_.emplace_back(&array, buffer);
    for (const auto& [other, theirs] : passed_ | std::views::take(passed_.size() - 1)) {
      if (other != &array) continue;
      tracer_->memory(buffer).read_only = tracer_->memory(theirs).read_only =
          "it is passed twice; pass it once, or pass a copy for the old values";
    }
    return buffer;
  }

  Rng& add_stream(Generator& generator) {
    Generator::State& state = Access::generator_state(generator);
    random::check_uses(operation_, state.use, 1);
    using Domain = random::Stream::Domain;
    const Domain domain =
        draws_ == Draws::successive ? Domain::successive : Domain::across_elements;
    const StreamCues cues = cue_stream(operation_, generator, domain);
    const Value element = add_input(
        int64,
        {.kind = Binding::Kind::index, .number = state.first_element, .cue = cues.first_element()});
    const auto words = random::Stream::key_of(domain, state.seed, state.use);
    const auto key = [&](std::uint32_t i) {
      return add_input(
          uint32,
          {.kind = Binding::Kind::key, .number = cues.first ? 0 : words.at(i), .cue = cues.key(i)});
    };
    rngs_.push_back(random::Stream::make_rng(std::make_unique<random::Stream>(
        domain, std::array{key(0), key(1), key(2), key(3)}, element)));
    uses_taken_.push_back(&generator);
    ++state.use;
    return *rngs_.back();
  }

  std::vector<Array> finish_map(std::span<const Var> results, const std::optional<Shape>& asked) {
    const trace::Recording recording = stop(results);
    const Shape shape = shape_of_map(asked);
    check_elements(shape);
    const std::vector<graph::Input> inputs = inputs_of(recording, shape);
    auto siblings =
        results.size() > 1 ? std::make_shared<std::vector<std::weak_ptr<graph::Node>>>() : nullptr;
    std::vector<Array> arrays;
    for (std::size_t output = 0; output < results.size(); ++output) {
      arrays.push_back(make_array(operation_, *device_, recording.function->output_type(output),
                                  shape, graph::Apply{recording.function, output, siblings},
                                  inputs));
      if (siblings) siblings->push_back(node_of(arrays.back()));
    }
    uses_taken_.clear();
    return arrays;
  }

  void finish_launch(std::int64_t threads) {
    if (threads < 0) fail("launch: the number of threads is {}, which is negative", threads);
    find_changed();
    const trace::Recording recording = stop({});
    check_elements(threads);
    if (threads > 0) run(threads, recording);
    uses_taken_.clear();
  }

  void finish_scatter() {
    find_changed();
    scatter(tracer_->make(tracer_->literal(0, bool_)), ir::Form::map);
  }

  void scatter(const Var& result, ir::Form form) {
    const trace::Recording recording = stop(std::array{result});
    const Shape shape = shape_of_map({});
    if (element_count(shape) == 0) return;

    std::vector<runtime::StorageRef> targets;
    for (auto& [input, binding] : bindings_) {
      if (binding.variable == nullptr) continue;
      const graph::NodeRef& node = node_of(binding.array);
      targets.push_back(own_storage(node, node.use_count() > 2));
      binding.array = make_array(operation_, node->dtype(), node->shape(), targets.back());
    }
    const graph::Apply apply{.function = recording.function, .form = form};
    exec::scatter(
        std::make_shared<graph::Node>(operation_, *device_, apply.function->output_type(0), shape,
                                      apply, inputs_of(recording, shape)),
        targets);
    for (const auto& [input, binding] : bindings_) {
      if (binding.variable != nullptr) *binding.variable = binding.array;
    }
  }

 private:
  /// Leaves a `variable` only to the arrays that the kernel stores to.
  void find_changed() {
    for (auto& [input, binding] : bindings_) {
      const bool changes =
          binding.buffer && tracer_->memory(*binding.buffer).is_written && binding.array.size() > 0;
      if (!changes) binding.variable = nullptr;
    }
  }

  [[nodiscard]] std::vector<graph::Input> inputs_of(const trace::Recording& recording,
                                                    const Shape& shape) const {
    std::vector<graph::Input> inputs(recording.numbers.size());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i].number = recording.numbers[i].value_or(0);
    for (const auto& [input, binding] : bindings_) {
      if (binding.kind == Binding::Kind::key) {
        inputs[input] = {nullptr, binding.number, binding.cue};
      } else {
        inputs[input].node = node_of(binding.is_array() ? binding.array : indices(shape, binding));
      }
    }
    return inputs;
  }

  /// Ends the recording, chooses the device and checks that it can run the kernel.
  trace::Recording stop(std::span<const Var> results) {
    trace::Recording recording = tracer_->finish(results);
    tracer_.reset();
    for (const auto& [input, binding] : bindings_) {
      if (!binding.is_array()) continue;
      if (device_ == nullptr) device_ = &node_of(binding.array)->device();
      require_same_device(operation_, *device_, *node_of(binding.array));
    }
    if (device_ == nullptr) device_ = &state_of(default_device());
    const ir::Function& function = *recording.function;
    if (std::ranges::count(function.code, float64, &ir::Instruction::type) > 0)
      device_->require(operation_, float64);

    const Device device = Access::handle(*device_);
    if (!recording.table.empty()) {
      bindings_[recording.table_input] = {Binding::Kind::whole,
                                          array(recording.table, recording.table.size(), device)};
    }
    // Its results, and the failure records, take buffers too.
    const std::size_t most =
        device_->capacity().buffers - std::min<std::size_t>(results.size(), 1) - 1;
    std::size_t arrays = 0;
    for (auto& [input, binding] : bindings_) {
      if (binding.is_array()) ++arrays;
      if (binding.kind != Binding::Kind::whole) continue;
      // No index is inside an empty array, but a kernel needs something to bind.
      if (binding.array.size() == 0) binding.array = zeros(1, binding.array.dtype(), device);
      check_one_buffer(*node_of(binding.array));
    }
    if (arrays > most) {
      fail("{}: the kernel takes {} arrays, but {} allows {}; stack some into one array",
           operation_, arrays, device.name(), most);
    }
    return recording;
  }

  void check_one_buffer(const graph::Node& node) const {
    const runtime::StorageRef stored = node.state().result;
    const std::uint64_t most =
        stored ? stored->segment_bytes() : device_->granularity().segment_bytes;
    if (node.bytes() <= most) return;
    fail<OutOfMemory>(
        "{}: a kernel indexes an array of {} whole, but one buffer on {} holds at most {}; work on "
        "slices of it",
        operation_, format_bytes(node.bytes()), device_->info().name, format_bytes(most));
  }

  [[nodiscard]] Shape shape_of_map(const std::optional<Shape>& asked) const {
    if (asked) check_shape(operation_, *asked, bool_);
    Shape shape = asked.value_or(Shape{});
    for (const auto& [input, binding] : bindings_) {
      if (binding.kind == Binding::Kind::element)
        shape = broadcast_shapes(operation_, shape, binding.array.shape());
    }
    if (asked && shape != *asked) {
      fail("{}: the parameters have shape {}, which does not broadcast to {}", operation_,
           to_string(shape), to_string(*asked));
    }
    check_shape(operation_, shape, bool_);
    return shape;
  }

  void check_elements(const Shape& shape) const {
    for (const Generator* generator : uses_taken_) {
      random::check_elements(operation_, Access::generator_state(*generator).first_element,
                             element_count(shape));
      note_elements(*generator, element_count(shape));
    }
  }

  /// Each element's flat index, from the binding's number on.
  [[nodiscard]] Array indices(const Shape& shape, const Binding& binding) const {
    const auto first = static_cast<std::int64_t>(binding.number);
    if (first == 0) return positions(*device_, shape, binding.cue);
    return make_view(operation_, positions(*device_, random::max_elements), shape,
                     {first, graph::contiguous(shape).strides});
  }

  void run(std::int64_t threads, const trace::Recording& recording) {
    std::vector<exec::LaunchArgument> arguments(recording.numbers.size());
    for (std::size_t i = 0; i < arguments.size(); ++i)
      arguments[i].number = recording.numbers[i].value_or(0);
    for (const auto& [input, binding] : bindings_) {
      exec::LaunchArgument& argument = arguments[input];
      if (!binding.is_array()) {
        argument = {.storage = nullptr,
                    .is_index = binding.kind == Binding::Kind::index,
                    .number = binding.number,
                    .cue = binding.cue};
        continue;
      }
      const graph::NodeRef& node = node_of(binding.array);
      argument.is_written = binding.variable != nullptr;
      // The caller's variable and the binding account for two references.
      argument.storage =
          argument.is_written ? own_storage(node, node.use_count() > 2) : stored(node);
    }
    exec::launch(*device_, operation_, threads, recording.function, arguments);
    for (const auto& [input, binding] : bindings_) {
      if (binding.variable == nullptr) continue;
      *binding.variable = make_array("launch", binding.array.dtype(), binding.array.shape(),
                                     arguments[input].storage);
    }
  }

  std::string_view operation_;
  Draws draws_;
  std::unique_ptr<trace::Tracer> tracer_;
  /// By the function's input.
  std::map<std::size_t, Binding> bindings_;
  std::vector<std::pair<const Array*, Buffer>> passed_;
  std::vector<std::unique_ptr<Rng>> rngs_;
  std::vector<Generator*> uses_taken_;
  runtime::Device* device_ = nullptr;
};

KernelCall::KernelCall(std::string_view operation, bool has_float64, Draws draws)
    : state_(std::make_unique<State>(operation, has_float64, draws)) {}

KernelCall::~KernelCall() = default;

Var KernelCall::thread_index() {
  return state_->tracer().make(state_->add_input(int64, {Binding::Kind::index}));
}

Var KernelCall::element_of(const Array& array) {
  return state_->tracer().make(state_->add_input(array.dtype(), {Binding::Kind::element, array}));
}

Var KernelCall::number(Scalar value) { return state_->tracer().make_untyped({value, {}}); }

Rng& KernelCall::stream(Generator& generator) { return state_->add_stream(generator); }

Buffer KernelCall::read_only(const Array& array, std::string_view because) {
  return state_->add_buffer(array, nullptr, because);
}

Buffer KernelCall::writable(Array& array) { return state_->add_buffer(array, &array, {}); }

std::vector<Array> KernelCall::finish_map(std::span<const Var> results,
                                          const std::optional<Shape>& shape) {
  return state_->finish_map(results, shape);
}

void KernelCall::finish_launch(std::int64_t threads) { state_->finish_launch(threads); }

void KernelCall::finish_scatter() { state_->finish_scatter(); }

void KernelCall::finish_count(const Var& bin, Array& counts) {
  writable(counts);
  state_->scatter(bin, ir::Form::count);
}

void KernelCall::finish_sift(const Var& value) { state_->scatter(value, ir::Form::sift); }

}  // namespace headroom::detail
