#include "join/reindex.h"

#include "join/gaps.h"
#include "manifest/part_list.h"

static slab_status place(slab_join_state *state, slab_join_input_var *own,
                         const slab_placement *where, bool gaps, slab_error *err)
{
    slab_arena *arena = &state->arena;
    const slab_var *old = own->var;
    slab_var *var = slab_arena_dup(arena, old, sizeof *var);
    const char **dims = (const char **)slab_arena_alloc(arena, (size_t)old->rank, sizeof *dims);
    if (!var || !dims ||
        !(var->shape = slab_arena_dup(arena, where->size, (size_t)old->rank * sizeof(int64_t))))
        return slab_fail_memory(err);
    for (int axis = 0; old->dims && axis < old->rank; axis++)
        dims[where->axes[axis].shown_as] = old->dims[axis];
    var->dims = old->dims ? dims : NULL;
    var->row_axis = where->axes[old->row_axis].shown_as;
    bool decoded = false;
    if (gaps) SLAB_TRY(slab_join_allow_gaps(arena, var, &decoded, err));
    slab_part_list list = {.arena = arena};
    slab_status rc = slab_part_list_add(&list, old, where, err);
    for (size_t i = 0; i < list.count && rc == SLAB_OK && decoded; i++)
        rc = slab_join_decode_part(own, &list.items[i], err);
    if (rc == SLAB_OK) rc = slab_part_list_finish(&list, old->parts, var, err);
    slab_part_list_release(&list);
    SLAB_TRY(rc);
    slab_join_replace(own, var);
    return SLAB_OK;
}

slab_status slab_join_transpose(slab_join_state *state, slab_join_input_var *own,
                                const slab_join_input_var *model, slab_error *err)
{
    const slab_var *var = own->var;
    if (!var->dims || !model->var->dims || var->rank != model->var->rank) return SLAB_OK;
    slab_placement where;
    slab_placement_whole(var, &where);
    uint64_t taken = 0;
    bool moved = false;
    for (int axis = 0; axis < var->rank; axis++) {
        int to = slab_var_axis(model->var, var->dims[axis], strlen(var->dims[axis]));
        if (to < 0 || taken >> to & 1) return SLAB_OK;
        taken |= (uint64_t)1 << to;
        moved |= to != axis;
        where.axes[axis].shown_as = to;
        where.size[to] = var->shape[axis];
    }
    if (!moved) return SLAB_OK;
    if (own->role == SLAB_ROLE_JOINED) own->axis = where.axes[own->axis].shown_as;
    own->digested = false;
    return place(state, own, &where, false, err);
}

slab_status slab_join_reindex(slab_join_state *state, const slab_join_input_var *index,
                              const int64_t *list, int64_t length, slab_error *err)
{
    slab_join_input *input = index->input;
    const char *dim = index->var->dims[0];
    bool gaps = false;
    for (int64_t i = 0; i < length; i++) gaps |= list[i] == SLAB_NO_POSITION;
    for (slab_join_input_var *own = input->vars; own < input->vars + input->manifest->var_count;
         own++) {
        const slab_var *nearest;
        if (own == index || !own->var->dims || slab_var_axis(own->var, dim, strlen(dim)) < 0)
            continue;
        SLAB_TRY(
            slab_var_nearest(input->manifest, own->var->name, dim, strlen(dim), &nearest, err));
        if (nearest != &input->manifest->vars[index - input->vars]) continue;
        slab_placement where;
        slab_placement_whole(own->var, &where);
        for (int axis = 0; axis < own->var->rank; axis++) {
            if (strcmp(own->var->dims[axis], dim) != 0) continue;
            if (own->var->shape[axis] != index->var->shape[0])
                return slab_refuse_shapes(index, own, err);
            where.axes[axis].list = list;
            where.size[axis] = length;
        }
        SLAB_TRY(place(state, own, &where, gaps, err));
        /* Variables that were equal, along equal indexes, still are. */
        own->digest = slab_hash_more(own->digest, &index->digest, sizeof index->digest);
    }
    return SLAB_OK;
}

slab_status slab_join_reverse(slab_join_state *state, slab_join_segment *segment, slab_error *err)
{
    slab_join_input *input = segment->input;
    for (int64_t i = 0, k = segment->length - 1; i < k; i++, k--) {
        slab_join_key held = segment->keys[i];
        segment->keys[i] = segment->keys[k];
        segment->keys[k] = held;
    }
    for (slab_join_input_var *own = input->vars; own < input->vars + input->manifest->var_count;
         own++) {
        if (own->segment != segment || own->role != SLAB_ROLE_JOINED) continue;
        slab_placement where;
        slab_placement_whole(own->var, &where);
        where.axes[own->axis] = (slab_part_axis){own->axis, segment->length - 1, -1, NULL};
        own->digested = false;
        SLAB_TRY(place(state, own, &where, false, err));
    }
    segment->key->wanted = true;
    return slab_join_fetch(state, input, err);
}
