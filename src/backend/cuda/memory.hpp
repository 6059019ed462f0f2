#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "backend/backend.hpp"
#include "backend/cuda/driver.hpp"

// A card's buffers, and copies to and from them.
namespace headroom::backend::cuda {

std::unique_ptr<Buffer> make_buffer(std::shared_ptr<const Context> context, std::size_t bytes);
Address address_of(const Buffer& buffer);

/// These wait for the stream.
void upload(const Stream& stream, Buffer& to, std::size_t offset, std::span<const std::byte> bytes);
void download(const Stream& stream, Buffer& from, std::size_t offset, std::span<std::byte> bytes);

/// Null if the driver refuses, which costs only speed.
std::unique_ptr<Pin> try_to_pin(std::shared_ptr<const Context> context, std::span<std::byte> pages);

std::unique_ptr<Channel> make_channel(const std::shared_ptr<const Context>& context);

}  // namespace headroom::backend::cuda
