#include "read/missing.h"

#include "base/checked.h"
#include "manifest/chunk_key.h"
#include "read/error_context.h"
#include "read/zarr_check.h"

/* Enough of a listing to get past an array's metadata. */
#define FIRST_NAMES 16

slab_status slab_missing_allowed(const slab_part_read *part_read, slab_error *err)
{
    if (!part_read->op->engine.missing_is_error || part_read->part->layout->keys == SLAB_KEYS_NONE)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_NOT_FOUND, "the chunk is missing, and missing=\"error\"");
}

static slab_status look_at(const slab_part_read *part_read, const char *url,
                           const slab_version *expected, slab_error *err)
{
    slab_object *object;
    slab_version version;
    SLAB_TRY(slab_object_open(&part_read->request->io, url, expected, &object, err));
    slab_status rc = slab_object_stat(object, &version, err);
    slab_object_close(object);
    return rc;
}

slab_status slab_missing_check_source(slab_part_read *part_read, slab_error *err)
{
    const slab_part *part = part_read->part;
    if (part->map.kind != SLAB_MAP_KEYS) {
        bool in_source = part->layout->keys == SLAB_KEYS_NONE && part->source->version;
        return in_source && !slab_url_is_slow(part->source->url)
                   ? look_at(part_read, part->source->url, part->source->version, err)
                   : SLAB_OK;
    }
    if (!part->map.metadata_key) return SLAB_OK;
    slab_buf url = {0};
    slab_chunk_key_prefix(part, &url);
    slab_buf_text(&url, part->map.metadata_key);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK)
        rc = slab_url_is_slow(url.data) ? slab_zarr_check_exists(part_read, err)
                                        : look_at(part_read, url.data, NULL, err);
    slab_buf_release(&url);
    if (rc == SLAB_ERR_NOT_FOUND)
        return slab_fail(err, rc,
                         "a chunk is missing and so is %s: the store is gone, or cannot be seen "
                         "from this machine",
                         part->map.metadata_key);
    return rc;
}

/* Zarr 2 stores once kept chunks in folders without saying so. Every chunk would seem absent. */
static bool may_be_nested(const slab_layout *layout)
{
    return layout->keys == SLAB_KEYS_V2 && layout->separator == '.' && layout->rank > 1;
}

static slab_status fail_nested(slab_error *err)
{
    return slab_fail(
        err, SLAB_ERR_FORMAT,
        "its chunks are in folders, but its .zarray lacks \"dimension_separator\": \"/\"");
}

slab_status slab_missing_check_not_nested(const slab_part_read *part_read, const int64_t *cell,
                                          slab_error *err)
{
    if (!may_be_nested(part_read->part->layout)) return SLAB_OK;
    slab_layout nested = *part_read->part->layout;
    nested.separator = '/';
    slab_buf url = {0};
    slab_chunk_key_prefix(part_read->part, &url);
    slab_chunk_key_append(&nested, cell, &url);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) rc = look_at(part_read, url.data, NULL, err);
    slab_buf_release(&url);
    if (rc == SLAB_OK) return fail_nested(err);
    /* Some servers refuse whatever they lack. */
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
}

typedef struct slab_missing_cell {
    slab_part_read *part_read;
    uint64_t number;
    struct slab_missing_cell *next;
} missing_cell;

static slab_status check_nested_key(void *arg, size_t index, slab_error *err)
{
    (void)index;
    const missing_cell *noted = arg;
    int64_t cell[SLAB_MAX_RANK];
    slab_chunk_key_cell(noted->part_read->part, noted->number, cell);
    return slab_read_add_context(noted->part_read, NULL, NULL,
                                 slab_missing_check_not_nested(noted->part_read, cell, err), err);
}

/* The start of a listing settles it. Without one, each absent chunk is tried. */
static slab_status confirm_flat(void *arg, size_t index, slab_error *err)
{
    (void)index;
    slab_part_read *part_read = arg;
    slab_listing listing = {0};
    slab_buf url = {0};
    slab_chunk_key_prefix(part_read->part, &url);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) {
        slab_buf_truncate(&url, url.size - 1);
        rc = slab_store_list_first(&part_read->request->io, url.data, FIRST_NAMES, &listing, err);
    }
    for (size_t i = 0; rc == SLAB_OK && i < listing.count; i++) {
        const char *name = listing.items[i].name;
        if (listing.items[i].is_folder && !name[strspn(name, "0123456789")]) rc = fail_nested(err);
    }
    slab_listing_release(&listing);
    slab_buf_release(&url);
    if (rc != SLAB_ERR_UNSUPPORTED && rc != SLAB_ERR_DENIED && rc != SLAB_ERR_STORE)
        return slab_read_add_context(part_read, NULL, NULL, rc, err);
    for (missing_cell *cell = part_read->missing.cells; cell; cell = cell->next)
        SLAB_TRY(slab_spawn(1, check_nested_key, cell, NULL, err));
    return SLAB_OK;
}

slab_status slab_missing_confirm(slab_part_read *part_read, slab_error *err)
{
    uint64_t absent = part_read->missing.absent;
    /* One chunk under a flat key answers for the rest. */
    if (absent >= part_read->missing.asked && may_be_nested(part_read->part->layout))
        SLAB_TRY(slab_spawn(1, confirm_flat, part_read, NULL, err));
    return absent > part_read->missing.first_confirmed ? slab_missing_check_source(part_read, err)
                                                       : SLAB_OK;
}

slab_status slab_missing_note(slab_part_read *part_read, const int64_t *cell, slab_error *err)
{
    SLAB_TRY(slab_missing_allowed(part_read, err));
    if (may_be_nested(part_read->part->layout)) {
        missing_cell *noted = slab_position_lists_alloc(&part_read->request->lists, sizeof *noted);
        if (!noted) return slab_fail_memory(err);
        *noted = (missing_cell){part_read, slab_chunk_key_number(part_read->part, cell), NULL};
        noted->next = atomic_exchange(&part_read->missing.cells, noted);
    }
    if (part_read->missing.absent++) return SLAB_OK;
    if (slab_url_is_slow(part_read->part->source->url)) {
        slab_read_confirm_later(part_read);
        if (part_read->metadata_asked) return SLAB_OK;
    }
    part_read->missing.first_confirmed = true;
    return slab_missing_check_source(part_read, err);
}
