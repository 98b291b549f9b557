#include "scan/view.h"

static slab_status check_axis(const slab_var *var, int axis, slab_index *index, slab_error *err)
{
    if (index->pointwise)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "array '%s' cannot be scanned by points",
                         var->name);
    if (!index->list && index->start < 0) index->start += var->shape[axis];
    return SLAB_OK;
}

slab_status slab_scan_view_init(slab_scan_view *view, const slab_engine *engine,
                                const slab_var_request *request, slab_error *err)
{
    const slab_var *var = request->var;
    const slab_request *asked = &request->request;
    slab_var_request plain = {
        request->manifest,
        var,
        {.index = asked->index, .decode = asked->decode, .dtype = asked->dtype}};
    slab_read_op *checked;
    SLAB_TRY(slab_read_op_new(engine, &plain, 1, true, &checked, err));
    slab_read_op_free(checked);

    *view = (slab_scan_view){
        .manifest = request->manifest, .var = var, .rank = var->rank, .decode = asked->decode};
    view->type = asked->dtype.kind != SLAB_KIND_NONE ? asked->dtype
                 : asked->decode && var->decode      ? var->decode->type
                                                     : var->type;
    for (int axis = 0; axis < var->rank; axis++) {
        slab_index *index = &view->index[axis];
        *index =
            asked->index ? asked->index[axis] : (slab_index){.step = 1, .count = var->shape[axis]};
        SLAB_TRY(check_axis(var, axis, index, err));
        view->axes[axis] = axis;
        view->shape[axis] = index->count;
    }
    return SLAB_OK;
}

int64_t slab_scan_view_item(const slab_scan_view *view)
{
    int64_t bytes = view->type.size;
    for (int axis = 0, own = 0; axis < view->var->rank; axis++) {
        if (own < view->rank && view->axes[own] == axis)
            own++;
        else
            bytes *= view->index[axis].count;
    }
    return bytes;
}

slab_status slab_scan_view_read(const slab_engine *engine, const slab_scan_view *view,
                                const slab_box *box, void *out, slab_error *err)
{
    slab_index index[SLAB_MAX_RANK];
    memcpy(index, view->index, (size_t)view->var->rank * sizeof *index);
    for (int axis = 0; axis < view->rank; axis++) {
        slab_index *along = &index[view->axes[axis]];
        if (along->list)
            along->list += box->start[axis];
        else
            along->start += box->start[axis] * along->step;
        along->count = box->size[axis];
    }
    slab_var_request request = {view->manifest, view->var, SLAB_REQUEST_INIT};
    request.request.index = index;
    request.request.out = out;
    request.request.out_size =
        (size_t)(slab_volume(box->size, view->rank) * slab_scan_view_item(view));
    request.request.decode = view->decode;
    if (slab_dtype_is_number(view->type)) request.request.dtype = view->type;
    return slab_engine_read(engine, &request, 1, err);
}
