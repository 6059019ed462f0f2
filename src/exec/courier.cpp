#include "exec/courier.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "exec/room.hpp"

namespace headroom::exec {
namespace {

using schedule::Runs;

/// Calls `visit(parts, their bytes)` with as much of the runs at a time as fits a channel's
/// staging.
template <class Visitor>
void each_batch(const Runs& runs, Visitor visit) {
  constexpr std::uint64_t most_bytes = backend::Channel::staging_bytes;
  constexpr std::size_t most_parts = 4096;
  std::vector<Extent> parts;
  std::uint64_t bytes = 0;
  runs.each([&](Extent run) {
    while (run.bytes > 0) {
      const std::uint64_t taken = std::min(run.bytes, most_bytes - bytes);
      parts.push_back({run.offset, taken});
      bytes += taken;
      run = {run.offset + taken, run.bytes - taken};
      if (bytes < most_bytes && parts.size() < most_parts) continue;
      visit(parts, std::exchange(bytes, 0));
      parts.clear();
    }
  });
  if (bytes > 0) visit(parts, bytes);
}

}  // namespace

Courier::Courier(runtime::Device& device, std::string_view operation)
    : device_(device), operation_(operation) {
  with_room(device, backend::Channel::staging_bytes, operation,
            [&] { channel_ = device.channels().borrow(); });
}

void Courier::fetch(const runtime::Backing& from, const Runs& runs, backend::Buffer& to,
                    std::uint64_t offset) {
  if (const std::span memory = from.memory(); copies_directly(memory, runs)) {
    return runs.each([&](Extent run) {
      upload(to, offset, memory.subspan(run.offset, run.bytes));
      offset += run.bytes;
    });
  }
  each_batch(runs, [&](std::span<const Extent> parts, std::uint64_t bytes) {
    const std::span landing =
        channel_ ? channel_->staging().first(bytes) : to.host_pages().subspan(offset, bytes);
    from.read(parts, landing);
    if (channel_) upload(to, offset, landing);
    offset += bytes;
  });
}

void Courier::send(backend::Buffer& from, const Runs& runs, runtime::Sink& to,
                   std::uint64_t offset) {
  if (const std::span memory = to.memory(); copies_directly(memory, runs)) {
    return runs.each([&](Extent run) {
      channel_->read(from, offset, memory.subspan(run.offset, run.bytes));
      offset += run.bytes;
    });
  }
  each_batch(runs, [&](std::span<const Extent> parts, std::uint64_t bytes) {
    std::span source =
        channel_ ? channel_->staging().first(bytes) : from.host_pages().subspan(offset, bytes);
    if (channel_) channel_->read(from, offset, source);
    for (const Extent part : parts) {
      to.write(part.offset, source.first(part.bytes));
      source = source.subspan(part.bytes);
    }
    offset += bytes;
  });
}

/// Some drivers back a buffer only when it is first used, and refuse it then.
void Courier::upload(backend::Buffer& to, std::uint64_t offset, std::span<const std::byte> bytes) {
  with_room(device_, bytes.size(), operation_, [&] { channel_->write(to, offset, bytes); });
}

/// A copy takes some microseconds to start, so short runs are gathered in the staging first.
bool Courier::copies_directly(std::span<std::byte> memory, const Runs& runs) const {
  return channel_ && !memory.empty() && runs.first.bytes >= 128 * kib;
}

}  // namespace headroom::exec
