#include "backend/opencl/device.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "backend/opencl/buffer.hpp"
#include "backend/opencl/copies.hpp"
#include "backend/opencl/program.hpp"
#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "codegen/emit.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::opencl {
namespace {

Owned<cl_context> make_context(const Driver& driver, const Target& target) {
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(target.platform), 0};
  return driver.create(driver.api->clCreateContext, driver.api->clReleaseContext, properties.data(),
                       1U, &target.device, nullptr, nullptr);
}

struct Session {
  Session(const Driver& driver, const Target& target)
      : context(make_context(driver, target)),
        queue(make_queue(driver, context.get(), target.device)) {}

  Owned<cl_context> context;
  Owned<cl_command_queue> queue;
};

Owned<cl_event> enqueue_marker(const Driver& driver, cl_command_queue queue) {
  cl_event event = nullptr;
  driver.call(driver.api->clEnqueueMarkerWithWaitList, queue, 0U, nullptr, &event);
  return {event, {driver.api->clReleaseEvent}};
}

class OpenclFence final : public Fence {
 public:
  OpenclFence(const Driver& driver, cl_command_queue queue)
      : driver_(driver), marker_(enqueue_marker(driver, queue)) {
    // Asking after an event does not flush, so without this a poll might never see it end.
    driver.call(driver.api->clFlush, queue);
  }

  bool reached() override {
    driver_.check_not_forked();
    const auto& query = driver_.api->clGetEventInfo;
    cl_int state = CL_QUEUED;
    const cl_int status =
        query(marker_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    if (status != CL_SUCCESS) driver_.raise_lost_work(query.name(), status);
    if (state < 0) driver_.raise_lost_work(query.name(), state);
    return state == CL_COMPLETE;
  }

  void wait() override {
    driver_.check_not_forked();
    const auto& wait_for = driver_.api->clWaitForEvents;
    cl_event marker = marker_.get();
    const cl_int status = wait_for(1, &marker);
    if (status == CL_SUCCESS) return;
    reached();  // The event's own state names the cause better, if it has one.
    driver_.raise_lost_work(wait_for.name(), status);
  }

 private:
  Driver driver_;
  Owned<cl_event> marker_;
};

class OpenclDevice final : public Backend {
 public:
  OpenclDevice(std::shared_ptr<const Api> api, Target target)
      : driver_{std::move(api), target.description.info.name}, target_(std::move(target)) {
    driver_.check_not_forked();
  }
  OpenclDevice(const OpenclDevice&) = delete;
  OpenclDevice& operator=(const OpenclDevice&) = delete;

  /// Releasing a queue does not wait for it, and PoCL crashes if the process ends mid-compile.
  ~OpenclDevice() override {
    if (session_ && !forked()) driver_.api->clFinish(session_->queue.get());
  }

  [[nodiscard]] const Description& describe() const override { return target_.description; }

  std::optional<std::uint64_t> free_memory() override { return std::nullopt; }

  std::unique_ptr<Buffer> allocate(std::size_t bytes) override {
    const DeviceInfo& info = describe().info;
    if (bytes > info.max_buffer_bytes) {
      fail<OutOfMemory>("{}: one buffer can hold at most {}, not {}; split the array", info.name,
                        format_bytes(info.max_buffer_bytes), format_bytes(bytes));
    }
    const auto make = info.unified ? host_buffer : device_buffer;
    return make(driver_, session().context.get(), std::max<std::size_t>(bytes, 1));
  }

  void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) override {
    upload(driver_, session().queue.get(), to, offset, bytes);
  }

  void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) override {
    download(driver_, session().queue.get(), from, offset, bytes);
  }

  std::unique_ptr<Channel> open_channel() override {
    return make_channel(driver_, session().context.get(), target_.device);
  }

  [[nodiscard]] std::string source(const ir::Kernel& kernel) const override {
    return codegen::emit(kernel, codegen::opencl_dialect());
  }

  [[nodiscard]] std::string toolchain() const override {
    const DeviceInfo& info = describe().info;
    return fmt::format("{}; {}; {}; {}", info.vendor, info.model, info.driver,
                       target_.build_options);
  }

  std::unique_ptr<Program> compile(const ir::Kernel& kernel, const std::string& source) override {
    return std::make_unique<OpenclProgram>(driver_, target_, session().context.get(), source,
                                           kernel.skeleton.group_size);
  }

  std::unique_ptr<Program> load(const ir::Kernel& kernel,
                                std::span<const std::byte> binary) override {
    return std::make_unique<OpenclProgram>(driver_, target_, session().context.get(), binary,
                                           kernel.skeleton.group_size);
  }

  void submit(std::span<const Dispatch> commands) override {
    cl_command_queue queue = session().queue.get();
    for (const Dispatch& command : commands) {
      static_cast<OpenclProgram*>(command.program)->enqueue(queue, command);
    }
    driver_.call(driver_.api->clFlush, queue);
  }

  std::unique_ptr<CommandBuffer> encode(std::span<const Dispatch> commands) override {
    return make_command_buffer(driver_, session().queue.get(), commands);
  }

  std::unique_ptr<Fence> fence() override {
    if (!started_.load(std::memory_order_acquire)) return nullptr;
    return std::make_unique<OpenclFence>(driver_, session().queue.get());
  }

 private:
  /// Made on first use. An attempt that fails leaves nothing behind, and the next use tries again.
  const Session& session() {
    driver_.check_not_forked();
    if (!started_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(starting_);
      if (!session_) {
        session_ = std::make_unique<Session>(driver_, target_);
        started_.store(true, std::memory_order_release);
      }
    }
    return *session_;
  }

  Driver driver_;
  Target target_;

  std::mutex starting_;
  std::atomic<bool> started_ = false;
  std::unique_ptr<Session> session_;
};

}  // namespace

std::unique_ptr<Backend> make_device(std::shared_ptr<const Api> api, Target target) {
  return std::make_unique<OpenclDevice>(std::move(api), std::move(target));
}

}  // namespace headroom::backend::opencl
