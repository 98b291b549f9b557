#include "read/request.h"

#include "base/checked.h"

/* A result this large is written past the CPU's cache. */
#define LARGE_RESULT (4 * SLAB_MIB)
/* Lists of positions smaller than this are not worth the budget's lock. */
#define LEAST_COUNTED (64 * SLAB_KIB)

slab_status slab_request_choose_type(slab_result *result, const slab_var *var,
                                     const slab_request *asked, slab_error *err)
{
    if (asked->decode && var->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "cannot decode array '%s': %s", var->name,
                         var->undecodable);
    result->decode = asked->decode ? var->decode : NULL;
    slab_dtype natural = result->decode ? result->decode->type : var->type;
    result->type = asked->dtype.kind == SLAB_KIND_NONE ? natural : asked->dtype;
    bool brain = result->type.kind == SLAB_KIND_BFLOAT && result->type.size == 2;
    slab_dtype like = result->map ? result->map->from : brain ? SLAB_DTYPE(FLOAT, 4) : result->type;
    if (!slab_dtype_valid(like) || !slab_castable(like, natural))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "array '%s' does not convert to the type asked for", var->name);
    if ((asked->mean || asked->std || asked->transform) &&
        (like.kind != SLAB_KIND_FLOAT || !slab_dtype_is_number(natural)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "%s needs numbers and a float result",
                         asked->transform ? "a transform" : "normalising");
    result->fills_nan = asked->fill_nan;
    if (asked->fill_nan) result->fill_nan = *asked->fill_nan;
    result->exact_range =
        asked->exact_range && slab_dtype_is_number(like) && slab_dtype_is_number(natural);
    return asked->transform ? slab_transform_parse(asked->transform, &result->transform, err)
                            : SLAB_OK;
}

static slab_status check_buffer(const slab_request_state *request, const slab_request *asked,
                                slab_error *err)
{
    const slab_selection *selection = &request->selection;
    if ((uint64_t)selection->reach > (asked->out ? asked->out_size : 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the result needs %zu bytes, but `out` has %zu",
                         (size_t)selection->reach, asked->out ? asked->out_size : 0);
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
    result->map = given->map;
    SLAB_TRY(slab_request_choose_type(result, given->var, asked, err));
    SLAB_TRY(slab_selection_init(selection, given->var, asked, result->type.size,
                                 request->op->blocking, &request->arena, err));
    if (selection->memory >= LEAST_COUNTED) {
        slab_budget_hold(request->op->engine.budget, selection->memory);
        request->op->held += selection->memory;
    }
    uint64_t size = (uint64_t)selection->elements * result->type.size;
    request->op->size += size;
    if (request->op->purpose != SLAB_READ_VALUES) return SLAB_OK;
    SLAB_TRY(check_buffer(request, asked, err));
    if ((asked->mean || asked->std) && size)
        SLAB_TRY(slab_norm_new(asked, selection->counts, given->var->rank, result->type.size,
                               &request->arena, &result->norm, err));
    result->data = asked->out;
    result->large = size >= LARGE_RESULT && !request->op->engine.warm_results;
    if (slab_dtype_is_variable(result->type) && size) memset(result->data, 0, size);
    return SLAB_OK;
}
