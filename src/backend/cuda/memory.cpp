#include "backend/cuda/memory.hpp"

#include <algorithm>
#include <utility>

#include <headroom/error.hpp>

#include "os/pages.hpp"

namespace headroom::backend::cuda {
namespace {

class CudaBuffer final : public Buffer {
 public:
  CudaBuffer(std::shared_ptr<const Context> context, std::size_t bytes)
      : memory_(std::move(context), std::max<std::size_t>(bytes, 1)) {}

  [[nodiscard]] Address address() const { return memory_.get(); }

 private:
  Memory memory_;
};

class CudaPin final : public Pin {
 public:
  CudaPin(std::shared_ptr<const Context> context, std::span<std::byte> pages)
      : context_(std::move(context)), start_(pages.data()) {
    context_->call(context_->api().pin, start_, pages.size(), host_register_portable);
  }
  CudaPin(const CudaPin&) = delete;
  CudaPin& operator=(const CudaPin&) = delete;
  ~CudaPin() override { context_->release(context_->api().unpin, start_); }

 private:
  std::shared_ptr<const Context> context_;
  void* start_;
};

class CudaChannel final : public Channel {
 public:
  explicit CudaChannel(const std::shared_ptr<const Context>& context)
      : stream_(context, stream_non_blocking),
        pin_(try_to_pin(context, {pages_.data(), pages_.size()})) {}

  [[nodiscard]] std::span<std::byte> staging() const override {
    return {pages_.data(), pages_.size()};
  }

  void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) override {
    upload(stream_, to, offset, bytes);
  }

  void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) override {
    download(stream_, from, offset, bytes);
  }

 private:
  Stream stream_;
  os::Pages pages_{staging_bytes};
  std::unique_ptr<Pin> pin_;
};

/// The wait is needed even for an upload: the driver returns early if the host's side is pinned.
template <class Function, class To, class From>
void copy(const Stream& stream, const Function& function, To to, From from, std::size_t bytes) {
  if (bytes == 0) return;
  const Context& context = *stream.context();
  const Context::Scope scope(context);
  context.card().call(function, to, from, bytes, stream.get());
  context.card().call(context.api().wait_for_stream, stream.get());
}

}  // namespace

std::unique_ptr<Buffer> make_buffer(std::shared_ptr<const Context> context, std::size_t bytes) {
  return std::make_unique<CudaBuffer>(std::move(context), bytes);
}

Address address_of(const Buffer& buffer) {
  return static_cast<const CudaBuffer&>(buffer).address();
}

void upload(const Stream& stream, Buffer& to, std::size_t offset,
            std::span<const std::byte> bytes) {
  copy(stream, stream.context()->api().upload, address_of(to) + offset, bytes.data(), bytes.size());
}

void download(const Stream& stream, Buffer& from, std::size_t offset, std::span<std::byte> bytes) {
  copy(stream, stream.context()->api().download, bytes.data(), address_of(from) + offset,
       bytes.size());
}

std::unique_ptr<Pin> try_to_pin(std::shared_ptr<const Context> context,
                                std::span<std::byte> pages) {
  try {
    return std::make_unique<CudaPin>(std::move(context), pages);
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<Channel> make_channel(const std::shared_ptr<const Context>& context) {
  return std::make_unique<CudaChannel>(context);
}

}  // namespace headroom::backend::cuda
