#include "backend/cuda/launch.hpp"

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "backend/cuda/device.hpp"
#include "backend/cuda/memory.hpp"
#include "base/fail.hpp"
#include "codegen/emit.hpp"

namespace headroom::backend::cuda {
namespace {

class CudaProgram final : public Program {
 public:
  CudaProgram(const std::shared_ptr<const Context>& context, std::vector<std::byte> cubin,
              unsigned threads)
      : cubin_(std::move(cubin)), module_(context, cubin_.data()), threads_(threads) {
    context->call(context->api().find_function, &function_, module_.get(), codegen::entry_point);
  }

  [[nodiscard]] std::vector<std::byte> binary() const override { return cubin_; }
  [[nodiscard]] FunctionHandle function() const { return function_; }
  [[nodiscard]] unsigned threads() const { return threads_; }

 private:
  std::vector<std::byte> cubin_;  // A driver that loads lazily may come back to it.
  Module module_;
  unsigned threads_;
  FunctionHandle function_ = nullptr;
};

/// Calls `use` with a dispatch as the driver takes it. The driver copies what it needs.
template <class Use>
void as_kernel_node(const Card& card, const Dispatch& command, Use use) {
  const std::size_t count = command.buffers.size();
  if (count > max_buffers || !std::in_range<std::int32_t>(command.groups)) {
    fail("{}: cannot launch {} groups over {} buffers; the limits are {} and {}", card.name,
         command.groups, count, std::numeric_limits<std::int32_t>::max(), max_buffers);
  }
  std::array<Address, max_buffers> addresses;
  std::array<void*, max_buffers + 1> arguments;
  for (std::size_t i = 0; i < count; ++i) {
    addresses[i] = address_of(*command.buffers[i]);
    arguments[i] = &addresses[i];
  }
  // The driver only reads through these pointers.
  arguments[count] = const_cast<std::uint64_t*>(command.parameters.data());
  const auto& program = *static_cast<const CudaProgram*>(command.program);
  use(KernelNode{.function = program.function(),
                 .grid = {static_cast<unsigned>(command.groups), 1, 1},
                 .block = {program.threads(), 1, 1},
                 .arguments = arguments.data()});
}

/// A chain of kernel nodes. Updating one leaves the launches already queued as they were.
class CudaGraph final : public CommandBuffer {
 public:
  CudaGraph(const Stream& stream, std::span<const Dispatch> commands)
      : stream_(stream),
        context_(*stream.context()),
        commands_(commands),
        graph_(stream.context(), 0U) {
    const Context::Scope scope(context_);
    nodes_.reserve(commands.size());
    for (const Dispatch& command : commands) {
      as_kernel_node(context_.card(), command, [&](const KernelNode& kernel) { append(kernel); });
    }
    executable_.emplace(stream.context(), graph_.get(), 0ULL);
  }

  void update(std::span<const std::size_t> changed) override {
    if (changed.empty()) return;
    const Context::Scope scope(context_);
    for (const std::size_t index : changed) {
      as_kernel_node(context_.card(), commands_[index], [&](const KernelNode& kernel) {
        context_.card().call(context_.api().set_kernel_node, executable_->get(), nodes_[index],
                             &kernel);
      });
    }
  }

  void submit() override {
    context_.call(context_.api().launch_graph, executable_->get(), stream_.get());
  }

 private:
  void append(const KernelNode& kernel) {
    const Card& card = context_.card();
    const NodeHandle* last = nodes_.empty() ? nullptr : &nodes_.back();
    const bool overlaps = card.overlap && last != nullptr;
    const bool follows = last != nullptr && !overlaps;
    NodeHandle node = nullptr;
    card.call(context_.api().add_kernel_node, &node, graph_.get(), follows ? last : nullptr,
              std::size_t{follows ? 1U : 0U}, &kernel);
    const OverlapEdge edge;
    if (overlaps)
      card.call(card.overlap->add_edges, graph_.get(), last, &node, &edge, std::size_t{1});
    nodes_.push_back(node);
  }

  const Stream& stream_;
  const Context& context_;
  std::span<const Dispatch> commands_;
  Graph graph_;  // Its nodes name those of the executable.
  std::vector<NodeHandle> nodes_;
  std::optional<Executable> executable_;
};

}  // namespace

std::unique_ptr<Program> make_program(const std::shared_ptr<const Context>& context,
                                      std::vector<std::byte> cubin, unsigned threads) {
  return std::make_unique<CudaProgram>(context, std::move(cubin), threads);
}

void launch(const Stream& stream, std::span<const Dispatch> commands) {
  const Context& context = *stream.context();
  const Context::Scope scope(context);
  for (const Dispatch& command : commands) {
    if (command.groups == 0) continue;
    as_kernel_node(context.card(), command, [&](const KernelNode& kernel) {
      if (const std::optional<OverlapApi>& overlap = context.card().overlap) {
        OverlapAttribute attribute;
        const LaunchConfiguration how{kernel.grid, kernel.block, 0, stream.get(), &attribute, 1};
        return context.card().call(overlap->launch, &how, kernel.function, kernel.arguments,
                                   nullptr);
      }
      context.card().call(context.api().launch, kernel.function, kernel.grid[0], 1U, 1U,
                          kernel.block[0], 1U, 1U, 0U, stream.get(), kernel.arguments, nullptr);
    });
  }
}

std::unique_ptr<CommandBuffer> make_graph(const Stream& stream,
                                          std::span<const Dispatch> commands) {
  return std::make_unique<CudaGraph>(stream, commands);
}

}  // namespace headroom::backend::cuda
