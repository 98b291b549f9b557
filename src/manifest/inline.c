#include "manifest/inline.h"

#include "base/checked.h"
#include "codec/vlen.h"
#include "manifest/part_grid.h"

/* The SLAB_STRINGS_COUNTED form of `count` strings. */
static slab_status pack_strings(slab_arena *arena, const slab_string *strings, size_t count,
                                const void **out, int64_t *size, slab_error *err)
{
    slab_buf packed = {0};
    slab_status rc = slab_strings_put_counted(&packed, strings, count, err);
    if (rc != SLAB_OK) {
        slab_buf_release(&packed);
        return rc;
    }
    *out = packed.data;
    *size = (int64_t)packed.size;
    return slab_arena_adopt(arena, packed.data) ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_var_inline(slab_arena *arena, slab_var *var, const slab_source *source,
                            const void *values, slab_error *err)
{
    struct {
        slab_part part;
        slab_layout layout;
        slab_entry entry;
        int64_t cell[];
    } *all = slab_arena_alloc(arena, 1, sizeof *all + (size_t)var->rank * sizeof(int64_t));
    int64_t size;
    if (!all || !slab_product(var->shape, var->rank, var->type.size, &size))
        return slab_fail_memory(err);
    bool strings = slab_dtype_is_variable(var->type);
    if (strings && size > 0)
        SLAB_TRY(pack_strings(arena, values, (size_t)size / var->type.size, &values, &size, err));
    for (int axis = 0; axis < var->rank; axis++) all->cell[axis] = SLAB_MAX(var->shape[axis], 1);
    all->layout = (slab_layout){.rank = var->rank,
                                .type = var->type,
                                .cell = all->cell,
                                .strings = strings ? SLAB_STRINGS_COUNTED : SLAB_STRINGS_NONE};
    all->entry = (slab_entry){.length = (uint64_t)size, .target = SLAB_IN_BLOB};
    all->part = (slab_part){.source = source,
                            .layout = &all->layout,
                            .extent = var->shape,
                            .map = {.kind = SLAB_MAP_TABLE,
                                    .entries = &all->entry,
                                    .entry_count = size > 0,
                                    .blob = values,
                                    .blob_size = (size_t)size}};
    var->row_axis = 0;
    slab_var_set_only_part(var, &all->part);
    return SLAB_OK;
}
