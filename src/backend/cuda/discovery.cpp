#include <array>
#include <utility>

#include "backend/backend.hpp"
#include "backend/cuda/device.hpp"
#include "base/fail.hpp"

namespace headroom::backend {
namespace cuda {
namespace {

constexpr const char* get_driver =
    "CUDA needs an NVIDIA GPU and its driver: `sudo apt install nvidia-driver` on Debian, "
    "`sudo ubuntu-drivers install` on Ubuntu, `--gpus all` for a Docker container";
constexpr const char* check_driver =
    "check that nvidia-smi lists the card, and reboot if the driver has just been updated";

struct Version {
  int major = 0;
  int minor = 0;
};

std::string remedy_for(Result init) {
  switch (init) {
    case Result::stub_library:
      return fmt::format("take the toolkit's stubs folder off the library path. {}", get_driver);
    case Result::no_device:
      return "check that nvidia-smi lists the card, and that CUDA_VISIBLE_DEVICES does not hide it";
    default: return check_driver;
  }
}

int attribute(const Card& card, Attribute which) {
  int value = 0;
  card.call(card.api->device_attribute, &value, which, card.handle);
  return value;
}

/// All but `info.driver`, which waits for the choice of a compiler.
Description describe(const Card& card) {
  std::array<char, 256> model{};
  card.call(card.api->device_name, model.data(), static_cast<int>(model.size() - 1), card.handle);
  std::size_t memory = 0;
  card.call(card.api->device_memory, &memory, card.handle);
  return {.info = {.name = card.name,
                   .model = model.data(),
                   .vendor = "NVIDIA",
                   .driver = {},
                   .memory_bytes = memory,
                   .max_buffer_bytes = memory,
                   .gpu = true,
                   .unified = attribute(card, Attribute::integrated) != 0,
                   .float64 = true},
          .capacity = {.buffers = max_buffers,
                       .parameter_bytes = max_parameter_bytes,
                       .group_size = 256,
                       .has_double_groups = true,
                       .compute_units = attribute(card, Attribute::multiprocessor_count),
                       .concurrent_groups = 2 * attribute(card, Attribute::multiprocessor_count),
                       .keeps_groups_running = true,
                       .useful_encoders = 4}};
}

/// Adds the card to `found`, or else what stands in its way.
void offer(const std::shared_ptr<const DriverApi>& api, int ordinal, Version driver,
           Discovery& found) {
  Card card{.api = api, .name = fmt::format("cuda:{}", ordinal)};
  std::string subject;
  std::string remedy = check_driver;
  try {
    card.call(api->device, &card.handle, ordinal);
    Description description = describe(card);
    const int architecture = 10 * attribute(card, Attribute::compute_capability_major) +
                             attribute(card, Attribute::compute_capability_minor);

    if (architecture >= 90 && std::pair(driver.major, driver.minor) >= std::pair(12, 3))
      card.overlap.emplace(api->library);

    subject = fmt::format("{} ({}): ", card.name, description.info.model);
    remedy = fmt::format(
        "install an NVRTC that supports sm_{}, from CUDA {} or earlier (it comes with the CUDA "
        "toolkit, not the driver), and set CUDA_HOME if that is not in /usr/local/cuda",
        architecture, driver.major);
    Compiler compiler = Compiler::find(architecture, driver.major);

    description.info.driver =
        fmt::format("CUDA {}.{}, {}", driver.major, driver.minor, compiler.name());
    found.devices.push_back(
        make_device(std::move(card), std::move(compiler), std::move(description)));
  } catch (const Error& error) {
    found.reason += fmt::format("{}{}{}", found.reason.empty() ? "" : "; ", subject, error.what());
    found.remedy = remedy;
  }
}

Discovery absent(std::string reason, std::string remedy) {
  return {.devices = {}, .reason = std::move(reason), .remedy = std::move(remedy)};
}

Discovery discover(const std::shared_ptr<const DriverApi>& api) {
  if (const Result result = api->init(0); result != Result::success) {
    return absent(explain(*api, api->init.name(), result), remedy_for(result));
  }
  int version = 0;
  if (const Result result = api->version(&version); result != Result::success) {
    return absent(explain(*api, api->version.name(), result), check_driver);
  }
  int count = 0;
  if (const Result result = api->device_count(&count); result != Result::success) {
    return absent(explain(*api, api->device_count.name(), result), check_driver);
  }
  if (count == 0) return absent("the CUDA driver reports no card", remedy_for(Result::no_device));

  Discovery found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    offer(api, ordinal, {.major = version / 1000, .minor = version % 1000 / 10}, found);
  }
  return found;
}

}  // namespace
}  // namespace cuda

Discovery discover_cuda() {
  try {
    return cuda::discover(
        std::make_shared<cuda::DriverApi>(cuda::DriverApi{os::Library("libcuda.so.1")}));
  } catch (const Error& error) {
    return cuda::absent(fmt::format("NVIDIA's driver did not load: {}", error.what()),
                        cuda::get_driver);
  }
}

}  // namespace headroom::backend
