#include "base/checked.h"
#include "manifest/part_grid.h"
#include "manifest/serial/serial.h"

typedef struct pool {
    slab_buf items;
    uint64_t count;
    uint64_t last; /* the latest reference */
    slab_dict by_content;
    slab_dict by_address; /* spares encoding a shared item again for each part */
} pool;

typedef struct writer {
    pool pools[SLAB_POOL_KINDS];
    slab_buf body;
    bool out_of_memory;
    bool for_digest;
} writer;

/* What is pooled: one struct, or `count` targets or bytes. */
typedef struct item {
    const void *address;
    size_t count;
} item;

static void put_reference(writer *w, slab_buf *out, slab_pool_kind kind, const void *address,
                          size_t count);

static void put_version(const writer *w, slab_buf *out, const slab_version *version)
{
    if (!version) {
        slab_put_text(out, NULL);
        return;
    }
    slab_version stored = w->for_digest ? slab_version_portable(version) : *version;
    /* Where there is no validator, only a summary tells one content from another. */
    if (w->for_digest && (!*stored.tag || strcmp(stored.tag, SLAB_ANY_TAG) == 0))
        stored = slab_version_with_summary(&stored, slab_version_summary(version));
    slab_put_text(out, stored.tag);
    slab_put_number(out, stored.size);
}

static void put_item(writer *w, slab_buf *out, slab_pool_kind kind, item what)
{
    const slab_source *source = what.address;
    switch (kind) {
    case SLAB_POOL_SOURCES:
        slab_put_text(out, source->url);
        put_version(w, out, source->version);
        break;
    case SLAB_POOL_TARGETS: {
        /* Each list counts its references from zero, so that equal lists are equal bytes. */
        uint64_t *last = &w->pools[SLAB_POOL_SOURCES].last, outer = *last;
        *last = 0;
        slab_put_number(out, what.count);
        for (size_t i = 0; i < what.count; i++)
            put_reference(w, out, SLAB_POOL_SOURCES, &source[i], 1);
        *last = outer;
        break;
    }
    case SLAB_POOL_BLOBS: slab_put_bytes(out, what.address, what.count); break;
    case SLAB_POOL_LAYOUTS: slab_put_layout(out, what.address); break;
    default: slab_put_unpack(out, what.address);
    }
}

static uint64_t intern(writer *w, slab_pool_kind kind, item what)
{
    pool *p = &w->pools[kind];
    uint64_t index = 0;
    if (w->out_of_memory || slab_dict_get(&p->by_address, &what, sizeof what, &index)) return index;
    size_t start = p->items.size;
    put_item(w, &p->items, kind, what);
    if (p->items.failed) return 0;
    slab_hash hash = slab_hash_of(p->items.data + start, p->items.size - start);
    if (slab_dict_get(&p->by_content, &hash, sizeof hash, &index)) {
        slab_buf_truncate(&p->items, start);
    } else {
        index = p->count++;
        w->out_of_memory |=
            slab_dict_put(&p->by_content, &hash, sizeof hash, index, NULL) != SLAB_OK;
    }
    w->out_of_memory |= slab_dict_put(&p->by_address, &what, sizeof what, index, NULL) != SLAB_OK;
    return index;
}

/* Zero for none; otherwise the difference from the last, plus one unless it is negative. */
static void put_reference(writer *w, slab_buf *out, slab_pool_kind kind, const void *address,
                          size_t count)
{
    int64_t step = 0;
    if (address && count) {
        uint64_t index = intern(w, kind, (item){address, count});
        step = (int64_t)(index - w->pools[kind].last);
        step += step >= 0;
        w->pools[kind].last = index;
    }
    slab_put_signed(out, step);
}

