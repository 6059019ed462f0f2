#include "backend/opencl/copies.hpp"

#include "backend/opencl/buffer.hpp"

namespace headroom::backend::opencl {
namespace {

template <class Function, class Byte>
void copy(const Driver& driver, const Function& function, cl_command_queue queue, Buffer& buffer,
          std::size_t offset, std::span<Byte> bytes) {
  if (bytes.empty()) return;
  driver.check_not_forked();
  const cl_int status = function(queue, memory_of(buffer), CL_TRUE, offset, bytes.size(),
                                 bytes.data(), 0, nullptr, nullptr);
  switch (status) {
    case CL_SUCCESS: return;
    // A blocking copy waits for the kernels before it, and these are how drivers report theirs.
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case CL_OUT_OF_RESOURCES:
    case CL_INVALID_COMMAND_QUEUE: driver.raise_lost_work(function.name(), status);
    default: driver.raise(function.name(), status);
  }
}

/// OpenCL has no word for pinning, but drivers pin the mapping of a buffer that they were asked to
/// allocate on the host.
class OpenclChannel final : public Channel {
 public:
  OpenclChannel(const Driver& driver, cl_context context, cl_device_id device)
      : driver_(driver),
        queue_(make_queue(driver, context, device)),
        memory_(driver.create(driver.api->clCreateBuffer, driver.api->clReleaseMemObject, context,
                              cl_mem_flags{CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR},
                              staging_bytes, nullptr)) {
    const auto& map = driver.api->clEnqueueMapBuffer;
    cl_int status = CL_SUCCESS;
    mapping_ = map(queue_.get(), memory_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                   staging_bytes, 0, nullptr, nullptr, &status);
    if (status != CL_SUCCESS) driver.raise(map.name(), status);
  }
  OpenclChannel(const OpenclChannel&) = delete;
  OpenclChannel& operator=(const OpenclChannel&) = delete;

  ~OpenclChannel() override {
    if (forked()) return;
    driver_.api->clEnqueueUnmapMemObject(queue_.get(), memory_.get(), mapping_, 0, nullptr,
                                         nullptr);
    driver_.api->clFinish(queue_.get());
  }

  [[nodiscard]] std::span<std::byte> staging() const override {
    return {static_cast<std::byte*>(mapping_), staging_bytes};
  }

  void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) override {
    upload(driver_, queue_.get(), to, offset, bytes);
    // A blocking write promises only that `bytes` is free again, not that other queues see it.
    driver_.call(driver_.api->clFinish, queue_.get());
  }

  void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) override {
    download(driver_, queue_.get(), from, offset, bytes);
  }

 private:
  Driver driver_;
  Owned<cl_command_queue> queue_;
  Owned<cl_mem> memory_;
  void* mapping_ = nullptr;
};

}  // namespace

Owned<cl_command_queue> make_queue(const Driver& driver, cl_context context, cl_device_id device) {
  return driver.create(driver.api->clCreateCommandQueue, driver.api->clReleaseCommandQueue, context,
                       device, cl_command_queue_properties{0});
}

void upload(const Driver& driver, cl_command_queue queue, Buffer& to, std::size_t offset,
            std::span<const std::byte> bytes) {
  copy(driver, driver.api->clEnqueueWriteBuffer, queue, to, offset, bytes);
}

void download(const Driver& driver, cl_command_queue queue, Buffer& from, std::size_t offset,
              std::span<std::byte> bytes) {
  copy(driver, driver.api->clEnqueueReadBuffer, queue, from, offset, bytes);
}

std::unique_ptr<Channel> make_channel(const Driver& driver, cl_context context,
                                      cl_device_id device) {
  return std::make_unique<OpenclChannel>(driver, context, device);
}

}  // namespace headroom::backend::opencl
