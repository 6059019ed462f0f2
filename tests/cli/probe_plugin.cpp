// Headroom inside a plug-in, which Python loads long after its own `main` has begun.

#include <cstdint>

#include <headroom/probe.hpp>

extern "C" std::uint64_t verified_bytes(std::uint64_t most) {
  const auto report = headroom::probe(headroom::default_device(), {.max_bytes = most});
  return report.verified ? report.committed_bytes : 0;
}
