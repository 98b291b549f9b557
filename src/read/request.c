#include "read/request.h"

#include "base/checked.h"
#include "base/mem.h"
#include "manifest/part_grid.h"
#include "read/error_context.h"
#include "read/locate.h"
#include "read/tiling.h"

/* A result this large is written past the CPU's cache. */
#define LARGE_RESULT (4 * SLAB_MIB)

slab_status slab_request_choose_type(slab_result *result, const slab_var *var,
                                     const slab_request *asked, slab_error *err)
{
    if (asked->decode && var->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "cannot decode array '%s': %s", var->name,
                         var->undecodable);
    result->decode = asked->decode ? var->decode : NULL;
    slab_dtype natural = result->decode ? result->decode->type : var->type;
    result->type = asked->dtype.kind == SLAB_KIND_NONE ? natural : asked->dtype;
    if (!slab_dtype_valid(result->type) || !slab_castable(result->type, natural))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "array '%s' does not convert to the type asked for", var->name);
    if ((asked->mean || asked->std) &&
        (result->type.kind != SLAB_KIND_FLOAT || !slab_dtype_is_number(natural)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "normalising needs numbers and a float result");
    return SLAB_OK;
}

static slab_status check_buffer(const slab_request_state *request, const slab_request *asked,
                                slab_error *err)
{
    const slab_selection *selection = &request->selection;
    if ((uint64_t)selection->reach > (asked->out ? asked->out_size : 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the result needs %zu bytes, but `out` has %zu",
                         (size_t)selection->reach, asked->out ? asked->out_size : 0);
    if (asked->mean && !selection->c_order)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "normalising needs a result in C order");
    if (!slab_dtype_is_variable(request->result.type)) return SLAB_OK;
    bool dense = selection->reach == selection->elements * (int64_t)sizeof(slab_string);
    for (int axis = 0; asked->strides && axis < request->var->rank; axis++)
        dense &= asked->strides[axis] > 0 || selection->counts[axis] <= 1;
    if (!dense && selection->elements)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "strings need a result without gaps");
    return SLAB_OK;
}

slab_status slab_request_init(slab_request_state *request, const slab_var_request *given,
                              slab_error *err)
{
    const slab_request *asked = &given->request;
    slab_result *result = &request->result;
    slab_selection *selection = &request->selection;
    request->manifest = given->manifest;
    request->var = given->var;
    request->io = (slab_io){request->op->engine.stores, &given->manifest->queries};
    SLAB_TRY(slab_request_choose_type(result, given->var, asked, err));
    SLAB_TRY(
        slab_selection_init(selection, given->var, asked, result->type.size, &request->arena, err));
    uint64_t size = (uint64_t)selection->elements * result->type.size;
    request->op->size += size;
    if (request->op->purpose != SLAB_READ_VALUES) return SLAB_OK;
    SLAB_TRY(check_buffer(request, asked, err));
    if ((asked->mean || asked->std) && size)
        SLAB_TRY(slab_norm_new(asked, selection->counts, given->var->rank, &request->arena,
                               &result->norm, err));
    result->data = asked->out;
    result->large = size >= LARGE_RESULT && !request->op->engine.warm_results;
    if (slab_dtype_is_variable(result->type) && size) memset(result->data, 0, size);
    return SLAB_OK;
}

/* The parts that one request touches. */
typedef struct part_partition {
    slab_request_state *request;
    slab_part_read *part_reads; /* in the request's arena, since they outlive this */
    slab_tiling tiling;
} part_partition;

static slab_span part_span(const void *arg, int axis, int64_t position)
{
    return slab_var_span_at(arg, axis, position);
}

static slab_status read_part(void *arg, size_t index, slab_error *err)
{
    const part_partition *parts = arg;
    slab_request_state *request = parts->request;
    const slab_var *var = request->var;
    slab_box_selection selected;
    slab_tiling_get(&parts->tiling, index, &selected);
    slab_part_read *part_read = &parts->part_reads[index];
    part_read->request = request;
    part_read->op = request->op;
    part_read->part = slab_var_part(var, selected.box);
    if (!part_read->part) return slab_part_selection_fill(var, &request->result, &selected, err);
    if (!slab_part_selection_widen(&request->selection.whole, part_read->part, &selected))
        return SLAB_OK;
    const slab_layout *layout = part_read->part->layout;
    if (layout->unreadable)
        return slab_read_add_context(part_read, NULL, NULL,
                                     slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s", layout->unreadable),
                                     err);
    SLAB_TRY(
        slab_converter_init(&part_read->converter, var, part_read->part, &request->result, err));
    if (part_read->op->caching) part_read->chain_hash = slab_chain_hash(layout->chain);
    bool any;
    SLAB_TRY(slab_part_selection_stored(var, part_read->part, &request->result, &request->lists,
                                        &selected, &part_read->added, &any, err));
    return any ? slab_locate_part(part_read, &selected, err) : SLAB_OK;
}

static void partition_free(void *arg)
{
    slab_tiling_release(&((part_partition *)arg)->tiling);
    slab_free(arg);
}

slab_status slab_request_start(slab_request_state *request, slab_error *err)
{
    if (request->selection.elements == 0) return SLAB_OK;
    part_partition *parts = slab_malloc(sizeof *parts);
    if (!parts) return slab_fail_memory(err);
    parts->request = request;
    slab_tiling_grid grid = {part_span, request->var, NULL};
    slab_status rc = slab_tiling_init(&parts->tiling, &request->selection.whole, grid, err);
    if (rc == SLAB_OK) {
        parts->part_reads =
            slab_arena_alloc(&request->arena, parts->tiling.count, sizeof *parts->part_reads);
        if (!parts->part_reads) rc = slab_fail_memory(err);
    }
    if (rc == SLAB_OK)
        return slab_spawn_or_call(parts->tiling.count, read_part, parts, partition_free, err);
    partition_free(parts);
    return rc;
}
