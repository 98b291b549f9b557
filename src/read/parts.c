#include "read/parts.h"

#include "base/mem.h"
#include "manifest/part_grid.h"
#include "read/error_context.h"
#include "read/locate.h"
#include "read/tiling.h"
#include "read/zarr_check.h"

/* The slots of the variable's grid that one request touches. */
typedef struct partition {
    slab_request_state *request;
    slab_part_read *part_reads; /* in the request's arena, since they outlive this */
    slab_tiling tiling;
    int axis; /* that has the most slots */
    /* For each slot, or NULL: the slots of one stored array are a list, which the first reads. */
    struct slot_link {
        size_t next; /* 0 for none */
        bool follows;
    } *links;
} partition;

static slab_span part_span(const void *arg, int axis, int64_t position)
{
    return slab_var_span_at(arg, axis, position);
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return a == b || !size || memcmp(a, b, size) == 0;
}

static bool same_array(const slab_part *a, const slab_part *b)
{
    const slab_map *x = &a->map, *y = &b->map;
    return a->source == b->source && a->layout == b->layout && a->unpack == b->unpack &&
           same_bytes(a->extent, b->extent, (size_t)a->layout->rank * sizeof *a->extent) &&
           x->kind == y->kind && (x->kind != SLAB_MAP_KEYS || strcmp(x->path, y->path) == 0) &&
           x->offset == y->offset && x->stride == y->stride && x->length == y->length &&
           x->index_source == y->index_source && x->entry_count == y->entry_count &&
           x->target_count == y->target_count && x->blob_size == y->blob_size &&
           x->loader_args_size == y->loader_args_size &&
           same_bytes(x->loader_args, y->loader_args, x->loader_args_size) &&
           same_bytes(x->entries, y->entries, x->entry_count * sizeof *x->entries) &&
           same_bytes(x->targets, y->targets, x->target_count * sizeof *x->targets) &&
           same_bytes(x->blob, y->blob, x->blob_size);
}

/* Finds each slot's part, and links it to the last slot of the same array. */
static slab_status link_slots(partition *self, slab_dict *last_of_source, slab_error *err)
{
    const slab_tiling *tiling = &self->tiling;
    self->links = slab_calloc(tiling->count, sizeof *self->links);
    if (!self->links) return slab_fail_memory(err);
    for (int axis = 0; axis < tiling->selected.rank; axis++)
        if (tiling->along[axis].count > tiling->along[self->axis].count) self->axis = axis;
    for (size_t slot = 0; slot < tiling->count; slot++) {
        slab_box_selection box;
        slab_tiling_get(tiling, slot, &box);
        const slab_part *part = self->part_reads[slot].part =
            slab_var_part(self->request->var, box.box);
        if (!part) continue;
        uintptr_t source = (uintptr_t)part->source;
        uint64_t last;
        if (slab_dict_get(last_of_source, &source, sizeof source, &last) &&
            same_array(self->part_reads[last].part, part)) {
            self->links[last].next = slot;
            self->links[slot].follows = true;
        }
        SLAB_TRY(slab_dict_put(last_of_source, &source, sizeof source, slot, err));
    }
    return SLAB_OK;
}

