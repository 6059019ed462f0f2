#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include <headroom/rng.hpp>

#include "trace/value.hpp"

// Where random bits come from. Each block of four words is Philox4x32-10, keyed by the seed, of
//
//   word 0   element, low 32 bits
//   word 1   position: how many blocks this element has taken
//   word 2   use, low 32 bits
//   word 3   use, high 16 bits | element, high 8 << 16 | attempt << 24 | domain << 31
//
// Attempt 0 gives plain words and attempt 127 float32 normals; a rejection loop has those between.
// Programs depend on this mapping: a seed keeps its stream.
namespace headroom::random {

inline constexpr std::uint64_t max_uses = std::uint64_t{1} << 48;
inline constexpr std::int64_t max_elements = std::int64_t{1} << 40;

/// These throw if a generator at `use`, or with this `first` element, has not `count` more.
void check_uses(std::string_view operation, std::uint64_t use, std::uint64_t count);
void check_elements(std::string_view operation, std::uint64_t first, std::int64_t count);

/// A supply of random words, and the basic draws made from them. `type` is float32 or float64.
class Source {
 public:
  virtual ~Source() = default;

  /// A uint32.
  virtual Var bits() = 0;
  /// A uint64, from two words.
  Var bits64();
  /// In [0, 1), evenly spaced. One word, or two.
  Var uniform(Dtype type);
  /// In (0, 1), and finer near 0, where it reaches 2^-33 or 2^-65. One word, or two.
  Var open_uniform(Dtype type);
  /// By Box-Muller, from two words or four.
  virtual Var normal(Dtype type);
};

/// One element's stream.
class Stream final : public Source {
 public:
  enum class Domain : std::uint8_t {
    /// Four neighbouring elements share each block.
    across_elements,
    /// Four successive draws share each block.
    successive,
  };

  /// The uint32 words that tell one use of a seed from all others.
  static constexpr std::size_t key_size = 4;
  static std::array<Word, key_size> key_of(Domain domain, std::uint64_t seed, std::uint64_t use);

  /// `element` is an int64 below `max_elements`.
  Stream(Domain domain, const std::array<trace::Value, key_size>& key, trace::Value element);

  static std::unique_ptr<Rng> make_rng(std::unique_ptr<Stream> stream);
  /// Throws if the `Rng` has escaped its kernel.
  static Stream& of(Rng& rng);

  Var bits() override;
  Var normal(Dtype type) override;

  /// Repeats `attempt` until it returns true, at most `max_attempts` times, each time with fresh
  /// words. It must draw only from the source that it is given. However many attempts are made,
  /// the stream moves on by one position for every four words that one attempt takes.
  void until_accepted(const std::function<Var(Source&)>& attempt);
  static constexpr int max_attempts = 126;

 private:
  using Block = std::array<trace::Value, 4>;
  class Attempt;

  /// Values made four at a time, and handed out one by one.
  struct Queue {
    explicit Queue(trace::Value zero);
    trace::Variable taken;
    std::array<trace::Variable, 4> values;
  };

  [[nodiscard]] Block block(trace::Value position, trace::Value attempt, bool is_shared) const;
  Block next_block(int attempt);
  void advance(int positions);
  static trace::Value take(Queue& queue, const std::function<Block()>& refill);

  Domain domain_;
  /// Proves that the stream's kernel is still the one being recorded.
  Var witness_;
  trace::Value element_;
  std::array<trace::Value, 2> key_;
  std::array<trace::Value, 2> use_;
  trace::Variable position_;
  Queue words_;
  Queue normals_;
};

}  // namespace headroom::random
