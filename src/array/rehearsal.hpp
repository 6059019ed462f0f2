#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <headroom/detail/recording.hpp>

#include "base/recording.hpp"
#include "exec/player.hpp"
#include "random/stream.hpp"

// What `record` learns about a function's arguments and results, and a replay goes by.
namespace headroom::detail {

/// A stream's key words have the first cues, and its first element has the last.
struct StreamCues {
  static constexpr std::uint32_t count = random::Stream::key_size + 1;

  Cue first;

  [[nodiscard]] Cue key(std::uint32_t word) const { return {first.recording, first.index + word}; }
  [[nodiscard]] Cue first_element() const { return key(random::Stream::key_size); }
};

/// Notes a use of a generator, and returns its cues if each replay will bring its own generator.
/// Throws if this thread is recording, and the generator was captured.
StreamCues cue_stream(std::string_view operation, Generator& generator,
                      random::Stream::Domain domain);
/// Notes the size of that use.
void note_elements(const Generator& generator, std::int64_t count);

struct Signature {
  struct Use {
    /// Counted from the generator's state at the start of a replay.
    std::uint64_t number = 0;
    random::Stream::Domain domain{};
    StreamCues cues;
  };
  struct Parameter {
    // For an array or a number:
    Dtype dtype{};
    Shape shape = {};
    Cue cue = {};
    // For a generator:
    std::vector<Use> uses = {};
    std::uint64_t uses_taken = 0;
    std::int64_t most_elements = 0;
  };
  /// One of the arrays that a replay is passed, or else an array that was captured.
  struct Result {
    Dtype dtype{};
    Shape shape = {};
    std::optional<std::size_t> passed = std::nullopt;
    Array captured = {};
  };

  runtime::Device* device = nullptr;
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  /// Of the results, the first that names each of the plan's outputs.
  std::vector<std::size_t> outputs;
  std::uint32_t cue_count = 0;
};

class Recording::State {
 public:
  State(Signature signature, exec::Plan plan);

  void replay(std::span<const Given> arguments, std::span<Array* const> results);
  exec::Player& player() { return player_; }

 private:
  void check(std::size_t position, const Array& array) const;
  void check(std::size_t position, Scalar number) const;
  void cue(std::size_t position, const Generator& generator, std::span<Word> words) const;

  const Signature signature_;
  exec::Player player_;
};

/// Throws if one is passed twice.
void require_distinct_generators(std::string_view caller, std::span<const Given> arguments);

}  // namespace headroom::detail
