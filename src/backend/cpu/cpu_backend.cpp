#include <algorithm>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <unordered_map>

#include <fmt/format.h>

#include "backend/backend.hpp"
#include "backend/cpu/program.hpp"
#include "backend/cpu/routines.hpp"
#include "base/fail.hpp"
#include "os/sysctl.hpp"

namespace headroom::backend {
namespace {

/// A field of the first processor in Linux's /proc/cpuinfo, or what macOS has in its place.
std::string processor_field(std::string_view key, const char* sysctl, std::string_view otherwise) {
  if (const auto text = os::sysctl_text(sysctl)) return *text;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with(key) && colon != std::string::npos) return line.substr(colon + 2);
  }
  return std::string(otherwise);
}

Description describe_processor() {
  const int threads = os::usable_processors();
  return {
      .info = {.name = "cpu",
               .model = processor_field("model name", "machdep.cpu.brand_string", "CPU"),
               .vendor = processor_field("vendor_id", "machdep.cpu.vendor", "unknown"),
               .driver = fmt::format("built in, {}, {} thread{}", cpu::routines().instruction_set,
                                     threads, threads == 1 ? "" : "s"),
               .memory_bytes = os::physical_memory(),
               .max_buffer_bytes = os::physical_memory(),
               .gpu = false,
               .unified = true,
               .float64 = true},
      .capacity = {.buffers = 64,
                   .parameter_bytes = std::numeric_limits<std::size_t>::max(),
                   .runs_tiles = true,
                   .has_wide_vectors = cpu::routines().vector_bytes >= 32,
                   .compute_units = threads,
                   .synchronous = true}};
}

std::byte* data_of(Buffer& buffer) { return static_cast<cpu::HostBuffer&>(buffer).pages.data(); }

/// The dispatches are read as they run, so there is nothing to update.
class CrewList final : public CommandBuffer {
 public:
  CrewList(std::span<const Dispatch> commands, os::ThreadPool& pool, std::int64_t threads)
      : commands_(commands), pool_(pool), locals_(threads) {
    for (const Dispatch& command : commands) {
      const auto& program = *static_cast<const cpu::TiledProgram*>(command.program);
      crews_.try_emplace(&program, program).first->second.hire(std::min(command.groups, threads));
    }
  }

  void update(std::span<const std::size_t> /*changed*/) override {}

  void submit() override {
    for (const Dispatch& command : commands_)
      crews_.at(command.program).run(command, pool_, locals_);
  }

 private:
  std::span<const Dispatch> commands_;
  os::ThreadPool& pool_;
  std::vector<cpu::LocalMemory> locals_;
  std::unordered_map<const Program*, cpu::Crew> crews_;
};

/// The thread that submits work is one of those that run it, so nothing is ever in flight.
class CpuBackend final : public Backend {
 public:
  [[nodiscard]] const Description& describe() const override { return description_; }

  std::optional<std::uint64_t> free_memory() override { return std::nullopt; }

  std::unique_ptr<Buffer> allocate(std::size_t bytes) override {
    return std::make_unique<cpu::HostBuffer>(bytes);
  }

  void write(Buffer& to, std::size_t offset, std::span<const std::byte> bytes) override {
    std::memcpy(data_of(to) + offset, bytes.data(), bytes.size());
  }

  void read(Buffer& from, std::size_t offset, std::span<std::byte> bytes) override {
    std::memcpy(bytes.data(), data_of(from) + offset, bytes.size());
  }

  std::unique_ptr<Channel> open_channel() override { return nullptr; }

  [[nodiscard]] std::string source(const ir::Kernel& /*kernel*/) const override { return {}; }
  [[nodiscard]] std::string toolchain() const override { return {}; }

  std::unique_ptr<Program> compile(const ir::Kernel& kernel,
                                   const std::string& /*source*/) override {
    return std::make_unique<cpu::TiledProgram>(kernel);
  }

  std::unique_ptr<Program> load(const ir::Kernel& /*kernel*/,
                                std::span<const std::byte> /*binary*/) override {
    fail("cpu: its kernels have no binary form");
  }

  void submit(std::span<const Dispatch> commands) override {
    for (const Dispatch& command : commands) {
      static_cast<const cpu::TiledProgram*>(command.program)->run(command, pool_);
    }
  }

  std::unique_ptr<CommandBuffer> encode(std::span<const Dispatch> commands) override {
    return std::make_unique<CrewList>(commands, pool_, description_.capacity.compute_units);
  }

  std::unique_ptr<Fence> fence() override { return nullptr; }

 private:
  Description description_ = describe_processor();
  os::ThreadPool pool_{description_.capacity.compute_units - 1};
};

}  // namespace

Discovery discover_cpu() {
  Discovery found;
  found.devices.push_back(std::make_unique<CpuBackend>());
  return found;
}

}  // namespace headroom::backend
