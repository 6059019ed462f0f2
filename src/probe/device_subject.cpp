#include "probe/device_subject.hpp"

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "os/memory_sensor.hpp"
#include "probe/pattern.hpp"
#include "runtime/registry.hpp"

namespace headroom::probing {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t word_bytes = sizeof(std::uint64_t);

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::optional<memory::Limit> address_space_left() {
  const std::vector<os::Room> rooms = os::MemorySensor::from_environment().rooms();
  memory::Limit limit = memory::host_limit(rooms, {}, 0, /*overcommit=*/true);
  if (limit.source != memory::Limit::Source::process) return std::nullopt;
  return limit;
}

class DeviceSubject final : public Subject {
 public:
  explicit DeviceSubject(runtime::Device& device)
      : backend_(device.backend()), kernels_(device), counter_(backend_.allocate(word_bytes)) {}

  /// Proves on a small buffer that the check passes what is right and finds what is wrong.
  Facts open() override {
    const std::uint64_t zero = 0;
    backend_.write(*counter_, 0, std::as_bytes(std::span(&zero, 1)));
    const Range trial{0, 4 * mib};
    push(trial.size());
    const bool uses_host_pages = !held_.back().buffer->host_pages().empty();
    fill(trial);
    const bool passes = check(trial).wrong_words == 0;
    backend_.write(*held_.back().buffer, mib, std::as_bytes(std::span(&zero, 1)));
    if (!passes || check(trial).wrong_words != 1) {
      throw Halt(ProbeStop::corruption, "the device gave wrong results on a first small buffer");
    }
    pop();
    return {backend_.free_memory(), uses_host_pages, address_space_left()};
  }

  void push(std::uint64_t bytes) override {
    const std::uint64_t begin = held_.empty() ? 0 : held_.back().range.end;
    held_.push_back({backend_.allocate(bytes), {begin, begin + bytes}, next_position_});
    next_position_ += bytes / word_bytes;
  }

  void pop() override { held_.pop_back(); }

  Reading fill(Range range) override {
    const std::vector<Stretch> stretches = stretches_of(range);
    const Clock::time_point start = Clock::now();
    for (const Stretch& stretch : stretches) kernels_.fill(stretch);
    if (const auto fence = backend_.fence()) fence->wait();
    return {seconds_since(start), 0, stretches.size()};
  }

  Reading check(Range range) override {
    const std::vector<Stretch> stretches = stretches_of(range);
    const Clock::time_point start = Clock::now();
    for (const Stretch& stretch : stretches) kernels_.check(stretch, *counter_);
    const auto count = read<std::uint32_t>(*counter_, 0);
    const double seconds = seconds_since(start);
    const std::uint32_t wrong = count - std::exchange(counted_, count);
    // A driver that had quietly stopped running kernels would count nothing.
    const auto ends_wrong = [&](const Stretch& stretch) {
      const std::uint64_t last = stretch.count - 1;
      return read<std::uint64_t>(*stretch.buffer, stretch.first + last) !=
             pattern_at(stretch.position + last);
    };
    const std::uint64_t seen = std::ranges::count_if(stretches, ends_wrong);
    return {seconds, std::max<std::uint64_t>(wrong, seen), stretches.size()};
  }

 private:
  struct Held {
    std::unique_ptr<backend::Buffer> buffer;
    Range range;
    std::uint64_t position = 0;
  };

  [[nodiscard]] std::vector<Stretch> stretches_of(Range range) const {
    std::vector<Stretch> stretches;
    auto each = std::ranges::partition_point(
        held_, [&](const Held& held) { return held.range.end <= range.begin; });
    for (; each != held_.end() && each->range.begin < range.end; ++each) {
      const Range part{std::max(range.begin, each->range.begin),
                       std::min(range.end, each->range.end)};
      const std::uint64_t first = (part.begin - each->range.begin) / word_bytes;
      stretches.push_back(
          {each->buffer.get(), first, part.size() / word_bytes, each->position + first});
    }
    return stretches;
  }

  template <class T>
  T read(backend::Buffer& buffer, std::uint64_t index) {
    T value = 0;
    backend_.read(buffer, index * sizeof value, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  backend::Backend& backend_;
  PatternKernels kernels_;
  std::unique_ptr<backend::Buffer> counter_;
  std::uint32_t counted_ = 0;
  std::vector<Held> held_;
  /// Never repeats, so that what an earlier buffer or run left in memory cannot pass.
  std::uint64_t next_position_ = std::uint64_t{std::random_device()()} << 28;
};

}  // namespace

std::unique_ptr<Subject> make_device_subject(const std::string& name) {
  return std::make_unique<DeviceSubject>(runtime::find_device(name));
}

}  // namespace headroom::probing
