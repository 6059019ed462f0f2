// The probe's decisions, against a simulated device and host. No memory is taken.

#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "probe/search.hpp"

namespace headroom::probing {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();
constexpr double bandwidth = 100e9;

DeviceInfo device_with(std::uint64_t memory, std::uint64_t largest_buffer, bool unified) {
  return {"simulated", "", "", "", memory, largest_buffer, true, unified};
}

/// An integrated GPU in an idle machine of 64 GiB, until a test says otherwise.
class ProbeSearch : public testing::Test, public Subject {
 public:
  ProbeReport run() {
    return search(*this, terms, [this] {
      const std::uint64_t ram = 64 * gib;
      const std::uint64_t ours = terms.device.unified ? backed() : 0;
      HostState host{ram, {{ram - std::min(ram, others() + ours), ram, "the system"}}, false};
      host.is_stalling = backed() >= stalls_at;
      if (container != never) {
        const std::uint64_t charged = facts.uses_host_pages ? std::min(ours, container) : 0;
        host.rooms.push_back({container - charged, container, "the pod", os::Room::Kind::cgroup});
      }
      return host;
    });
  }

  void be_a_card(std::uint64_t bytes) {
    terms.device = device_with(bytes, bytes, false);
    facts.uses_host_pages = false;
  }

  [[nodiscard]] std::uint64_t held() const { return buffers.empty() ? 0 : buffers.back().end; }
  [[nodiscard]] std::uint64_t backed() const { return facts.uses_host_pages ? filled : held(); }

  Facts open() override { return facts; }

  void push(std::uint64_t bytes) override {
    if (held() + bytes > refuses_past || bytes > refuses_buffers_past) throw Refusal("no; advice");
    buffers.push_back({held(), held() + bytes});
  }

  void pop() override {
    buffers.pop_back();
    filled = std::min(filled, held());
  }

  Reading fill(Range range) override {
    EXPECT_EQ(range.begin, filled);
    if (held() > refuses_to_fill_past) throw Refusal("not after all");
    filled = range.end;
    most_filled = std::max(most_filled, filled);
    return touch(range);
  }

  Reading check(Range range) override {
    EXPECT_LE(range.end, filled);
    Reading reading = touch(range);
    reading.wrong_words = is_damaged(range) ? 3 : 0;
    return reading;
  }

  [[nodiscard]] Reading touch(Range range) const {
    return {2e-5 + slowdown(range) * static_cast<double>(range.size()) / bandwidth};
  }

  Terms terms{device_with(8 * gib, 4 * gib, true), {}, {}};
  Facts facts{{}, /*uses_host_pages=*/true, {}};
  std::function<std::uint64_t()> others = [] { return 0; };
  std::uint64_t container = never;
  std::uint64_t stalls_at = never;
  std::uint64_t refuses_past = never;
  std::uint64_t refuses_buffers_past = never;
  std::uint64_t refuses_to_fill_past = never;
  std::function<double(Range)> slowdown = [](Range) { return 1; };
  std::function<bool(Range)> is_damaged = [](Range) { return false; };

  std::vector<Range> buffers;
  std::uint64_t filled = 0;
  std::uint64_t most_filled = 0;
};

TEST_F(ProbeSearch, StopsAtMostOfTheRamWhateverTheDriverReports) {
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::ram_share);
  EXPECT_EQ(report.committed_bytes, 55705 * mib);
  EXPECT_EQ(most_filled, report.committed_bytes);
  EXPECT_EQ(report.largest_buffer_bytes, 4 * gib);
  EXPECT_TRUE(report.verified && report.is_lower_bound());
  EXPECT_NEAR(report.read_bytes_per_second / bandwidth, 1, 0.01);
  EXPECT_EQ(report.suggested_limit(), report.committed_bytes);
}

TEST_F(ProbeSearch, ForcePassesThatButNotWhatIsAvailable) {
  terms.options.force = true;
  others = [] { return gib; };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::headroom);
  EXPECT_EQ(report.committed_bytes, 63 * gib - 256 * mib);
}

TEST_F(ProbeSearch, KeepsToAContainerEvenIfTheDriverIsNotChargedToIt) {
  container = 4 * gib;
  for (const bool charged : {true, false}) {
    facts.uses_host_pages = charged;
    const ProbeReport report = run();
    EXPECT_EQ(report.ceiling_reason, "the pod");
    EXPECT_EQ(report.committed_bytes, 4 * gib - 256 * mib);
    EXPECT_EQ(report.largest_buffer_bytes, report.committed_bytes);
  }
}

TEST_F(ProbeSearch, GivesBackWhatOthersComeToNeed) {
  others = [this] { return most_filled < 40 * gib ? 0 : 24 * gib; };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::headroom);
  EXPECT_EQ(most_filled, 40 * gib);
  EXPECT_EQ(report.committed_bytes, 39 * gib);
}

TEST_F(ProbeSearch, LooksAtTheHostWithinAHugeChunk) {
  terms.options.chunk_bytes = terms.device.max_buffer_bytes = 1024 * gib;
  others = [this] { return most_filled < 4 * gib ? 0 : 55 * gib; };
  const ProbeReport report = run();
  EXPECT_EQ(report.committed_bytes, 9 * gib - 576 * mib);
  EXPECT_EQ(most_filled, report.committed_bytes);
}

