#include "format/grib/sidecar.h"

#include "base/checked.h"
#include "base/json_read.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SIDECAR (64 * SLAB_MIB)

static bool offset_in(const char *line, size_t size, uint64_t *out)
{
    slab_json_token object;
    if (*line == '{')
        return slab_json_token_parse(line, size, &object, NULL) == SLAB_OK &&
               slab_json_token_uint(slab_json_token_get(object, "_offset"), out);
    const char *number = line + strspn(line, "0123456789.");
    char *end;
    if (*number != ':') return false;
    *out = strtoull(number + 1, &end, 10);
    return *end == ':';
}

static int by_offset(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

slab_status slab_grib_sidecar_offsets(const slab_io *io, const char *url, uint64_t **offsets,
                                      size_t *count, slab_error *err)
{
    const char *dot = strrchr(strrchr(url, '/'), '.');
    char *names[] = {
        slab_sprintf("%s.idx", url),
        slab_sprintf("%.*s.index", (int)(dot ? (size_t)(dot - url) : strlen(url)), url)};
    slab_buf text = {0}, found = {0};
    slab_status rc = names[0] && names[1] ? SLAB_OK : slab_fail_memory(err);
    for (size_t i = 0; rc == SLAB_OK && i < 2 && !text.size; i++) {
        rc = slab_store_get(io, names[i], MAX_SIDECAR, &text, NULL, err);
        if (rc != SLAB_OK) slab_buf_truncate(&text, 0);
        if (rc != SLAB_ERR_MEMORY && rc != SLAB_ERR_CANCELLED) rc = SLAB_OK;
    }
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        uint64_t offset;
        size = strcspn(text.data + at, "\n");
        if (offset_in(text.data + at, size, &offset)) slab_buf_add(&found, &offset, sizeof offset);
    }
    uint64_t *all = *offsets = (uint64_t *)(void *)found.data;
    *count = 0;
    if (all) qsort(all, found.size / sizeof *all, sizeof *all, by_offset);
    for (size_t i = 0; all && i < found.size / sizeof *all; i++)
        if (!*count || all[i] != all[*count - 1]) all[(*count)++] = all[i];
    slab_buf_release(&text);
    slab_free(names[0]);
    slab_free(names[1]);
    return rc == SLAB_OK ? slab_buf_status(&found, err) : rc;
}
