#include "exec/player.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "exec/room.hpp"
#include "os/log.hpp"
#include "runtime/encoders.hpp"

namespace headroom::exec {
namespace {

using runtime::Binding;
using runtime::Command;

/// Makes the commands right for any offset of their positions.
void unalign_positions(std::span<Command> commands) {
  for (Command& command : commands) {
    for (ir::Operand& input : command.kernel.inputs) {
      if (input.source == ir::Source::position && input.packing == ir::Packing::aligned)
        input.packing = ir::Packing::strided;
    }
  }
}

}  // namespace

/// A plan bound to programs and buffers, with a list of the few places that each run rewrites.
class Player::Reel {
 public:
  Reel(runtime::Device& device, const Plan& plan, const Held& kept, int encoders) {
    device.kernels().prepare(plan.commands);
    lines_.reserve(plan.commands.size());
    for (const Command& command : plan.commands) {
      Line& line =
          lines_.emplace_back(Line{device.kernels().get(command.kernel), {}, command.parameters});
      const std::size_t blanks_before = blank_count();
      bind(line, command, plan.passed_count, kept);
      if (command.kernel.can_fail()) {
        line.buffers.push_back(&device.failures().buffer());
        records_.push_back(&line.parameters[ir::ParameterLayout::failure_record]);
      }
      for (const auto [place, cue] : command.cued)
        words_.push_back({&line.parameters[place], command.parameters[place], cue.index});
      if (blank_count() > blanks_before) changing_.push_back(dispatches_.size());
      dispatches_.push_back({line.program.get(), line.buffers, line.parameters, command.groups});
    }
    encoders_.emplace(device, dispatches_, changing_, encoders);
  }

  void run(const Held& passed, std::span<const Word> cues,
           const runtime::Failures::Record& record) {
    for (const auto [place, binding] : buffers_) *place = &passed.buffer(binding);
    for (const auto [place, base, cue] : words_) *place = base + cues[cue];
    for (Word* place : records_) *place = *record;
    encoders_->run();
  }

 private:
  struct Line {
    runtime::ProgramRef program;
    std::vector<backend::Buffer*> buffers;
    std::vector<Word> parameters;
  };
  struct BlankBuffer {
    backend::Buffer** place;
    Binding binding;
  };
  struct BlankWord {
    Word* place;
    Word base;
    std::size_t cue;
  };

  void bind(Line& line, const Command& command, std::size_t passed_count, const Held& kept) {
    line.buffers.reserve(command.buffers.size() + 1);
    for (const Binding binding : command.buffers) {
      const bool is_passed = binding.slot < passed_count;
      line.buffers.push_back(is_passed ? nullptr : &kept.buffer(binding));
      if (is_passed) buffers_.push_back({&line.buffers.back(), binding});
    }
  }

  [[nodiscard]] std::size_t blank_count() const {
    return buffers_.size() + words_.size() + records_.size();
  }

  std::vector<Line> lines_;
  std::vector<backend::Dispatch> dispatches_;
  std::vector<BlankBuffer> buffers_;
  std::vector<BlankWord> words_;
  std::vector<Word*> records_;
  std::vector<std::size_t> changing_;
  std::optional<runtime::Encoders> encoders_;
};

Player::Player(runtime::Device& device, Plan plan)
    : device_(device),
      plan_(std::move(plan)),
      encoder_count_(std::min(device.capacity().useful_encoders, os::usable_processors())),
      kept_verdicts_(verdicts_of(plan_.kept)) {}

Player::~Player() = default;

void Player::set_encoders(int count) {
  if (count < 1) fail("set_encoders: the count is {}, but must be at least 1", count);
  std::unique_ptr<Reel> replaced;  // It waits for the device, so it goes after the lock.
  const std::lock_guard lock(mutex_);
  if (encoder_count_.exchange(count) != count) replaced = std::move(reel_);
}

void Player::play(std::vector<runtime::StorageRef> arrays, std::size_t first_output, Cues cues) {
  constexpr std::string_view operation = "replay";
  const bool is_first = !is_resident_;
  if (is_first) arrays.insert(arrays.end(), plan_.kept.begin(), plan_.kept.end());
  const Held held = make_resident(device_, arrays, is_first ? plan_.scratch_bytes : 0, operation);
  arrays.resize(plan_.passed_count);

  runtime::Failures::Record record;
  // A run only reads its inputs, so one that a driver cuts short can start over.
  with_room(device_, plan_.peak_bytes, operation, [&] {
    if (plan_.fallible && !record) record = device_.failures().reserve();
    queue(held, cues, record);
  });

  std::vector<runtime::VerdictRef> causes = verdicts_of(std::span(arrays).first(first_output));
  causes.insert(causes.end(), kept_verdicts_.begin(), kept_verdicts_.end());
  const runtime::VerdictRef verdict =
      device_.failures().expect(std::move(causes), std::move(record), plan_.fallible);
  for (const runtime::StorageRef& output : std::span(arrays).subspan(first_output))
    output->set_verdict(verdict);
}

void Player::queue(const Held& held, Cues cues, const runtime::Failures::Record& record) {
  std::unique_ptr<Reel> replaced;
  const std::lock_guard lock(mutex_);
  if (!is_resident_) {
    kept_ = held;
    std::fill_n(kept_.arrays.begin(), plan_.passed_count, nullptr);
    is_resident_ = true;
  }
  if (!cues.keep_packs_aligned && std::exchange(assumes_alignment_, false)) {
    unalign_positions(plan_.commands);
    replaced = std::move(reel_);
  }
  if (!reel_) reel_ = std::make_unique<Reel>(device_, plan_, kept_, encoder_count_);
  if (os::logging(os::Topic::launches))
    os::log(fmt::format("replay on {} of {} launches", device_.info().name, plan_.commands.size()));
  reel_->run(held, cues.words, record);
}

}  // namespace headroom::exec
