#include "codec/lz.h"

#include "base/checked.h"
#include "codec/codec.h"

/* Short runs are copied as this many bytes where there is room, which needs no call or loop. */
#define OVERCOPY 32

/* Failures of either kind set the input's flag. */
typedef struct expansion {
    slab_cursor in;
    uint8_t *out;
    size_t size;
    size_t capacity;
    bool full;
} expansion;

static inline bool more(const expansion *e)
{
    return !e->in.failed && e->in.at < e->in.end;
}

static inline bool has_space(expansion *e, size_t length)
{
    if (!e->in.failed && length > e->capacity - e->size) e->full = e->in.failed = true;
    return !e->in.failed;
}

static inline void copy_literal(expansion *e, size_t length)
{
    size_t left = slab_cursor_left(&e->in);
    const uint8_t *from = slab_cursor_take(&e->in, length);
    if (!from || !has_space(e, length)) return;
    if (length <= OVERCOPY && left >= OVERCOPY && e->capacity - e->size >= OVERCOPY)
        memcpy(e->out + e->size, from, OVERCOPY);
    else
        memcpy(e->out + e->size, from, length);
    e->size += length;
}

static inline void copy_match(expansion *e, size_t distance, size_t length)
{
    if (distance == 0 || distance > e->size) e->in.failed = true;
    if (!has_space(e, length)) return;
    uint8_t *to = e->out + e->size;
    const uint8_t *from = to - distance;
    if (length <= OVERCOPY && distance >= OVERCOPY && e->capacity - e->size >= OVERCOPY) {
        memcpy(to, from, OVERCOPY);
    } else {
        /* An overlapping match repeats a pattern, of which each copy doubles what there is. */
        for (size_t done = 0, step; done < length; done += step) {
            step = SLAB_MIN(length - done, distance + done);
            memcpy(to + done, from, step);
        }
    }
    e->size += length;
}

static slab_status decode_lzf(const slab_codec *codec, const slab_codec_output *output,
                              slab_decoded *view, slab_error *err)
{
    (void)codec;
    expansion e = {slab_cursor_over(view->data, view->size), output->data, 0, output->capacity,
                   false};
    while (more(&e)) {
        size_t token = slab_cursor_le(&e.in, 1), length = token >> 5;
        if (length == 0) {
            copy_literal(&e, token + 1);
            continue;
        }
        if (length == 7) length += slab_cursor_le(&e.in, 1);
        copy_match(&e, ((token & 31) << 8 | slab_cursor_le(&e.in, 1)) + 1, length + 2);
    }
    if (e.full) return SLAB_CODEC_TOO_LONG;
    if (e.in.failed) return slab_codec_corrupt(err, "corrupt or truncated data");
    *view = (slab_decoded){output->data, e.size, 1};
    return SLAB_OK;
}

const slab_codec_ops slab_codec_lzf = {
    .name = "lzf",
    .hdf5_filter = 32000,
    .decode = decode_lzf,
};

/* LZF with longer lengths and distances. */
bool slab_lz_expand_blosclz(const uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    const size_t far = 8191;
    expansion e = {slab_cursor_over(in, in_size), out, 0, size, false};
    /* The first token is always a literal's; its top bits mark the compression level. */
    copy_literal(&e, (slab_cursor_le(&e.in, 1) & 31) + 1);
    while (more(&e)) {
        size_t token = slab_cursor_le(&e.in, 1), length = token >> 5;
        if (length == 0) {
            copy_literal(&e, token + 1);
            continue;
        }
        for (size_t part = length == 7 ? 255 : 0; part == 255; length += part)
            part = slab_cursor_le(&e.in, 1);
        size_t distance = (token & 31) << 8 | slab_cursor_le(&e.in, 1);
        if (distance == far) distance += slab_cursor_be(&e.in, 2);
        copy_match(&e, distance + 1, length + 2);
    }
    return !e.in.failed && e.size == size;
}

bool slab_lz_expand_snappy(const uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    expansion e = {slab_cursor_over(in, in_size), out, 0, size, false};
    uint64_t declared = 0;
    for (uint64_t shift = 0, byte = 128; byte >= 128 && shift < 35; shift += 7) {
        byte = slab_cursor_le(&e.in, 1);
        declared |= (byte & 127) << shift;
    }
    while (more(&e)) {
        size_t token = slab_cursor_le(&e.in, 1), upper = token >> 2;
        switch (token & 3) {
        case 0:
            copy_literal(&e, (upper < 60 ? upper : slab_cursor_le(&e.in, (int)upper - 59)) + 1);
            break;
        case 1: copy_match(&e, upper >> 3 << 8 | slab_cursor_le(&e.in, 1), (upper & 7) + 4); break;
        case 2: copy_match(&e, slab_cursor_le(&e.in, 2), upper + 1); break;
        default: copy_match(&e, slab_cursor_le(&e.in, 4), upper + 1);
        }
    }
    return !e.in.failed && e.size == size && declared == size;
}
