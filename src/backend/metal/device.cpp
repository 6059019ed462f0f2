#include "backend/metal/device.hpp"

#include <algorithm>
#include <utility>

#include "backend/metal/buffer.hpp"
#include "backend/metal/program.hpp"
#include "backend/metal/queue.hpp"
#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "codegen/emit.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::metal {
namespace {

class MetalDevice final : public Backend {
 public:
  MetalDevice(Object device, Description description)
      : device_(std::move(device)),
        description_(std::move(description)),
        queue_(device_, info().name) {}

  [[nodiscard]] const Description& describe() const override { return description_; }

  std::optional<std::uint64_t> free_memory() override { return std::nullopt; }

  std::unique_ptr<Buffer> allocate(std::size_t bytes) override {
    if (bytes > info().max_buffer_bytes) {
      fail<OutOfMemory>("{}: one buffer can hold at most {}, not {}; split the array", info().name,
                        format_bytes(info().max_buffer_bytes), format_bytes(bytes));
    }
    const Pool pool;
    Object buffer = mtl::device::new_buffer(device_, std::max<std::size_t>(bytes, 1),
                                            mtl::ResourceOptions::storage_mode_shared);
    if (!buffer) fail<OutOfMemory>("{}: Metal refused {}", info().name, format_bytes(bytes));
    return std::make_unique<MetalBuffer>(std::move(buffer), bytes);
  }

  void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) override {
    queue_.drain();
    copy_bytes(bytes, to.host_pages().subspan(offset));
  }

  void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) override {
    queue_.drain();
    copy_bytes(from.host_pages().subspan(offset, bytes.size()), bytes);
  }

  std::unique_ptr<Channel> open_channel() override { return nullptr; }

  [[nodiscard]] std::string source(const ir::Kernel& kernel) const override {
    for (const ir::Call& call : kernel.calls) refuse_wide_atomics(*call.function);
    return codegen::emit(kernel, codegen::metal_dialect());
  }

  [[nodiscard]] std::string toolchain() const override {
    return fmt::format("{}; {}", info().model, info().driver);
  }

  std::unique_ptr<Program> compile(const ir::Kernel& kernel, const std::string& source) override {
    return std::make_unique<MetalProgram>(device_, info().name, source, kernel.skeleton.group_size);
  }

  std::unique_ptr<Program> load(const ir::Kernel& /*kernel*/,
                                std::span<const std::byte> /*binary*/) override {
    fail("{}: Metal's kernels are built from source only", info().name);
  }

  void submit(std::span<const Dispatch> commands) override { queue_.submit(commands); }

  std::unique_ptr<CommandBuffer> encode(std::span<const Dispatch> commands) override {
    return queue_.make_command_buffer(commands);
  }

  std::unique_ptr<Fence> fence() override { return queue_.fence(); }

 private:
  [[nodiscard]] const DeviceInfo& info() const { return description_.info; }

  void refuse_wide_atomics(const ir::Function& function) const {
    for (const ir::Instruction& instruction : function.code) {
      if (!is_atomic(instruction.op) || itemsize(instruction.type) < 8) continue;
      fail(
          "{}: {} ({}) has no atomics on {}; use a 32-bit type, or another device, such as the cpu",
          name(instruction.op), info().name, info().model, instruction.type);
    }
  }

  Object device_;
  Description description_;
  Queue queue_;
};

}  // namespace

std::unique_ptr<Backend> make_device(Object device, Description description) {
  return std::make_unique<MetalDevice>(std::move(device), std::move(description));
}

}  // namespace headroom::backend::metal