static void put_map(writer *w, const slab_map *map)
{
    slab_buf *out = &w->body;
    slab_put_number(out, map->kind);
    if (map->kind == SLAB_MAP_TABLE || map->kind == SLAB_MAP_INDEXED) {
        put_reference(w, out, SLAB_POOL_TARGETS, map->targets, map->target_count);
        put_reference(w, out, SLAB_POOL_BLOBS, map->blob, map->blob_size);
    }
    switch (map->kind) {
    case SLAB_MAP_TABLE:
        slab_put_number(out, map->entry_count);
        slab_put_entries(out, map->entries, map->entry_count);
        break;
    case SLAB_MAP_KEYS:
        slab_put_text(out, map->path);
        slab_put_text(out, map->metadata_key);
        put_reference(w, out, SLAB_POOL_SOURCES, map->index_source, 1);
        break;
    case SLAB_MAP_STRIDED:
        slab_put_number(out, map->offset);
        slab_put_number(out, map->stride);
        slab_put_number(out, map->length);
        break;
    case SLAB_MAP_INDEXED:
        put_reference(w, out, SLAB_POOL_SOURCES, map->index_source, 1);
        slab_put_bytes(out, map->loader_args, map->loader_args_size);
        break;
    case SLAB_MAP_ICECHUNK:
    case SLAB_MAP_HDF5: slab_put_bytes(out, map->loader_args, map->loader_args_size); break;
    }
}

/* Whether the parts follow each other along `row_axis`, and show their arrays plainly otherwise. */
static bool is_row(const slab_var *var)
{
    int along = var->row_axis;
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        int added = var->rank - part->layout->rank;
        if (var->fill || added < 0) return false;
        for (int axis = 0; axis < var->rank; axis++) {
            bool placed = axis != along
                              ? part->start[axis] == 0 && part->size[axis] == var->shape[axis]
                              : part == var->parts ||
                                    part->start[axis] == part[-1].start[axis] + part[-1].size[axis];
            if (!placed || (axis < added && part->size[axis] > 1)) return false;
            if (axis < added) continue;
            slab_part_axis shown = slab_part_axis_of(var, part, axis - added);
            if (shown.shown_as != axis || shown.step != 1 || shown.list ||
                (axis != along && shown.origin != 0))
                return false;
        }
    }
    return true;
}

static void put_row_place(slab_buf *out, const slab_var *var, const slab_part *part)
{
    int stored = slab_part_stored_axis(var, part, var->row_axis);
    slab_put_number(out, var->rank ? part->size[var->row_axis] : 1);
    slab_put_number(out, stored < 0 ? 0 : slab_part_axis_of(var, part, stored).origin);
}

/* Starts and lists are differences, which repeat and so compress. */
static void put_grid_place(slab_buf *out, const slab_var *var, const slab_part *part)
{
    for (int axis = 0; axis < var->rank; axis++) {
        slab_put_signed(out, part->start[axis] - (part == var->parts ? 0 : part[-1].start[axis]));
        slab_put_number(out, part->size[axis]);
    }
    slab_put_number(out, part->axes != NULL);
    for (int stored = 0; part->axes && stored < part->layout->rank; stored++) {
        const slab_part_axis *shown = &part->axes[stored];
        slab_put_number(out, shown->shown_as + 1);
        slab_put_signed(out, shown->list ? 0 : shown->step);
        if (!shown->list) slab_put_number(out, shown->origin);
        for (int64_t i = 0; shown->list && i < part->size[shown->shown_as]; i++)
            slab_put_signed(out, shown->list[i] - (i ? shown->list[i - 1] : 0));
    }
}

static void put_part(writer *w, const slab_var *var, const slab_part *part, bool row)
{
    slab_buf *out = &w->body;
    const slab_layout *layout = part->layout;
    put_reference(w, out, SLAB_POOL_SOURCES, part->source, 1);
    put_reference(w, out, SLAB_POOL_LAYOUTS, layout, 1);
    slab_put_shape(out, part->extent ? part->extent : layout->cell, layout->rank);
    (row ? put_row_place : put_grid_place)(out, var, part);
    if (layout->unreadable) return;
    put_reference(w, out, SLAB_POOL_UNPACKS, part->unpack, 1);
    put_map(w, &part->map);
}

