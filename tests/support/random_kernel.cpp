#include "support/random_kernel.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <string_view>

#include <fmt/format.h>

#include "support/dice.hpp"

namespace headroom::test {
namespace {

using Kind = Statement::Kind;
using Block = std::vector<Statement>;

/// Those that start as the input come first. The others start equal in all elements.
constexpr std::array first_types{uint32, uint64, uint8, uint32, uint64};
constexpr std::size_t varying_at_first = 3;

constexpr std::uint32_t table_size = 32;
constexpr std::uint32_t table_step = 0x9e37'79b9;
constexpr std::uint64_t hash_step = 0x9e37'79b9'7f4a'7c15;
constexpr std::uint64_t integer_width = (std::uint64_t{1} << 63) + 1;
constexpr double noise_scale = 4096;
constexpr int long_loop = 19;

class Author {
 public:
  Author(std::uint64_t seed, int statements) : dice_(seed), left_(statements) {}

  Block block(int depth, int loops, std::size_t variables) {
    Block block;
    for (auto n = depth == 0 ? left_ : dice_.between(1, 5); n > 0 && left_ > 0; --n, --left_) {
      const auto variable = [&] {
        return static_cast<std::size_t>(dice_.between(0, std::ssize(first_types) - 1)) +
               (dice_.one_in(2) ? variables - first_types.size() : 0);
      };
      Statement& s = block.emplace_back();
      s.kind = kind(depth, loops);
      s.target = variable();
      s.a = variable();
      s.b = variable();
      s.number = dice_.pick<std::uint8_t>({2, 3, 5, 11, 37, 101});
      s.is_negated = dice_.one_in(4);
      s.dtype = dice_.pick({uint8, uint32, uint64});
      if (s.kind == Kind::declare_copy || s.kind == Kind::declare_number) ++variables;
      if (s.kind < Kind::when) continue;
      s.body = this->block(depth + 1, loops + (s.kind == Kind::when ? 0 : 1),
                           variables + (s.kind == Kind::loop ? 1 : 0));
      if (s.kind == Kind::when && dice_.one_in(2))
        s.otherwise = this->block(depth + 1, loops, variables);
    }
    return block;
  }

 private:
  Kind kind(int depth, int loops) {
    if (depth < 4 && dice_.one_in(depth == 0 ? 2 : 3)) {
      return loops < 2 ? dice_.pick({Kind::when, Kind::when, Kind::loop, Kind::loop_while})
                       : Kind::when;
    }
    if (loops > 0 && dice_.one_in(5)) return Kind::break_if;
    const Kind last = has_local_ ? Kind::load : Kind::normal;
    return static_cast<Kind>(dice_.between(0, static_cast<int>(last)));
  }

  Dice dice_;
  std::int64_t left_;
  /// The CPU moves no lanes that use a local buffer, so most kernels have none.
  bool has_local_ = dice_.one_in(4);
};

class Recorder {
 public:
  Recorder(const Var& input, const Buffer* table, Rng& rng) : table_(table), rng_(rng) {
    for (const Dtype type : first_types) {
      variables_.push_back(variables_.size() < varying_at_first ? input.astype(type)
                                                                : Var(1, type));
    }
  }

  Var result(const Block& body) {
    run(body);
    Var hash(0, uint64);
    for (const Var& variable : variables_) hash = (hash + variable) * hash_step;
    return hash >> 32 << 32 | (noise_ * noise_scale).astype(int32).astype(uint32);
  }

 private:
  void run(const Block& block) {
    const std::size_t before = variables_.size();
    for (const Statement& statement : block) run(statement);
    while (variables_.size() > before) variables_.pop_back();
  }

  void run(const Statement& s) {
    Var& target = variables_[s.target];
    const Var& a = variables_[s.a];
    const Var& b = variables_[s.b];
    const auto condition = [&] { return s.is_negated ? a % s.number != 0 : a % s.number == 0; };
    const auto cast = [&](const Var& x) { return x.astype(target.dtype()); };
    const auto body = [&] { run(s.body); };
    switch (s.kind) {
      case Kind::add: target = cast(a) + cast(b); break;
      case Kind::multiply: target = cast(a) * (cast(b) | 1); break;
      case Kind::mix: target ^= cast(a >> 3); break;
      case Kind::copy: target = a; break;
      case Kind::count: target += s.number; break;
      case Kind::look_up: target = look_up((a % 40).astype(uint32), s.number); break;
      case Kind::declare_copy: variables_.push_back(a.astype(s.dtype)); break;
      case Kind::declare_number: variables_.emplace_back(s.number, s.dtype); break;
      case Kind::bits: target = rng_.bits(); break;
      case Kind::integer: target = rng_.sample(Integers(INT64_MIN, 1)); break;
      case Kind::normal: noise_ += rng_.sample(Normal()); break;
      case Kind::store: own_[a % 4] = b; break;
      case Kind::load: target = own_[a % 4]; break;
      case Kind::break_if: break_if(condition()); break;
      case Kind::when:
        s.otherwise.empty() ? when(condition(), body)
                            : when(condition(), body, [&] { run(s.otherwise); });
        break;
      case Kind::loop:
        loop(where(condition(), long_loop, b % 4), [&](const Var& pass) {
          variables_.push_back(pass.astype(uint32));
          body();
          variables_.pop_back();
        });
        break;
      case Kind::loop_while: loop_while([&] { return rng_.bits() % 4 != 0; }, body);
    }
  }

  [[nodiscard]] Var look_up(const Var& index, std::uint32_t fallback) const {
    if (table_ != nullptr) return table_->get(index, fallback);
    return where(index < table_size, index * table_step, fallback);
  }

