// Wine 8 lacks this library, from which programs in Rust, such as pydantic, take their random bytes.
#include <stddef.h>

__declspec(dllimport) unsigned char SystemFunction036(void* bytes, unsigned long count);  // RtlGenRandom

__declspec(dllexport) int ProcessPrng(void* bytes, size_t count) { return SystemFunction036(bytes, count); }
