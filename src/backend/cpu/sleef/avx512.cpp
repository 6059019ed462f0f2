#ifdef __x86_64__

#define SLEEF_WIDTH avx512
#define SLEEF_BYTES 64
#define SLEEF_F32(name, ulp) Sleef_finz_##name##f16_##ulp##avx512f
#define SLEEF_F64(name, ulp) Sleef_finz_##name##d8_##ulp##avx512f
#include "backend/cpu/sleef/width-inl.hpp"

#endif
