#ifdef __x86_64__

#define SLEEF_WIDTH avx2
#define SLEEF_BYTES 32
#define SLEEF_F32(name, ulp) Sleef_finz_##name##f8_##ulp##avx2
#define SLEEF_F64(name, ulp) Sleef_finz_##name##d4_##ulp##avx2
#include "backend/cpu/sleef/width-inl.hpp"

#endif
