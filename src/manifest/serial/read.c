#include "base/checked.h"
#include "manifest/part_grid.h"
#include "manifest/serial/serial.h"

/* The fewest bytes that each takes on the wire. */
#define LEAST_PART_BYTES 3
#define LEAST_VAR_BYTES 16
#define LEAST_GROUP_BYTES 4

/* An item of the pools of targets and blobs. */
typedef struct list {
    const void *items;
    size_t count;
} list;

static const struct {
    size_t size;
    size_t least_bytes;
} pooled[SLAB_POOL_KINDS] = {
    [SLAB_POOL_SOURCES] = {sizeof(slab_source), 3}, [SLAB_POOL_TARGETS] = {sizeof(list), 2},
    [SLAB_POOL_BLOBS] = {sizeof(list), 2},          [SLAB_POOL_LAYOUTS] = {sizeof(slab_layout), 6},
    [SLAB_POOL_UNPACKS] = {sizeof(slab_unpack), 6},
};

typedef struct reader {
    slab_wire *wire;
    struct {
        char *items;
        size_t count;
        size_t last;
    } pools[SLAB_POOL_KINDS];
} reader;

static const void *get_optional_reference(reader *r, slab_pool_kind kind)
{
    int64_t step = slab_get_signed(r->wire);
    size_t index = r->pools[kind].last + (size_t)(step - (step > 0));
    if (step == 0 || !slab_wire_require(r->wire, index < r->pools[kind].count)) return NULL;
    r->pools[kind].last = index;
    return r->pools[kind].items + index * pooled[kind].size;
}

static const void *get_reference(reader *r, slab_pool_kind kind)
{
    const void *item = get_optional_reference(r, kind);
    slab_wire_require(r->wire, item != NULL);
    return item;
}

static void get_source(slab_wire *wire, slab_source *source)
{
    source->url = slab_get_text(wire);
    const char *tag = slab_get_optional_text(wire);
    slab_version *version = tag ? slab_wire_alloc(wire, 1, sizeof *version) : NULL;
    if (!version || !slab_wire_require(wire, strlen(tag) < sizeof version->tag)) return;
    memcpy(version->tag, tag, strlen(tag) + 1);
    version->size = slab_get_number(wire, UINT64_MAX);
    source->version = version;
}

static void get_targets(reader *r, list *out)
{
    out->count = slab_get_count(r->wire, 1);
    slab_source *targets = slab_wire_alloc(r->wire, out->count, sizeof *targets);
    for (size_t i = 0; targets && i < out->count; i++) {
        const slab_source *source = get_reference(r, SLAB_POOL_SOURCES);
        if (source) targets[i] = *source;
    }
    out->items = targets;
    r->pools[SLAB_POOL_SOURCES].last = 0;
}

static void get_pool(reader *r, slab_pool_kind kind)
{
    slab_wire *wire = r->wire;
    size_t count = slab_get_count(wire, pooled[kind].least_bytes);
    char *items = slab_wire_alloc(wire, count, pooled[kind].size);
    for (size_t i = 0; items && i < count && !wire->in.failed; i++) {
        void *item = items + i * pooled[kind].size;
        list *bytes = item;
        switch (kind) {
        case SLAB_POOL_SOURCES: get_source(wire, item); break;
        case SLAB_POOL_TARGETS: get_targets(r, item); break;
        case SLAB_POOL_BLOBS: bytes->items = slab_get_bytes(wire, &bytes->count); break;
        case SLAB_POOL_LAYOUTS: slab_get_layout(wire, item); break;
        default: slab_get_unpack(wire, item);
        }
    }
    r->pools[kind].items = items;
    r->pools[kind].count = wire->in.failed ? 0 : count;
}

