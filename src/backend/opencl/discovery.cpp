#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/ranges.h>

#include "backend/backend.hpp"
#include "backend/opencl/device.hpp"
#include "backend/opencl/loader_lists.hpp"
#include "backend/opencl/signals.hpp"
#include "base/fail.hpp"
#include "os/environment.hpp"

namespace headroom::backend {
namespace opencl {
namespace {

#ifdef __APPLE__
constexpr const char* loader = "/System/Library/Frameworks/OpenCL.framework/OpenCL";
constexpr const char* get_driver = "OpenCL is part of macOS, but a virtual machine may lack it";
#else
constexpr const char* loader = "libOpenCL.so.1";
constexpr const char* get_driver =
    "on Debian or Ubuntu, `sudo apt install ocl-icd-libopencl1` and a driver: intel-opencl-icd "
    "(Intel), mesa-opencl-icd (AMD) or pocl-opencl-icd (any CPU). NVIDIA's comes with its GPU "
    "driver; if /etc/OpenCL/vendors does not name it, write libnvidia-opencl.so.1 into "
    "DIR/nvidia.icd and set OCL_ICD_VENDORS=DIR/";
#endif

constexpr std::size_t max_buffers = 30;
constexpr std::size_t max_group_size = 256;

std::shared_ptr<const Api> load_api() {
  return std::make_shared<Api>(Api{os::Library::in_process_or("clGetPlatformIDs", loader)});
}

/// The answer of clGetPlatformIDs or clGetDeviceIDs, to both of which "none" is an error.
template <class Handle, class Function, class... Arguments>
std::vector<Handle> list(const Driver& driver, const Function& function, Arguments... arguments) {
  constexpr cl_int platform_not_found = -1001;  // The loader's own code.
  cl_uint count = 0;
  const cl_int status = function(arguments..., 0, nullptr, &count);
  if (status == CL_DEVICE_NOT_FOUND || status == platform_not_found) return {};
  if (status != CL_SUCCESS) driver.raise(function.name(), status);
  std::vector<Handle> handles(count);
  if (count > 0) driver.call(function, arguments..., count, handles.data(), nullptr);
  return handles;
}

/// Reads one device's properties.
struct Properties {
  const Driver& driver;
  cl_device_id device;

  template <class T>
  [[nodiscard]] T get(cl_device_info what) const {
    T value{};
    driver.call(driver.api->clGetDeviceInfo, device, what, sizeof value, &value, nullptr);
    return value;
  }

  [[nodiscard]] std::string text(cl_device_info what) const {
    return driver.text(driver.api->clGetDeviceInfo, device, what);
  }
};

void check_usable(const Properties& device) {
  const auto refuse = [&](std::string_view why) {
    fail("{}: {} {}", device.driver.name, device.text(CL_DEVICE_NAME), why);
  };
  const std::string version = device.text(CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    refuse(fmt::format("has {}, and 1.2 is needed", version));
  }
  if (device.get<cl_bool>(CL_DEVICE_AVAILABLE) == CL_FALSE) refuse("is not available");
  if (device.get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) refuse("has no compiler");
  if (device.text(CL_DEVICE_PROFILE) == "EMBEDDED_PROFILE" &&
      device.text(CL_DEVICE_EXTENSIONS).find("cles_khr_int64") == std::string::npos) {
    refuse("has no 64-bit integers");
  }
}

Capacity capacity_of(const Properties& device) {
  // Some drivers report no real limit.
  const auto argument_bytes =
      std::min<std::size_t>(device.get<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE), 4096);
  constexpr std::size_t pointer = sizeof(cl_ulong);
  const std::size_t buffers = std::min(max_buffers, argument_bytes / 2 / pointer);

  std::vector<std::size_t> extents(device.get<cl_uint>(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  device.driver.call(device.driver.api->clGetDeviceInfo, device.device,
                     cl_device_info{CL_DEVICE_MAX_WORK_ITEM_SIZES},
                     extents.size() * sizeof(std::size_t), extents.data(), nullptr);
  const std::size_t threads = std::min(
      {max_group_size, extents.at(0), device.get<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE)});
  const auto units = static_cast<int>(device.get<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS));
  // Another maker's unit may hold only a part of a group.
  const bool is_nvidia = device.text(CL_DEVICE_VENDOR).starts_with("NVIDIA");