  const Buffer* table_;
  Rng& rng_;
  /// A vector would copy them as it grew, into the scope that is open then.
  std::deque<Var> variables_;
  Var noise_ = 0.0F;
  Buffer own_ = local(4, uint64);
};

class Oracle {
 public:
  Oracle(std::uint32_t input, oracle::Stream& stream) : stream_(stream) {
    for (const Dtype type : first_types) declare(count_ < varying_at_first ? input : 1, type);
  }

  std::uint64_t result(const Block& body) {
    run(body);
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i < count_; ++i) hash = (hash + variables_.at(i).value) * hash_step;
    return hash >> 32 << 32 | static_cast<std::uint32_t>(std::lround(noise_ * noise_scale));
  }

 private:
  struct Variable {
    std::uint64_t value = 0;
    std::uint64_t mask = 0;
  };

  void declare(std::uint64_t value, Dtype type) {
    const std::uint64_t mask = type == uint8 ? UINT8_MAX : type == uint32 ? UINT32_MAX : UINT64_MAX;
    variables_.at(count_++) = {value & mask, mask};
  }

  /// False if a `break_if` cut it short.
  bool run(const Block& block) {
    const std::size_t before = count_;
    const bool ended = std::ranges::all_of(block, [&](const Statement& s) { return run(s); });
    count_ = before;
    return ended;
  }

  bool run(const Statement& s) {
    auto& [target, mask] = variables_.at(s.target);
    const std::uint64_t a = variables_.at(s.a).value;
    const std::uint64_t b = variables_.at(s.b).value;
    const bool condition = (a % s.number == 0) != s.is_negated;
    switch (s.kind) {
      case Kind::add: target = a + b; break;
      case Kind::multiply: target = a * (b | 1); break;
      case Kind::mix: target ^= a >> 3; break;
      case Kind::copy: target = a; break;
      case Kind::count: target += s.number; break;
      case Kind::look_up:
        target = a % 40 < table_size ? static_cast<std::uint32_t>(a % 40) * table_step : s.number;
        break;
      case Kind::declare_copy: declare(a, s.dtype); break;
      case Kind::declare_number: declare(s.number, s.dtype); break;
      case Kind::bits: target = stream_.bits(); break;
      case Kind::integer: target = integer(); break;
      case Kind::normal: noise_ += stream_.normal(); break;
      case Kind::store: own_.at(a % 4) = b; break;
      case Kind::load: target = own_.at(a % 4); break;
      case Kind::break_if: return !condition;
      case Kind::when: return run(condition ? s.body : s.otherwise);
      case Kind::loop: repeat(s.body, condition ? long_loop : b % 4); break;
      case Kind::loop_while:
        while (stream_.bits() % 4 != 0 && run(s.body)) {
        }
    }
    target &= mask;
    return true;
  }

  void repeat(const Block& body, std::uint64_t passes) {
    bool goes_on = true;
    for (std::uint64_t pass = 0; pass < passes && goes_on; ++pass) {
      declare(pass, uint32);
      goes_on = run(body);
      --count_;
    }
  }

  /// Lemire's method, as an offset from the least int64.
  std::uint64_t integer() {
    const auto is_fair = [](std::uint64_t x) { return x * integer_width >= -integer_width; };
    std::uint64_t bits = std::uint64_t{stream_.bits()} << 32;
    bits |= stream_.bits();
    if (!is_fair(bits)) {
      stream_.first_accepted([&](const oracle::Block& words) {
        return is_fair(bits = std::uint64_t{words[0]} << 32 | words[1]);
      });
    }
    // The high half of bits * (2^63 + 1).
    const std::uint64_t carry = bits & bits >> 63;
    return (std::uint64_t{1} << 63) + (bits >> 1) + carry;
  }

  oracle::Stream& stream_;
  std::array<Variable, 64> variables_{};
  std::size_t count_ = 0;
  double noise_ = 0;
  std::array<std::uint64_t, 4> own_{};
};

std::string listing_of(const Block& block, const std::string& indent) {
  constexpr auto names = std::to_array<std::string_view>(
      {"add", "multiply", "mix", "copy", "count", "look_up", "declare_copy", "declare_number",
       "bits", "integer", "normal", "store", "load", "break_if", "when", "loop", "loop_while"});
  std::string text;
  for (const Statement& s : block) {
    text += fmt::format("{}{} target=v{} a=v{} b=v{} number={}{} {}\n", indent,
                        names.at(static_cast<std::size_t>(s.kind)), s.target, s.a, s.b, s.number,
                        s.is_negated ? " negated" : "", name(s.dtype));
    text += listing_of(s.body, indent + "  ");
    if (!s.otherwise.empty()) text += indent + "else\n" + listing_of(s.otherwise, indent + "  ");
  }
  return text;
}

}  // namespace

RandomKernel::RandomKernel(std::uint64_t seed, int statements)
    : body_(Author(seed, statements).block(0, 0, first_types.size())) {}

std::vector<std::uint32_t> RandomKernel::table() {
  std::vector<std::uint32_t> values(table_size);
  for (std::uint32_t i = 0; i < table_size; ++i) values[i] = i * table_step;
  return values;
}

Var RandomKernel::record(const Var& input, const Buffer* table, Rng& rng) const {
  return Recorder(input, table, rng).result(body_);
}

std::uint64_t RandomKernel::compute(std::uint32_t input, oracle::Stream& stream) const {
  return Oracle(input, stream).result(body_);
}

bool RandomKernel::agree(std::uint64_t a, std::uint64_t b) {
  return a >> 32 == b >> 32 && std::abs(static_cast<std::int32_t>(a - b)) < 0.005 * noise_scale;
}

std::string RandomKernel::listing() const { return listing_of(body_, ""); }

}  // namespace headroom::test