static void get_map(reader *r, slab_map *map)
{
    slab_wire *wire = r->wire;
    map->kind = (slab_map_kind)slab_get_number(wire, SLAB_MAP_ICECHUNK);
    if (map->kind == SLAB_MAP_TABLE || map->kind == SLAB_MAP_INDEXED) {
        const list *targets = get_optional_reference(r, SLAB_POOL_TARGETS);
        const list *blob = get_optional_reference(r, SLAB_POOL_BLOBS);
        map->targets = targets ? targets->items : NULL;
        map->target_count = targets ? targets->count : 0;
        map->blob = blob ? blob->items : NULL;
        map->blob_size = blob ? blob->count : 0;
    }
    switch (map->kind) {
    case SLAB_MAP_TABLE: {
        map->entry_count = slab_get_count(wire, SLAB_LEAST_ENTRY_BYTES);
        slab_entry *entries = slab_wire_alloc(wire, map->entry_count, sizeof *entries);
        slab_get_entries(wire, entries, map->entry_count);
        map->entries = entries;
        break;
    }
    case SLAB_MAP_KEYS:
        map->path = slab_get_text(wire);
        map->metadata_key = slab_get_optional_text(wire);
        map->index_source = get_optional_reference(r, SLAB_POOL_SOURCES);
        break;
    case SLAB_MAP_STRIDED:
        map->offset = slab_get_number(wire, UINT64_MAX);
        map->stride = slab_get_number(wire, UINT64_MAX);
        map->length = slab_get_number(wire, UINT64_MAX);
        break;
    case SLAB_MAP_INDEXED:
        map->index_source = get_reference(r, SLAB_POOL_SOURCES);
        map->loader_args = slab_get_bytes(wire, &map->loader_args_size);
        break;
    case SLAB_MAP_ICECHUNK:
    case SLAB_MAP_HDF5: map->loader_args = slab_get_bytes(wire, &map->loader_args_size); break;
    }
}

/* Shares the extent of the part `before`, unless that is NULL, where they are equal. */
static const int64_t *get_extent(slab_wire *wire, int rank, const slab_part *before)
{
    slab_cursor start = wire->in;
    bool same = before && before->layout->rank == rank;
    for (int axis = 0; same && axis < rank; axis++)
        same = (int64_t)slab_get_number(wire, INT64_MAX) == before->extent[axis];
    if (same) return before->extent;
    wire->in = start;
    return slab_get_shape(wire, rank);
}

/* `*next` is where the part starts along the row, and then where the next does. */
static void get_row_place(slab_wire *wire, const slab_var *var, slab_part *part, int64_t *next)
{
    int rank = var->rank, along = var->row_axis, added = rank - part->layout->rank;
    int64_t length = (int64_t)slab_get_number(wire, INT64_MAX - *next);
    int64_t skip = (int64_t)slab_get_number(wire, SLAB_MAX_BYTES);
    part->start = slab_part_at_zero;
    part->size = var->shape;
    if (!slab_wire_require(wire, added >= 0 && (rank ? along < rank : length == 1)) || !rank)
        return;
    if (*next != 0 || length != var->shape[along]) {
        int64_t *box = slab_wire_alloc(wire, 2 * (size_t)rank, sizeof *box);
        if (!box) return;
        part->start = box;
        part->size = memcpy(box + rank, var->shape, rank * sizeof *box);
        box[along] = *next;
        box[rank + along] = length;
    }
    *next += length;
    if (skip == 0 || along < added) return;
    slab_part_axis *axes = slab_wire_alloc(wire, part->layout->rank, sizeof *axes);
    for (int axis = added; axes && axis < rank; axis++)
        axes[axis - added] = (slab_part_axis){axis, axis == along ? skip : 0, 1, NULL};
    part->axes = axes;
}

static int64_t get_sum(slab_wire *wire, int64_t before)
{
    int64_t sum;
    return slab_wire_require(wire, slab_add(before, slab_get_signed(wire), &sum)) ? sum : 0;
}

