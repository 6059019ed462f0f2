#include "backend/cpu/workspace.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/immortal.hpp"

namespace headroom::backend::cpu {
namespace {

/// About 1 MiB for each thread.
constexpr std::size_t most_kept = 128;

/// Not thread-local, since kernels may still run while a thread's locals are being destroyed.
struct Spares {
  std::mutex mutex;
  std::vector<std::vector<std::unique_ptr<Lanes>>> stores;
};

Spares& spares() {
  static const Immortal<Spares> all;
  return *all;
}

}  // namespace

Workspace::Workspace() {
  const std::lock_guard lock(spares().mutex);
  if (spares().stores.empty()) return;
  store_ = std::move(spares().stores.back());
  spares().stores.pop_back();
}

Workspace::~Workspace() {
  store_.resize(std::min(store_.size(), most_kept));
  const std::lock_guard lock(spares().mutex);
  spares().stores.push_back(std::move(store_));
}

Register Workspace::tile() {
  if (lent_ == store_.size()) store_.push_back(std::make_unique<Lanes>());
  return store_[lent_++]->as_register();
}

Register Workspace::uniform() {
  constexpr std::size_t block_bytes = std::size_t{block_lanes} * 8;
  if (blocks_.empty()) blocks_ = {tile().data, block_bytes * tile_blocks};
  const Register block{blocks_.data(), 0};
  blocks_ = blocks_.subspan(block_bytes);
  return block;
}

std::vector<Register> Workspace::tiles(std::size_t count) {
  std::vector<Register> registers(count);
  std::ranges::generate(registers, [&] { return tile(); });
  return registers;
}

}  // namespace headroom::backend::cpu
