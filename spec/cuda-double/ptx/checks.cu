/* The kernels of ptx_spec.lua. */

#define KERNEL extern "C" __global__ void

constexpr unsigned WHOLE_WARP = ~0u;

KERNEL sum_block(int *sums, int has_barriers) {
  extern __shared__ int partial[];
  int i = threadIdx.x;
  partial[i] = i + blockIdx.x;
  for (int half = blockDim.x / 2; half; half /= 2) {
    if (has_barriers) __syncthreads();
    if (i < half) partial[i] += partial[i + half];
  }
  if (i == 0) sums[blockIdx.x] = partial[0];
}

KERNEL poll_block(int *answers) {
  if (threadIdx.x >= 90) return;
  answers[0] = __syncthreads_count(threadIdx.x % 2);
  answers[1] = __syncthreads_and(threadIdx.x < 89);
  answers[2] = __syncthreads_or(threadIdx.x == 89);
}

KERNEL read_fresh(unsigned *seen) {
  __shared__ unsigned shared[2];
  volatile unsigned local[8];
  local[threadIdx.x] = 1;
  seen[2 * blockIdx.x] = ((volatile unsigned *)shared)[1];
  seen[2 * blockIdx.x + 1] = local[threadIdx.x + 1];
  ((volatile unsigned *)shared)[1] = local[threadIdx.x + 1] = 1;
}

KERNEL exchange(int (*results)[32]) {
  int lane = threadIdx.x;
  results[0][lane] = __shfl_up_sync(WHOLE_WARP, lane, 3, 8);
  results[1][lane] = __shfl_down_sync(WHOLE_WARP, lane, 3, 16);
  results[2][lane] = __shfl_xor_sync(WHOLE_WARP, (double)lane, 1);
  results[3][lane] = __shfl_sync(0xFFu << (lane & ~7), lane, 9, 8);
  results[4][lane] = __ballot_sync(WHOLE_WARP, lane < 5);
  results[5][lane] = __popc(__match_any_sync(WHOLE_WARP, lane / 10));
#if __CUDA_ARCH__ >= 800
  results[6][lane] = __reduce_min_sync(WHOLE_WARP, lane - 7);
#endif
  results[7][lane] = __all_sync(WHOLE_WARP, lane) + 2 * __any_sync(WHOLE_WARP, lane);
}

KERNEL tally(int *totals, float *real_total) {
  __shared__ int in_block;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) in_block = 0;
  __syncthreads();
  atomicAdd(&in_block, i);
  atomicMin(&totals[1], 100 - i);
  atomicInc((unsigned *)&totals[2], 6);
  atomicOr(&totals[3], 1 << i % 5);
  atomicAdd(real_total, 0.25f);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&totals[0], in_block);
}

KERNEL take_turns(volatile int *turn, int *order) {
  int place = blockDim.x - 1 - threadIdx.x;
  while (*turn != place) {
  }
  order[place] = threadIdx.x;
  *turn = place + 1;
}

KERNEL note_order(unsigned *count, int *order) { order[atomicAdd(count, 1)] = blockIdx.x; }

KERNEL locate(int *places) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  places[i] = i;
}

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__constant__ int PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19};

__device__ __noinline__ int prime(int n) { return PRIMES[n]; }

__device__ int (*SEQUENCES[])(int) = {fibonacci, prime};

struct Indices {
  short values[16];
};

KERNEL diverge(int *results, const __grid_constant__ Indices indices) {
  results[threadIdx.x] = SEQUENCES[threadIdx.x % 2](indices.values[threadIdx.x]);
}

KERNEL divide_wide(int *is_right) {
  unsigned __int128 a = threadIdx.x * 0x9E3779B97F4A7C15ull + 1;
  a = a * a * 0xD1342543DE82EF95ull;
  volatile unsigned __int128 b = a * a >> threadIdx.x | 1;
  unsigned __int128 quotient = a / b, rest = a % b;
  is_right[threadIdx.x] = rest < b && quotient * b + rest == a;
}

template <class Real> __device__ void evaluate(Real (*results)[8], Real x) {
  Real values[] = {exp(-x),         log(x),  sin(x),  cos(x),
                   tan(x),          atan(x), sqrt(x), pow(x, Real(0.75)),
                   fmod(x, Real(7))};
  for (Real value : values) (*results++)[threadIdx.x] = value;
}

KERNEL maths(double (*doubles)[8], float (*floats)[8], const float *inputs) {
  evaluate<double>(doubles, inputs[threadIdx.x]);
  evaluate<float>(floats, inputs[threadIdx.x]);
}

KERNEL report(int value) {
  printf("%s %03d %.2f %lld%%\n", "got", value, value / 8.0, 1ll << 40);
  assert(value < 10);
}
