#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <headroom/device.hpp>

namespace headroom::ir {
struct Kernel;
}

// A back end runs kernels; it does not implement operations. Each device has one in-order queue,
// and every method may be called from any thread. A refusal for want of memory, from whichever
// call, is an `OutOfMemory`; any other failure is an `Error`.
namespace headroom::backend {

/// What the scheduler must stay within, and what it should fill.
struct Capacity {
  /// Buffers that one kernel can bind.
  std::size_t buffers = 0;
  /// The most for the parameter block, once `buffers` buffers are bound too.
  std::size_t parameter_bytes = 0;
  /// Whether a group is one processor that passes over whole tiles, and not a GPU's threads.
  bool runs_tiles = false;
  /// Whether such a processor has vectors of 256 bits or more.
  bool has_wide_vectors = false;
  /// Threads in each group: a power of two, which an OpenCL device may limit to 1.
  int group_size = 1;
  /// Whether a kernel may have twice as many, and up to 48 KiB of shared memory.
  bool has_double_groups = false;
  int compute_units = 1;
  /// How many groups with neighbouring numbers are likely to run at once. Only speed depends on it.
  int concurrent_groups = 2;
  /// Whether a group that has started is sure to go on, however long others wait for it.
  bool keeps_groups_running = false;
  /// Whether work has finished by the time `submit` returns.
  bool synchronous = false;
  /// The threads that a replay gains from encoding on.
  int useful_encoders = 1;
  /// False for a driver that breaks if two threads call it at once. The library then calls it from
  /// no thread of its own.
  bool thread_safe = true;
};

struct Description {
  DeviceInfo info;
  Capacity capacity;
};

/// Device memory. Destroyed only once the device has finished with it.
class Buffer {
 public:
  virtual ~Buffer() = default;

  /// The pages of this process that back it, if any do. The system gives them only when touched.
  [[nodiscard]] virtual std::span<std::byte> host_pages() const { return {}; }
};

/// A kernel, ready to run. Destroyed only once the device has finished with it.
class Program {
 public:
  virtual ~Program() = default;

  /// What `Backend::load` takes in a later process. Empty if there is nothing to keep.
  [[nodiscard]] virtual std::vector<std::byte> binary() const = 0;
};

/// A point in the queue.
class Fence {
 public:
  virtual ~Fence() = default;

  /// Whether all the work before it has finished. Never blocks, and polling makes progress.
  virtual bool reached() = 0;
  virtual void wait() = 0;
};

/// Copies beside the queue, so that they overlap its kernels and each other. No queued work may be
/// using the buffer. Each returns when the copy is complete. For one thread at a time.
class Channel {
 public:
  static constexpr std::size_t staging_bytes = std::size_t{4} << 20;

  virtual ~Channel() = default;

  /// Host memory of its own, pinned so that it is copied at full speed.
  [[nodiscard]] virtual std::span<std::byte> staging() const = 0;
  virtual void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) = 0;
};

/// Keeps some of the host's pages pinned.
class Pin {
 public:
  virtual ~Pin() = default;
};

/// One launch. The kernel's arguments are the buffers, in order, then the parameter block as a
/// single struct passed by value.
struct Dispatch {
  Program* program = nullptr;
  std::span<Buffer* const> buffers;
  std::span<const std::uint64_t> parameters;
  std::int64_t groups = 0;
};

/// Launches that are encoded once, and run many times. It refers to the dispatches that it was made
/// from. One thread uses it at a time, while others use others. Destroyed only once the device has
/// finished with it.
class CommandBuffer {
 public:
  virtual ~CommandBuffer() = default;

  /// Takes in new buffers and parameters for these dispatches. Runs already queued keep the old.
  virtual void update(std::span<const std::size_t> changed) = 0;
  /// Queues a run, and starts it.
  virtual void submit() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// Costs nothing: a context is made only when the device is first used.
  [[nodiscard]] virtual const Description& describe() const = 0;

  /// The bytes that the driver could give now, if it can tell and they are not the host's.
  virtual std::optional<std::uint64_t> free_memory() = 0;

  virtual std::unique_ptr<Buffer> allocate(std::size_t bytes) = 0;

  /// Copies in queue order, and returns once `bytes` may be reused.
  virtual void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) = 0;
  /// Copies in queue order, and returns once `bytes` is filled.
  virtual void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) = 0;

  /// Null if the host may simply use a buffer's `host_pages`.
  virtual std::unique_ptr<Channel> open_channel() = 0;
  /// Makes whole pages as quick to copy as a channel's staging. Null if the driver cannot.
  virtual std::unique_ptr<Pin> pin(std::span<std::byte> /*pages*/) { return nullptr; }

  /// The text that `compile` takes. Empty on a device that needs no compiler.
  [[nodiscard]] virtual std::string source(const ir::Kernel& kernel) const = 0;
  /// All that a binary depends on besides its source: the device, the compiler and its options.
  [[nodiscard]] virtual std::string toolchain() const = 0;
  virtual std::unique_ptr<Program> compile(const ir::Kernel& kernel, const std::string& source) = 0;
  virtual std::unique_ptr<Program> load(const ir::Kernel& kernel,
                                        std::span<const std::byte> binary) = 0;

  /// Queues launches and starts them. Their spans need not outlive the call.
  virtual void submit(std::span<const Dispatch> commands) = 0;
  virtual std::unique_ptr<CommandBuffer> encode(std::span<const Dispatch> commands) = 0;

  /// Marks the end of all that has been submitted. Null if that has certainly finished.
  virtual std::unique_ptr<Fence> fence() = 0;
  /// Waits for all that has been submitted.
  virtual void finish() {
    if (const std::unique_ptr<Fence> end = fence()) end->wait();
  }
};

/// What one kind of back end found on this machine.
struct Discovery {
  std::vector<std::unique_ptr<Backend>> devices;
  /// When there are none: why, and how to get them.
  std::string reason;
  std::string remedy;
};

// None of these throws for a missing or broken driver.
Discovery discover_cpu();
Discovery discover_cuda();
Discovery discover_opencl();
Discovery discover_metal();

}  // namespace headroom::backend
