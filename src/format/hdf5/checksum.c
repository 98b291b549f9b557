/* Signatures and checksums of metadata. The checksum is Bob Jenkins' lookup3 with a seed of 0. */
#include "format/hdf5/file.h"

static inline uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static inline void mix(uint32_t *x, uint32_t y, uint32_t *z, int bits)
{
    *x = (*x - *z) ^ rotate(*z, bits);
    *z += y;
}

static inline void finish(uint32_t *x, uint32_t y, int bits)
{
    *x = (*x ^ y) - rotate(y, bits);
}

static uint32_t lookup3(const uint8_t *data, size_t size)
{
    uint32_t a = 0xdeadbeef + (uint32_t)size, b = a, c = a;
    if (size == 0) return c;
    for (; size > 12; size -= 12, data += 12) {
        a += (uint32_t)slab_load_le(data, 4);
        b += (uint32_t)slab_load_le(data + 4, 4);
        c += (uint32_t)slab_load_le(data + 8, 4);
        mix(&a, b, &c, 4);
        mix(&b, c, &a, 6);
        mix(&c, a, &b, 8);
        mix(&a, b, &c, 16);
        mix(&b, c, &a, 19);
        mix(&c, a, &b, 4);
    }
    uint32_t last[3] = {0};
    memcpy(last, data, size);
    a += last[0];
    b += last[1];
    c += last[2];
    finish(&c, b, 14);
    finish(&a, c, 11);
    finish(&b, a, 25);
    finish(&c, b, 16);
    finish(&a, c, 4);
    finish(&b, a, 14);
    finish(&c, b, 24);
    return c;
}

slab_status slab_h5_checksum(h5_file *file, const uint8_t *data, size_t size, uint32_t stored,
                             const char *what, uint64_t address)
{
    bool matches = lookup3(data, size) == stored;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    /* A fuzzer cannot forge checksums, and would never reach the code behind them. */
    matches |= stored != 0;
#endif
    return matches ? SLAB_OK : h5_damaged(file, what, address, "fails its checksum");
}

slab_status slab_h5_signature(h5_file *file, slab_cursor *bytes, const char *signature,
                              const char *what, uint64_t address)
{
    const uint8_t *found = slab_cursor_take(bytes, 4);
    if (found && memcmp(found, signature, 4) == 0) return SLAB_OK;
    return h5_damaged(file, what, address, "lacks its signature");
}

slab_status slab_h5_verify(h5_file *file, slab_cursor *bytes, const char *signature,
                           const char *what, uint64_t address)
{
    const uint8_t *start = bytes->at;
    if (signature) SLAB_TRY(slab_h5_signature(file, bytes, signature, what, address));
    if (bytes->failed || slab_cursor_left(bytes) < H5_CHECKSUM_SIZE) {
        return h5_damaged(file, what, address, "is too short");
    }
    bytes->end -= H5_CHECKSUM_SIZE;
    uint32_t stored = (uint32_t)slab_load_le(bytes->end, H5_CHECKSUM_SIZE);
    return slab_h5_checksum(file, start, (size_t)(bytes->end - start), stored, what, address);
}

slab_status slab_h5_read_verified(h5_file *file, uint64_t address, uint64_t size,
                                  const char *signature, const char *what, slab_cursor *out)
{
    SLAB_TRY(slab_h5_read(file, address, size, what, out));
    return slab_h5_verify(file, out, signature, what, address);
}
