#include "runtime/encoders.hpp"

#include <algorithm>

#include <headroom/error.hpp>

#include "base/shape.hpp"

namespace headroom::runtime {
namespace {

/// The length of the first command buffer, which the device starts on while the rest are encoded.
/// No other is shorter, but for the last: each costs a few microseconds to queue.
constexpr std::size_t shortest_part = 32;

}  // namespace

Encoders::Encoders(Device& device, std::span<const backend::Dispatch> dispatches,
                   std::span<const std::size_t> changing, int threads)
    : device_(device),
      launches_(dispatches.size()),
      helpers_(device.capacity().thread_safe
                   ? std::min(threads - 1, static_cast<int>(launches_ / shortest_part))
                   : 0) {
  const std::size_t rest = launches_ - std::min(launches_, shortest_part);
  const std::size_t length = std::max(shortest_part, ceil_div<std::size_t>(rest, threads));
  auto next = changing.begin();
  for (std::size_t start = 0; start < launches_;) {
    const std::size_t end = std::min(launches_, start + (start == 0 ? shortest_part : length));
    Part& part = parts_.emplace_back();
    part.dispatches = dispatches.subspan(start, end - start);
    for (; next != changing.end() && *next < end; ++next) part.changing.push_back(*next - start);
    start = end;
  }
}

Encoders::~Encoders() {
  try {
    device_.queue().drain();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a lost device has no work in flight
  }
}

void Encoders::run() {
  if (parts_.empty()) return;
  device_.queue().submit_replay(launches_, [&] {
    encode(parts_.front());
    parts_.front().commands->submit();
    helpers_.run(std::ssize(parts_) - 1, job_);
  });
}

void Encoders::encode(Part& part) {
  if (part.commands) {
    part.commands->update(part.changing);
  } else {
    part.commands = device_.backend().encode(part.dispatches);
  }
}

void Encoders::encode_the_rest(os::ThreadPool::Tasks& tasks) {
  while (const std::optional<std::int64_t> number = tasks.next()) {
    Part& part = parts_[*number + 1];
    encode(part);
    if (!tasks.turns().take(*number, [&] { part.commands->submit(); })) return;
  }
}

}  // namespace headroom::runtime
