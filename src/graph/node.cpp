#include "graph/node.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace headroom::graph {
namespace {

/// Bounds the nodes in a graph.
constexpr int least_weight = 4;

std::uint64_t kind_of(const Operation& operation) {
  const auto* apply = std::get_if<Apply>(&operation);
  return apply != nullptr ? apply->function->digest.low + apply->output : operation.index();
}

}  // namespace

Node::Node(std::string_view name, runtime::Device& device, Dtype dtype, const Shape& shape,
           Operation operation, std::vector<Input> inputs)
    : name_(name),
      device_(device),
      dtype_(dtype),
      shape_(shape),
      operation_(std::move(operation)),
      signature_(kind_of(operation_)),
      backlog_{.weight = weight(), .scan_bytes = is_scan() ? bytes() : 0},
      state_{nullptr, std::move(inputs)} {
  int heaviest = -1;
  for (const Input& input : state_.inputs) {
    if (!input.node) continue;
    const Node& source = *input.node;
    signature_ = std::rotl(signature_, 7) ^ kind_of(source.operation_);
    const Backlog below =
        source.is_stored() ? Backlog{0, 1, source.bytes(), source.signature_} : source.backlog_;
    backlog_.weight += below.weight;
    backlog_.leaves += below.leaves;
    backlog_.leaf_bytes += below.leaf_bytes;
    backlog_.scan_bytes = std::max(backlog_.scan_bytes, below.scan_bytes);
    if (below.weight > heaviest) backlog_.origin = below.origin;
    heaviest = std::max(heaviest, below.weight);
  }
}

Node::Node(std::string_view name, Dtype dtype, const Shape& shape, runtime::StorageRef result)
    : name_(name),
      device_(result->device()),
      dtype_(dtype),
      shape_(shape),
      stored_(true),
      state_{std::move(result), {}} {}

// A chain is taken apart link by link, so that freeing it needs no stack.
Node::~Node() {
  static thread_local std::vector<Input>* unlinking = nullptr;
  std::vector<Input>& inputs = state_.inputs;
  if (unlinking != nullptr) {
    std::ranges::move(inputs, std::back_inserter(*unlinking));
    return;
  }
  unlinking = &inputs;
  while (!inputs.empty()) {
    const Input last = std::move(inputs.back());
    inputs.pop_back();
  }
  unlinking = nullptr;
}

Node::State Node::state() const {
  std::unique_lock guard(lock_);
  while (claimed_) {
    guard.unlock();
    claimed_.wait(true);
    guard.lock();
  }
  ++state_.reads;
  return state_;
}

bool Node::claim(std::uint32_t reads) {
  const std::lock_guard guard(lock_);
  if (state_.reads != reads) return false;
  claimed_.store(true, std::memory_order_relaxed);
  return true;
}

void Node::release_claim() {
  claimed_ = false;
  claimed_.notify_all();
}

void Node::set_result(runtime::StorageRef result) {
  State replaced{std::move(result), {}};
  const std::lock_guard guard(lock_);
  if (!state_.result) std::swap(state_, replaced);
  stored_.store(true, std::memory_order_release);
}

int Node::weight() const {
  const auto* apply = as<Apply>();
  return apply != nullptr ? weight_of(*apply->function) : least_weight;
}

int weight_of(const ir::Function& function) {
  return std::clamp(function.weight, least_weight, max_weight / 6);
}

}  // namespace headroom::graph
