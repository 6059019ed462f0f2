#include "random/stream.hpp"

#include <numbers>
#include <utility>
#include <vector>

#include <headroom/control.hpp>

#include "base/fail.hpp"
#include "ir/philox.hpp"
#include "trace/numerics.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace random {
namespace {

using ir::Op;
using std::numbers::pi;
using trace::Tracer;
using trace::Value;

constexpr int normal_attempt = 127;
constexpr std::uint32_t quarter_turn = 1U << 30;

Value value_of(const Var& var) { return Tracer::current().read(var); }
Var var_of(Value value) { return Tracer::current().make(value); }

/// (word + 1/2) / 2^32.
Value midpoint(Value word) {
  return apply(Op::fma, cast(word, float32), word.like(0x1p-32, float32),
               word.like(0x1p-33, float32));
}

Value transformed(Op op, Value word) {
  return {word.function(), word.function().append(op, float32, {word.id()})};
}
Value radius(Value word) { return transformed(Op::normal_radius, word); }
Value sine(Value word) { return transformed(Op::turn_sine, word); }

Value pick(Value index, const std::array<Value, 4>& values) {
  const Value odd = (index & 1) != 0;
  return select((index & 2) != 0, select(odd, values[3], values[2]),
                select(odd, values[1], values[0]));
}

std::array<Value, 4> box_muller(const std::array<Value, 4>& words) {
  const Value first = radius(words[0]);
  const Value second = radius(words[2]);
  return {first * sine(words[1] + quarter_turn), first * sine(words[1]),
          second * sine(words[3] + quarter_turn), second * sine(words[3])};
}

}  // namespace

void check_uses(std::string_view operation, std::uint64_t use, std::uint64_t count) {
  if (use + count > max_uses)
    fail("{}: the Generator has made all its 2^48 uses; take a new seed", operation);
}

void check_elements(std::string_view operation, std::uint64_t first, std::int64_t count) {
  if (count <= max_elements - static_cast<std::int64_t>(first)) return;
  fail(
      "{}: {} elements from element {} pass 2^40, the most that one use of a Generator has; "
      "draw them in several calls",
      operation, count, first);
}

Var Source::bits64() {
  const Value high = cast(value_of(bits()), uint64);
  return var_of(high << 32 | cast(value_of(bits()), uint64));
}

Var Source::uniform(Dtype type) {
  if (type == float64) return var_of(cast(value_of(bits64()) >> 11, float64) * 0x1p-53);
  return var_of(cast(cast(value_of(bits()) >> 8, int32), float32) * 0x1p-24);
}

Var Source::open_uniform(Dtype type) {
  const Value u = type == float64 ? (cast(value_of(bits64()), float64) + 0.5) * 0x1p-64
                                  : midpoint(value_of(bits()));
  const double greatest = type == float64 ? 1 - 0x1p-53 : 1 - 0x1p-24;
  return var_of(select(u < greatest, u, greatest));
}

Var Source::normal(Dtype type) {
  if (type == float64) {
    const Value length = apply(Op::sqrt, apply(Op::log, value_of(open_uniform(type))) * -2);
    return var_of(length * apply(Op::cos, value_of(uniform(type)) * (2 * pi)));
  }
  const Value length = radius(value_of(bits()));
  return var_of(length * sine(value_of(bits()) + quarter_turn));
}

/// The words of one pass of a rejection loop.
class Stream::Attempt final : public Source {
 public:
  Attempt(const Stream& stream, Value number)
      : stream_(stream), number_(number), position_(stream.position_.get()) {}

  Var bits() override {
    const Block words = stream_.block(position_ + taken_ / 4, number_, false);
    return var_of(words.at(taken_++ % 4));
  }

  [[nodiscard]] int blocks_taken() const { return (taken_ + 3) / 4; }

 private:
  const Stream& stream_;
  Value number_;
  Value position_;
  int taken_ = 0;
};

Stream::Queue::Queue(Value zero)
    : taken(zero.like(0, uint32)),
      values{trace::Variable(zero), trace::Variable(zero), trace::Variable(zero),
             trace::Variable(zero)} {}

