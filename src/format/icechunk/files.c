/* The names and the framing of a repository's files. */
#include "format/icechunk/icechunk.h"

#include "base/checked.h"

#include <string.h>
#include <zstd.h>

#define MAGIC                                                                                      \
    "ICE\xF0\x9F\xA7\x8A"                                                                          \
    "CHUNK"
enum { VERSION_AT = 36, TYPE_AT, COMPRESSION_AT, HEADER_SIZE };
/* No FlatBuffer of metadata shrinks as much as this, though a run of zeros does. */
#define MOST_EXPANSION 2000

void slab_icechunk_put_id(slab_buf *out, const uint8_t *id)
{
    char *text = slab_buf_extend(out, 20);
    for (int bit = 0; text && bit < 100; bit += 5) {
        int at = bit / 8, pair = id[at] << 8 | (at + 1 < SLAB_ICECHUNK_ID ? id[at + 1] : 0);
        *text++ = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"[pair >> (11 - bit % 8) & 31];
    }
}

static slab_status decompress(ZSTD_DCtx *zstd, ZSTD_inBuffer in, slab_buf *out, slab_error *err)
{
    size_t limit = SLAB_MIN(SLAB_MAX_METADATA, 16 * SLAB_MIB + MOST_EXPANSION * in.size);
    for (size_t left = 1; left || in.pos < in.size;) {
        size_t done = out->size;
        ZSTD_outBuffer room = {slab_buf_extend(out, SLAB_MIB / 4), SLAB_MIB / 4, 0};
        if (!room.dst) return slab_fail_memory(err);
        left = ZSTD_decompressStream(zstd, &room, &in);
        slab_buf_truncate(out, done + room.pos);
        if (ZSTD_isError(left) || (left && !room.pos && in.pos == in.size))
            return slab_fail(err, SLAB_ERR_FORMAT, "it is truncated or corrupt");
        if (out->size > limit)
            return slab_fail(err, SLAB_ERR_FORMAT, "it expands past the limit of %zu bytes", limit);
    }
    return SLAB_OK;
}

static slab_status unwrap(const slab_buf *file, slab_icechunk_file_type type, slab_buf *out,
                          slab_error *err)
{
    const uint8_t *head = (const uint8_t *)file->data;
    if (file->size < HEADER_SIZE || memcmp(head, MAGIC, sizeof MAGIC - 1) != 0 ||
        head[TYPE_AT] != type)
        return slab_fail(err, SLAB_ERR_FORMAT, "it is not the Icechunk file that belongs there");
    if (head[VERSION_AT] > 2 || head[COMPRESSION_AT] > 1)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "Icechunk version %d with compression %d is not supported",
                         head[VERSION_AT], head[COMPRESSION_AT]);
    ZSTD_inBuffer in = {head + HEADER_SIZE, file->size - HEADER_SIZE, 0};
    if (!head[COMPRESSION_AT]) {
        slab_buf_add(out, in.src, in.size);
        return slab_buf_status(out, err);
    }
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    slab_status rc = zstd ? decompress(zstd, in, out, err) : slab_fail_memory(err);
    ZSTD_freeDCtx(zstd);
    return rc;
}

slab_status slab_icechunk_fetch(const slab_io *io, const char *repository, const char *folder,
                                const uint8_t *id, slab_icechunk_file_type type, slab_buf *out,
                                slab_error *err)
{
    slab_buf url = {0}, file = {0};
    slab_buf_printf(&url, "%s/%s", repository, folder);
    if (id) slab_icechunk_put_id(&url, id);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) rc = slab_store_get(io, url.data, SLAB_MAX_METADATA, &file, NULL, err);
    if (rc == SLAB_OK && (rc = unwrap(&file, type, out, err)) != SLAB_OK)
        slab_error_prefix(err, "%s", url.data);
    slab_buf_release(&url);
    slab_buf_release(&file);
    return rc;
}
