#include "probe/remote_subject.hpp"

#include <array>
#include <cstdlib>
#include <exception>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "os/child.hpp"
#include "probe/device_subject.hpp"

// Both ends are in one file, so that a program that links the parent's links the child's too.
namespace headroom::probing {
namespace {

/// Cut short if it must be.
class Text {
 public:
  Text(std::string_view text = {}) { text.copy(characters_.data(), characters_.size() - 1); }

  [[nodiscard]] std::string get() const { return characters_.data(); }

 private:
  std::array<char, 1024> characters_{};
};

enum class Verb : std::uint8_t { open, push, pop, fill, check };

struct Request {
  Verb verb{};
  Range range = {};
  Text device = {};
};

struct Reply {
  enum class Outcome : std::uint8_t { done, failed, halted };

  Outcome outcome = Outcome::done;
  /// What went wrong, or what sets `address_space`.
  Text text = {};
  ProbeStop cause = {};
  Reading reading = {};
  std::optional<std::uint64_t> free_bytes = {};
  std::optional<std::uint64_t> address_space = {};
  bool uses_host_pages = false;
};

Reply carry_out(const Request& request, std::unique_ptr<Subject>& subject) {
  switch (request.verb) {
    case Verb::push: subject->push(request.range.size()); return {};
    case Verb::pop: subject->pop(); return {};
    case Verb::fill: return {.reading = subject->fill(request.range)};
    case Verb::check: return {.reading = subject->check(request.range)};
    case Verb::open: break;
  }
  subject = make_device_subject(request.device.get());
  const Facts facts = subject->open();
  Reply reply{.free_bytes = facts.free_bytes, .uses_host_pages = facts.uses_host_pages};
  if (facts.address_space) {
    reply.address_space = facts.address_space->bytes;
    reply.text = Text(facts.address_space->reason);
  }
  return reply;
}

/// Runs in every program that can probe, ahead of its static initialisers, and returns at once
/// unless this is the child. Nothing that it calls may rely on such an initialiser.
[[gnu::constructor(101)]] void serve_if_child() {
  const std::optional<os::Channel> parent = os::channel_to_parent();
  if (!parent) return;
  std::unique_ptr<Subject> subject;
  Reply reply;  // The first is a greeting.
  for (Request request; parent->send(std::as_bytes(std::span(&reply, 1))) &&
                        parent->receive(std::as_writable_bytes(std::span(&request, 1)));) {
    try {
      reply = carry_out(request, subject);
    } catch (const Halt& halt) {
      reply = {Reply::Outcome::halted, Text(halt.what()), halt.cause};
    } catch (const std::exception& error) {
      reply = {Reply::Outcome::failed, Text(error.what())};
    }
  }
  std::_Exit(EXIT_SUCCESS);
}

class RemoteSubject final : public Subject {
 public:
  RemoteSubject(std::string name, std::function<bool()> should_stop)
      : name_(std::move(name)), should_stop_(std::move(should_stop)) {}

  Facts open() override {
    if (!receive()) fail("probe: the measuring process {} as it started", child_.end());
    const Reply reply = ask({.verb = Verb::open, .device = Text(name_)});
    Facts facts{reply.free_bytes, reply.uses_host_pages, {}};
    if (reply.address_space) facts.address_space = {*reply.address_space, reply.text.get()};
    return facts;
  }

  void push(std::uint64_t bytes) override { ask({Verb::push, {0, bytes}}); }
  void pop() override { ask({Verb::pop}); }
  Reading fill(Range range) override { return ask({Verb::fill, range}).reading; }
  Reading check(Range range) override { return ask({Verb::check, range}).reading; }

 private:
  void stop_if_asked() const {
    if (should_stop_ && should_stop_()) throw Halt(ProbeStop::interrupt, "it was interrupted");
  }

  std::optional<Reply> receive() {
    Reply reply;
    const auto bytes = std::as_writable_bytes(std::span(&reply, 1));
    if (!child_.receive(bytes, [this] { stop_if_asked(); })) return std::nullopt;
    return reply;
  }

  Reply ask(const Request& request) {
    stop_if_asked();
    const bool is_sent = child_.channel().send(std::as_bytes(std::span(&request, 1)));
    const std::optional<Reply> reply = is_sent ? receive() : std::nullopt;
    if (!reply) throw Halt(ProbeStop::crash, "the measuring process " + child_.end());
    if (reply->outcome == Reply::Outcome::halted) throw Halt(reply->cause, reply->text.get());
    if (reply->outcome == Reply::Outcome::failed) throw Refusal(reply->text.get());
    return *reply;
  }

  std::string name_;
  std::function<bool()> should_stop_;
  os::Child child_;
};

}  // namespace

std::unique_ptr<Subject> make_remote_subject(std::string name, std::function<bool()> should_stop) {
  return std::make_unique<RemoteSubject>(std::move(name), std::move(should_stop));
}

}  // namespace headroom::probing
