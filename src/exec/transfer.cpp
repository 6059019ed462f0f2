#include "exec/transfer.hpp"

#include <memory>
#include <optional>
#include <utility>

#include "exec/admission.hpp"
#include "exec/courier.hpp"
#include "exec/residency.hpp"
#include "exec/room.hpp"
#include "exec/spill.hpp"
#include "os/pages.hpp"

namespace headroom::exec {
namespace {

using runtime::Residence;
using runtime::Sink;
using runtime::Storage;

/// Calls `visit(buffer, offset in it, extent within the part)` for each segment that `part`
/// touches.
template <class Visitor>
void each_segment(const Storage& array, const Residence& residence, Extent part, Visitor visit) {
  for (std::uint64_t done = 0; done < part.bytes;) {
    const std::size_t segment = (part.offset + done) / array.segment_bytes();
    const std::uint64_t within = (part.offset + done) % array.segment_bytes();
    const std::uint64_t bytes = std::min(part.bytes - done, array.segment_bytes() - within);
    visit((*residence)[segment]->buffer(), within, Extent{done, bytes});
    done += bytes;
  }
}

class DeviceSink final : public Sink {
 public:
  DeviceSink(const runtime::StorageRef& array, std::string_view operation)
      : array_(*array),
        operation_(operation),
        residence_(make_resident(array->device(), {&array, 1}, 0, operation).arrays.front()) {}

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    runtime::Device& device = array_.device();
    each_segment(array_, residence_, {offset, bytes.size()},
                 [&](backend::Buffer& buffer, std::uint64_t within, Extent piece) {
                   // Some drivers back a buffer only when it is first used, and refuse it then.
                   with_room(device, piece.bytes, operation_, [&] {
                     device.queue().write(buffer, within, bytes.subspan(piece.offset, piece.bytes));
                   });
                 });
  }

 private:
  const Storage& array_;
  std::string_view operation_;
  Residence residence_;
};

void send_backed(const runtime::Backing& backing, Extent part, Sink& sink) {
  if (!sink.memory().empty()) return backing.read({&part, 1}, sink.memory().first(part.bytes));
  const os::Pages staging(std::min<std::uint64_t>(part.bytes, backend::Channel::staging_bytes));
  Pass pass(static_cast<std::int64_t>(part.bytes));
  for (std::uint64_t done = 0; done < part.bytes; done += staging.size()) {
    const Extent piece{part.offset + done,
                       std::min<std::uint64_t>(staging.size(), part.bytes - done)};
    backing.read({&piece, 1}, {staging.data(), piece.bytes});
    sink.write(done, {staging.data(), piece.bytes});
    pass.advance(piece.bytes, part.bytes, 2 * piece.bytes);
  }
}

}  // namespace

runtime::StorageRef receive(runtime::Device& device, std::uint64_t bytes,
                            std::string_view operation, const std::function<void(Sink&)>& fill) {
  auto array = std::make_shared<Storage>(device, bytes);
  std::shared_ptr<Spill> spill = exceeds_limit(device, bytes) ? make_spill(device, bytes) : nullptr;
  std::optional<DeviceSink> on_device;
  try {
    if (!spill) on_device.emplace(array, operation);
  } catch (const OutOfMemory&) {
    spill = make_spill(device, bytes);
    if (!spill) throw;
  }
  fill(spill ? static_cast<Sink&>(*spill) : *on_device);
  array->set_backing(std::move(spill));
  return array;
}

void send(Storage& array, Extent part, Sink& sink) {
  array.device().failures().require_success(array.verdict());
  if (part.bytes == 0) return;
  const Storage::Whereabouts found = array.use();
  if (found.residence) return send_resident(array, found.residence, part, sink);
  const Meter meter(static_cast<double>(part.bytes));
  send_backed(*found.backing, part, sink);
}

void send_resident(const Storage& array, const Residence& residence, Extent part, Sink& sink) {
  runtime::Device& device = array.device();
  const std::span memory = sink.memory();
  if (memory.empty()) device.queue().drain();
  each_segment(array, residence, part,
               [&](backend::Buffer& buffer, std::uint64_t within, Extent piece) {
                 if (memory.empty())
                   return Courier(device, "read").send(buffer, {piece}, sink, within);
                 device.queue().read(buffer, within, memory.subspan(piece.offset, piece.bytes));
               });
}

}  // namespace headroom::exec
