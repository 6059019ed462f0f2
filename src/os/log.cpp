#include "os/log.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <sstream>
#include <string>

#include "base/fail.hpp"
#include "os/environment.hpp"

namespace headroom::os {
namespace {

unsigned requested_topics() {
  constexpr std::array<std::string_view, 3> names{"launches", "memory", "source"};
  std::string setting = environment("HEADROOM_LOG").value_or("");
  std::ranges::replace(setting, ',', ' ');
  std::istringstream words(setting);
  unsigned topics = 0;
  for (std::string word; words >> word;) {
    const auto* found = std::ranges::find(names, word);
    if (found == names.end()) {
      fail("HEADROOM_LOG: '{}' is not a topic; list any of launches, memory and source", word);
    }
    topics |= 1U << (found - names.begin());
  }
  return topics;
}

}  // namespace

bool logging(Topic topic) {
  static const unsigned topics = requested_topics();
  return (topics >> static_cast<unsigned>(topic) & 1U) != 0;
}

void log(std::string_view message) {
  const std::string line = fmt::format("headroom: {}\n", message);
  // A closed standard error is no reason to stop computing.
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));
}

}  // namespace headroom::os