static void put_var(writer *w, const slab_var *var)
{
    slab_buf *out = &w->body;
    slab_put_text(out, var->name);
    slab_put_number(out, var->rank);
    slab_put_shape(out, var->shape, var->rank);
    slab_put_number(out, var->dims != NULL);
    for (int axis = 0; var->dims && axis < var->rank; axis++) slab_put_text(out, var->dims[axis]);
    slab_put_type(out, var->type);
    slab_put_attrs(out, var->attrs);
    slab_put_number(out, var->window != NULL);
    if (var->window) slab_put_shape(out, var->window, 2 * (size_t)var->rank);
    put_reference(w, out, SLAB_POOL_UNPACKS, var->decode, 1);
    slab_put_text(out, var->undecodable);
    bool row = is_row(var);
    slab_put_number(out, row ? var->row_axis : SLAB_SERIAL_GRID);
    if (row)
        slab_put_number(out, var->rank ? var->parts->start[var->row_axis] : 0);
    else
        slab_put_element(out, var->type, var->fill);
    slab_put_number(out, var->part_count);
    for (size_t i = 0; i < var->part_count; i++) put_part(w, var, &var->parts[i], row);
}

static void put_group(slab_buf *out, const slab_group *group)
{
    slab_put_text(out, group->name);
    slab_put_attrs(out, group->attrs);
    slab_put_number(out, group->dim_count);
    for (size_t i = 0; i < group->dim_count; i++) {
        slab_put_text(out, group->dims[i].name);
        slab_put_number(out, group->dims[i].length);
        slab_put_number(out, group->dims[i].unlimited);
    }
}

static void put_notes(slab_buf *out, const slab_var *var)
{
    slab_put_number(out, var->storage.convention);
    slab_put_number(out, var->storage.contiguous);
    slab_put_text(out, var->window ? NULL : var->storage.declared);
    if (var->type.kind == SLAB_KIND_OPAQUE) slab_put_text(out, var->storage.fields);
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        if (part->layout->unreadable || part->map.kind != SLAB_MAP_KEYS) continue;
        slab_buf_le(out, part->map.metadata_hash, 8);
        slab_buf_le(out, part->map.labels_hash, 8);
    }
}

static slab_status encode(const slab_manifest *manifest, bool for_digest, slab_buf *out,
                          slab_error *err)
{
    writer w = {.for_digest = for_digest};
    slab_put_number(&w.body, manifest->group_count);
    for (size_t i = 0; i < manifest->group_count; i++) put_group(&w.body, &manifest->groups[i]);
    slab_put_number(&w.body, manifest->var_count);
    for (size_t i = 0; i < manifest->var_count; i++) put_var(&w, &manifest->vars[i]);
    for (size_t i = 0; !for_digest && i < manifest->var_count; i++)
        put_notes(&w.body, &manifest->vars[i]);

    slab_put_text(out, manifest->format);
    slab_put_text(out, manifest->source);
    slab_put_number(out, manifest->source_count);
    slab_put_text(out, manifest->concat_dim);
    for (int kind = 0; kind < SLAB_POOL_KINDS; kind++) {
        pool *p = &w.pools[kind];
        slab_put_number(out, p->count);
        if (p->items.size) slab_buf_add(out, p->items.data, p->items.size);
        w.out_of_memory |= p->items.failed;
        slab_buf_release(&p->items);
        slab_dict_release(&p->by_content);
        slab_dict_release(&p->by_address);
    }
    if (w.body.size) slab_buf_add(out, w.body.data, w.body.size);
    w.out_of_memory |= w.body.failed;
    slab_buf_release(&w.body);
    return w.out_of_memory ? slab_fail_memory(err) : slab_buf_status(out, err);
}

slab_status slab_manifest_encode(const slab_manifest *manifest, slab_buf *out, slab_error *err)
{
    return encode(manifest, false, out, err);
}

slab_status slab_manifest_digest(const slab_manifest *manifest, slab_hash *out, slab_error *err)
{
    slab_buf bytes = {0};
    slab_status rc = encode(manifest, true, &bytes, err);
    if (rc == SLAB_OK) *out = slab_hash_of(bytes.data, bytes.size);
    slab_buf_release(&bytes);
    return rc;
}
