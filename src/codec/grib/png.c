/* PNG packing. A pixel is one big-endian integer, whatever its colour type. */
#include "base/checked.h"
#include "base/mem.h"
#include "codec/grib/packing.h"

#include <libdeflate.h>
#include <stdlib.h>

#define corrupt(err) slab_fail(err, SLAB_ERR_FORMAT, "the PNG data is corrupt")

typedef struct image {
    size_t width;
    size_t height;
    int bits;
    size_t row_size; /* without its filter's byte */
    slab_buf deflated;
} image;

static slab_status read_header(const uint8_t *header, size_t count, image *out, slab_error *err)
{
    static const int channels[] = {1, 0, 3, 1, 2, 0, 4, 0};
    out->width = slab_load_be(header, 4);
    out->height = slab_load_be(header + 4, 4);
    out->bits = header[8] * channels[header[9] & 7];
    out->row_size = (out->width * (size_t)out->bits + 7) / 8;
    if (out->width * out->height != count || !out->bits) return corrupt(err);
    return out->bits > 32 || header[12]
               ? slab_fail(err, SLAB_ERR_UNSUPPORTED,
                           "PNG that is interlaced or over 32 bits is not supported")
               : SLAB_OK;
}

static slab_status read_chunks(const slab_grib_packed *p, image *out, slab_error *err)
{
    slab_cursor in = slab_cursor_over(p->data, p->size);
    const uint8_t *signature = slab_cursor_take(&in, 8);
    if (!signature || memcmp(signature, "\x89PNG\r\n\x1A\n", 8) != 0) return corrupt(err);
    for (;;) {
        size_t size = slab_cursor_be(&in, 4);
        const uint8_t *chunk = slab_cursor_take(&in, size + 8);
        if (!chunk) return slab_grib_short(err);
        if (memcmp(chunk, "IEND", 4) == 0)
            return out->bits ? slab_buf_status(&out->deflated, err) : corrupt(err);
        if (memcmp(chunk, "IDAT", 4) == 0) slab_buf_add(&out->deflated, chunk + 4, size);
        if (memcmp(chunk, "IHDR", 4) != 0) continue;
        if (size != 13 || libdeflate_crc32(0, chunk, size + 4) != slab_load_be(chunk + 4 + size, 4))
            return corrupt(err);
        SLAB_TRY(read_header(chunk + 4, p->count, out, err));
    }
}

static int paeth(int left, int above, int corner)
{
    int from_left = abs(above - corner), from_above = abs(left - corner),
        from_corner = abs(left + above - 2 * corner);
    return from_left <= from_above && from_left <= from_corner ? left
           : from_above <= from_corner                         ? above
                                                               : corner;
}

static void unfilter(int filter, uint8_t *row, const uint8_t *above, size_t size, size_t pixel)
{
    for (size_t i = 0; filter && i < size; i++) {
        int left = i >= pixel ? row[i - pixel] : 0, up = above ? above[i] : 0;
        row[i] += filter == 1   ? left
                  : filter == 2 ? up
                  : filter == 3 ? (left + up) / 2
                                : paeth(left, up, above && i >= pixel ? above[i - pixel] : 0);
    }
}

static slab_status decode_rows(const slab_grib_packed *p, const image *png, uint8_t *rows,
                               float *out, slab_error *err)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater) return slab_fail_memory(err);
    size_t stride = png->row_size + 1;
    int outcome = libdeflate_zlib_decompress(inflater, png->deflated.data, png->deflated.size, rows,
                                             png->height * stride, NULL);
    libdeflate_free_decompressor(inflater);
    if (outcome != LIBDEFLATE_SUCCESS) return corrupt(err);
    slab_grib_packed row = *p;
    row.bits = png->bits;
    row.count = png->width;
    for (size_t y = 0; y < png->height; y++, rows += stride) {
        if (rows[0] > 4) return corrupt(err);
        unfilter(rows[0], rows + 1, y ? rows + 1 - stride : NULL, png->row_size,
                 ((size_t)png->bits + 7) / 8);
        row.data = rows + 1;
        row.size = (png->height - y) * stride - 1;
        SLAB_TRY(slab_grib_unpack_simple(&row, out + y * png->width, err));
    }
    return SLAB_OK;
}

slab_status slab_grib_unpack_png(const slab_grib_packed *p, float *out, slab_error *err)
{
    image png = {0};
    slab_status rc = read_chunks(p, &png, err);
    if (rc == SLAB_OK && !png.deflated.size) rc = corrupt(err);
    uint8_t *rows = rc == SLAB_OK ? slab_malloc(png.height * (png.row_size + 1)) : NULL;
    if (rc == SLAB_OK) rc = rows ? decode_rows(p, &png, rows, out, err) : slab_fail_memory(err);
    slab_free(rows);
    slab_buf_release(&png.deflated);
    return rc;
}
