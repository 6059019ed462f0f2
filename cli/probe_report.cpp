#include "probe_report.hpp"

#include <cstdint>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/bytes.hpp"
#include "base/fail.hpp"

namespace headroom::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string row(std::string_view label, std::string_view value) {
  return fmt::format("{:<20}{}\n", label, value);
}

double percent(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string_view advice(const ProbeReport& report, bool forced) {
  switch (report.stopped_by) {
    case ProbeStop::requested: return "To go further, raise --max-gb or leave it out.";
    case ProbeStop::memory_limit: return "To go further, unset HEADROOM_MEMORY_LIMIT.";
    case ProbeStop::ram_share:
      return "To go further, save your work and add --force, which leaves other programs almost "
             "no memory.";
    case ProbeStop::headroom:
      return forced ? "To go further, close other programs or raise that limit."
                    : "To go further, close other programs or raise that limit. --force would add "
                      "only the reserve that is kept for them.";
    case ProbeStop::device_memory: return "The card gave all that it has.";
    case ProbeStop::interrupt: return "Run it to the end for the whole figure.";
    case ProbeStop::stall: return "Close other programs, or wait until the system is quiet.";
    case ProbeStop::refusal:
      return "This is the driver's limit. Closing other programs that use the device may raise it.";
    case ProbeStop::paging:
      return "The driver grants more, but it is slow: stay under this figure.";
    case ProbeStop::corruption:
      return "Do not trust this device's results. Update its driver, undo any overclocking, and "
             "run 'headroom selftest'.";
    case ProbeStop::driver_error:
    case ProbeStop::crash: break;
  }
  return report.committed_bytes == 0
             ? "Run 'headroom selftest' on this device, and check its driver."
             : "To verify a figure, run again with --max-gb a little under this one.";
}

std::optional<std::string> limit_setting(const ProbeReport& report) {
  const auto bytes = report.suggested_limit();
  return bytes ? std::optional(fmt::format("{}MiB", *bytes / mib)) : std::nullopt;
}

std::string committed(const ProbeReport& report) {
  const std::uint64_t bytes = report.committed_bytes;
  std::string text = fmt::format("{} ({} MiB), {:.1f}% of system RAM", format_bytes(bytes),
                                 bytes / mib, percent(bytes, report.ram_bytes));
  if (!report.device.unified) {
    text += fmt::format(", {:.1f}% of the card", percent(bytes, report.device.memory_bytes));
  }
  return text + (report.verified ? ", verified" : ", not verified");
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace

std::string probe_heading(const ProbeReport& report) {
  const DeviceInfo& device = report.device;
  return row("Device", fmt::format("{}, {}", device.name, device.model)) +
         row("Vendor", device.vendor) +
         row("Reported memory", format_bytes(device.memory_bytes) +
                                    (device.unified ? ", shared with the host" : " of its own")) +
         (report.free_bytes ? row("Reported free", format_bytes(*report.free_bytes)) : "") +
         row("Reported largest", format_bytes(device.max_buffer_bytes) + " in one allocation") +
         row("System RAM", format_bytes(report.ram_bytes)) +
         row("Ceiling", fmt::format("{}, set by {}", format_bytes(report.ceiling_bytes),
                                    report.ceiling_reason)) +
         '\n';
}

std::string probe_result(const ProbeReport& report, bool forced) {
  std::string text = row("Committed", committed(report));
  if (report.largest_buffer_bytes > 0) {
    text += row("Largest buffer", fmt::format("{}: {}", format_bytes(report.largest_buffer_bytes),
                                              report.largest_buffer_reason));
  }
  if (report.verified) {
    text += row("Read bandwidth",
                format_bytes(static_cast<std::uint64_t>(report.read_bytes_per_second)) + "/s");
  }
  text += row("Stopped because", report.stop_reason) + '\n';
  if (report.is_lower_bound()) text += "This figure is a lower bound. ";
  text += fmt::format("{}\n", advice(report, forced));
  if (const auto setting = limit_setting(report)) {
    text +=
        fmt::format("To keep programs within it:\n  export HEADROOM_MEMORY_LIMIT={}\n", *setting);
  }
  return text;
}

std::string probe_json(const ProbeReport& report, bool forced) {
  const DeviceInfo& device = report.device;
  const Json fields{{"device", device.name},
                    {"model", device.model},
                    {"vendor", device.vendor},
                    {"unified", device.unified},
                    {"reported_bytes", device.memory_bytes},
                    {"reported_free_bytes", or_null(report.free_bytes)},
                    {"reported_largest_buffer_bytes", device.max_buffer_bytes},
                    {"ram_bytes", report.ram_bytes},
                    {"ceiling_bytes", report.ceiling_bytes},
                    {"ceiling_reason", report.ceiling_reason},
                    {"committed_bytes", report.committed_bytes},
                    {"verified", report.verified},
                    {"lower_bound", report.is_lower_bound()},
                    {"largest_buffer_bytes", report.largest_buffer_bytes},
                    {"largest_buffer_reason", report.largest_buffer_reason},
                    {"read_bytes_per_second", report.read_bytes_per_second},
                    {"stopped_by", name(report.stopped_by)},
                    {"stop_reason", report.stop_reason},
                    {"advice", advice(report, forced)},
                    {"memory_limit", or_null(limit_setting(report))}};
  // A driver's strings need not be UTF-8.
  return fields.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace headroom::cli
