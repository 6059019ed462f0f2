#include "trace/tracer.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/immortal.hpp"
#include "ir/simplify.hpp"

namespace headroom::trace {
namespace {

using ir::Op;

thread_local Tracer* active = nullptr;
std::atomic<std::uint64_t> kernels_traced = 0;

/// Parameter blocks are small on some devices.
constexpr std::size_t most_parameters = 48;
constexpr std::int64_t most_local_bytes = 16 << 10;

/// A loop records the same code on every pass, so it is simplified only once.
class RecentKernels {
 public:
  static RecentKernels& instance() {
    static const Immortal<RecentKernels> recent;
    return *recent;
  }

  ir::FunctionRef find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto found = functions_.find(key);
    return found != functions_.end() ? found->second : nullptr;
  }

  void add(const Digest& key, ir::FunctionRef function) {
    const std::lock_guard lock(mutex_);
    if (functions_.size() >= 256) functions_.clear();
    functions_[key] = std::move(function);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Digest, ir::FunctionRef, Digest::Hash> functions_;
};

/// Of the code and its messages.
Digest key_of(const ir::Function& traced, const Digest& rest = {}) {
  Fingerprint print;
  print.add(digest_of(traced));
  print.add(rest);
  for (const ir::Check& check : traced.checks) {
    print.add(headroom::digest_of(std::as_bytes(std::span(check.message))));
    print.add(check.value_type);
  }
  return print.digest();
}

/// What an untyped variable becomes when the host no longer knows its value. An integer settles
/// on int64, since nothing could check that it fits a narrower type.
std::optional<Untyped> once_changed(Dtype type) {
  return is_float(type) ? std::optional(Untyped{0.0, {}, false}) : std::nullopt;
}

}  // namespace

std::string to_string(SourceLocation where) { return fmt::format("{}:{}", where.file, where.line); }

std::string message_prefix(SourceLocation where) {
  std::string prefix;
  for (const char c : to_string(where)) prefix.append(c == '{' || c == '}' ? 2 : 1, c);
  return prefix + ": ";
}

void fail_unpassed_array() {
  fail(
      "an Array is used inside a kernel without being passed; give it to hr::map or hr::launch "
      "as an argument, with hr::whole to index it");
}

Tracer::Tracer(std::string_view operation, Dtype widest_float)
    : operation_(operation),
      widest_float_(widest_float),
      serial_(++kernels_traced),
      scopes_(1),
      open_{0} {
  if (active != nullptr) {
    fail(
        "{}: called inside a kernel, where it would run once and not for each element. To draw, "
        "pass the Generator as an argument and call rng.sample; pass any Array as an argument too",
        operation);
  }
  active = this;
}

Tracer::~Tracer() { active = nullptr; }

Tracer& Tracer::current() {
  if (active == nullptr) {
    fail(
        "a Var, Buffer or Rng is used outside a kernel. They exist only while the lambda given to "
        "hr::map or hr::launch runs; get values out by returning them or storing to a Buffer");
  }
  return *active;
}

bool Tracer::is_active() { return active != nullptr; }

Recording Tracer::finish(std::span<const Var> results) {
  if (is_abandoned_) {
    fail(
        "{}: an exception left a branch or a loop half recorded, and was caught inside the kernel; "
        "let it leave the lambda",
        operation_);
  }
  recording_.numbers.resize(function_.inputs.size());
  if (recording_.function) return std::move(recording_);

  for (const Var& result : results) function_.outputs.push_back(read(result).id());
  recording_.numbers.resize(function_.inputs.size());
  const Digest key = recalled_as_ ? *recalled_as_ : key_of(function_);
  recording_.function = RecentKernels::instance().find(key);
  if (!recording_.function) {
    recording_.function = std::make_shared<const ir::Function>(simplify(function_));
    RecentKernels::instance().add(key, recording_.function);
  }
  return std::move(recording_);
}

bool Tracer::recall(const Digest& rest) {
  recalled_as_ = key_of(function_, rest);
  recording_.function = RecentKernels::instance().find(*recalled_as_);
  return recording_.function != nullptr;
}

Value Tracer::literal(Scalar value, Dtype type) {
  return {function_, function_.append(Op::constant, type, {}, convert(value, type))};
}

Value Tracer::number(Word word, Dtype type) {
  return literals_ ? literal(to_scalar(word, type), type) : parameter(word, type);
}

Value Tracer::parameter(Word word, Dtype type) {
  if (parameter_count_++ < most_parameters) {
    recording_.numbers.resize(function_.inputs.size());
    recording_.numbers.emplace_back(word);
    return {function_, function_.add_input(type)};
  }
  if (recording_.table.empty()) {
    recording_.table_input = function_.inputs.size();
    function_.add_buffer(uint64);
  }
  const ir::ValueId table = function_.append(Op::input, uint64, {}, recording_.table_input);
  const Value index = literal(recording_.table.size(), int64);
  recording_.table.push_back(word);
  const Value bits(function_, function_.append(Op::load, uint64, {table, index.id()}));
  if (!is_float(type)) return cast(bits, type);
  return cast(bitcast(cast(bits, type == float64 ? uint64 : uint32), widened(type)), type);
}

Var Tracer::add_variable(Value first, Dtype type) {
  check_size();
  variables_.push_back({apply(Op::declare, first).id(), type, open_.back(), {}, {}});
  return {serial_, static_cast<std::uint32_t>(variables_.size() - 1), 0};
}

Var Tracer::make(Value value) { return add_variable(value, value.type()); }

Var Tracer::make_untyped(Untyped number, std::optional<Value> computed) {
  const Dtype type = default_dtype(kind_of(number.value.held_as()));
  const Dtype held_as = is_float(type) ? widest_float_ : type;
  const Value first =
      computed ? cast(*computed, held_as) : parameter(convert(number.value, held_as), held_as);
  const std::uint32_t index = add_variable(first, type).variable_;
  variables_.back().untyped = std::move(number);
  return {serial_, index, 0};
}

Var Tracer::copy(const Var& var) {
  std::optional<Untyped> number = untyped(var);
  return number ? make_untyped(std::move(*number), read_variable(var)) : make(read(var));
}

Var Tracer::make_element(Value value, const Buffer& buffer, Value index, SourceLocation where) {
  const std::uint32_t id = make(value).variable_;
  variables_.back().element = Element{buffer, index.id(), where};
  return {serial_, id, 0};
}

std::optional<Untyped> Tracer::untyped(const Var& var) {
  std::optional<Untyped> number = variable(var).untyped;
  if (!number) return std::nullopt;
  // Only a read inside a loop can be overtaken by a later assignment.
  if (is_in_loop())
    number->origins.push_back({var.variable_, static_cast<ir::ValueId>(function_.code.size())});
  return number;
}

Value Tracer::read_variable(const Var& var) {
  check_size();
  return apply(Op::read, Value(function_, variable(var).declaration));
}

Value Tracer::read(const Var& var, Dtype as) {
  const std::optional<Untyped> number = untyped(var);
  const Value held = read_variable(var);
  if (!number) return cast(cast(held, type_of(var)), as);
  if (!number->is_known) return cast(held, as);
  const Word word = convert_checked(operation_, number->value, as);
  const Value chooser = literal(true, bool_);
  for (const Untyped::Origin origin : number->origins) shortcuts_.push_back({origin, chooser.id()});
  return select(chooser, parameter(word, as), cast(held, as));
}

Value Tracer::convert_for(std::string_view target, Dtype to, const detail::Argument& value) {
  if (value.array != nullptr) fail_unpassed_array();
  const Dtype from =
      value.var != nullptr ? type_of(*value.var) : default_dtype(kind_of(value.number.held_as()));
  if (kind_of(from) > kind_of(to)) {
    fail(
        "{}: assigning {} to {} of type {} would lose part of it. Give that the right type from "
        "the start, as in Var s = 0.0f or Var(0, hr::{}), or convert the value with astype",
        operation_, from, target, to, from);
  }
  return value.var != nullptr ? read(*value.var, to)
                              : number(convert_checked(operation_, value.number, to), to);
}

void Tracer::assign(const Var& var, const detail::Argument& value) {
  const Variable before = variable(var);
  const Value declaration(function_, before.declaration);
  Dtype type = before.type;
  std::optional<Untyped> afterwards;
  if (before.untyped && value.var != nullptr && !variable(*value.var).untyped) {
    // An untyped float takes the type of the first typed value that it is given.
    if (is_float(type) && type_of(*value.var) == float64) type = float64;
  } else if (before.untyped) {
    afterwards = once_changed(type);
  }
  const Value converted = convert_for("a Var", afterwards ? declaration.type() : type, value);
  if (before.untyped) cancel_shortcuts(var.variable_);
  variable(var) = {before.declaration, type, before.scope, std::move(afterwards), {}};
  apply(Op::assign, declaration, cast(converted, declaration.type()));
  check_size();
}

/// Reads made earlier in a loop that is still open will see the assignment on its next pass.
void Tracer::cancel_shortcuts(std::uint32_t variable) {
  const auto loop = std::ranges::find_if(open_, [&](std::uint32_t scope) {
    return scopes_[scope].op == Op::begin_loop &&
           scopes_[scope].begin > variables_[variable].declaration;
  });
  if (loop == open_.end()) return;
  const auto is_overtaken = [&](Untyped::Origin origin) {
    return origin.variable == variable && origin.read_at > scopes_[*loop].begin;
  };
  for (const auto [origin, chooser] : shortcuts_) {
    if (is_overtaken(origin)) function_.code[chooser].immediate = 0;
  }
  for (Variable& each : variables_) {
    if (each.untyped && std::ranges::any_of(each.untyped->origins, is_overtaken)) {
      each.untyped = once_changed(each.type);
    }
  }
}

void Tracer::store(const Var& element, const detail::Argument& value) {
  const std::optional<Element> place = variable(element).element;
  if (!place)
    fail("{}: assigning to a temporary Var has no effect; only buffer[i] stores", operation_);
  const Memory& target = writable_memory(place->buffer, place->where);
  const Value converted =
      convert_for(fmt::format("the Buffer at {}", to_string(place->where)), target.type, value);
  function_.append(Op::store, target.type, {target.handle, place->index, converted.id()});
  apply(Op::assign, Value(function_, variable(element).declaration), converted);
}

Buffer Tracer::add_memory(Memory memory) {
  memories_.emplace_back(std::move(memory), open_.back());
  return {serial_, static_cast<std::uint32_t>(memories_.size() - 1)};
}

Memory& Tracer::memory(const Buffer& buffer) {
  check_visible("Buffer", buffer.kernel_);
  auto& [memory, scope] = memories_[buffer.memory_];
  check_visible("Buffer", scopes_[scope]);
  return memory;
}

Memory& Tracer::writable_memory(const Buffer& buffer, SourceLocation where) {
  Memory& target = memory(buffer);
  if (!target.read_only.empty())
    fail("{}: {}: cannot store to this array: {}", operation_, to_string(where), target.read_only);
  target.is_written = true;
  return target;
}

void Tracer::claim_local_bytes(std::int64_t count, Dtype type, SourceLocation where) {
  const auto item_bytes = static_cast<std::int64_t>(itemsize(type));
  if (count < 1 || count > (most_local_bytes - local_bytes_) / item_bytes) {
    fail(
        "local: {}: cannot give each thread {} elements of {}; the count is at least 1, and a "
        "kernel has {} bytes in all. For more, pass an array to hr::launch",
        to_string(where), count, type, most_local_bytes);
  }
  local_bytes_ += count * item_bytes;
}

void Tracer::require(Value holds, std::string message, Value value, std::optional<Value> limit) {
  const Value wide = cast(value, wide_number(value.type()));
  const Value word = cast(is_float(wide.type()) ? bits_of(wide) : wide, uint64);
  const Value bound = limit ? cast(*limit, uint64) : literal(0, uint64);
  function_.append(Op::check, bool_, {(!holds).id(), word.id(), bound.id()},
                   function_.checks.size());
  function_.checks.push_back({std::move(message), wide.type()});
}

void Tracer::open_scope(Op op, std::optional<Value> condition, SourceLocation where) {
  const ir::ValueId begin = condition ? apply(op, *condition).id() : function_.append(op, bool_);
  open_.push_back(static_cast<std::uint32_t>(scopes_.size()));
  scopes_.push_back({op, begin, where});
}

void Tracer::close_scope(Op op) {
  const Scope closed = scopes_[open_.back()];
  scopes_[open_.back()].is_open = false;
  open_.pop_back();
  if (op == Op::begin_else) return open_scope(op, std::nullopt, closed.where);
  function_.append(op, bool_);
}

bool Tracer::is_in_loop() const {
  return std::ranges::any_of(
      open_, [&](std::uint32_t scope) { return scopes_[scope].op == Op::begin_loop; });
}

Tracer::Variable& Tracer::variable(const Var& var) {
  check_visible("Var", var.kernel_);
  Variable& found = variables_[var.variable_];
  check_visible("Var", scopes_[found.scope]);
  return found;
}

void Tracer::check_visible(std::string_view kind, std::uint64_t kernel) const {
  if (kernel == serial_) return;
  fail(
      "{}: a {} escaped from the kernel that made it, and is used in another. Carry values "
      "between kernels in arrays: return them from hr::map, or store them in hr::launch",
      operation_, kind);
}

void Tracer::check_visible(std::string_view kind, const Scope& scope) const {
  if (scope.is_open) return;
  fail(
      "{}: a {} escaped from the {} at {}, where it was made. Make it before that, and assign to "
      "it inside",
      operation_, kind, scope.op == Op::begin_loop ? "loop" : "branch", to_string(scope.where));
}

void Tracer::check_size() {
  for (; weighed_ < function_.code.size(); ++weighed_)
    weight_ += weight(function_.code[weighed_].op);
  if (weight_ <= max_weight && variables_.size() <= std::size_t{8} * max_weight) return;
  fail(
      "{}: the kernel has grown past {} instructions. A C++ loop is unrolled while the kernel is "
      "recorded; use hr::loop, which runs on the device",
      operation_, max_weight);
}

}  // namespace headroom::trace