std::array<Word, Stream::key_size> Stream::key_of(Domain domain, std::uint64_t seed,
                                                  std::uint64_t use) {
  if (domain == Domain::successive) use |= std::uint64_t{1} << 63;
  return {seed & 0xffff'ffffU, seed >> 32, use & 0xffff'ffffU, use >> 32};
}

Stream::Stream(Domain domain, const std::array<Value, key_size>& key, Value element)
    : domain_(domain),
      witness_(var_of(element)),
      element_(element),
      key_{key[0], key[1]},
      use_{key[2], key[3]},
      position_(element.like(0, uint32)),
      words_(element.like(0, uint32)),
      normals_(element.like(0, float32)) {}

std::unique_ptr<Rng> Stream::make_rng(std::unique_ptr<Stream> stream) {
  return std::unique_ptr<Rng>(new Rng(std::move(stream)));
}

Stream& Stream::of(Rng& rng) {
  Tracer::current().type_of(rng.stream_->witness_);
  return *rng.stream_;
}

Var Stream::bits() {
  if (domain_ == Domain::across_elements)
    return var_of(pick(cast(element_, uint32), next_block(0)));
  return var_of(take(words_, [&] { return next_block(0); }));
}

Var Stream::normal(Dtype type) {
  if (type == float64) return Source::normal(type);
  if (domain_ == Domain::successive) {
    return var_of(take(normals_, [&] { return box_muller(next_block(normal_attempt)); }));
  }
  // This element's share of `box_muller`.
  const Block words = next_block(normal_attempt);
  const Value lane = cast(element_, uint32);
  const Value second = (lane & 2) != 0;
  const Value angle = select(second, words[3], words[1]);
  return var_of(radius(select(second, words[2], words[0])) *
                select((lane & 1) != 0, sine(angle), sine(angle + quarter_turn)));
}

void Stream::until_accepted(const std::function<Var(Source&)>& attempt) {
  const trace::Variable number(element_.like(1, uint32));
  int blocks = 0;
  loop_while([&] { return var_of(number.get() <= max_attempts); },
             [&] {
               Attempt source(*this, number.get());
               break_if(attempt(source));
               blocks = source.blocks_taken();
               number.set(number.get() + 1);
             });
  advance(blocks);
}

Stream::Block Stream::block(Value position, Value attempt, bool is_shared) const {
  const Value element = is_shared ? element_ >> 2 : element_;
  const Value last = (use_[1] | cast(element >> 32, uint32) << 16) | attempt << 24;
  ir::Function& function = element.function();
  const ir::ValueId rounds = function.append(Op::philox, uint32,
                                             {cast(element, uint32).id(), position.id(),
                                              use_[0].id(), last.id(), key_[0].id(), key_[1].id()},
                                             is_shared ? ir::shared_by_neighbours : 0);
  const auto word = [&](Word index) {
    return Value(function, function.append(Op::word, uint32, {rounds}, index));
  };
  return {word(0), word(1), word(2), word(3)};
}

Stream::Block Stream::next_block(int attempt) {
  const Block words =
      block(position_.get(), element_.like(attempt, uint32), domain_ == Domain::across_elements);
  advance(1);
  return words;
}

void Stream::advance(int positions) {
  const Value position = position_.get();
  Tracer::current().require(
      position <= 0xffff'ffffU - positions,
      "one element has drawn 2^32 blocks of random bits, and its stream would "
      "repeat; split the work over several kernels",
      position);
  position_.set(position + positions);
}

Value Stream::take(Queue& queue, const std::function<Block()>& refill) {
  const Value taken = queue.taken.get();
  when(var_of((taken & 3) == 0), [&] {
    const Block fresh = refill();
    for (std::size_t i = 0; i < fresh.size(); ++i) queue.values.at(i).set(fresh.at(i));
  });
  queue.taken.set(taken + 1);
  const auto& [a, b, c, d] = queue.values;
  return pick(taken, {a.get(), b.get(), c.get(), d.get()});
}

}  // namespace random

Rng::Rng(std::unique_ptr<random::Stream> stream) : stream_(std::move(stream)) {}

Rng::~Rng() = default;

Var Rng::bits() { return random::Stream::of(*this).bits(); }

}  // namespace headroom
