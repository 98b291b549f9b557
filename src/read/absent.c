/* Chunks that are not there, and messages about those that fail. */
#include "read/plan.h"

#include <inttypes.h>

static void add_number(slab_buf *out, int64_t number)
{
    char digits[20];
    size_t at = sizeof digits;
    do digits[--at] = (char)('0' + number % 10);
    while (number /= 10);
    slab_buf_add(out, digits + at, sizeof digits - at);
}

void slab_key_of(const slab_layout *layout, const int64_t *cell, slab_buf *out)
{
    bool prefixed = layout->keys == SLAB_KEYS_V3;
    if (prefixed || layout->rank == 0) slab_buf_text(out, prefixed ? "c" : "0");
    for (int axis = 0; axis < layout->rank; axis++) {
        if (prefixed || axis) slab_buf_text(out, layout->separator == '/' ? "/" : ".");
        add_number(out, cell[axis]);
    }
}

void slab_array_url(const slab_part *part, slab_buf *out)
{
    slab_buf_text(out, part->source->url);
    slab_buf_text(out, "/");
    slab_buf_text(out, part->map.path);
    if (part->map.path[0]) slab_buf_text(out, "/");
}

slab_status slab_blame(const slab_site *site, const slab_handle *handle, const int64_t *cell,
                       slab_status rc, slab_error *err)
{
    if (rc == SLAB_OK || rc == SLAB_ERR_CANCELLED) return rc;
    const slab_part *part = site->part;
    const char *object = handle && !handle->optional ? slab_object_url(handle->object) : NULL;
    slab_buf where = {0};
    if (cell) {
        slab_buf_text(&where, ", chunk ");
        slab_key_of(part->layout, cell, &where);
    }
    if (object && strcmp(object, part->source->url) != 0 && !strstr(err->message, object))
        slab_buf_printf(&where, " in %s", object);
    slab_error_prefix(err, "%s: array '%s'%s", part->source->url, site->order->var->name,
                      where.data ? where.data : "");
    slab_buf_release(&where);
    return rc;
}

slab_status slab_absence_allowed(const slab_site *site, slab_error *err)
{
    if (!site->reading->engine.missing_is_error || site->part->layout->keys == SLAB_KEYS_NONE)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_NOT_FOUND, "the chunk is missing, and missing=\"error\"");
}

static slab_status look_at(const slab_site *site, const char *url, const slab_version *expected,
                           slab_error *err)
{
    slab_object *object;
    slab_version version;
    SLAB_TRY(slab_object_open(&site->order->io, url, expected, &object, err));
    slab_status rc = slab_object_stat(object, &version, err);
    slab_object_close(object);
    return rc;
}

/* Zarr 2 stores once kept chunks in folders without saying so. Every chunk would seem absent. */
static slab_status check_not_nested(const slab_site *site, slab_buf *url, slab_error *err)
{
    const slab_layout *layout = site->part->layout;
    if (layout->keys != SLAB_KEYS_V2 || layout->separator != '.' || layout->rank < 2)
        return SLAB_OK;
    slab_listing listing = {0};
    slab_buf_truncate(url, 0);
    slab_array_url(site->part, url);
    slab_buf_text(url, "0");
    SLAB_TRY(slab_buf_status(url, err));
    slab_status rc = slab_store_list(&site->order->io, url->data, false, &listing, err);
    if (rc == SLAB_OK && listing.count)
        rc = slab_fail(
            err, SLAB_ERR_FORMAT,
            "its chunks are in folders, but its .zarray lacks \"dimension_separator\": \"/\"");
    slab_listing_release(&listing);
    return rc;
}

slab_status slab_source_witness(slab_site *site, slab_error *err)
{
    const slab_part *part = site->part;
    bool local = slab_url_is_local(part->source->url);
    /* Asking a server costs a round trip, so each read asks once. */
    if (!local && atomic_exchange(&site->witnessed, true)) return SLAB_OK;
    if (part->map.kind != SLAB_MAP_KEYS) {
        bool in_source = part->layout->keys == SLAB_KEYS_NONE && part->source->version;
        return in_source && local ? look_at(site, part->source->url, part->source->version, err)
                                  : SLAB_OK;
    }
    if (!part->map.witness) return SLAB_OK;
    slab_buf url = {0};
    slab_array_url(part, &url);
    slab_buf_text(&url, part->map.witness);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) rc = look_at(site, url.data, NULL, err);
    if (rc == SLAB_OK && local) rc = check_not_nested(site, &url, err);
    slab_buf_release(&url);
    if (rc == SLAB_ERR_NOT_FOUND)
        return slab_fail(err, rc,
                         "a chunk is missing and so is %s: the store is gone, or cannot be seen "
                         "from this machine",
                         part->map.witness);
    return rc;
}

slab_status slab_chunk_failed(const slab_chunk *chunk, slab_status rc, slab_error *err)
{
    slab_site *site = chunk->site;
    if (slab_handle_absent(chunk->place.handle, &rc, err)) {
        rc = slab_absence_allowed(site, err);
        if (rc == SLAB_OK) rc = slab_source_witness(site, err);
        if (rc == SLAB_OK && site->reading->purpose == SLAB_TO_READ)
            rc = slab_scatter_fill(&site->converter, &chunk->walk, site->part->layout->fill, err);
    }
    return slab_blame(site, chunk->place.handle, chunk->cell, rc, err);
}
