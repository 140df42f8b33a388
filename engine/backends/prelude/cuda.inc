// CUDA's dialect.
#define FUNCTION __device__ inline
#define MATH(name) ::name

