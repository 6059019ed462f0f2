#include "backend/cuda/device.hpp"

#include <array>
#include <atomic>
#include <limits>
#include <mutex>
#include <utility>

#include "backend/cuda/memory.hpp"
#include "base/fail.hpp"
#include "codegen/emit.hpp"

namespace headroom::backend::cuda {
namespace {

class CudaProgram final : public Program {
 public:
  CudaProgram(const std::shared_ptr<const Context>& context, std::vector<std::byte> cubin)
      : cubin_(std::move(cubin)), module_(context, cubin_.data()) {
    context->call(context->api().find_function, &function_, module_.get(), codegen::entry_point);
  }

  [[nodiscard]] std::vector<std::byte> binary() const override { return cubin_; }
  [[nodiscard]] FunctionHandle function() const { return function_; }

 private:
  std::vector<std::byte> cubin_;  // A driver that loads lazily may come back to it.
  Module module_;
  FunctionHandle function_ = nullptr;
};

class CudaFence final : public Fence {
 public:
  explicit CudaFence(const Stream& stream) : event_(stream.context(), event_disable_timing) {
    context().call(context().api().record_event, event_.get(), stream.get());
  }

  bool reached() override {
    const Context::Scope scope(context());
    const auto& query = context().api().query_event;
    const Result result = query(event_.get());
    if (result == Result::not_ready) return false;
    if (result != Result::success) context().card().raise(query.name(), result);
    return true;
  }

  void wait() override { context().call(context().api().wait_for_event, event_.get()); }

 private:
  [[nodiscard]] const Context& context() const { return *event_.context(); }

  Event event_;
};

class CudaDevice final : public Backend {
 public:
  CudaDevice(Card card, Compiler compiler, Description description)
      : card_(std::move(card)),
        api_(*card_.api),
        compiler_(std::move(compiler)),
        description_(std::move(description)) {}

  [[nodiscard]] const Description& describe() const override { return description_; }

  std::optional<std::uint64_t> free_memory() override {
    if (description_.info.unified) return std::nullopt;
    std::size_t free = 0;
    std::size_t total = 0;
    context()->call(api_.memory_info, &free, &total);
    return free;
  }

  std::unique_ptr<Buffer> allocate(std::size_t bytes) override {
    return make_buffer(context(), bytes);
  }

  void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) override {
    upload(stream(), to, offset, bytes);
  }

  void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) override {
    download(stream(), from, offset, bytes);
  }

  std::unique_ptr<Channel> open_channel() override { return make_channel(context()); }

  std::unique_ptr<Pin> pin(std::span<std::byte> pages) override {
    return try_to_pin(context(), pages);
  }

  [[nodiscard]] std::string source(const ir::Kernel& kernel) const override {
    return codegen::emit(kernel, codegen::cuda_dialect());
  }

  [[nodiscard]] std::string toolchain() const override { return compiler_.toolchain(); }

  std::unique_ptr<Program> compile(const ir::Kernel& /*kernel*/,
                                   const std::string& source) override {
    return std::make_unique<CudaProgram>(context(), compiler_.compile(card_.name, source));
  }

  std::unique_ptr<Program> load(std::span<const std::byte> binary) override {
    return std::make_unique<CudaProgram>(context(), std::vector(binary.begin(), binary.end()));
  }

  void submit(std::span<const Dispatch> commands) override {
    const Stream& queue = stream();
    const Context::Scope scope(*queue.context());
    for (const Dispatch& command : commands) launch(command, queue.get());
  }

  std::unique_ptr<Fence> fence() override {
    if (!started_.load(std::memory_order_acquire)) return nullptr;
    return std::make_unique<CudaFence>(stream());
  }

 private:
  /// Made on first use. An attempt that fails leaves nothing behind, and the next use tries again.
  const Stream& stream() {
    if (!started_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(starting_);
      if (!stream_) {
        stream_ = std::make_unique<Stream>(std::make_shared<Context>(card_), stream_non_blocking);
        started_.store(true, std::memory_order_release);
      }
    }
    return *stream_;
  }

  const std::shared_ptr<const Context>& context() { return stream().context(); }

  void launch(const Dispatch& command, StreamHandle queue) const {
    if (command.groups == 0) return;
    const std::size_t count = command.buffers.size();
    if (count > max_buffers || !std::in_range<std::int32_t>(command.groups)) {
      fail("{}: cannot launch {} groups over {} buffers; the limits are {} and {}", card_.name,
           command.groups, count, std::numeric_limits<std::int32_t>::max(), max_buffers);
    }
    std::array<Address, max_buffers> addresses;
    std::array<void*, max_buffers + 1> arguments;
    for (std::size_t i = 0; i < count; ++i) {
      addresses[i] = address_of(*command.buffers[i]);
      arguments[i] = &addresses[i];
    }
    // The driver only reads through these pointers.
    arguments[count] = const_cast<std::uint64_t*>(command.parameters.data());
    card_.call(api_.launch, static_cast<const CudaProgram*>(command.program)->function(),
               static_cast<unsigned>(command.groups), 1U, 1U, unsigned{group_size}, 1U, 1U, 0U,
               queue, arguments.data(), nullptr);
  }

  Card card_;
  const DriverApi& api_;
  Compiler compiler_;
  Description description_;

  std::mutex starting_;
  std::atomic<bool> started_ = false;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

std::unique_ptr<Backend> make_device(Card card, Compiler compiler, Description description) {
  return std::make_unique<CudaDevice>(std::move(card), std::move(compiler), std::move(description));
}

}  // namespace headroom::backend::cuda
