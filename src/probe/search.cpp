#include "probe/search.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "probe/cliff.hpp"

namespace headroom::probing {
namespace {

/// How much is filled between two looks at the host.
constexpr std::uint64_t piece_bytes = 256 * mib;
/// The host's figures wander by this much without anybody being in need.
constexpr std::uint64_t jitter = 32 * mib;

std::uint64_t whole_mib(std::uint64_t bytes) { return bytes / mib * mib; }

/// The library's advice after a driver's words is about arrays, which a probe has none of.
std::string_view cause_of(const Refusal& refusal) {
  const std::string_view message = refusal.what();
  return message.substr(0, message.find("; "));
}

class Search {
 public:
  Search(Subject& subject, const Terms& terms, const std::function<HostState()>& look)
      : subject_(subject), terms_(terms), look_(look) {}

  ProbeReport run() && {
    report_.device = terms_.device;
    try {
      open();
      grow();
      verify();
      find_largest_buffer();
    } catch (const Halt& halt) {
      conclude(halt);
    } catch (const Refusal& refusal) {
      conclude({ProbeStop::driver_error, fmt::format("the driver failed: {}", cause_of(refusal))});
    }
    return std::move(report_);
  }

 private:
  enum class Outcome : std::uint8_t { taken, refused, crowded_out };

  void open() {
    set_ceiling();  // For the report, should the driver die as it starts.
    try {
      facts_ = subject_.open();
    } catch (const Refusal& refusal) {
      fail("probe: cannot start work on {}: {}", terms_.device.name, refusal.what());
    }
    report_.free_bytes = facts_.free_bytes;
    set_ceiling();
  }

  void set_ceiling() {
    const HostState host = look_();
    ceiling_ = ceiling_for(terms_, facts_, host, 0);
    report_.ram_bytes = host.ram_bytes;
    report_.ceiling_bytes = ceiling_.bytes;
    report_.ceiling_reason = ceiling_.reason;
  }

  /// It may have fallen since the start, but never rises.
  [[nodiscard]] Ceiling ceiling_now(const HostState& host, std::uint64_t backed) const {
    Ceiling now = ceiling_for(terms_, facts_, host, backed);
    return now.bytes < ceiling_.bytes ? now : ceiling_;
  }

  /// Takes chunks, and halves them at each refusal.
  void grow() {
    const std::uint64_t chunk =
        std::min(terms_.options.chunk_bytes, terms_.device.max_buffer_bytes);
    for (std::uint64_t step = std::max(whole_mib(chunk), mib);;) {
      record_holdings();
      tell(ProbePhase::committing, held());
      const std::uint64_t bytes = std::min(step, room_to_grow());
      if (bytes == 0) return;
      if (take(bytes, ProbePhase::committing) != Outcome::taken) {
        if (bytes == mib) return stop(ProbeStop::refusal, refusal_);
        step = whole_mib(bytes / 2);
      } else if (watch_.has_slowed()) {
        record_holdings();
        if (shed_what_is_paged()) return;
        watch_ = {};
      }
    }
  }

  /// If there is none, notes why, and gives back what the host has come to need.
  std::uint64_t room_to_grow() {
    const HostState host = look_();
    if (host.is_stalling) {
      release_down_to(held() - held() / 8);
      stop(ProbeStop::stall, "the system is stalling for want of memory");
      return 0;
    }
    const Ceiling ceiling = ceiling_now(host, held());
    if (held() + mib <= ceiling.bytes) return whole_mib(ceiling.bytes) - held();
    release_down_to(ceiling.bytes + jitter);
    stop(ceiling.cause, fmt::format("it reached the ceiling set by {}", ceiling.reason));
    return 0;
  }

  /// Adds one buffer, filled, or leaves things as they were.
  Outcome take(std::uint64_t bytes, ProbePhase phase) {
    const Range buffer{held(), held() + bytes};
    Outcome outcome = Outcome::refused;
    try {
      subject_.push(bytes);
      buffers_.push_back(buffer);
      outcome = fill(buffer, phase);
    } catch (const Refusal& refusal) {
      refusal_ = fmt::format("{} was refused ({})", format_bytes(bytes), cause_of(refusal));
    }
    if (outcome != Outcome::taken) release_down_to(buffer.begin);
    return outcome;
  }

  Outcome fill(Range buffer, ProbePhase phase) {
    for (std::uint64_t at = buffer.begin;;) {
      const Range piece{at, std::min(at + piece_bytes, buffer.end)};
      watch_.note({piece.size(), subject_.fill(piece)});
      at = piece.end;
      if (at == buffer.end) return Outcome::taken;
      tell(phase, at);
      const HostState host = look_();
      const Ceiling ceiling = ceiling_now(host, facts_.uses_host_pages ? at : buffer.end);
      if (host.is_stalling || buffer.end > ceiling.bytes + jitter) return Outcome::crowded_out;
    }
  }

  void verify() {
    record_holdings();
    if (report_.stopped_by != ProbeStop::paging) shed_what_is_paged();
    report_.verified = held() > 0;
    if (report_.verified) report_.read_bytes_per_second = 1 / latest_.pace();
  }

