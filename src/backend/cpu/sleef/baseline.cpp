#define SLEEF_WIDTH baseline
#define SLEEF_BYTES 16
#ifdef __x86_64__
#define SLEEF_F32(name, ulp) Sleef_cinz_##name##f4_##ulp##sse2
#define SLEEF_F64(name, ulp) Sleef_cinz_##name##d2_##ulp##sse2
#elif defined(__aarch64__)
#define SLEEF_F32(name, ulp) Sleef_finz_##name##f4_##ulp##advsimd
#define SLEEF_F64(name, ulp) Sleef_finz_##name##d2_##ulp##advsimd
#else
#define SLEEF_F32(name, ulp) Sleef_##name##f4_##ulp
#define SLEEF_F64(name, ulp) Sleef_##name##d2_##ulp
#endif
#include "backend/cpu/sleef/width-inl.hpp"
