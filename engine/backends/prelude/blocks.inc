// What the threads of a block do together. Every thread must call these, and a block is whole warps.
constexpr int kWarp = 32;
constexpr int kMaxThreads = 128;

// A kernel's arguments: its buffers' addresses, then the values of its symbols.
template <int count> struct Words { i64 word[count]; };

template <class State> FUNCTION State shuffle_down(State state, int distance) {
  union { State state; u64 word[(sizeof(State) + 7) / 8]; } both = {state};
  for (u64& word : both.word) word = __shfl_down_sync(0xffffffffu, word, distance);
  return both.state;
}

// Thread 0 gets the merge of all the states.
template <class R> FUNCTION typename R::State reduce_block(typename R::State state) {
  __shared__ typename R::State of_warp[kMaxThreads / kWarp];
  for (int distance = kWarp / 2; distance > 0; distance /= 2) state = R::merge(state, shuffle_down(state, distance));
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = state;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (u32 warp = 1; warp < blockDim.x / kWarp; ++warp) state = R::merge(state, of_warp[warp]);
  }
  __syncthreads();  // the next call writes `of_warp` again
  return state;
}

// Each thread gets the merge of `carry` and the states up to its own. `carry` moves past the whole block.
template <class R> FUNCTION typename R::State scan_block(typename R::State state, typename R::State& carry) {
  __shared__ typename R::State of_thread[kMaxThreads];
  for (u32 distance = 1; distance < blockDim.x; distance *= 2) {
    of_thread[threadIdx.x] = state;
    __syncthreads();
    if (threadIdx.x >= distance) state = R::merge(of_thread[threadIdx.x - distance], state);
    __syncthreads();
  }
  state = R::merge(carry, state);
  of_thread[threadIdx.x] = state;
  __syncthreads();
  carry = of_thread[blockDim.x - 1];
  __syncthreads();
  return state;
}

