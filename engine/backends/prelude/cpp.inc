// The host's dialect.
#define FUNCTION inline __attribute__((always_inline))
#define MATH(name) __builtin_##name

// glibc has vector forms of these, but declares them only under -ffast-math, which would change results.
#if defined(__x86_64__) && !defined(__clang__) && __has_include(<features.h>)
#include <features.h>
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 35
#define VECTOR_FORM(name) extern "C" float name(float) noexcept __attribute__((simd("notinbranch")));
VECTOR_FORM(expf)
VECTOR_FORM(logf)
VECTOR_FORM(sinf)
VECTOR_FORM(cosf)
VECTOR_FORM(tanhf)
VECTOR_FORM(erff)
#endif
#endif

