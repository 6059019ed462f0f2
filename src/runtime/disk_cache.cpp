#include "runtime/disk_cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <exception>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/bytes.hpp"
#include "os/environment.hpp"
#include "os/file.hpp"

namespace headroom::runtime {
namespace {

namespace fs = std::filesystem;
using Clock = fs::file_time_type::clock;

constexpr std::uint64_t default_max_bytes = 512 * mib;
constexpr std::string_view extension = ".headroom-kernel";
constexpr std::string_view operation = "kernel cache";

/// A file's time of modification is its time of last use, to this precision. Stamping it on every
/// use would look like a change to another process that is reading it.
constexpr auto use_precision = std::chrono::minutes(10);
constexpr auto abandoned_after = std::chrono::hours(24);

/// An entry is a checksum, then what that covers: the key and the bytes. Drivers crash on a
/// damaged binary.
constexpr std::size_t header_bytes = 2 * sizeof(Digest);

std::vector<std::byte> seal(const Digest& key, std::span<const std::byte> bytes) {
  std::vector<std::byte> entry(header_bytes + bytes.size());
  std::memcpy(&entry[sizeof(Digest)], &key, sizeof key);
  copy_bytes(bytes, std::span(entry).subspan(header_bytes));
  const Digest checksum = digest_of(std::span(entry).subspan(sizeof(Digest)));
  std::memcpy(entry.data(), &checksum, sizeof checksum);
  return entry;
}

bool is_sealed(const Digest& key, std::span<const std::byte> entry) {
  const Digest checksum = digest_of(entry.subspan(sizeof(Digest)));
  return std::memcmp(entry.data(), &checksum, sizeof checksum) == 0 &&
         std::memcmp(&entry[sizeof(Digest)], &key, sizeof key) == 0;
}

bool is_named(std::string_view name, std::string_view prefix, std::size_t hex_digits,
              std::string_view suffix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return name.find_first_not_of("0123456789abcdef") == hex_digits &&
         name.substr(hex_digits) == suffix;
}

struct Entry {
  fs::path path;
  std::uint64_t bytes;
  fs::file_time_type used;
};

/// Also removes the drafts that `os::OutputFile` left when a process was killed.
std::vector<Entry> entries_in(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    const bool is_entry = is_named(name, "", 32, extension);
    if (!is_entry && !is_named(name, ".headroom-", 16, ".tmp")) continue;
    std::error_code gone;  // Another process may be trimming too.
    if (file.is_symlink(gone)) continue;
    const std::uint64_t bytes = file.file_size(gone);
    if (gone) continue;
    const fs::file_time_type used = file.last_write_time(gone);
    if (gone) continue;
    if (is_entry) {
      entries.push_back({file.path(), bytes, used});
    } else if (used < Clock::now() - abandoned_after) {
      fs::remove(file.path(), gone);
    }
  }
  return entries;
}

void mark_used(const fs::path& path) {
  std::error_code read_only;
  const auto now = Clock::now();
  if (fs::last_write_time(path, read_only) < now - use_precision) {
    fs::last_write_time(path, now, read_only);
  }
}

fs::path folder_from_environment() {
  if (const auto folder = os::environment("HEADROOM_CACHE_DIR")) return *folder;
  // The XDG specification has a relative path ignored.
  const fs::path caches = os::environment("XDG_CACHE_HOME").value_or("");
  if (caches.is_absolute()) return caches / "headroom";
  if (const auto home = os::environment("HOME")) return fs::path(*home) / ".cache" / "headroom";
  return {};
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::uint64_t max_bytes)
    : folder_(std::move(folder)), max_bytes_(max_bytes) {
  std::error_code no_cache;
  if (!folder_.empty()) folder_ = fs::absolute(folder_, no_cache);
}

DiskCache DiskCache::from_environment() { return {folder_from_environment(), default_max_bytes}; }

std::optional<std::vector<std::byte>> DiskCache::find(const Digest& key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const fs::path path = path_of(key);
    const os::InputFile file(operation, path);
    if (file.size() < header_bytes || file.size() > max_bytes_) return std::nullopt;
    std::vector<std::byte> entry(file.size());
    file.read(0, entry);
    if (!is_sealed(key, entry)) return std::nullopt;
    mark_used(path);
    entry.erase(entry.begin(), entry.begin() + header_bytes);
    return entry;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void DiskCache::store(const Digest& key, std::span<const std::byte> bytes) const {
  if (header_bytes + bytes.size() > max_bytes_ || !writable()) return;
  try {
    const fs::path path = path_of(key);
    // Writing through a link or into a pipe would reach something that is not ours.
    const fs::file_status there = fs::symlink_status(path);
    if (fs::exists(there) && !fs::is_regular_file(there)) return;

    const std::vector<std::byte> entry = seal(key, bytes);
    const std::lock_guard lock(storing_);
    make_room(entry.size());
    os::OutputFile file(operation, path);
    file.write(entry);
    file.commit();
  } catch (const std::exception&) {
    return;
  }
}

bool DiskCache::writable() const {
  if (folder_.empty()) return false;
  std::error_code error;
  // What is in it gets executed, so a new folder is for its owner alone.
  if (fs::create_directories(folder_, error)) {
    fs::permissions(folder_, fs::perms::owner_all, error);
  }
  return fs::is_directory(folder_, error) && access(folder_.c_str(), W_OK | X_OK) == 0;
}

fs::path DiskCache::path_of(const Digest& key) const {
  return folder_ / to_string(key).append(extension);
}

void DiskCache::make_room(std::uint64_t bytes) const {
  if (bytes <= allowance_) {
    allowance_ -= bytes;
    return;
  }
  // Room is made for an eighth of the cache at a time, so that few stores read the folder.
  const std::uint64_t wanted = std::max(bytes, max_bytes_ / 8);
  std::vector<Entry> entries = entries_in(folder_);
  std::ranges::sort(entries, {}, &Entry::used);
  std::uint64_t total = 0;
  for (const Entry& entry : entries) total += entry.bytes;
  for (const Entry& entry : entries) {
    if (total <= max_bytes_ - wanted) break;
    fs::remove(entry.path);
    total -= entry.bytes;
  }
  allowance_ = wanted - bytes;
}

}  // namespace headroom::runtime
