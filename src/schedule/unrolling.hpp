#pragma once

#include <cstddef>

#include "schedule/geometry.hpp"

// How much each thread of a GPU takes at a time: a skeleton's pack and batch. More keeps more
// accesses in flight, and takes longer to compile.
namespace headroom::schedule {

/// How often the body may be written out.
int most_copies(const Workload& work);
/// Whether the work is worth a kernel of its own.
bool is_worth_unrolling(const Window& window, const Budget& budget);
/// Below this a kernel is bound by latency, and more threads with less code each are quicker.
bool fills_device_in_batches(const Window& window, const Budget& budget);

/// Up to `most` elements and 16 bytes, or one if the largest array does not allow that many.
void choose_pack(ir::Skeleton& skeleton, const Window& window, const Workload& work, int most);

/// For a map or a reduction.
void unroll(ir::Skeleton& skeleton, const Window& window, const Workload& work,
            const Budget& budget);
/// The most packs for each thread if a reduction takes a short row in one round, which spares it a
/// loop and a second wait for memory. 0 if it should not.
int batch_for_one_round(const ir::Skeleton& skeleton, const Window& window, const Workload& work,
                        const Budget& budget);
/// If it `may_skew`, it may store whole words of rows that do not suit a pack.
void unroll_transposing_map(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                            std::size_t crosswise_bytes, bool may_skew);
/// The same where tables lie down its columns.
void unroll_across_tables(ir::Skeleton& skeleton, const Window& window, const Workload& work);

}  // namespace headroom::schedule
