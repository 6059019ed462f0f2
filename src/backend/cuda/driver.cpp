#include "backend/cuda/driver.hpp"

#include "base/fail.hpp"

namespace headroom::backend::cuda {
namespace {

/// After one of these, every call in the context fails.
bool loses_context(Result result) {
  switch (result) {
    case Result::ecc_uncorrectable:
    case Result::illegal_address:
    case Result::launch_timeout:
    case Result::context_is_destroyed:
    case Result::assertion:
    case Result::hardware_stack_error:
    case Result::illegal_instruction:
    case Result::misaligned_address:
    case Result::invalid_address_space:
    case Result::invalid_pc:
    case Result::launch_failed: return true;
    default: return false;
  }
}

}  // namespace

std::string explain(const DriverApi& api, const char* function, Result result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.error_name(result, &name) != Result::success ||
      api.error_string(result, &meaning) != Result::success) {
    return fmt::format("{} failed with CUDA error {}", function, static_cast<unsigned>(result));
  }
  return fmt::format("{} failed with {} ({})", function, name, meaning);
}

void Card::raise(const char* function, Result result) const {
  const std::string what = fmt::format("{}: {}", name, explain(*api, function, result));
  if (result == Result::out_of_memory) {
    fail<OutOfMemory>("{}; free some arrays, or see with nvidia-smi what else is using the card",
                      what);
  }
  if (loses_context(result)) {
    fail("{}; the device is lost, with every array on it, until the program is restarted", what);
  }
  if (result == Result::not_initialized) {
    fail("{}; CUDA does not survive fork(), so fork before the first use of a device", what);
  }
  fail("{}", what);
}

Context::Context(Card card) : card_(std::move(card)) {
  card_.call(api().retain_context, &handle_, card_.handle);
}

Context::~Context() { api().release_context(card_.handle); }

}  // namespace headroom::backend::cuda
