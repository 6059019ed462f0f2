#include "backend/opencl/buffer.hpp"

#include <tuple>

#include "os/pages.hpp"

namespace headroom::backend::opencl {
namespace {

class OpenclBuffer final : public Buffer {
 public:
  OpenclBuffer(const Driver& driver, cl_context context, cl_mem_flags flags, std::size_t bytes,
               void* host)
      : memory_(driver.create(driver.api->clCreateBuffer, driver.api->clReleaseMemObject, context,
                              CL_MEM_READ_WRITE | flags, bytes, host)),
        host_(static_cast<std::byte*>(host), host != nullptr ? bytes : 0) {}

  [[nodiscard]] cl_mem memory() const { return memory_.get(); }
  [[nodiscard]] std::span<std::byte> host_pages() const override { return host_; }

 private:
  Owned<cl_mem> memory_;
  std::span<std::byte> host_;
};

void CL_CALLBACK free_pages(cl_mem /*memory*/, void* pages) {
  delete static_cast<os::Pages*>(pages);
}

}  // namespace

std::unique_ptr<Buffer> device_buffer(const Driver& driver, cl_context context, std::size_t bytes) {
  return std::make_unique<OpenclBuffer>(driver, context, 0, bytes, nullptr);
}

std::unique_ptr<Buffer> host_buffer(const Driver& driver, cl_context context, std::size_t bytes) {
  auto pages = std::make_unique<os::Pages>(bytes);
  auto buffer =
      std::make_unique<OpenclBuffer>(driver, context, CL_MEM_USE_HOST_PTR, bytes, pages->data());
  // The driver may hold on to a buffer a little longer than we do, so it frees the pages.
  driver.call(driver.api->clSetMemObjectDestructorCallback, buffer->memory(), free_pages,
              pages.get());
  std::ignore = pages.release();
  return buffer;
}

cl_mem memory_of(const Buffer& buffer) { return static_cast<const OpenclBuffer&>(buffer).memory(); }

}  // namespace headroom::backend::opencl