  /// Reads everything, and gives memory back until that shows no cliff. Says if it had to.
  bool shed_what_is_paged() {
    const std::uint64_t before = held();
    while (held() > 0 && is_paging()) {
      const std::uint64_t keep = held() - std::min(held(), whole_mib(held() / 32) + 32 * mib);
      if (held() == before) {
        stop(ProbeStop::paging, fmt::format("with {} held, reading was several times slower, so "
                                            "memory was being paged",
                                            format_bytes(before)));
      }
      release_down_to(keep);
      if (held() < keep) take(keep - held(), ProbePhase::committing);
      record_holdings();
    }
    return held() < before;
  }

  /// A busy machine makes a cliff now and then, but not three times in the same place.
  bool is_paging() {
    std::vector<Pass> passes;
    while (passes.size() < 3) {
      Pass& pass = passes.emplace_back();
      const Range first = windows_of(held()).front();
      pass.windows = read_all(ProbePhase::verifying);
      latest_ = pass.whole();
      if (latest_.reading.wrong_words > 0) halt_at_damage(pass);
      subject_.check(first);
      while (pass.repeats.size() < 3) pass.repeats.push_back({first.size(), subject_.check(first)});
      if (!share_a_cliff(passes)) return false;
    }
    return true;
  }

  std::vector<Timing> read_all(ProbePhase phase) {
    std::vector<Timing> timings;
    for (const Range window : windows_of(held())) {
      timings.push_back({window.size(), subject_.check(window)});
      tell(phase, phase == ProbePhase::verifying ? window.end : held());
    }
    return timings;
  }

  [[noreturn]] void halt_at_damage(const Pass& pass) {
    for (const auto& [bytes, reading] : pass.windows) {
      if (reading.wrong_words > 0) report_.committed_bytes -= bytes;
    }
    report_.largest_buffer_bytes = std::min(report_.largest_buffer_bytes, report_.committed_bytes);
    throw Halt(
        ProbeStop::corruption,
        fmt::format("{} of the {} written came back changed",
                    format_bytes(8 * pass.whole().reading.wrong_words), format_bytes(held())));
  }

  /// A refusal is quick and a success slow, so this comes down from the top in growing strides
  /// before it bisects.
  void find_largest_buffer() {
    std::uint64_t& best = report_.largest_buffer_bytes;
    std::string& reason = report_.largest_buffer_reason;
    if (!report_.verified || report_.stopped_by == ProbeStop::stall) return;
    const std::uint64_t cap = whole_mib(terms_.device.max_buffer_bytes);
    std::uint64_t most = std::min(held(), cap);
    reason = most == cap ? "the driver's cap for one buffer" : "all that was committed";
    release_down_to(0);
    if (const Ceiling ceiling = ceiling_now(look_(), 0); ceiling.bytes + jitter < most) {
      most = whole_mib(ceiling.bytes);
      reason = "the ceiling set by " + ceiling.reason;
    }
    for (std::uint64_t stride = 0; best < most; stride = std::min(4 * stride + mib, most)) {
      const std::uint64_t bytes = std::max(most - stride, whole_mib((best + most + mib) / 2));
      tell(ProbePhase::largest_buffer, 0);
      const Outcome outcome = take(bytes, ProbePhase::largest_buffer);
      if (outcome == Outcome::crowded_out) {
        reason = "the system needed the memory";
        return;
      }
      const bool is_taken = outcome == Outcome::taken;
      if (is_taken &&
          Pass{{}, read_all(ProbePhase::largest_buffer)}.whole().reading.wrong_words == 0) {
        best = bytes;
      } else {
        most = bytes - mib;
        reason = is_taken ? format_bytes(bytes) + " came back changed" : refusal_;
      }
      release_down_to(0);
    }
  }

  /// Once the total is verified, only an interrupt takes anything away from it.
  void conclude(const Halt& halt) {
    if (report_.verified) report_.largest_buffer_reason = halt.what();
    if (!report_.verified || halt.cause == ProbeStop::interrupt) stop(halt.cause, halt.what());
  }

  [[nodiscard]] std::uint64_t held() const { return buffers_.empty() ? 0 : buffers_.back().end; }

  void release_down_to(std::uint64_t bytes) {
    for (; held() > bytes; buffers_.pop_back()) subject_.pop();
  }

  void record_holdings() {
    report_.committed_bytes = held();
    // No buffer is larger than the one before it.
    report_.largest_buffer_bytes = buffers_.empty() ? 0 : buffers_.front().size();
    report_.largest_buffer_reason = "no larger one was tried";
  }

  void stop(ProbeStop cause, std::string reason) {
    report_.stopped_by = cause;
    report_.stop_reason = std::move(reason);
  }

  void tell(ProbePhase phase, std::uint64_t bytes) const {
    if (terms_.options.on_progress) terms_.options.on_progress(report_, phase, bytes);
  }

  Subject& subject_;
  const Terms& terms_;
  const std::function<HostState()>& look_;
  ProbeReport report_;
  Facts facts_;
  Ceiling ceiling_;
  std::vector<Range> buffers_;
  FillWatch watch_;
  /// The last refusal, and the last reading of everything.
  std::string refusal_;
  Timing latest_;
};

}  // namespace

ProbeReport search(Subject& subject, const Terms& terms, const std::function<HostState()>& look) {
  return Search(subject, terms, look).run();
}

}  // namespace headroom::probing
