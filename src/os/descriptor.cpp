#include "os/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/bytes.hpp"
#include "base/fail.hpp"

namespace headroom::os {
namespace {

/// macOS refuses a transfer of 2 GiB or more.
constexpr std::size_t largest_transfer = gib;

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void fail_with(std::string_view subject, std::string_view verb, int error) {
  const bool full = error == ENOSPC || error == EDQUOT;
  fail("{} cannot be {}: {}{}", subject, verb, std::generic_category().message(error),
       full ? "; free some space on that disk, or choose another" : "");
}

Descriptor open_file(const std::filesystem::path& path, int flags, mode_t mode) {
  return Descriptor(
      uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode); }));
}

std::size_t read_fully(std::string_view subject, int file, std::uint64_t offset,
                       std::span<std::byte> bytes) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = uninterrupted([&] {
      return pread(file, &bytes[done], std::min(bytes.size() - done, largest_transfer),
                   static_cast<off_t>(offset + done));
    });
    if (count < 0) fail_with(subject, "read", errno);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void write_fully(std::string_view subject, int file, std::optional<std::uint64_t> offset,
                 std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const std::size_t most = std::min(bytes.size() - done, largest_transfer);
    const ssize_t count = uninterrupted([&] {
      return offset ? pwrite(file, &bytes[done], most, static_cast<off_t>(*offset + done))
                    : write(file, &bytes[done], most);
    });
    if (count >= 0) {
      done += count;
    } else if (errno == EAGAIN) {  // An inherited pipe may be non-blocking.
      pollfd until_writable{.fd = file, .events = POLLOUT, .revents = 0};
      poll(&until_writable, 1, -1);
    } else {
      fail_with(subject, "written", errno);
    }
  }
}

}  // namespace headroom::os