  return {.buffers = buffers,
          .parameter_bytes = argument_bytes - buffers * pointer,
          .group_size = static_cast<int>(std::bit_floor(threads)),
          .compute_units = units,
          .concurrent_groups = is_nvidia ? 2 * units : Capacity{}.concurrent_groups,
          .keeps_groups_running =
              is_nvidia || (device.get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0,
          .thread_safe = !device.text(CL_DEVICE_NAME).starts_with("Oclgrind")};
}

/// All but the name, which waits until the devices are in order.
DeviceInfo info_of(const Properties& device) {
  const auto type = device.get<cl_device_type>(CL_DEVICE_TYPE);
  const auto single = device.get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  const std::string extensions = device.text(CL_DEVICE_EXTENSIONS);
  return {.name = {},
          .model = device.text(CL_DEVICE_NAME),
          .vendor = device.text(CL_DEVICE_VENDOR),
          .driver = fmt::format("{}, driver {}", device.text(CL_DEVICE_VERSION),
                                device.text(CL_DRIVER_VERSION)),
          .memory_bytes = device.get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE),
          .max_buffer_bytes = device.get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          // A simulator claims every type at once, and should not become the default device.
          .gpu = (type & CL_DEVICE_TYPE_GPU) != 0 && (type & CL_DEVICE_TYPE_CPU) == 0,
          .unified = device.get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE,
          .float64 = extensions.find("cl_khr_fp64") != std::string::npos,
          .atomics64 = extensions.find("cl_khr_int64_base_atomics") != std::string::npos,
          .subnormals = (single & CL_FP_DENORM) != 0};
}

std::string build_options(const Properties& device) {
  std::string options = "-cl-std=CL1.2 -w";
  const auto single = device.get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  if ((single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  if (device.text(CL_DEVICE_EXTENSIONS).find("cl_nv_device_attribute_query") != std::string::npos) {
    constexpr cl_device_info compute_capability_major = 0x4000;
    options +=
        fmt::format(" -DNVIDIA_GENERATION={}", device.get<cl_uint>(compute_capability_major));
  }
  return options;
}

/// The usable devices of every platform, and what was wrong with the rest.
struct Survey {
  std::vector<Target> targets;
  std::vector<std::string> objections;
  bool pocl_is_empty = false;

  void add(const std::shared_ptr<const Api>& api, cl_platform_id platform) {
    Driver driver{api, "OpenCL"};
    driver.name = driver.text(api->clGetPlatformInfo, platform, cl_platform_info{CL_PLATFORM_NAME});
    const auto devices = list<cl_device_id>(driver, api->clGetDeviceIDs, platform,
                                            cl_device_type{CL_DEVICE_TYPE_ALL});
    if (devices.empty()) {
      objections.push_back(fmt::format("{} reports no device", driver.name));
      pocl_is_empty |= driver.name == "Portable Computing Language";
    }
    for (cl_device_id device : devices) {
      attempt([&] {
        const Properties properties{driver, device};
        check_usable(properties);
        targets.push_back({.platform = platform,
                           .device = device,
                           .description = {info_of(properties), capacity_of(properties)},
                           .build_options = build_options(properties)});
      });
    }
  }

  /// One broken driver or device does not hide the others.
  void attempt(const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      objections.emplace_back(error.what());
    }
  }
};

Discovery discover() {
  const KeepSignalHandlers handlers;
  const KeepLoaderLists lists;
  const std::shared_ptr<const Api> api = load_api();
  Survey survey;
  for (cl_platform_id platform : list<cl_platform_id>({api, "OpenCL"}, api->clGetPlatformIDs)) {
    survey.attempt([&] { survey.add(api, platform); });
  }
  std::ranges::stable_partition(survey.targets,
                                [](const Target& target) { return target.description.info.gpu; });

  Discovery found;
  for (Target& target : survey.targets) {
    target.description.info.name = fmt::format("opencl:{}", found.devices.size());
    found.devices.push_back(make_device(api, std::move(target)));
  }
  if (!found.devices.empty()) return found;

  if (survey.objections.empty()) survey.objections.emplace_back("the loader found no driver");
  found.reason = fmt::format("{}", fmt::join(survey.objections, "; "));
  found.remedy = get_driver;
  if (survey.pocl_is_empty) {
    found.remedy = fmt::format(
        "PoCL hides its device when it cannot write to its cache, so set POCL_CACHE_DIR (now {}) "
        "to a writable folder. For another driver: {}",
        os::environment("POCL_CACHE_DIR").value_or("unset"), get_driver);
  }
  return found;
}

}  // namespace
}  // namespace opencl

Discovery discover_opencl() {
  try {
    return opencl::discover();
  } catch (const Error& error) {
    return {.devices = {},
            .reason = fmt::format("OpenCL did not load: {}", error.what()),
            .remedy = opencl::get_driver};
  }
}

}  // namespace headroom::backend
