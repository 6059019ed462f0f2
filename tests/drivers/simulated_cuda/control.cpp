#include "control.hpp"

#include <utility>

#include "state.hpp"

namespace simulated_cuda {
namespace {

auto locked(const auto& use) {
  const std::lock_guard lock(state().mutex);
  return use(state());
}

}  // namespace

State& state() {
  static auto* const only = new State;
  return *only;
}

ContextStack& this_thread() {
  static thread_local ContextStack stack;
  return stack;
}

unsigned State::begin(const char* function) {
  ++calls[function];
  unsigned code = 0;
  const bool counts = calls_until_failure > 0 && std::this_thread::get_id() == counted_thread;
  if (counts && --calls_until_failure == 0) code = nth_code;
  if (const auto named = failing.find(function); named != failing.end()) code = named->second;
  if (code != 0) last_failed = function;
  return code;
}

void install(const Machine& machine) {
  locked([&](State& s) { s.machine = machine; });
}

Held held() {
  return locked([](State& s) {
    const auto count = [](const auto& objects) { return static_cast<int>(objects.size()); };
    Held all{count(s.contexts), count(s.streams), count(s.allocations), count(s.modules),
             count(s.events),   count(s.sources), count(s.pins),        count(s.graphs)};
    for (const auto& [address, allocation] : s.allocations) all.bytes += allocation.bytes;
    return all;
  });
}

std::vector<std::string> misuses() {
  return locked([](State& s) { return s.misuses; });
}

int calls(const std::string& function) {
  return locked([&](State& s) { return s.calls[function]; });
}

std::vector<int> context_stack() {
  const ContextStack& stack = this_thread();
  return {stack.cards.begin(), stack.cards.begin() + stack.depth};
}

Launch last_launch() {
  return locked([](State& s) { return s.last_launch; });
}

std::vector<std::string> last_compiler_options() {
  return locked([](State& s) { return s.last_options; });
}

void hold_work() {
  locked([](State& s) { s.holding = true; });
}

void finish_work() {
  locked([](State& s) { s.finished = s.launched; });
}

int unfinished_launches() {
  return locked([](State& s) { return static_cast<int>(s.launched - s.finished); });
}

void fail_nth_call(int n, unsigned code) {
  locked([&](State& s) {
    s.calls_until_failure = n;
    s.nth_code = code;
    s.counted_thread = std::this_thread::get_id();
  });
}

void fail_every(const std::string& function, unsigned code) {
  locked([&](State& s) { s.failing[function] = code; });
}

std::optional<std::string> stop_failing() {
  return locked([](State& s) {
    s.calls_until_failure = 0;
    s.failing.clear();
    return std::exchange(s.last_failed, std::nullopt);
  });
}

void lose_contexts(unsigned code) {
  locked([&](State& s) {
    s.lost = code;
    s.finished = s.launched;
  });
}

}  // namespace simulated_cuda
