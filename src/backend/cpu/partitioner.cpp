#include "backend/cpu/partitioner.hpp"

#include "base/word.hpp"

namespace headroom::backend::cpu {

void Partitioner::start_from(const std::byte* ends, Dtype type) {
  for (std::int64_t bucket = 0; bucket < ir::bucket_count; ++bucket) {
    const std::int64_t at = first_ + bucket * spans_;
    next_[bucket] = at > 0 ? load_word(ends, at - 1, type) : 0;
  }
}

void Partitioner::place(Register buckets, int count) {
  const auto* bucket = buckets.block<std::uint32_t>(0);
  for (int lane = 0; lane < count; ++lane) places_[lane] = next_[bucket[lane]]++;
}

void Partitioner::move(Register values, int count, Dtype type, std::byte* column) const {
  with_stored_type(type, [&]<class T>(T) {
    const auto* from = values.block<Lane<T>>(0);
    for (int lane = 0; lane < count; ++lane)
      reinterpret_cast<T*>(column)[places_[lane]] = to_stored<T>(from[lane]);
  });
}

void Partitioner::write_tally(std::uint32_t* counts) const {
  for (std::int64_t bucket = 0; bucket < ir::bucket_count; ++bucket)
    counts[first_ + bucket * spans_] = static_cast<std::uint32_t>(next_[bucket]);
}

}  // namespace headroom::backend::cpu