static void get_part_axis(slab_wire *wire, const slab_var *var, const slab_part *part,
                          slab_part_axis *shown)
{
    shown->shown_as = (int)slab_get_number(wire, var->rank) - 1;
    shown->step = slab_get_signed(wire);
    if (shown->step != 0) {
        shown->origin = (int64_t)slab_get_number(wire, SLAB_MAX_BYTES);
        return;
    }
    size_t count = shown->shown_as < 0 ? SIZE_MAX : (size_t)part->size[shown->shown_as];
    if (!slab_wire_require(wire, count <= slab_cursor_left(&wire->in))) return;
    int64_t *at = slab_wire_alloc(wire, count, sizeof *at);
    for (size_t i = 0; at && i < count; i++) at[i] = get_sum(wire, i ? at[i - 1] : 0);
    shown->step = 1;
    shown->list = at;
}

static void get_grid_place(slab_wire *wire, const slab_var *var, slab_part *part)
{
    int64_t *box = slab_wire_alloc(wire, 2 * (size_t)var->rank, sizeof *box);
    if (!box) return;
    part->start = box;
    part->size = box + var->rank;
    for (int axis = 0; axis < var->rank; axis++) {
        box[axis] = get_sum(wire, part == var->parts ? 0 : part[-1].start[axis]);
        box[var->rank + axis] = (int64_t)slab_get_number(wire, INT64_MAX);
    }
    if (!slab_get_number(wire, 1)) return;
    slab_part_axis *axes = slab_wire_alloc(wire, part->layout->rank, sizeof *axes);
    for (int stored = 0; axes && stored < part->layout->rank; stored++)
        get_part_axis(wire, var, part, &axes[stored]);
    part->axes = axes;
}

/* `row_start` is NULL for a part of a grid. */
static void get_part(reader *r, const slab_var *var, slab_part *part, int64_t *row_start)
{
    slab_wire *wire = r->wire;
    part->source = get_reference(r, SLAB_POOL_SOURCES);
    part->layout = get_reference(r, SLAB_POOL_LAYOUTS);
    if (!part->layout) return;
    part->extent = get_extent(wire, part->layout->rank, part == var->parts ? NULL : part - 1);
    if (row_start)
        get_row_place(wire, var, part, row_start);
    else
        get_grid_place(wire, var, part);
    if (part->layout->unreadable) return;
    part->unpack = get_optional_reference(r, SLAB_POOL_UNPACKS);
    get_map(r, &part->map);
}

static void get_var(reader *r, slab_var *var)
{
    slab_wire *wire = r->wire;
    var->name = slab_get_text(wire);
    int rank = var->rank = (int)slab_get_number(wire, SLAB_MAX_RANK);
    var->shape = slab_get_shape(wire, rank);
    if (slab_get_number(wire, 1)) {
        const char **dims = (const char **)slab_wire_alloc(wire, rank, sizeof *dims);
        for (int axis = 0; dims && axis < rank; axis++) dims[axis] = slab_get_text(wire);
        var->dims = dims;
    }
    var->type = slab_get_type(wire);
    var->attrs = slab_get_attrs(wire);
    if (slab_get_number(wire, 1)) var->window = slab_get_shape(wire, 2 * (size_t)rank);
    for (int axis = 0; var->window && axis < rank && !wire->in.failed; axis++) {
        int64_t stop = var->window[rank + axis];
        slab_wire_require(wire, var->window[axis] <= stop && stop <= var->shape[axis]);
    }
    var->decode = get_optional_reference(r, SLAB_POOL_UNPACKS);
    var->undecodable = slab_get_optional_text(wire);
    int axis = (int)slab_get_number(wire, wire->version >= 2 ? SLAB_SERIAL_GRID : SLAB_MAX_RANK);
    bool row = axis != SLAB_SERIAL_GRID;
    int64_t start = row ? (int64_t)slab_get_number(wire, INT64_MAX) : 0;
    var->row_axis = row ? axis : 0;
    if (!row && !wire->in.failed) var->fill = slab_get_element(wire, var->type);
    var->part_count = slab_get_count(wire, LEAST_PART_BYTES);
    slab_part *parts = slab_wire_alloc(wire, var->part_count, sizeof *parts);
    var->parts = parts;
    for (size_t i = 0; parts && i < var->part_count && !wire->in.failed; i++)
        get_part(r, var, &parts[i], row ? &start : NULL);
}

