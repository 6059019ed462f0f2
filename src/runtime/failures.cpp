#include "runtime/failures.hpp"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "base/fail.hpp"

namespace headroom::runtime {
namespace {

using ir::FailureRecord;

constexpr std::size_t record_count = 1024;
constexpr std::size_t most_unreported = 64;

std::string describe(const FailureRecord& record, const std::vector<ir::FunctionRef>& functions) {
  std::size_t index = record.check - 1;
  auto function = functions.begin();
  for (; index >= (*function)->checks.size(); ++function) index -= (*function)->checks.size();
  const auto& [message, type] = (*function)->checks[index];
  const std::string value = type == float32 ? fmt::to_string(from_word<float>(record.value))
                                            : to_string(to_scalar(record.value, type));
  return fmt::format(fmt::runtime(message), value, record.limit);
}

}  // namespace

Failures::Record Failures::reserve() {
  std::unique_lock lock(mutex_);
  if (!buffer_) {
    const std::vector<FailureRecord> zeros(record_count);
    auto buffer = backend_.allocate(sizeof(FailureRecord) * record_count);
    queue_.write(*buffer, 0, std::as_bytes(std::span(zeros)));
    buffer_ = std::move(buffer);
    is_clean_.assign(record_count, true);
    free_.resize(record_count);
    std::iota(free_.rbegin(), free_.rend(), 0);  // Low indices first, which keeps `read` short.
  }
  while (free_.empty()) {
    lock.unlock();
    resolve();
    std::this_thread::yield();
    lock.lock();
  }
  const auto* index = new std::uint32_t(free_.back());
  free_.pop_back();
  const bool is_clean = is_clean_[*index];
  is_clean_[*index] = false;
  lock.unlock();
  Record record(index, [this](const std::uint32_t* released) {
    const std::unique_ptr<const std::uint32_t> owner(released);
    const std::lock_guard guard(mutex_);
    free_.push_back(*released);
  });
  if (!is_clean) {
    const FailureRecord zero;
    queue_.write(*buffer_, *record * sizeof zero, std::as_bytes(std::span(&zero, 1)));
  }
  return record;
}

VerdictRef Failures::expect(std::vector<VerdictRef> causes, Record record, Functions functions) {
  std::erase_if(causes, [](const VerdictRef& cause) { return !cause || cause->is_known_good(); });
  std::ranges::sort(causes);
  causes.erase(std::ranges::unique(causes).begin(), causes.end());
  if (!record && causes.size() <= 1) return causes.empty() ? nullptr : causes.front();

  auto verdict = std::make_shared<Verdict>();
  verdict->causes_ = std::move(causes);
  verdict->record_ = std::move(record);
  verdict->functions_ = std::move(functions);
  std::unique_lock lock(mutex_);
  pending_.push_back(verdict);
  const bool too_many = pending_.size() > 2 * record_count;
  lock.unlock();
  if (too_many) resolve();
  return verdict;
}

void Failures::require_success(const VerdictRef& verdict) {
  if (!verdict) return;
  if (!verdict->is_known_) resolve();
  if (!verdict->failure_) return;
  verdict->failure_->is_reported = true;
  throw KernelError(verdict->failure_->message);
}

void Failures::require_none_unreported() {
  resolve();
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<Failure>> failures = std::exchange(unreported_, {});
  lock.unlock();
  std::erase_if(failures, [](const auto& failure) { return failure->is_reported.exchange(true); });
  if (failures.empty()) return;
  fail<KernelError>("{}{}", failures.front()->message,
                    failures.size() > 1 ? " (and other kernels failed after it)" : "");
}

// `judging_` is not held over the wait, so another thread may judge some of the batch meanwhile.
void Failures::resolve() {
  std::unique_lock judging(judging_);
  std::unique_lock lock(mutex_);
  const std::vector<VerdictRef> batch = pending_;
  lock.unlock();
  if (batch.empty()) return;
  std::vector<Record> held;
  for (const VerdictRef& verdict : batch) {
    if (verdict->record_) held.push_back(verdict->record_);
  }
  judging.unlock();

  const std::vector<FailureRecord> records = read(held);
  judging.lock();
  for (const VerdictRef& verdict : batch) {
    if (!verdict->is_known_)
      judge(*verdict, verdict->record_ ? &records[*verdict->record_] : nullptr);
  }
  const std::lock_guard guard(mutex_);
  std::erase_if(pending_, [](const VerdictRef& verdict) { return verdict->is_known_.load(); });
}

// Other records may be in use, so only runs of the wanted ones are read.
std::vector<FailureRecord> Failures::read(std::span<const Record> wanted) {
  std::vector<std::uint32_t> indices;
  indices.reserve(wanted.size());
  for (const Record& record : wanted) indices.push_back(*record);
  std::ranges::sort(indices);
  std::vector<FailureRecord> records(indices.empty() ? 0 : indices.back() + 1);
  for (auto first = indices.begin(); first != indices.end();) {
    auto last = std::adjacent_find(first, indices.end(), [](auto a, auto b) { return b != a + 1; });
    if (last != indices.end()) ++last;
    const std::span run = std::span(records).subspan(*first, last - first);
    queue_.read(*buffer_, *first * sizeof(FailureRecord), std::as_writable_bytes(run));
    first = last;
  }
  return records;
}

void Failures::judge(Verdict& verdict, const FailureRecord* record) {
  // A kernel fed by a failed one may fail in turn; the first cause is the one to tell.
  for (const VerdictRef& cause : verdict.causes_) {
    if (!verdict.failure_) verdict.failure_ = cause->failure_;
  }
  if (record != nullptr) {
    const std::lock_guard lock(mutex_);
    is_clean_[*verdict.record_] = record->check == 0;
    if (record->check != 0 && !verdict.failure_) {
      verdict.failure_ = std::make_shared<Failure>();
      verdict.failure_->message = describe(*record, *verdict.functions_);
      std::erase_if(unreported_, [](const auto& failure) { return failure->is_reported.load(); });
      if (unreported_.size() < most_unreported) unreported_.push_back(verdict.failure_);
    }
  }
  verdict.causes_ = {};
  verdict.functions_ = {};
  verdict.record_ = nullptr;
  verdict.is_known_ = true;
}

}  // namespace headroom::runtime
