#include "read/missing.h"

#include "base/checked.h"
#include "manifest/chunk_key.h"
#include "read/error_context.h"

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
        return in_source && slab_url_is_local(part->source->url)
                   ? look_at(part_read, part->source->url, part->source->version, err)
                   : SLAB_OK;
    }
    if (!part->map.metadata_key) return SLAB_OK;
    slab_buf url = {0};
    slab_chunk_key_prefix(part, &url);
    slab_buf_text(&url, part->map.metadata_key);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) rc = look_at(part_read, url.data, NULL, err);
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

/* Keeps the first few absent cells, and then each later one by an even chance. */
static void sample_cell(slab_part_read *part_read, const int64_t *cell, uint64_t before)
{
    const slab_part *part = part_read->part;
    uint64_t number = 0, slot = before;
    for (int axis = 0; axis < part->layout->rank; axis++)
        number = number * (uint64_t)slab_layout_cells(part->layout, axis, part->extent[axis]) +
                 (uint64_t)cell[axis];
    if (slot >= SLAB_COUNT(part_read->missing.sample))
        slot = slab_hash_of(&number, sizeof number).low % (before + 1);
    if (slot < SLAB_COUNT(part_read->missing.sample)) part_read->missing.sample[slot] = number;
}

static slab_status check_sampled_cell(void *arg, size_t slot, slab_error *err)
{
    const slab_part_read *part_read = arg;
    const slab_part *part = part_read->part;
    int64_t cell[SLAB_MAX_RANK];
    uint64_t number = part_read->missing.sample[slot];
    for (int axis = part->layout->rank - 1; axis >= 0; axis--) {
        uint64_t cells = (uint64_t)slab_layout_cells(part->layout, axis, part->extent[axis]);
        cell[axis] = (int64_t)(number % cells);
        number /= cells;
    }
    return slab_read_add_context(part_read, NULL, NULL,
                                 slab_missing_check_not_nested(part_read, cell, err), err);
}

/* The start of a listing settles it. Without one, some of the absent chunks are tried. */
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
    uint64_t absent = part_read->missing.absent;
    return slab_spawn(SLAB_MIN(absent, SLAB_COUNT(part_read->missing.sample)), check_sampled_cell,
                      part_read, NULL, err);
}

static slab_status confirm_there(void *arg, size_t index, slab_error *err)
{
    (void)index;
    return slab_read_add_context(arg, NULL, NULL, slab_missing_check_source(arg, err), err);
}

slab_status slab_missing_confirm(slab_read_op *op, slab_error *err)
{
    for (slab_part_read *part_read = atomic_exchange(&op->unconfirmed, NULL); part_read;
         part_read = part_read->missing.next) {
        uint64_t absent = part_read->missing.absent;
        if (absent > 1) SLAB_TRY(slab_spawn(1, confirm_there, part_read, NULL, err));
        /* One chunk under a flat key answers for the rest. */
        if (absent >= part_read->missing.asked && may_be_nested(part_read->part->layout))
            SLAB_TRY(slab_spawn(1, confirm_flat, part_read, NULL, err));
    }
    return SLAB_OK;
}

slab_status slab_missing_note(slab_part_read *part_read, const int64_t *cell, slab_error *err)
{
    SLAB_TRY(slab_missing_allowed(part_read, err));
    uint64_t before = part_read->missing.absent++;
    sample_cell(part_read, cell, before);
    if (before) return SLAB_OK;
    if (part_read->op->purpose == SLAB_READ_VALUES)
        part_read->missing.next = atomic_exchange(&part_read->op->unconfirmed, part_read);
    return slab_missing_check_source(part_read, err);
}
