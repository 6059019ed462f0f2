#include "exec/spill.hpp"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <headroom/error.hpp>

#include "base/bytes.hpp"
#include "base/immortal.hpp"
#include "exec/admission.hpp"
#include "exec/eviction.hpp"
#include "os/environment.hpp"
#include "os/scratch_file.hpp"
#include "runtime/host_memory.hpp"
#include "runtime/registry.hpp"

namespace headroom::exec {
namespace {

constexpr const char* folder_setting = "HEADROOM_SPILL_DIR";

/// A buffer of the CPU device, and so on the host's ledger.
class HostSpill final : public Spill {
 public:
  HostSpill(runtime::Device& spilled_from, runtime::Lease lease)
      : lease_(std::move(lease)), pages_(lease_->buffer().host_pages()) {
    // A small buffer may share a page with another, and a page is pinned only once.
    if (pages_.size() >= mib) pin_ = spilled_from.backend().pin(pages_);
  }

  [[nodiscard]] Kind kind() const override { return Kind::host_spill; }

  void read(std::span<const Extent> parts, std::span<std::byte> bytes) const override {
    std::byte* next = bytes.data();
    for (const Extent part : parts) next = std::copy_n(&pages_[part.offset], part.bytes, next);
  }

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    copy_bytes(bytes, pages_.subspan(offset));
  }

  [[nodiscard]] std::span<std::byte> memory() const override {
    return pin_ ? pages_ : std::span<std::byte>();
  }

 private:
  runtime::Lease lease_;
  std::span<std::byte> pages_;
  std::unique_ptr<backend::Pin> pin_;
};

class DiskSpill final : public Spill {
 public:
  /// Small arrays share a file, since a process has only so many descriptors.
  DiskSpill(const std::filesystem::path& folder, std::uint64_t bytes) {
    struct Latest {
      std::mutex mutex;
      std::filesystem::path folder;
      std::weak_ptr<os::ScratchFile> file;
    };
    static const Immortal<Latest> latest;
    const std::lock_guard lock(latest->mutex);
    if (latest->folder == folder) file_ = latest->file.lock();
    if (!file_ || file_->size() + bytes > 64 * mib) {
      latest->file = file_ = std::make_shared<os::ScratchFile>(folder_setting, folder);
      latest->folder = folder;
    }
    start_ = file_->extend(bytes);
  }

  [[nodiscard]] Kind kind() const override { return Kind::disk_spill; }

  void read(std::span<const Extent> parts, std::span<std::byte> bytes) const override {
    for (const Extent part : parts) {
      file_->read(start_ + part.offset, bytes.first(part.bytes));
      bytes = bytes.subspan(part.bytes);
    }
  }

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    file_->write(start_ + offset, bytes);
  }

 private:
  std::shared_ptr<os::ScratchFile> file_;
  std::uint64_t start_ = 0;
};

std::uint64_t room_on_host(runtime::Device& device) {
  return device.info().unified ? 0 : obtainable_bytes(runtime::find_device("cpu"));
}

/// A folder that is kept in RAM has no more to give than the system has.
std::uint64_t room_in(const std::optional<std::string>& folder) {
  if (!folder) return 0;
  return os::is_in_memory(*folder) ? runtime::host_room().bytes
                                   : std::numeric_limits<std::uint64_t>::max();
}

std::optional<runtime::Lease> try_host_buffer(std::uint64_t bytes) {
  try {
    return allocate(runtime::find_device("cpu"), {&bytes, 1}, "spill").front();
  } catch (const OutOfMemory&) {
    return std::nullopt;
  }
}

}  // namespace

std::uint64_t spill_room(runtime::Device& device) {
  return std::max(room_on_host(device), room_in(os::environment(folder_setting)));
}

std::shared_ptr<Spill> make_spill(runtime::Device& device, std::uint64_t bytes) {
  if (bytes <= room_on_host(device)) {
    if (auto lease = try_host_buffer(bytes))
      return std::make_shared<HostSpill>(device, std::move(*lease));
  }
  const std::optional<std::string> folder = os::environment(folder_setting);
  return folder && bytes <= room_in(folder) ? std::make_shared<DiskSpill>(*folder, bytes) : nullptr;
}

}  // namespace headroom::exec
