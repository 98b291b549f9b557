/* Selections written as text. */
#include "api/handles.h"
#include "base/mem.h"
#include "cf/values.h"
#include "select/terms.h"

static slab_status refuse_name(const slab_var *var, slab_strview name, slab_error *err)
{
    slab_buf dims = {0};
    for (int axis = 0; axis < var->rank; axis++) {
        char room[16];
        slab_buf_printf(&dims, "%s%s", axis ? ", " : "", slab_var_dim(var, axis, room));
    }
    slab_error_set(err, SLAB_ERR_ARGUMENT, "array '%s' has no dimension '%.*s'; it has (%s)",
                   var->name, SLAB_TERM_ARGS(name), dims.data ? dims.data : "");
    slab_buf_release(&dims);
    return SLAB_ERR_ARGUMENT;
}

static slab_status find_axis(const slab_array *array, const char *text, bool by_value, int *axis,
                             slab_error *err)
{
    const slab_var *var = array->var;
    slab_strview values, name = slab_strview_name(text ? text : "", &values);
    if (!values.at) {
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' does not have the form name=values",
                         SLAB_TERM_ARGS(name));
    }
    SLAB_TRY(slab_select_indexer_axis(array->dataset->manifest, var, text, by_value, axis, err));
    return *axis < 0 ? refuse_name(var, name, err) : SLAB_OK;
}

static slab_status apply(const slab_array *array, const char *const *texts, size_t count,
                         bool by_value, slab_select_indexer *choices, bool *chosen, slab_error *err)
{
    const slab_engine *engine = NULL;
    if (count == 0) return SLAB_OK;
    if (!texts) return slab_fail(err, SLAB_ERR_ARGUMENT, "a list of selections is null");
    SLAB_TRY(slab_context_engine(array->dataset->context, &engine, err));
    for (size_t i = 0; i < count; i++) {
        int axis = 0;
        SLAB_TRY(find_axis(array, texts[i], by_value, &axis, err));
        if (chosen[axis]) {
            return slab_fail(err, SLAB_ERR_ARGUMENT, "dimension '%s' is selected twice",
                             array->info.dims[axis]);
        }
        chosen[axis] = true;
        SLAB_TRY(slab_select_resolve(engine, array->dataset->manifest, array->var, axis, texts[i],
                                     by_value, &choices[axis], err));
    }
    return SLAB_OK;
}

/* One block holds the indexes and then their lists. */
static slab_index *pack(const slab_select_indexer *choices, int rank)
{
    size_t listed = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (choices[axis].index.list) listed += (size_t)choices[axis].index.count;
    }
    slab_index *index = slab_malloc((size_t)rank * sizeof(*index) + listed * sizeof(int64_t));
    if (!index) return NULL;
    int64_t *room = (int64_t *)(index + rank);
    for (int axis = 0; axis < rank; axis++) {
        index[axis] = choices[axis].index;
        if (!index[axis].list) continue;
        index[axis].list =
            memcpy(room, index[axis].list, (size_t)index[axis].count * sizeof(*room));
        room += index[axis].count;
    }
    return index;
}

slab_status slab_select(const slab_array *array, const char *const *isel, size_t isel_count,
                        const char *const *sel, size_t sel_count, slab_index **index,
                        bool dropped[SLAB_MAX_RANK], slab_error *err)
{
    if (!array || !index)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an array and `index` are needed");
    int rank = array->var->rank;
    slab_select_indexer choices[SLAB_MAX_RANK] = {0};
    bool chosen[SLAB_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        choices[axis].index = (slab_index){.step = 1, .count = array->var->shape[axis]};
    }
    *index = NULL;
    slab_status rc = apply(array, isel, isel_count, false, choices, chosen, err);
    if (rc == SLAB_OK) rc = apply(array, sel, sel_count, true, choices, chosen, err);
    if (rc == SLAB_OK && !(*index = pack(choices, rank))) rc = slab_fail_memory(err);
    for (int axis = 0; axis < SLAB_MAX_RANK; axis++) {
        if (dropped) dropped[axis] = choices[axis].dropped;
        slab_free((void *)choices[axis].index.list);
    }
    return rc;
}
