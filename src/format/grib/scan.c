/* Finding the messages of a file. Each says where the next begins, so from afar those that a
 * sidecar lists are read beforehand, side by side. The walk takes one only if it arrives there
 * itself. */
#include "base/mem.h"
#include "base/parallel.h"
#include "format/grib/filter.h"
#include "format/grib/grib.h"
#include "format/grib/message.h"
#include "format/grib/sidecar.h"
#include "format/signatures.h"

#include <inttypes.h>
#include <string.h>

#define LONGEST_SEARCH (1 * SLAB_MIB)
#define MAX_HINTS 100000

typedef struct hint {
    slab_grib_reader reader; /* has no fields unless there is a message */
    uint64_t end;
    bool after_end; /* of another message */
} hint;

typedef struct scan {
    slab_grib_reader reader;
    uint64_t *offsets;
    hint *hints;
    size_t hint_count;
    size_t next_hint;
} scan;

static const uint8_t *find_start(const uint8_t *bytes, size_t size)
{
    for (const uint8_t *at = bytes, *end = bytes + size;
         end - at >= 8 && (at = memmem(at, (size_t)(end - at) - 4, "GRIB", 4)); at++)
        if (slab_grib_starts(at)) return at;
    return NULL;
}

bool slab_grib_detect(const uint8_t *head, size_t size)
{
    return !slab_signature_is_archive(head, size) && find_start(head, SLAB_MIN(size, 4 * SLAB_KIB));
}

static slab_status read_hint(void *arg, size_t index, slab_error *err)
{
    scan *s = arg;
    hint *h = &s->hints[index];
    uint64_t at = s->offsets[index], before = SLAB_MIN(at, 4);
    const uint8_t *bytes;
    h->reader = (slab_grib_reader){.file = s->reader.file, .size = s->reader.size};
    slab_status rc = slab_grib_view(&h->reader, at - before, before + 8, &bytes, err);
    h->after_end = rc == SLAB_OK && memcmp(bytes, "7777", 4) == 0 && before == 4;
    if (rc == SLAB_OK && slab_grib_starts(bytes + before))
        rc = slab_grib_read_message(&h->reader, at, &h->end, err);
    slab_buf_release(&h->reader.window);
    if (rc != SLAB_OK) h->reader.count = 0;
    return rc == SLAB_ERR_FORMAT ? SLAB_OK : rc;
}

static slab_status read_hints(scan *s, const slab_format_request *request, slab_error *err)
{
    size_t count;
    SLAB_TRY(
        slab_grib_sidecar_offsets(&request->io, request->source->url, &s->offsets, &count, err));
    count = SLAB_MIN(count, MAX_HINTS);
    if (!(s->hints = slab_calloc(count, sizeof *s->hints))) return slab_fail_memory(err);
    s->hint_count = count;
    return slab_parallel_bounded(request->pool, count, slab_parallel_width(true), read_hint, s,
                                 err);
}

static hint *hint_at(scan *s, uint64_t at)
{
    while (s->next_hint < s->hint_count && s->offsets[s->next_hint] < at) s->next_hint++;
    return s->next_hint < s->hint_count && s->offsets[s->next_hint] == at &&
                   s->hints[s->next_hint].reader.count
               ? &s->hints[s->next_hint]
               : NULL;
}

/* Moves `*at` past bulletin headers and padding, to a message or the end of the file. */
static slab_status find_message(scan *s, uint64_t *at, slab_error *err)
{
    slab_grib_reader *r = &s->reader;
    for (size_t size = 256; !hint_at(s, *at) && *at < r->size;
         size = SLAB_MIN(4 * size, LONGEST_SEARCH)) {
        const uint8_t *bytes, *found;
        size_t some = SLAB_MIN(size, r->size - *at);
        SLAB_TRY(slab_grib_view(r, *at, some, &bytes, err));
        if ((found = find_start(bytes, some))) {
            *at += (uint64_t)(found - bytes);
            break;
        }
        /* A download that stopped within the first bytes of a message. */
        if (size == 256 && some < 8 && memcmp(bytes, "GRIB", SLAB_MIN(some, 4)) == 0) break;
        *at += *at + some == r->size ? some : some - 7;
        SLAB_TRY(slab_check_cancel(err));
    }
    return SLAB_OK;
}

static slab_status take_message(scan *s, uint64_t at, uint64_t *end, slab_error *err)
{
    slab_grib_reader *r = &s->reader;
    hint *h = hint_at(s, at);
    if (h) {
        SLAB_TRY(slab_grib_add_fields(r, h->reader.fields, h->reader.count, err));
        slab_arena_take(&r->arena, &h->reader.arena);
        *end = h->end;
    } else {
        SLAB_TRY(slab_grib_read_message(r, at, end, err));
    }
    if ((h = hint_at(s, *end)) && h->after_end) return SLAB_OK;
    const uint8_t *bytes;
    SLAB_TRY(slab_grib_view(r, *end - 4, 4, &bytes, err));
    return memcmp(bytes, "7777", 4) == 0
               ? SLAB_OK
               : slab_fail(err, SLAB_ERR_FORMAT, "it does not end where its length says");
}

static slab_status walk(scan *s, const slab_format_request *request, slab_error *err)
{
    slab_buf_add(&s->reader.window, request->head, request->head_size);
    SLAB_TRY(slab_buf_status(&s->reader.window, err));
    if (slab_url_is_slow(request->source->url) && request->head_size < s->reader.size)
        SLAB_TRY(read_hints(s, request, err));
    for (uint64_t at = 0, number = 1, end;; at = end, number++) {
        SLAB_TRY(find_message(s, &at, err));
        if (at >= s->reader.size) return SLAB_OK;
        slab_status rc = take_message(s, at, &end, err);
        if (rc == SLAB_ERR_FORMAT)
            slab_error_prefix(err, "GRIB message %" PRIu64 ", at byte %" PRIu64, number, at);
        SLAB_TRY(rc);
        SLAB_TRY(slab_check_cancel(err));
    }
}

static slab_status keep_fields(slab_grib_reader *r, const slab_format_request *request,
                               slab_error *err)
{
    slab_manifest *manifest = request->manifest;
    SLAB_TRY(slab_grib_filter(&request->options, r->fields, &r->count, err));
    slab_grib_file file = {
        request->source,
        r->count ? slab_arena_dup(&manifest->arena, r->fields, r->count * sizeof *r->fields) : NULL,
        r->count};
    slab_arena_take(&manifest->arena, &r->arena);
    manifest->pieces = slab_arena_dup(&manifest->arena, &file, sizeof file);
    return manifest->pieces && (file.fields || !file.count) ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_grib_open(const slab_format_request *request, slab_error *err)
{
    scan s = {.reader = {.file = request->file, .size = request->source->version->size}};
    slab_status rc = walk(&s, request, err);
    if (rc == SLAB_OK) rc = keep_fields(&s.reader, request, err);
    for (size_t i = 0; i < s.hint_count; i++) slab_grib_reader_release(&s.hints[i].reader);
    slab_grib_reader_release(&s.reader);
    slab_free(s.hints);
    slab_free(s.offsets);
    if (rc != SLAB_OK || request->options.pieces_only) return rc;
    return slab_grib_assemble(&request->io, &request->options, &request->manifest->pieces, 1,
                              request->manifest, err);
}
