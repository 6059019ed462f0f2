#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <variant>
#include <vector>

#include "base/recording.hpp"
#include "base/shape.hpp"
#include "base/spin_lock.hpp"
#include "graph/view.hpp"
#include "ir/function.hpp"
#include "ir/kernel.hpp"
#include "ir/reduction.hpp"
#include "runtime/storage.hpp"

namespace headroom::graph {

class Node;
using NodeRef = std::shared_ptr<Node>;

/// Born with its elements.
struct Given {};
/// Each element is its own flat index.
struct Position {
  Cue first;
};
/// One output of a function. Its inputs broadcast to the node's shape, but for whole buffers.
struct Apply {
  ir::FunctionRef function;
  std::size_t output = 0;
  /// The nodes for all the function's outputs, if it has several.
  std::shared_ptr<const std::vector<std::weak_ptr<Node>>> siblings = nullptr;
  /// If a count or a sift, it is never stored, but is the body of such a kernel.
  ir::Form form = ir::Form::map;
};
/// Its one input, indexed another way.
struct Reindex {
  View view;
};
/// Its inputs, which broadcast to the shape of the first, folded over some of the axes.
struct Reduce {
  const ir::Reduction* reduction = nullptr;
  AxisSet axes = 0;
  /// Whether it keeps every running total, and so the shape of its input.
  bool is_running = false;
};
using Operation = std::variant<Given, Position, Apply, Reindex, Reduce>;

/// Another node or, if that is null, a host number.
struct Input {
  NodeRef node;
  Word number = 0;
  Cue cue = {};
};

/// An upper bound on the lazy graph under a node. It counts shared parts once for each path.
struct Backlog {
  int weight = 0;
  /// The stored arrays that the graph keeps alive.
  int leaves = 0;
  std::uint64_t leaf_bytes = 0;
  /// The signature of the stored node that its heaviest chain starts from.
  std::uint64_t origin = 0;
  /// Of the largest array of running totals in it.
  std::uint64_t scan_bytes = 0;
};

/// An array: first a recipe, then, once and for good, a result. Safe to share between threads.
class Node {
 public:
  /// `name` is what the user called, and is a literal.
  Node(std::string_view name, runtime::Device& device, Dtype dtype, const Shape& shape,
       Operation operation, std::vector<Input> inputs);
  Node(std::string_view name, Dtype dtype, const Shape& shape, runtime::StorageRef result);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] runtime::Device& device() const { return device_; }
  [[nodiscard]] Dtype dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t size() const { return element_count(shape_); }
  [[nodiscard]] std::uint64_t bytes() const { return size() * itemsize(dtype_); }

  /// The one that it was made in, or 0.
  [[nodiscard]] RecordingId recording() const { return recording_; }
  /// Whether this thread is recording, and the node is from outside. It must then stay as it is.
  [[nodiscard]] bool is_captured() const {
    return current_recording() != 0 && current_recording() != recording_;
  }

  [[nodiscard]] const Operation& operation() const { return operation_; }
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&operation_);
  }
  [[nodiscard]] bool is_scan() const { return as<Reduce>() != nullptr && as<Reduce>()->is_running; }

  /// Exactly one of these is filled, but for a lazy node with no inputs.
  struct State {
    runtime::StorageRef result;
    std::vector<Input> inputs;
    /// How many times the state has been read, this time included.
    std::uint32_t reads = 0;
  };
  /// Waits while the node is claimed.
  [[nodiscard]] State state() const;
  [[nodiscard]] bool is_stored() const { return stored_; }

  /// Lets go of the inputs. If another thread got there first, its result stays.
  void set_result(runtime::StorageRef result);

  /// Keeps other threads from reading the inputs, which are about to be overwritten. Fails if any
  /// has read the state since its `reads`th time.
  [[nodiscard]] bool claim(std::uint32_t reads);
  void release_claim();

  /// What this node alone adds to a kernel.
  [[nodiscard]] int weight() const;
  /// Equal for the nodes that one line of a loop makes on each pass.
  [[nodiscard]] std::uint64_t signature() const { return signature_; }

  [[nodiscard]] const Backlog& backlog() const { return backlog_; }
  /// Only before the node is shared.
  void set_backlog(const Backlog& backlog) { backlog_ = backlog; }

  /// How many evaluations have computed it on the way to something else.
  [[nodiscard]] int times_fused() const { return times_fused_; }
  void note_fused() { ++times_fused_; }

 private:
  std::string_view name_;
  runtime::Device& device_;
  Dtype dtype_;
  Shape shape_;
  Operation operation_;
  RecordingId recording_ = current_recording();
  std::uint64_t signature_ = 0;
  Backlog backlog_;
  std::atomic<int> times_fused_ = 0;
  std::atomic<bool> stored_ = false;
  std::atomic<bool> claimed_ = false;
  mutable SpinLock lock_;
  mutable State state_;
};

/// The weight that a lazy graph may reach before it is evaluated, and that one kernel may have.
/// NVRTC's time grows faster than the code: 1.8 s for 100 chained sines, 34 s for 1,000.
inline constexpr int max_weight = 2048;

/// As it counts toward that. It is capped, so that the largest kernel still fuses with its
/// neighbours.
int weight_of(const ir::Function& function);

}  // namespace headroom::graph
