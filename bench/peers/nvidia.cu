// The CUB and cuRAND peers. run.py compiles this for the GPU that it finds.

#include <cuda_runtime.h>
#include <curand.h>
#include <curand_kernel.h>

#include <cub/device/device_reduce.cuh>
#include <cuda/std/functional>
#include <iostream>
#include <memory>

#include "../job.hpp"

namespace {

using bench::Job;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void check(curandStatus_t status) {
  if (status != CURAND_STATUS_SUCCESS) {
    throw std::runtime_error("cuRAND status " + std::to_string(status));
  }
}

using Floats = std::unique_ptr<float, decltype(&cudaFree)>;

Floats allocate(std::size_t count) {
  float* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(float)));
  return {data, cudaFree};
}

Floats input(const Job& job, int index) {
  const std::vector<float> values = job.input(index);
  Floats x = allocate(job.size);
  check(cudaMemcpy(x.get(), values.data(), job.size * sizeof(float), cudaMemcpyHostToDevice));
  return x;
}

/// Times `launch`, and reports the `count` floats that it leaves in `result`.
template <class Launch>
void measure(const Job& job, const Floats& result, std::size_t count, Launch launch) {
  job.measure([&] {
    launch();
    check(cudaDeviceSynchronize());
  });
  check(cudaGetLastError());
  std::vector<float> values(count);
  check(cudaMemcpy(values.data(), result.get(), count * sizeof(float), cudaMemcpyDeviceToHost));
  std::vector<float> sample;
  for (std::size_t i = 0; i < count; i += job.stride) sample.push_back(values[i]);
  job.report(0, sample);
}

struct Exp {
  __host__ __device__ float operator()(float x) const { return expf(x); }
};

void sumexp(const Job& job) {
  const Floats x = input(job, 0);
  const Floats total = allocate(1);
  std::size_t bytes = 0;
  const auto reduce = [&](void* scratch) {
    check(cub::DeviceReduce::TransformReduce(scratch, bytes, x.get(), total.get(),
                                             static_cast<int>(job.size), cuda::std::plus<>{}, Exp{},
                                             0.0f));
  };
  reduce(nullptr);  // Only asks how much scratch it needs.
  const Floats scratch = allocate(bytes / sizeof(float) + 1);
  measure(job, total, 1, [&] { reduce(scratch.get()); });
}

void normal(const Job& job) {
  curandGenerator_t generator = nullptr;
  check(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  const std::unique_ptr<curandGenerator_st, decltype(&curandDestroyGenerator)> owner(
      generator, curandDestroyGenerator);
  const Floats z = allocate(job.size);
  measure(job, z, job.size,
          [&] { check(curandGenerateNormal(generator, z.get(), job.size, 0, 1)); });
}

__global__ void walk_kernel(const float* start, float* end, int n, unsigned long long seed) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  curandStatePhilox4_32_10_t state;
  curand_init(seed, i, 0, &state);
  float x = start[i];
  for (int step = 0; step < 256; step += 4) {
    const float4 z = curand_normal4(&state);
    x = 0.99f * x + z.x;
    x = 0.99f * x + z.y;
    x = 0.99f * x + z.z;
    x = 0.99f * x + z.w;
  }
  end[i] = x;
}

void walk(const Job& job) {
  const Floats start = input(job, 0);
  const Floats end = allocate(job.size);
  const int n = static_cast<int>(job.size);
  unsigned long long seed = 0;
  measure(job, end, n,
          [&] { walk_kernel<<<(n + 255) / 256, 256>>>(start.get(), end.get(), n, ++seed); });
}

__global__ void scale_kernel(const float* from, float* to, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = from[i] * 1.0001f;
}

void replay(const Job& job) {
  const Floats start = input(job, 0);
  const Floats z = allocate(job.size);
  const int n = static_cast<int>(job.size);
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int step = 0; step < 1000; ++step)
    scale_kernel<<<(n + 255) / 256, 256, 0, stream>>>(step == 0 ? start.get() : z.get(), z.get(),
                                                      n);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  measure(job, z, job.size, [&] { check(cudaGraphLaunch(executable, stream)); });
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Job job(std::span(argv, argc).subspan(1));
    if (job.workload == "sumexp") {
      sumexp(job);
    } else if (job.workload == "normal") {
      normal(job);
    } else if (job.workload == "walk") {
      walk(job);
    } else if (job.workload == "replay") {
      replay(job);
    } else {
      throw std::runtime_error("no workload " + job.workload);
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
