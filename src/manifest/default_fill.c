#include "manifest/default_fill.h"

const void *slab_default_fill(slab_dtype type)
{
    static const int8_t i1 = -127;
    static const int16_t i2 = -32767;
    static const int32_t i4 = -2147483647;
    static const int64_t i8 = -9223372036854775806;
    static const uint8_t u1 = UINT8_MAX;
    static const uint16_t u2 = UINT16_MAX;
    static const uint32_t u4 = UINT32_MAX;
    static const uint64_t u8 = UINT64_MAX - 1;
    static const float f4 = 9.969209968386869e36F;
    static const double f8 = 9.969209968386869e36;
    static const void *const signed_fills[9] = {[1] = &i1, [2] = &i2, [4] = &i4, [8] = &i8};
    static const void *const unsigned_fills[9] = {[1] = &u1, [2] = &u2, [4] = &u4, [8] = &u8};
    static const void *const float_fills[9] = {[4] = &f4, [8] = &f8};
    if (type.size > 8) return NULL;
    switch (type.kind) {
    case SLAB_KIND_INT: return signed_fills[type.size];
    case SLAB_KIND_UINT: return unsigned_fills[type.size];
    case SLAB_KIND_FLOAT: return float_fills[type.size];
    default: return NULL;
    }
}