TEST_F(ProbeSearch, BacksOffWhenTheSystemStalls) {
  stalls_at = 8 * gib;
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::stall);
  EXPECT_EQ(most_filled, 8 * gib);
  EXPECT_EQ(report.committed_bytes, 7 * gib);
}

TEST_F(ProbeSearch, CapsACardByItsOwnMemoryAndNotTheHosts) {
  be_a_card(80 * gib);
  others = [] { return 63 * gib; };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::device_memory);
  EXPECT_EQ(report.committed_bytes, 80 * gib);
}

TEST_F(ProbeSearch, RefinesARefusalToOneMibWhetherItComesEarlyOrLate) {
  be_a_card(80 * gib);
  for (std::uint64_t* limit : {&refuses_past, &refuses_to_fill_past}) {
    *limit = 80001 * mib + 5;
    const ProbeReport report = run();
    EXPECT_EQ(report.stopped_by, ProbeStop::refusal);
    EXPECT_THAT(report.stop_reason, AllOf(HasSubstr("1.00 MiB"), Not(HasSubstr("advice"))));
    EXPECT_EQ(report.committed_bytes, 80001 * mib);
    EXPECT_EQ(report.largest_buffer_bytes, 80001 * mib);
    EXPECT_TRUE(report.verified && !report.is_lower_bound());
    EXPECT_EQ(report.suggested_limit(), 76000 * mib);
    *limit = never;
  }
}

TEST_F(ProbeSearch, FindsTheRealCapForOneBufferThoughTheChunkIsOverIt) {
  refuses_buffers_past = 1234 * mib;
  terms.options = {.chunk_bytes = 8 * gib, .max_bytes = 10 * gib};
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::requested);
  EXPECT_EQ(report.committed_bytes, 10 * gib);
  EXPECT_EQ(report.largest_buffer_bytes, 1234 * mib);
}

TEST_F(ProbeSearch, DoesNotCountALargeBufferThatLosesItsContents) {
  is_damaged = [this](Range) { return buffers.back().size() > 2 * gib; };
  const ProbeReport report = run();
  EXPECT_TRUE(report.verified);
  EXPECT_EQ(report.largest_buffer_bytes, 2 * gib);
  EXPECT_THAT(report.largest_buffer_reason, HasSubstr("came back changed"));
}

TEST_F(ProbeSearch, ReportsDamageAndSuggestsNoLimit) {
  terms.options.max_bytes = gib;
  is_damaged = [](Range range) { return range.begin == 512 * mib; };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::corruption);
  EXPECT_EQ(report.stop_reason, "24 B of the 1.00 GiB written came back changed");
  EXPECT_EQ(report.committed_bytes, gib - 64 * mib);
  EXPECT_FALSE(report.verified || report.suggested_limit());
}

TEST_F(ProbeSearch, SeesACardPutNewBuffersOnTheHost) {
  be_a_card(24 * gib);
  slowdown = [](Range range) { return range.end > 6 * gib ? 10 : 1; };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::paging);
  EXPECT_THAT(report.committed_bytes, AllOf(Le(6 * gib), Ge(6 * gib - 256 * mib)));
  EXPECT_LE(most_filled, 7 * gib) << "it stops soon after";
  EXPECT_TRUE(report.verified);
}

TEST_F(ProbeSearch, SeesOldPagesEvictedThoughWritingStaysFast) {
  terms.options.max_bytes = 8 * gib;
  std::uint64_t last_read = never;
  slowdown = [&](Range range) {
    const bool is_new = range.end == most_filled && last_read == never;
    if (is_new || held() <= 6 * gib) return 1;
    return std::exchange(last_read, range.begin) == range.begin ? 1 : 20;
  };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::paging);
  EXPECT_THAT(report.committed_bytes, AllOf(Le(6 * gib), Ge(6 * gib - 256 * mib)));
}

TEST_F(ProbeSearch, DoesNotTakeABusyMachineForPaging) {
  int calls = 0;
  slowdown = [&](Range) { return (++calls % 11 == 0 ? 15 : 1) * (most_filled > 8 * gib ? 6 : 1); };
  EXPECT_EQ(run().stopped_by, ProbeStop::ram_share);
}

TEST_F(ProbeSearch, ReportsADriverThatFailsOnWhatItGave) {
  terms.options.max_bytes = gib;
  is_damaged = [](Range) -> bool { throw Refusal("device lost"); };
  const ProbeReport report = run();
  EXPECT_EQ(report.stopped_by, ProbeStop::driver_error);
  EXPECT_EQ(report.stop_reason, "the driver failed: device lost");
  EXPECT_FALSE(report.verified);
}

TEST_F(ProbeSearch, KeepsWhatItKnewWhenTheChildDies) {
  slowdown = [this](Range) -> double {
    if (buffers.back().size() > gib) throw Halt(ProbeStop::crash, "it died");
    return 1;
  };
  const ProbeReport late = run();
  EXPECT_TRUE(late.verified && late.stopped_by == ProbeStop::ram_share);
  EXPECT_EQ(late.largest_buffer_bytes, 256 * mib);
  EXPECT_EQ(late.largest_buffer_reason, "it died");

  pop();
  slowdown = [](Range range) -> double {
    if (range.end > 3 * gib) throw Halt(ProbeStop::crash, "it died");
    return 1;
  };
  const ProbeReport early = run();
  EXPECT_TRUE(!early.verified && early.stopped_by == ProbeStop::crash);
  EXPECT_EQ(early.committed_bytes, 3 * gib);
}

}  // namespace
}  // namespace headroom::probing
