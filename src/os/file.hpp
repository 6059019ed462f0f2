#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/extent.hpp"
#include "os/descriptor.hpp"

// Errors here read "operation: 'path' ...", with the operation and the path as the caller gave
// them.
namespace headroom::os {

/// A regular file as it was when this was made. It is reopened for each read, so any number of
/// these can exist at once, and the working directory may change.
class InputFile {
 public:
  InputFile(std::string_view operation, const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// From now on it keeps its contents if an `OutputFile` of this process takes its name.
  void outlast_replacement();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_unchanged() const;

  /// Fills `bytes`, or throws if the file has been changed, replaced or removed. Thread-safe.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// The same for several parts, one after another, each counted from `origin`.
  void read(std::uint64_t origin, std::span<const Extent> parts, std::span<std::byte> bytes) const;

 private:
  friend class OutputFile;

  struct Version {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size = 0;
    /// Of the status, since a writer can set the time of modification back.
    std::int64_t changed_ns = 0;

    friend bool operator==(const Version&, const Version&) = default;
  };

  /// Calls `replace`, with those that are to outlast it holding on to the old file.
  static void hold_through(const std::filesystem::path& path, const std::function<void()>& replace);

  [[nodiscard]] Version version_of(int descriptor) const;
  [[noreturn]] void fail_as_changed(std::string_view how) const;

  std::string subject_;
  std::filesystem::path real_path_;
  std::uint64_t size_ = 0;
  std::atomic<bool> outlasts_ = false;
  /// Guards the next two.
  mutable std::shared_mutex mutex_;
  Descriptor nameless_;  ///< Held only for a file that has no path to be reopened by.
  Version version_;
};

/// Replaces the file at a path whole or not at all: nothing is visible until `commit`.
///
/// A symbolic link is followed, and an existing file's mode is kept. What cannot be replaced (a
/// pipe, a device, `/dev/stdout`) is written straight through.
class OutputFile {
 public:
  OutputFile(std::string_view operation, const std::filesystem::path& path);

  [[nodiscard]] bool is_straight_through() const { return target_.empty(); }

  void write(std::span<const std::byte> bytes);
  /// Not for what is written straight through.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);

  /// Waits for the disk, so that a power cut after `commit` cannot leave a partial file.
  void sync();

  void commit();

  /// For a program about to end on a signal: removes what uncommitted files have put on disk.
  static void remove_drafts();

 private:
  /// The new contents' name beside the target, if they have one yet. Removed unless committed.
  class Draft {
   public:
    Draft() = default;
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    void adopt(std::filesystem::path path);
    void forget();

   private:
    std::filesystem::path path_;
  };

  void open_draft();
  void link_draft();

  std::string subject_;
  std::filesystem::path target_;  ///< Empty when writing straight through.
  Draft draft_;
  Descriptor file_;
};

}  // namespace headroom::os
