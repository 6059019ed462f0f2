#include "exec/residency.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "base/bytes.hpp"
#include "exec/admission.hpp"
#include "exec/courier.hpp"
#include "exec/eviction.hpp"

namespace headroom::exec {
namespace {

using runtime::Backing;
using runtime::Lease;
using runtime::Storage;

/// Between two reports of progress.
constexpr std::uint64_t fill_step = 64 * mib;

struct Absentee {
  std::size_t position = 0;
  runtime::BackingRef backing;
};

template <class Report>
void fill(const Storage& array, const Backing& backing, std::span<const Lease> segments,
          std::string_view operation, Report report) {
  Courier courier(array.device(), operation);
  array.device().queue().drain();  // Earlier work may still be using a buffer from the cache.
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto [start, size] = array.segment(i);
    for (std::uint64_t done = 0; done < size; done += fill_step) {
      const Extent part{start + done, std::min(fill_step, size - done)};
      courier.fetch(backing, {part}, segments[i]->buffer(), done);
      report(part.bytes);
    }
  }
}

}  // namespace

Held make_resident(runtime::Device& device, std::span<const runtime::StorageRef> arrays,
                   std::uint64_t scratch_bytes, std::string_view operation, Pass* pass) {
  const auto first_position = [&](std::size_t position) -> std::size_t {
    return std::ranges::find(arrays, arrays[position]) - arrays.begin();
  };
  Held held{.arrays = std::vector<runtime::Residence>(arrays.size()), .scratch = nullptr};
  std::vector<Absentee> absentees;
  std::vector<std::uint64_t> sizes;
  std::uint64_t bytes_to_fill = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i] || first_position(i) != i) continue;
    Storage::Whereabouts found = arrays[i]->use();
    held.arrays[i] = std::move(found.residence);
    if (held.arrays[i]) continue;
    check_possible(device, arrays[i]->bytes(), operation);
    for (std::size_t segment = 0; segment < arrays[i]->segment_count(); ++segment)
      sizes.push_back(arrays[i]->segment(segment).bytes);
    if (found.backing) bytes_to_fill += arrays[i]->bytes();
    absentees.push_back({i, std::move(found.backing)});
  }
  if (scratch_bytes > 0) sizes.push_back(scratch_bytes);

  std::vector<Lease> leases = allocate(device, sizes, operation);
  auto next = std::make_move_iterator(leases.begin());
  for (const auto& [position, backing] : absentees) {
    Storage& array = *arrays[position];
    const auto first = std::exchange(next, next + static_cast<long>(array.segment_count()));
    auto segments = std::make_shared<const std::vector<Lease>>(first, next);
    if (backing) {
      fill(array, *backing, *segments, operation, [&](std::uint64_t bytes) {
        if (pass) pass->advance(bytes, bytes_to_fill, bytes);
      });
    }
    held.arrays[position] = array.place(std::move(segments));
    // A recipe would keep its inputs alive.
    if (backing && backing->is_recipe()) array.set_backing(nullptr);
  }
  if (scratch_bytes > 0) held.scratch = *next;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] && !held.arrays[i]) held.arrays[i] = held.arrays[first_position(i)];
  }
  return held;
}

void bring_in(const runtime::StorageRef& array, std::string_view operation) {
  const Storage::Whereabouts found = array->use();
  if (!found.backing) return;
  // Reading nothing is enough to make it a value that `save` does not take away.
  if (!found.residence && !could_fit(array->device(), array->bytes()))
    return found.backing->read({}, {});
  const Held held = make_resident(array->device(), {&array, 1}, 0, operation);
  if (!found.backing->is_spill()) array->set_backing(nullptr);
}

}  // namespace headroom::exec
