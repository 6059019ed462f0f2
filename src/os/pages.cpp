#include "os/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "base/bytes.hpp"
#include "base/fail.hpp"

namespace headroom::os {
namespace {

constexpr std::size_t least_mapped = 128 * kib;
constexpr std::align_val_t aligned{Pages::alignment};

void* map(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  // Far fewer faults on first touch, and fewer TLB misses afterwards.
  if (bytes >= 4 * mib) madvise(pages, bytes, MADV_HUGEPAGE);
#endif
  return pages;
}

}  // namespace

std::uint64_t physical_memory() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

void touch(std::span<std::byte> pages) {
  constexpr std::size_t smallest_page = 4 * kib;
  for (std::size_t at = 0; at < pages.size(); at += smallest_page) {
    *static_cast<volatile std::byte*>(&pages[at]) = std::byte{0};
  }
}

Pages::Pages(std::size_t bytes)
    : data_(static_cast<std::byte*>(
          bytes >= least_mapped ? map(bytes) : operator new(bytes, aligned, std::nothrow))),
      size_(bytes) {
  if (data_ == nullptr) fail<OutOfMemory>("the system refused {}", format_bytes(bytes));
}

Pages::~Pages() {
  if (size_ >= least_mapped) {
    munmap(data_, size_);
  } else {
    operator delete(data_, aligned);
  }
}

}  // namespace headroom::os
