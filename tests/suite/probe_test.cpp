// The probe as a library call. Its decisions are in unit/, and unruly drivers in cli/.

#include <sys/wait.h>

#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include <headroom/probe.hpp>

#include "base/bytes.hpp"
#include "os/environment.hpp"
#include "support/checks.hpp"
#include "support/memory.hpp"

namespace headroom::test {
namespace {

bool has_children() { return waitpid(-1, nullptr, WNOHANG) >= 0; }

TEST(Probe, WorksInAProgramThatIsUsingTheDevice) {
  const Array kept = filled(kib, 7);
  std::atomic<bool> is_done = false;
  std::thread user([&] {
    while (!is_done) {
      EXPECT_TRUE(is_all(kept + 1, 8));
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
  ProbeReport report;
  EXPECT_NO_THROW(report =
                      probe(default_device(), {.chunk_bytes = 8 * mib, .max_bytes = 21 * mib + 5}));
  is_done = true;
  user.join();
  EXPECT_EQ(report.device.name, default_device().name());
  EXPECT_EQ(name(report.stopped_by), "requested") << report.stop_reason;
  EXPECT_EQ(report.committed_bytes, 21 * mib);
  EXPECT_EQ(report.largest_buffer_bytes, 21 * mib);
  EXPECT_TRUE(report.verified);
  EXPECT_FALSE(has_children());
}

TEST(Probe, CanBeStoppedOrLeftByAnException) {
  std::uint64_t reached = 0;
  ProbeOptions options{.chunk_bytes = mib, .max_bytes = 64 * mib};
  options.on_progress = [&](const ProbeReport&, ProbePhase, auto bytes) { reached = bytes; };
  options.should_stop = [&] { return reached == 3 * mib; };
  const ProbeReport report = probe(default_device(), options);
  EXPECT_EQ(report.stopped_by, ProbeStop::interrupt);
  EXPECT_EQ(report.committed_bytes, 3 * mib);
  EXPECT_FALSE(report.verified);

  options.should_stop = []() -> bool { throw std::logic_error("the caller's own"); };
  EXPECT_THROW(probe(default_device(), options), std::logic_error);
  EXPECT_FALSE(has_children());
}

TEST(Probe, RejectsSizesUnderOneMib) {
  EXPECT_ERROR(probe(default_device(), {.chunk_bytes = 256}), "chunk_bytes is 256", "1 MiB");
  EXPECT_ERROR(probe(default_device(), {.max_bytes = 0}), "max_bytes is 0");
}

TEST(Probe, FillingARealCardComesWithinAPercentOfItsFreeMemory) {
  const DeviceInfo& card = default_device().info();
  if (os::environment("HEADROOM_TEST_FILL_CARD") != "1" || !card.name.starts_with("cuda") ||
      card.unified) {
    GTEST_SKIP() << "takes HEADROOM_TEST_FILL_CARD=1, and a CUDA card with memory of its own";
  }
  clear_cache();
  const ProbeReport report = probe();
  EXPECT_EQ(name(report.stopped_by), "refusal") << report.stop_reason;
  EXPECT_TRUE(report.verified);
  const auto free = static_cast<double>(report.free_bytes.value());
  EXPECT_NEAR(static_cast<double>(report.committed_bytes), free, free / 100);
}

}  // namespace
}  // namespace headroom::test
