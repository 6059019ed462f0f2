#include "exec/transfer.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "exec/admission.hpp"
#include "exec/room.hpp"
#include "os/pages.hpp"

namespace headroom::exec {
namespace {

/// Calls `visit(segment, offset in it, part of bytes)` for each segment that the range touches.
template <class Byte, class Visitor>
void each_segment(const runtime::Storage& storage, std::uint64_t offset, std::span<Byte> bytes,
                  Visitor visit) {
  while (!bytes.empty()) {
    const std::size_t segment = offset / storage.segment_bytes();
    const std::uint64_t within = offset % storage.segment_bytes();
    const std::size_t count =
        std::min<std::uint64_t>(bytes.size(), storage.size_of(segment) - within);
    visit(segment, within, bytes.first(count));
    offset += count;
    bytes = bytes.subspan(count);
  }
}

/// Some drivers back a buffer only when it is first used, and refuse it then.
void copy_in(runtime::Device& device, backend::Buffer& buffer, std::uint64_t offset,
             std::span<const std::byte> bytes) {
  with_room(device, bytes.size(), "array", [&] { device.queue().write(buffer, offset, bytes); });
}

void fill_from_file(const runtime::Storage& storage, std::size_t segment, backend::Buffer& buffer) {
  const std::uint64_t size = storage.size_of(segment);
  const os::Pages staging(std::min<std::uint64_t>(size, staging_bytes));
  for (std::uint64_t done = 0; done < size; done += staging.size()) {
    const std::span piece(staging.data(), std::min<std::uint64_t>(staging.size(), size - done));
    storage.file()->read(segment * storage.segment_bytes() + done, piece);
    copy_in(storage.device(), buffer, done, piece);
  }
}

}  // namespace

runtime::StorageRef allocate_storage(runtime::Device& device, std::uint64_t bytes,
                                     std::string_view operation) {
  auto storage = std::make_shared<runtime::Storage>(device, bytes);
  make_resident(*storage, operation);
  return storage;
}

void make_resident(runtime::Storage& storage, std::string_view operation) {
  check_possible(storage.device(), storage.bytes(), operation);
  std::vector<Segment> segments;
  for (std::size_t i = 0; i < storage.segment_count(); ++i) segments.push_back({&storage, i});
  make_resident(storage.device(), std::move(segments), 0, operation);
}

runtime::Lease make_resident(runtime::Device& device, std::vector<Segment> segments,
                             std::uint64_t scratch_bytes, std::string_view operation) {
  std::erase_if(segments,
                [](const Segment& each) { return each.storage->lease(each.index) != nullptr; });
  std::sort(segments.begin(), segments.end());
  segments.erase(std::unique(segments.begin(), segments.end()), segments.end());

  std::vector<std::uint64_t> sizes;
  sizes.reserve(segments.size() + 1);
  for (const auto& [storage, index] : segments) sizes.push_back(storage->size_of(index));
  if (scratch_bytes > 0) sizes.push_back(scratch_bytes);
  std::vector<runtime::Lease> leases = allocate(device, sizes, operation);
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto [storage, index] = segments[i];
    if (storage->file()) fill_from_file(*storage, index, leases[i]->buffer());
    storage->place(index, std::move(leases[i]));
  }
  return scratch_bytes > 0 ? std::move(leases.back()) : nullptr;
}

void write(runtime::Storage& storage, std::uint64_t offset, std::span<const std::byte> bytes) {
  each_segment(storage, offset, bytes, [&](std::size_t segment, std::uint64_t within, auto part) {
    copy_in(storage.device(), storage.lease(segment)->buffer(), within, part);
  });
}

void read(runtime::Storage& storage, std::uint64_t offset, std::span<std::byte> bytes) {
  storage.device().failures().require_success(storage.verdict());
  each_segment(storage, offset, bytes, [&](std::size_t segment, std::uint64_t within, auto part) {
    if (const runtime::Lease lease = storage.lease(segment)) {
      storage.device().queue().read(lease->buffer(), within, part);
    } else {
      storage.file()->read(segment * storage.segment_bytes() + within, part);
    }
  });
}

}  // namespace headroom::exec
