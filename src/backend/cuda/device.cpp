#include "backend/cuda/device.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "backend/cuda/launch.hpp"
#include "backend/cuda/memory.hpp"
#include "codegen/emit.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cuda {
namespace {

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

  std::unique_ptr<Program> compile(const ir::Kernel& kernel, const std::string& source) override {
    return make_program(context(), compiler_.compile(card_.name, source),
                        kernel.skeleton.group_size);
  }

  std::unique_ptr<Program> load(const ir::Kernel& kernel,
                                std::span<const std::byte> binary) override {
    return make_program(context(), std::vector(binary.begin(), binary.end()),
                        kernel.skeleton.group_size);
  }

  void submit(std::span<const Dispatch> commands) override { launch(stream(), commands); }

  std::unique_ptr<CommandBuffer> encode(std::span<const Dispatch> commands) override {
    return make_graph(stream(), commands);
  }

  std::unique_ptr<Fence> fence() override {
    if (!started_.load(std::memory_order_acquire)) return nullptr;
    return std::make_unique<CudaFence>(stream());
  }

  /// Sooner done than a fence, whose event is one more thing for the card to do.
  void finish() override {
    if (started_.load(std::memory_order_acquire))
      context()->call(api_.wait_for_stream, stream().get());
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