/* Sets up a slot's part, and gives what is selected of it in stored positions, if `*any`. */
static slab_status open_slot(const partition *self, size_t slot, slab_box_selection *selected,
                             bool *any, slab_error *err)
{
    slab_request_state *request = self->request;
    const slab_var *var = request->var;
    slab_part_read *part_read = &self->part_reads[slot];
    *any = false;
    slab_tiling_get(&self->tiling, slot, selected);
    const slab_part *part = part_read->part = slab_var_part(var, selected->box);
    part_read->request = request;
    part_read->op = request->op;
    if (!part) return slab_part_selection_fill(var, &request->result, selected, err);
    if (!slab_part_selection_widen(&request->selection.whole, part, selected)) return SLAB_OK;
    const char *unreadable = part->layout->unreadable;
    if (unreadable)
        return slab_read_add_context(part_read, NULL, NULL,
                                     slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s", unreadable), err);
    SLAB_TRY(slab_converter_init(&part_read->converter, var, part, &request->result, err));
    /* Cached chunks were checked against one edition of a Zarr array's metadata. */
    uint64_t metadata = part->map.kind == SLAB_MAP_KEYS ? part->map.metadata_hash : 0;
    part_read->layout_hash =
        slab_hash_more(slab_chain_hash(part->layout->chain), &metadata, sizeof metadata);
    return slab_part_selection_stored(var, part, &request->result, &request->lists, selected,
                                      &part_read->added, any, err);
}

static slab_status read_part(slab_part_read *part_read, const slab_box_selection *selected,
                             slab_error *err)
{
    SLAB_TRY(
        slab_read_add_context(part_read, NULL, NULL, slab_zarr_check_begin(part_read, err), err));
    return slab_locate_part(part_read, selected, err);
}

/* Adds the later slots of an array to `first`, or reads each that differs along another axis too.
 */
static slab_status merge_slots(const partition *self, size_t slot, slab_box_selection *first,
                               bool any, slab_merged_axis *merged, slab_error *err)
{
    const slab_part_read *leader = &self->part_reads[slot];
    int stored = any ? slab_part_stored_axis(self->request->var, leader->part, self->axis) : -1;
    int axis = leader->added + stored;
    while ((slot = self->links[slot].next)) {
        slab_box_selection other;
        bool some;
        SLAB_TRY(open_slot(self, slot, &other, &some, err));
        if (!some) continue;
        if (stored < 0 || self->part_reads[slot].added != leader->added ||
            !slab_part_selection_differs_only_along(first, &other, axis)) {
            SLAB_TRY(read_part(&self->part_reads[slot], &other, err));
            continue;
        }
        if (!merged->count) SLAB_TRY(slab_merged_axis_add(merged, &first->axes[axis], err));
        SLAB_TRY(slab_merged_axis_add(merged, &other.axes[axis], err));
    }
    return merged->count
               ? slab_merged_axis_finish(merged, &self->request->lists, &first->axes[axis], err)
               : SLAB_OK;
}

static slab_status read_slot(void *arg, size_t slot, slab_error *err)
{
    const partition *self = arg;
    if (self->links && self->links[slot].follows) return SLAB_OK;
    slab_box_selection selected;
    bool any;
    SLAB_TRY(open_slot(self, slot, &selected, &any, err));
    if (self->links && self->links[slot].next) {
        slab_merged_axis merged = {0};
        slab_status rc = merge_slots(self, slot, &selected, any, &merged, err);
        slab_free(merged.items);
        SLAB_TRY(rc);
    }
    return any ? read_part(&self->part_reads[slot], &selected, err) : SLAB_OK;
}

static void partition_free(void *arg)
{
    partition *self = arg;
    slab_tiling_release(&self->tiling);
    slab_free(self->links);
    slab_free(self);
}

slab_status slab_parts_read(slab_request_state *request, slab_error *err)
{
    if (request->selection.elements == 0) return SLAB_OK;
    partition *self = slab_malloc(sizeof *self);
    if (!self) return slab_fail_memory(err);
    self->request = request;
    self->axis = 0;
    self->links = NULL;
    slab_tiling_grid grid = {part_span, request->var, NULL};
    slab_status rc = slab_tiling_init(&self->tiling, &request->selection.whole, grid, err);
    size_t count = self->tiling.count;
    if (rc == SLAB_OK &&
        !(self->part_reads = slab_arena_alloc(&request->arena, count, sizeof *self->part_reads)))
        rc = slab_fail_memory(err);
    if (rc == SLAB_OK && count > 2) {
        slab_dict last_of_source = {0};
        rc = link_slots(self, &last_of_source, err);
        slab_dict_release(&last_of_source);
    }
    if (rc == SLAB_OK) return slab_spawn_or_call(count, read_slot, self, partition_free, err);
    partition_free(self);
    return rc;
}
