/* Sealing: the checks that let the reader trust a manifest, wherever it came from. */
#include "manifest/manifest.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/shard.h"
#include "manifest/packing.h"
#include "manifest/part_grid.h"

#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) return slab_fail(err, SLAB_ERR_FORMAT, __VA_ARGS__);                     \
    } while (0)

/* Whether the shape's bytes are in bounds even if every length of zero were one. */
static bool fits(const int64_t *shape, int rank, int64_t item_size)
{
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0 || !slab_mul(item_size, SLAB_MAX(shape[axis], 1), &item_size))
            return false;
    }
    return item_size <= SLAB_MAX_BYTES;
}

/* Also gives the largest cell length along the axis. */
static slab_status check_edges(const slab_layout *layout, int axis, int64_t *longest,
                               slab_error *err)
{
    int64_t inner = layout->shard_count ? layout->shards[0].inner[axis] : 1;
    REQUIRE(inner > 0, "an inner chunk has no elements");
    const slab_edges *edges = layout->edges ? &layout->edges[axis] : NULL;
    *longest = layout->cell[axis];
    REQUIRE(*longest % inner == 0, "the inner chunks do not divide the shard evenly");
    if (!edges || !edges->at) return SLAB_OK;
    REQUIRE(edges->count >= 0 && edges->at[0] == 0, "the chunk grid does not start at 0");
    for (int64_t i = 0; i < edges->count; i++) {
        REQUIRE(edges->at[i + 1] > edges->at[i], "a chunk of the grid has no elements");
        int64_t length = edges->at[i + 1] - edges->at[i];
        REQUIRE(length % inner == 0, "the inner chunks do not divide a shard evenly");
        *longest = SLAB_MAX(*longest, length);
    }
    return SLAB_OK;
}

static slab_status check_shards(const slab_layout *layout, slab_error *err)
{
    for (int level = 0; level < layout->shard_count; level++) {
        const slab_shard *shard = &layout->shards[level];
        REQUIRE(slab_shard_index_valid(&shard->index, layout->rank),
                "the codecs of the shard index are invalid");
        for (int axis = 0; level > 0 && axis < layout->rank; axis++)
            REQUIRE(shard->inner[axis] > 0 && shard[-1].inner[axis] % shard->inner[axis] == 0,
                    "the inner chunks do not divide the shard evenly");
    }
    return SLAB_OK;
}

