#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "backend/cpu/panel.hpp"
#include "backend/cpu/worker.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {
namespace {

constexpr int word_bits = ir::Sieve::word_bits;
/// Enough that few of the lines written are ragged, and still in the nearest caches.
constexpr int most_held = 4 * tile_lanes;

/// Holds the chosen lanes of several tiles, and stores them together.
class SiftWorker final : public Worker {
 public:
  SiftWorker(const KernelCode& code, const ir::Sieve& sieve)
      : Worker(code),
        sieve_(sieve),
        type_(code.inputs[sieve.result].type),
        values_(workspace_.tile()) {
    held_.make_room(most_held + tile_lanes, static_cast<std::int64_t>(lane_bytes(type_)));
  }

 private:
  void prepare() override {
    words_ = body_.inputs()[sieve_.words].block<std::uint32_t>(0);
    ends_ = body_.inputs()[sieve_.ends].block<std::uint32_t>(0);
    // As far as the cache is concerned, every element is chosen.
    places_ = {0, dispatch_.parameters.subspan(ir::ParameterLayout::kept_count, 1)};
    const std::array<Word, 2> origin_and_stride{
        dispatch_.parameters[code_.layout.inputs[sieve_.first]], 1};
    spare_the_cache(outputs_.emplace_back(
        ir::Operand{ir::Source::memory, type_}, ir::Skeleton{}, places_.extents.data(),
        origin_and_stride.data(), body_.inputs()[sieve_.result].data, std::span(&values_, 1)));
  }

  void run(std::int64_t group) override {
    // Positions count up along a row, and on into the next unless the work has been cut across.
    const std::int64_t row = position_.value().is_seamless(kept_) ? 0 : kept_.last_extent();
    each_tile_of_rows(kept_, share_of(group).kept, row, [&](const Rows& rows) { sift(rows); });
    store_held();
  }

  void sift(const Rows& rows) {
    const std::int64_t position = position_.value().offset(rows);
    if (const std::int64_t place = chosen_before(position);
        place != place_ + held_count_ || held_count_ >= most_held) {
      store_held();
      place_ = place;
    }
    load(rows);
    held_count_ +=
        routines().sift(evaluate(rows.count(), {&values_, 1}), lane_bytes(type_),
                        mask_from(position, rows.count()), rows.count(), held_.at(held_count_));
  }

  [[nodiscard]] std::int64_t chosen_before(std::int64_t position) const {
    const std::int64_t word = position / word_bits;
    return ends_[word] - std::popcount(words_[word] >> position % word_bits);
  }

  [[nodiscard]] Mask mask_from(std::int64_t position, int count) const {
    const std::uint32_t* words = words_ + position / word_bits;
    const auto skipped = static_cast<int>(position % word_bits);
    std::array<std::uint32_t, tile_lanes / word_bits + 1> bits{};
    std::copy_n(words, ceil_div(skipped + count, word_bits), bits.begin());
    for (std::size_t i = 0; skipped > 0 && i + 1 < bits.size(); ++i)
      bits[i] = bits[i] >> skipped | bits[i + 1] << (word_bits - skipped);
    Mask mask;
    std::memcpy(mask.data(), bits.data(), sizeof mask);
    if (const int ragged = count % block_lanes; ragged != 0)
      mask[count / block_lanes] &= static_cast<std::uint16_t>((1U << ragged) - 1);
    return mask;
  }

  void store_held() {
    if (held_count_ == 0) return;
    outputs_.front().copy_out({places_, place_, held_count_}, {held_.at(0)});
    held_count_ = 0;
  }

  const ir::Sieve& sieve_;
  Dtype type_;
  Register values_;
  const std::uint32_t* words_ = nullptr;
  const std::uint32_t* ends_ = nullptr;
  /// The one axis of the result.
  AxisRange places_;
  Panel held_;
  int held_count_ = 0;
  /// Of the first that is held, among all that are chosen.
  std::int64_t place_ = 0;
};

}  // namespace

std::unique_ptr<Worker> make_sift_worker(const KernelCode& code, const ir::Sieve& sieve) {
  return std::make_unique<SiftWorker>(code, sieve);
}

}  // namespace headroom::backend::cpu
