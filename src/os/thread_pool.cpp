#include "os/thread_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <exception>
#include <system_error>

namespace headroom::os {

int usable_processors() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

struct ThreadPool::Job {
  Tasks tasks;
  const Work& work;
  int participants = 0;
  std::exception_ptr failure = nullptr;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(std::int64_t count, const Work& work) {
  Job job{Tasks(count, size_ + 1), work};
  if (count <= 1 || size_ == 0) return work(job.tasks);

  std::unique_lock lock(mutex_);
  start_workers();
  open_.push_back(&job);
  for (auto helpers = std::min<std::int64_t>(count - 1, size_); helpers > 0; --helpers) {
    posted_.notify_one();
  }
  take_part(job, lock);
  left_.wait(lock, [&] { return job.participants == 0; });
  if (job.failure) std::rethrow_exception(job.failure);
}

void ThreadPool::start_workers() {
  try {
    while (std::ssize(workers_) < size_) workers_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    // A limit on threads or address space only costs speed: the caller does the work.
    return;
  }
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    posted_.wait(lock, [&] { return stopping_ || !open_.empty(); });
    if (stopping_) return;
    take_part(*open_.front(), lock);
  }
}

void ThreadPool::take_part(Job& job, std::unique_lock<std::mutex>& lock) {
  ++job.participants;
  lock.unlock();
  std::exception_ptr failure;
  try {
    job.work(job.tasks);
  } catch (...) {
    failure = std::current_exception();
    job.tasks.turns().abandon();
  }
  lock.lock();
  if (!job.failure) job.failure = failure;
  // Whoever returns first has found that no more help is needed.
  std::erase(open_, &job);
  if (--job.participants == 0) left_.notify_all();
}

}  // namespace headroom::os
