#include "rechunk/target/journal.h"

#include <string.h>

#define HEADER_MAGIC "HSRECHNK"
#define LOG_MAGIC "HSRECLOG"

static void begin(slab_buf *out, const char *magic, uint64_t version)
{
    slab_buf_truncate(out, 0);
    slab_buf_text(out, magic);
    slab_buf_le(out, version, 8);
}

static void seal(slab_buf *out)
{
    slab_buf_le(out, slab_hash_of(out->data, out->size).low, 8);
}

/* Gives what lies between the version and the checksum. */
static slab_status unseal(const void *data, size_t size, const char *magic, uint64_t latest,
                          slab_cursor *body, slab_error *err)
{
    const uint8_t *bytes = data;
    if (size < 24 || memcmp(bytes, magic, 8) != 0 ||
        slab_hash_of(bytes, size - 8).low != slab_load_le(bytes + size - 8, 8))
        return slab_fail(err, SLAB_ERR_FORMAT, "its journal is damaged");
    if (slab_load_le(bytes + 8, 8) > latest)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "its journal is from a later hyperslab");
    *body = slab_cursor_over(bytes + 16, size - 24);
    return SLAB_OK;
}

void slab_journal_header_encode(const slab_journal_header *header, slab_buf *out)
{
    const slab_hash hashes[] = {header->request, header->sources, header->plan};
    begin(out, HEADER_MAGIC, SLAB_JOURNAL_VERSION);
    slab_buf_le(out, header->phase, 8);
    slab_buf_add(out, hashes, sizeof hashes);
    slab_buf_le(out, header->run, 8);
    slab_buf_le(out, header->memory, 8);
    slab_buf_le(out, header->threads, 4);
    slab_buf_le(out, header->workers, 4);
    if (slab_cursor_left(&header->body))
        slab_buf_add(out, header->body.at, slab_cursor_left(&header->body));
    seal(out);
}

static slab_hash take_hash(slab_cursor *body)
{
    uint64_t low = slab_cursor_le(body, 8);
    return (slab_hash){low, slab_cursor_le(body, 8)};
}

slab_status slab_journal_header_decode(const void *data, size_t size, slab_journal_header *out,
                                       slab_error *err)
{
    slab_cursor body;
    SLAB_TRY(unseal(data, size, HEADER_MAGIC, SLAB_JOURNAL_VERSION, &body, err));
    uint64_t phase = slab_cursor_le(&body, 8);
    out->request = take_hash(&body);
    out->sources = take_hash(&body);
    out->plan = take_hash(&body);
    out->run = slab_cursor_le(&body, 8);
    out->memory = slab_cursor_le(&body, 8);
    out->threads = (uint32_t)slab_cursor_le(&body, 4);
    out->workers = (uint32_t)slab_cursor_le(&body, 4);
    out->version = slab_load_le((const uint8_t *)data + 8, 8);
    out->body = body;
    if (body.failed || phase < SLAB_PHASE_CLEARING || phase > SLAB_PHASE_MOVING ||
        out->memory > INT64_MAX || out->threads < 1 || out->threads > SLAB_MAX_WORKERS ||
        out->workers > SLAB_MAX_WORKERS)
        return slab_fail(err, SLAB_ERR_FORMAT, "its journal is damaged");
    out->phase = (slab_journal_phase)phase;
    return SLAB_OK;
}

void slab_journal_log_encode(uint64_t run, const slab_journal_entry *records, size_t count,
                             slab_buf *out)
{
    begin(out, LOG_MAGIC, SLAB_JOURNAL_LOG_VERSION);
    slab_buf_le(out, run, 8);
    slab_buf_add(out, records, count * sizeof *records);
    seal(out);
}

slab_cursor slab_journal_log_decode(const void *data, size_t size, uint64_t run)
{
    slab_cursor body;
    if (unseal(data, size, LOG_MAGIC, SLAB_JOURNAL_LOG_VERSION, &body, NULL) != SLAB_OK ||
        slab_cursor_le(&body, 8) != run || body.failed ||
        slab_cursor_left(&body) % sizeof(slab_journal_entry))
        return slab_cursor_over(NULL, 0);
    return body;
}
