/* Selectors, applied to one array. */
#include "select/select.h"

#include "api/handles.h"
#include "base/mem.h"

struct slab_selected {
    slab_dataset *dataset;
    slab_arena arena;
    slab_engine engine; /* that the plan reads with; renewed for each use, in case of a fork */
    slab_select_plan *plan;
    const slab_array *point_names;
};

void slab_selector_init(slab_selector *selector, size_t size)
{
    memset(selector, 0, size);
    selector->struct_size = size;
}

static slab_status renew_engine(slab_selected *selected, slab_error *err)
{
    const slab_engine *engine = NULL;
    SLAB_TRY(slab_context_engine(selected->dataset->context, &engine, err));
    selected->engine = *engine;
    return SLAB_OK;
}

/* An array of a variable that the dataset does not have. */
static slab_status wrap(slab_selected *selected, const slab_var *var, const slab_array **out,
                        slab_error *err)
{
    slab_array *array = slab_arena_alloc(&selected->arena, 1, sizeof *array);
    if (!(*out = array)) return slab_fail_memory(err);
    return slab_array_init(array, selected->dataset, var, &selected->arena, err);
}

slab_status slab_selected_of(slab_selected *selected, const slab_array *array,
                             const slab_selected_array **out, slab_error *err)
{
    if (!selected || !array || !out || array->dataset != selected->dataset)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an array of the selected dataset is needed");
    struct {
        slab_selected_array part;
        slab_select_result result;
    } *made = slab_arena_alloc(&selected->arena, 1, sizeof *made);
    if (!made) return slab_fail_memory(err);
    SLAB_TRY(renew_engine(selected, err));
    SLAB_TRY(slab_select_apply(selected->plan, array->var, &made->result, err));
    if (made->result.var != array->var) SLAB_TRY(wrap(selected, made->result.var, &array, err));
    made->part = (slab_selected_array){array, made->result.index, made->result.dims};
    *out = &made->part;
    return SLAB_OK;
}

static slab_status prepare(slab_selected *selected, const slab_array *array,
                           const slab_selector *given, slab_error *err)
{
    slab_selector selector = {0};
    slab_select_result unused;
    SLAB_TRY(slab_struct_import(&selector, sizeof selector, given, err));
    SLAB_TRY(renew_engine(selected, err));
    SLAB_TRY(slab_select_plan_new(&selected->engine, selected->dataset->manifest, &selector,
                                  &array->var, 1, &selected->arena, &selected->plan, err));
    SLAB_TRY(slab_select_apply(selected->plan, array->var, &unused, err));
    SLAB_TRY(slab_select_check_used(selected->plan, array->var, err));
    const slab_var *names = slab_select_point_names(selected->plan);
    return names ? wrap(selected, names, &selected->point_names, err) : SLAB_OK;
}

slab_status slab_selected_new(const slab_array *array, const slab_selector *selector,
                              slab_selected **out, slab_error *err)
{
    if (!array || !out) return slab_fail(err, SLAB_ERR_ARGUMENT, "an array and `out` are needed");
    slab_selected *selected = *out = slab_calloc(1, sizeof *selected);
    if (!selected) return slab_fail_memory(err);
    selected->dataset = slab_dataset_retain(array->dataset);
    slab_status rc = prepare(selected, array, selector, err);
    if (rc == SLAB_OK) return rc;
    slab_selected_close(selected);
    *out = NULL;
    return rc;
}

const slab_array *slab_selected_point_names(const slab_selected *selected)
{
    return selected->point_names;
}

void slab_selected_close(slab_selected *selected)
{
    if (!selected) return;
    slab_arena_release(&selected->arena);
    slab_dataset_close(selected->dataset);
    slab_free(selected);
}

/* One block holds the indexes and then their lists. */
static slab_index *pack(const slab_index *given, int rank)
{
    size_t listed = 0;
    for (int axis = 0; axis < rank; axis++)
        if (given[axis].list) listed += (size_t)given[axis].count;
    slab_index *index = slab_malloc((size_t)rank * sizeof *index + listed * sizeof(int64_t));
    if (!index) return NULL;
    int64_t *room = (int64_t *)(index + rank);
    for (int axis = 0; axis < rank; axis++) {
        index[axis] = given[axis];
        if (!index[axis].list) continue;
        index[axis].list = memcpy(room, given[axis].list, (size_t)given[axis].count * sizeof *room);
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
    slab_selector selector = {.struct_size = sizeof selector,
                              .isel = isel,
                              .isel_count = isel_count,
                              .sel = sel,
                              .sel_count = sel_count};
    slab_selected *selected = NULL;
    const slab_selected_array *part = NULL;
    int rank = array->var->rank;
    *index = NULL;
    SLAB_TRY(slab_selected_new(array, &selector, &selected, err));
    slab_status rc = slab_selected_of(selected, array, &part, err);
    if (rc == SLAB_OK && !(*index = pack(part->index, rank))) rc = slab_fail_memory(err);
    for (int axis = 0; axis < SLAB_MAX_RANK && dropped; axis++)
        dropped[axis] = rc == SLAB_OK && axis < rank && !part->dims[axis];
    slab_selected_close(selected);
    return rc;
}
