#include "array/patchwork.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include <headroom/views.hpp>

#include "array/access.hpp"
#include "exec/evaluate.hpp"
#include "exec/recipe.hpp"
#include "exec/transfer.hpp"
#include "graph/snapshot.hpp"

namespace headroom {
namespace {

/// The most that making a box takes for each element, in any one array.
constexpr std::size_t widest_item = 16;

/// As `Backing::read`.
using Reader = std::function<void(std::span<const Extent> parts, std::span<std::byte> bytes)>;

class Patchwork final : public runtime::Backing {
 public:
  Patchwork(int depth, Reader reader) : depth_(depth), reader_(std::move(reader)) {}

  [[nodiscard]] Kind kind() const override { return Kind::recipe; }
  [[nodiscard]] int depth() const override { return depth_; }

  void read(std::span<const Extent> parts, std::span<std::byte> bytes) const override {
    reader_(parts, bytes);
  }

 private:
  int depth_;
  Reader reader_;
};

/// The recipes under one source add up: a stencil of patchworks multiplies the work at each level.
int depth_under(std::span<const Array> sources) {
  int deepest = 0;
  for (const Array& source : sources) {
    const graph::Snapshot snapshot({&node_of(source), 1});
    int depth = 0;
    for (const graph::Vertex& vertex : snapshot.vertices) {
      const runtime::BackingRef backing = vertex.storage ? vertex.storage->peek().backing : nullptr;
      depth += backing ? backing->depth() : 0;
    }
    deepest = std::max(deepest, depth);
  }
  return deepest;
}

Array read_by(std::string_view operation, Dtype dtype, const Shape& shape,
              std::span<const Array> sources, Reader reader) {
  check_shape(operation, shape, dtype);
  runtime::Device& device = node_of(sources.front())->device();
  const std::uint64_t bytes = element_count(shape) * itemsize(dtype);
  const int depth = depth_under(sources) + 1;
  auto storage = std::make_shared<runtime::Storage>(
      device, bytes, std::make_shared<Patchwork>(depth, std::move(reader)));
  if (depth >= exec::most_recipe_depth) {
    // It has to be kept somewhere after all.
    storage = exec::receive(device, bytes, operation,
                            [&](runtime::Sink& sink) { exec::send(*storage, {0, bytes}, sink); });
  }
  return make_array(operation, dtype, shape, std::move(storage));
}

/// Reads an array into the start of `bytes`, and returns the rest of them.
std::span<std::byte> read_into(std::span<std::byte> bytes, const Array& x) {
  const graph::NodeRef& node = node_of(x);
  exec::MemorySink sink(bytes.first(node->bytes()));
  exec::deliver(node, sink);
  return bytes.subspan(node->bytes());
}

/// The elements of some parts, in order, as boxes of at most `most`. A tile of a transposed view is
/// many short parts, but one box.
std::vector<Box> boxes_of(const Shape& shape, std::span<const Extent> parts, std::size_t item_bytes,
                          std::int64_t most) {
  std::vector<Box> boxes;
  const auto joins_last = [&](const Box& box) {
    return !boxes.empty() &&
           element_count(boxes.back().shape()) + element_count(box.shape()) <= most &&
           boxes.back().absorb(box);
  };
  for (const Extent part : parts) {
    for (Box& box : boxes_along(shape, static_cast<std::int64_t>(part.offset / item_bytes),
                                static_cast<std::int64_t>(part.bytes / item_bytes), most)) {
      for (; joins_last(box); boxes.pop_back()) box = boxes.back();
      boxes.push_back(box);
    }
  }
  return boxes;
}

/// The piece of a chain that is being read.
class CurrentPiece {
 public:
  explicit CurrentPiece(std::function<Array(std::size_t)> make) : make_(std::move(make)) {}

  Array get(std::size_t number, bool is_last_read) {
    Kept piece = exchange({});
    if (!piece.elements || piece.number != number) {
      piece = {};
      piece = {number, node_of(ravel(make_(number)))};
    }
    if (!is_last_read) exchange(piece);
    return detail::Access::handle(std::move(piece.elements));
  }

 private:
  struct Kept {
    std::size_t number = 0;
    graph::NodeRef elements;
  };

  Kept exchange(Kept other) {
    const std::lock_guard lock(mutex_);
    return std::exchange(kept_, std::move(other));
  }

  std::function<Array(std::size_t)> make_;
  std::mutex mutex_;
  Kept kept_;
};

}  // namespace

Array patchwork(std::string_view operation, Dtype dtype, const Shape& shape,
                std::span<const Array> sources, std::function<Array(const Box&)> make) {
  runtime::Device& device = node_of(sources.front())->device();
  auto reader = [=, &device, make = std::move(make)](std::span<const Extent> parts,
                                                     std::span<std::byte> bytes) {
    for (const Box& box :
         boxes_of(shape, parts, itemsize(dtype), slab_elements(device, widest_item)))
      bytes = read_into(bytes, make(box));
  };
  return read_by(operation, dtype, shape, sources, std::move(reader));
}

Array chain(std::string_view operation, Dtype dtype, std::vector<std::int64_t> starts,
            std::span<const Array> sources, std::function<Array(std::size_t)> make) {
  const std::int64_t length = starts.back();
  auto reader = [dtype, starts = std::move(starts),
                 current = std::make_shared<CurrentPiece>(std::move(make))](
                    std::span<const Extent> parts, std::span<std::byte> bytes) {
    for (const Extent part : parts) {
      auto first = static_cast<std::int64_t>(part.offset / itemsize(dtype));
      const auto end = first + static_cast<std::int64_t>(part.bytes / itemsize(dtype));
      while (first < end) {
        const std::size_t number = std::ranges::upper_bound(starts, first) - starts.begin() - 1;
        const std::int64_t stop = std::min(end, starts[number + 1]);
        const Array piece = current->get(number, stop == starts[number + 1]);
        bytes = read_into(bytes, slice(piece, {first - starts[number]}, {stop - starts[number]}));
        first = stop;
      }
    }
  };
  return read_by(operation, dtype, length, sources, std::move(reader));
}

}  // namespace headroom