static void get_group(slab_wire *wire, slab_group *group)
{
    group->name = slab_get_text(wire);
    group->attrs = slab_get_attrs(wire);
    group->dim_count = slab_get_count(wire, 4);
    slab_dim *dims = slab_wire_alloc(wire, group->dim_count, sizeof *dims);
    for (size_t i = 0; dims && i < group->dim_count; i++) {
        dims[i].name = slab_get_text(wire);
        dims[i].length = (int64_t)slab_get_number(wire, INT64_MAX);
        dims[i].unlimited = slab_get_number(wire, 1);
    }
    group->dims = dims;
}

static void get_notes(slab_wire *wire, slab_var *var)
{
    var->storage.convention = (slab_convention)slab_get_number(wire, SLAB_CONVENTION_ZARR3);
    var->storage.contiguous = slab_get_number(wire, 1);
    var->storage.declared = slab_get_optional_text(wire);
    if (var->type.kind == SLAB_KIND_OPAQUE) var->storage.fields = slab_get_optional_text(wire);
    for (size_t i = 0; i < var->part_count; i++) {
        slab_map *map = (slab_map *)&var->parts[i].map; /* get_var made it */
        if (map->kind != SLAB_MAP_KEYS) continue;
        map->metadata_hash = slab_cursor_le(&wire->in, 8);
        map->labels_hash = slab_cursor_le(&wire->in, 8);
    }
}

/* Version 1 tells no more than the format of the first source. */
static void infer_notes(const char *format, slab_var *var)
{
    static const char *const formats[] = {"netcdf3", "netcdf4", "zarr2", "zarr3"};
    var->storage.convention = SLAB_CONVENTION_ZARR2; /* as references have it */
    for (size_t i = 0; i < SLAB_COUNT(formats); i++)
        if (strcmp(format, formats[i]) == 0)
            var->storage.convention = (slab_convention)(SLAB_CONVENTION_NETCDF3 + i);
    const slab_part *part = var->parts;
    var->storage.contiguous = var->part_count && part->layout->chain.count == 0 &&
                              (part->map.kind == SLAB_MAP_STRIDED || var->rank == 0);
}

slab_status slab_manifest_decode(slab_wire *wire, slab_manifest *manifest, slab_sources_fn adjust,
                                 void *arg, slab_error *err)
{
    reader r = {.wire = wire};
    manifest->format = slab_get_text(wire);
    manifest->source = slab_get_text(wire);
    manifest->source_count = slab_get_number(wire, INT64_MAX);
    manifest->concat_dim = slab_get_optional_text(wire);
    for (int kind = 0; kind < SLAB_POOL_KINDS; kind++) {
        get_pool(&r, kind);
        SLAB_TRY(slab_wire_status(wire, err));
        if (kind == SLAB_POOL_SOURCES && adjust)
            SLAB_TRY(adjust(arg, (slab_source *)r.pools[kind].items, r.pools[kind].count, err));
    }
    for (size_t left = slab_get_count(wire, LEAST_GROUP_BYTES); left > 0; left--) {
        slab_group group = {0};
        get_group(wire, &group);
        SLAB_TRY(slab_wire_status(wire, err));
        SLAB_TRY(slab_manifest_add_group(manifest, &group, err));
    }
    for (size_t left = slab_get_count(wire, LEAST_VAR_BYTES); left > 0; left--) {
        slab_var var = {0};
        get_var(&r, &var);
        SLAB_TRY(slab_wire_status(wire, err));
        SLAB_TRY(slab_manifest_add_var(manifest, &var, err));
    }
    bool has_notes = wire->version > 1 && slab_cursor_left(&wire->in) > 0;
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_var *var = &manifest->vars[i];
        if (!has_notes)
            infer_notes(manifest->format, var);
        else
            get_notes(wire, var);
    }
    slab_wire_require(wire, slab_cursor_left(&wire->in) == 0);
    return slab_wire_status(wire, err);
}