static slab_status check_layout(const slab_layout *layout, slab_error *err)
{
    REQUIRE(slab_dtype_valid(layout->type), "the element type is invalid");
    for (int axis = 0; axis < layout->rank; axis++)
        REQUIRE(layout->cell[axis] > 0, "a chunk has no elements");
    if (layout->unreadable) return SLAB_OK;
    REQUIRE(layout->shard_count >= 0 && layout->shard_count <= SLAB_MAX_SHARD_DEPTH,
            "shards are nested more than %d deep", SLAB_MAX_SHARD_DEPTH);
    int64_t largest[SLAB_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        SLAB_TRY(check_edges(layout, axis, &largest[axis], err));
    REQUIRE(fits(largest, layout->rank, layout->type.size), "a chunk is larger than 2^60 bytes");
    REQUIRE(slab_order_valid(layout->order, layout->rank), "the axis order is not a permutation");
    REQUIRE(slab_chain_valid(layout->chain), "the codecs are invalid");
    REQUIRE(slab_dtype_is_variable(layout->type) == (layout->strings != SLAB_STRINGS_NONE) &&
                (unsigned)layout->strings <= SLAB_STRINGS_JSON,
            "the element type and its codec do not match");
    REQUIRE(layout->strings != SLAB_STRINGS_HEAP ||
                (layout->heap_id_size >= 10 && layout->heap_id_size <= 16),
            "the size of a heap id is invalid");
    return check_shards(layout, err);
}

static bool is_time(slab_dtype type)
{
    return type.kind == SLAB_KIND_DATETIME || type.kind == SLAB_KIND_TIMEDELTA;
}

static bool unpack_valid(const slab_unpack *unpack, slab_dtype from)
{
    slab_dtype to = unpack->type;
    bool real = to.kind == SLAB_KIND_FLOAT || to.kind == SLAB_KIND_COMPLEX;
    if (!slab_dtype_valid(to) || !slab_castable(to, from)) return false;
    if (unpack->view != SLAB_KIND_NONE &&
        !(slab_dtype_is_integer(from) &&
          (unpack->view == SLAB_KIND_INT || unpack->view == SLAB_KIND_UINT)))
        return false;
    if (unpack->mask_count < 0 || unpack->mask_count > SLAB_MAX_MASKS) return false;
    if ((unpack->mask_count || unpack->scaled || unpack->shifted) && !real) return false;
    return !unpack->rebased || (to.size == 8 && (slab_dtype_is_integer(to) || is_time(to)));
}

static slab_status check_table(const slab_map *map, slab_error *err)
{
    for (size_t i = 0; i < map->entry_count; i++) {
        const slab_entry *entry = &map->entries[i];
        REQUIRE(i == 0 || entry->cell > entry[-1].cell, "the chunk table is out of order");
        REQUIRE(slab_entry_valid(map, entry), "a chunk's address is invalid");
    }
    return SLAB_OK;
}

bool slab_entry_valid(const slab_map *map, const slab_entry *entry)
{
    if (entry->target == SLAB_IN_BLOB)
        return entry->offset <= map->blob_size && entry->length <= map->blob_size - entry->offset;
    if (map->target_count && entry->target >= map->target_count) return false;
    if (entry->length == SLAB_WHOLE_OBJECT) return true;
    return entry->offset <= INT64_MAX && entry->length <= INT64_MAX - entry->offset;
}

static slab_status check_map(const slab_part *part, slab_error *err)
{
    const slab_map *map = &part->map;
    const slab_layout *layout = part->layout;
    uint64_t cells = 1, end;
    for (int axis = 0; axis < layout->rank; axis++) {
        const slab_edges *edges = layout->edges ? &layout->edges[axis] : NULL;
        REQUIRE(!edges || !edges->at || edges->at[edges->count] >= part->extent[axis],
                "the chunk grid does not cover the array");
        cells *= (uint64_t)slab_layout_cells(layout, axis, part->extent[axis]);
    }
    switch (map->kind) {
    case SLAB_MAP_TABLE: return check_table(map, err);
    case SLAB_MAP_KEYS:
        REQUIRE(map->path && (layout->keys == SLAB_KEYS_V2 || layout->keys == SLAB_KEYS_V3) &&
                    (layout->separator == '.' || layout->separator == '/'),
                "the chunk key encoding is invalid");
        return SLAB_OK;
    case SLAB_MAP_STRIDED:
        REQUIRE(slab_mul(cells ? cells - 1 : 0, map->stride, &end) &&
                    slab_add(end, map->offset, &end) && slab_add(end, map->length, &end) &&
                    end <= INT64_MAX,
                "the data lies past the largest possible file");
        return SLAB_OK;
    case SLAB_MAP_INDEXED:
        REQUIRE(map->index_source, "the chunk table has no home");
        return SLAB_OK;
    case SLAB_MAP_ICECHUNK:
    case SLAB_MAP_HDF5: return SLAB_OK;
    }
    return slab_fail(err, SLAB_ERR_FORMAT, "the kind of chunk map is unknown");
}

static bool positions_valid(const slab_var *var, const slab_part_axis *shown, int64_t count)
{
    for (int64_t i = 0; shown->list && i < count; i++) {
        int64_t least = var->fill ? SLAB_NO_POSITION : 0;
        if (shown->list[i] < least || shown->list[i] > SLAB_MAX_BYTES) return false;
    }
    int64_t last;
    return shown->origin >= 0 && shown->origin <= SLAB_MAX_BYTES && shown->step != 0 &&
           shown->step >= -SLAB_MAX_BYTES && shown->step <= SLAB_MAX_BYTES &&
           slab_mul(SLAB_MAX(count - 1, 0), shown->step, &last) &&
           slab_add(last, shown->origin, &last) && last >= 0 && last <= 2 * SLAB_MAX_BYTES;
}

static slab_status check_place(const slab_var *var, const slab_part *part, slab_error *err)
{
    for (int axis = 0; axis < var->rank; axis++)
        REQUIRE(part->start[axis] >= 0 && part->size[axis] >= 0 &&
                    part->size[axis] <= var->shape[axis] - part->start[axis],
                "a part lies outside it");
    int rank = part->layout->rank, hidden = 0;
    REQUIRE(rank >= 0 && rank <= (part->axes ? SLAB_MAX_RANK : var->rank),
            "a part has too many dimensions");
    uint64_t seen = 0;
    for (int stored = 0; part->axes && stored < rank; stored++) {
        const slab_part_axis *shown = &part->axes[stored];
        int axis = shown->shown_as;
        REQUIRE(axis < 0 ? axis == -1 && !shown->list : axis < var->rank && !(seen >> axis & 1),
                "a part's axes do not match its own");
        REQUIRE(positions_valid(var, shown, axis < 0 ? 1 : part->size[axis]),
                "a part starts outside its source");
        hidden += axis < 0;
        if (axis >= 0) seen |= (uint64_t)1 << axis;
    }
    REQUIRE(var->rank + hidden <= SLAB_MAX_RANK, "a part has too many dimensions");
    return SLAB_OK;
}

static slab_status check_part(const slab_var *var, const slab_part *part, slab_error *err)
{
    const slab_layout *layout = part->layout;
    REQUIRE(part->source && part->source->url && layout, "a part has no source");
    SLAB_TRY(check_place(var, part, err));
    if (part == var->parts || layout != part[-1].layout) SLAB_TRY(check_layout(layout, err));
    if (layout->unreadable) return SLAB_OK;
    REQUIRE(fits(part->extent, layout->rank, 1), "the array is larger than 2^60 bytes");
    REQUIRE(!part->unpack || unpack_valid(part->unpack, layout->type), "the packing is invalid");
    REQUIRE(slab_castable(var->type, part->unpack ? part->unpack->type : layout->type),
            "a part's type does not convert to the array's");
    return check_map(part, err);
}

static slab_status check_var(const slab_var *var, slab_error *err)
{
    REQUIRE(var->rank >= 0 && var->rank <= SLAB_MAX_RANK, "it has more than %d dimensions",
            SLAB_MAX_RANK);
    REQUIRE(slab_dtype_valid(var->type), "the element type is invalid");
    REQUIRE(fits(var->shape, var->rank, var->type.size),
            "its shape is negative or larger than 2^60 bytes");
    REQUIRE(var->row_axis >= 0 && var->row_axis < SLAB_MAX(var->rank, 1) && var->part_count > 0,
            "it has no parts");
    REQUIRE(!var->decode || unpack_valid(var->decode, var->type), "the packing is invalid");
    for (size_t i = 0; i < var->part_count; i++) SLAB_TRY(check_part(var, &var->parts[i], err));
    return SLAB_OK;
}

/* Attributes that make no sense spoil decoding alone: the stored values can still be read. */
static slab_status derive_decoding(slab_manifest *manifest, slab_var *var, slab_error *err)
{
    if (var->decode || var->undecodable) return SLAB_OK;
    slab_unpack unpack;
    slab_error problem;
    bool needed = false;
    slab_status rc = slab_packing_of(var->type, var->attrs, &unpack, &needed, &problem);
    if (rc == SLAB_OK && !needed) return SLAB_OK;
    if (rc == SLAB_ERR_MEMORY) return slab_error_copy(err, &problem);
    if (rc != SLAB_OK)
        var->undecodable = slab_arena_strdup(&manifest->arena, problem.message);
    else if (!unpack_valid(&unpack, var->type))
        var->undecodable = "its packing attributes do not apply to its type";
    else
        var->decode = slab_arena_dup(&manifest->arena, &unpack, sizeof unpack);
    return var->decode || var->undecodable ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_manifest_seal(slab_manifest *manifest, slab_error *err)
{
    if (manifest->group_count == 0 || manifest->groups[0].name[0] != '\0') {
        slab_group root = {.name = ""};
        SLAB_TRY(slab_manifest_add_group(manifest, &root, err));
        memmove(manifest->groups + 1, manifest->groups, (manifest->group_count - 1) * sizeof root);
        manifest->groups[0] = root;
    }
    int64_t slots_left = SLAB_MAX_SLOTS;
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_var *var = &manifest->vars[i];
        slab_status rc = check_var(var, err);
        if (rc == SLAB_OK) rc = slab_var_make_grid(var, &manifest->arena, &slots_left, err);
        if (rc == SLAB_OK) rc = derive_decoding(manifest, var, err);
        if (rc != SLAB_OK) {
            slab_error_prefix(err, "array '%s'", var->name);
            return rc;
        }
    }
    return SLAB_OK;
}
