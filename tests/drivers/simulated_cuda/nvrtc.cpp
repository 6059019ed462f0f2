#include <algorithm>
#include <cstring>
#include <string_view>

#include "backend/cuda/api.hpp"
#include "codegen/emit.hpp"
#include "state.hpp"

namespace simulated_cuda {
namespace {

using headroom::backend::cuda::NvrtcResult;
using headroom::backend::cuda::ProgramHandle;

constexpr NvrtcResult internal_error{11};
constexpr std::string_view complaint = "simulated error: no kernel";

NvrtcResult call(const char* function, const auto& body) {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  if (const unsigned code = s.begin(function)) {
    return code == out_of_memory ? NvrtcResult::out_of_memory : internal_error;
  }
  body(s);
  return NvrtcResult::success;
}

/// All the compiling there is: every parameter of the kernel but the last is a buffer.
std::optional<Cubin> cubin_of(std::string_view source) {
  const std::size_t start = source.find(headroom::codegen::entry_point);
  if (start == std::string_view::npos) return std::nullopt;
  const auto parameters = source.substr(start, source.find(')', start) - start);
  return Cubin{.buffers = static_cast<std::uint32_t>(std::ranges::count(parameters, ','))};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

const char* nvrtcGetErrorString(NvrtcResult result) {
  if (result == NvrtcResult::out_of_memory) return "NVRTC_ERROR_OUT_OF_MEMORY";
  return result == internal_error ? "NVRTC_ERROR_INTERNAL_ERROR" : "NVRTC_ERROR_COMPILATION";
}

NvrtcResult nvrtcVersion(int* major, int* minor) {
  return call(__func__, [&](State& s) {
    *major = s.machine.nvrtc_major;
    *minor = 0;
  });
}

NvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return call(__func__,
              [&](State& s) { *count = static_cast<int>(s.machine.nvrtc_architectures.size()); });
}

NvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  return call(__func__,
              [&](State& s) { std::ranges::copy(s.machine.nvrtc_architectures, architectures); });
}

NvrtcResult nvrtcCreateProgram(ProgramHandle* program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  return call(__func__, [&](State& s) {
    s.sources[++s.next_handle] = source;
    *program = to_handle<ProgramHandle>(s.next_handle);
  });
}

NvrtcResult nvrtcDestroyProgram(ProgramHandle* program) {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  if (s.sources.erase(to_number(*program)) == 0) {
    s.misuses.emplace_back("nvrtcDestroyProgram: no such program");
  }
  return NvrtcResult::success;
}

NvrtcResult nvrtcCompileProgram(ProgramHandle program, int count, const char* const* options) {
  bool sound = true;
  const NvrtcResult result = call(__func__, [&](State& s) {
    s.last_options.assign(options, options + count);
    sound = cubin_of(s.sources.at(to_number(program))).has_value();
  });
  return sound ? result : NvrtcResult::compilation;
}

NvrtcResult nvrtcGetProgramLogSize(ProgramHandle /*program*/, std::size_t* size) {
  return call(__func__, [&](State&) { *size = complaint.size() + 1; });
}

NvrtcResult nvrtcGetProgramLog(ProgramHandle /*program*/, char* log) {
  return call(__func__, [&](State&) { *std::ranges::copy(complaint, log).out = '\0'; });
}

NvrtcResult nvrtcGetCUBINSize(ProgramHandle /*program*/, std::size_t* size) {
  return call(__func__, [&](State&) { *size = sizeof(Cubin); });
}

NvrtcResult nvrtcGetCUBIN(ProgramHandle program, char* bytes) {
  return call(__func__, [&](State& s) {
    const Cubin cubin = cubin_of(s.sources.at(to_number(program))).value();
    std::memcpy(bytes, &cubin, sizeof cubin);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace simulated_cuda
