#include "exec/recorder.hpp"

#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "exec/admission.hpp"
#include "schedule/lowering.hpp"

namespace headroom::exec {
namespace {

thread_local Recorder* active = nullptr;

/// The recorder knows an array by this, and does not hold it: a launch must see that nothing else
/// does, to update it in place.
struct Placeholder final : runtime::Backing {
  Placeholder(RecordingId in, std::size_t as) : recording(in), number(as) {}

  [[nodiscard]] Kind kind() const override { return Kind::placeholder; }
  void read(std::span<const Extent> /*parts*/, std::span<std::byte> /*bytes*/) const override {
    fail_as_escaped();
  }

  RecordingId recording;
  std::size_t number;
};

}  // namespace

Recorder::Recorder() {
  script_.id = current_recording();
  active = this;
}

Recorder::~Recorder() { active = nullptr; }

Recorder* Recorder::current() { return active; }

void Recorder::enlist(runtime::Storage& array) {
  array.set_backing(std::make_shared<Placeholder>(script_.id, script_.arrays.size()));
  script_.arrays.push_back({array.bytes(), nullptr});
}

std::optional<std::size_t> Recorder::number_of(const runtime::Storage& array) const {
  const auto placeholder = std::dynamic_pointer_cast<const Placeholder>(array.peek().backing);
  if (!placeholder) return std::nullopt;
  if (placeholder->recording != script_.id) fail_as_escaped();
  return placeholder->number;
}

void Recorder::add(const Job& job) {
  if (script_.device != nullptr && script_.device != &job.device) {
    fail("record: {} runs on {}, but earlier work on {}; a recording is for one device",
         job.operation, job.device.info().name, script_.device->info().name);
  }
  script_.device = &job.device;
  for (const runtime::StorageRef& output : job.outputs()) {
    check_possible(job.device, output->bytes(), job.operation);
    enlist(*output);
  }
  Script::Entry entry{lower(job.fused, job.budget()), {}};
  for (const runtime::StorageRef& array : job.arrays)
    entry.arrays.push_back(array ? number_for(array) : 0);
  script_.entries.push_back(std::move(entry));
}

std::size_t Recorder::number_for(const runtime::StorageRef& array) {
  if (const std::optional<std::size_t> number = number_of(*array)) return *number;
  const auto [known, is_new] = captured_.emplace(array.get(), script_.arrays.size());
  if (is_new) script_.arrays.push_back({array->bytes(), array});
  return known->second;
}

}  // namespace headroom::exec
