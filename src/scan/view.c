#include "scan/view.h"

#include "cf/values.h"

slab_status slab_scan_view_init(slab_scan_view *view, const slab_engine *engine,
                                const slab_var_request *request, slab_error *err)
{
    const slab_var *var = request->var;
    const slab_request *asked = &request->request;
    slab_var_request plain = {
        request->manifest,
        var,
        {.index = asked->index, .decode = asked->decode, .dtype = asked->dtype},
        NULL};
    slab_read_op *checked;
    SLAB_TRY(slab_read_op_new(engine, &plain, 1, true, &checked, err));
    slab_read_op_free(checked);

    *view = (slab_scan_view){.manifest = request->manifest, .var = var, .decode = asked->decode};
    view->type = asked->dtype.kind != SLAB_KIND_NONE ? asked->dtype
                 : asked->decode && var->decode      ? var->decode->type
                                                     : var->type;
    bool points = false;
    for (int axis = 0; axis < var->rank; axis++) {
        slab_index *index = &view->index[axis];
        *index =
            asked->index ? asked->index[axis] : (slab_index){.step = 1, .count = var->shape[axis]};
        if (!index->list && index->start < 0) index->start += var->shape[axis];
        if (index->pointwise && points) continue;
        points |= index->pointwise;
        view->axes[view->rank] = axis;
        view->shape[view->rank++] = index->count;
    }
    return SLAB_OK;
}

int64_t slab_scan_view_item(const slab_scan_view *view)
{
    int64_t bytes = view->type.size;
    for (int axis = 0, own = 0; axis < view->var->rank; axis++) {
        if (own < view->rank && view->axes[own] == axis)
            own++;
        else if (!view->index[axis].pointwise)
            bytes *= view->index[axis].count;
    }
    return bytes;
}

static void narrow(slab_index *index, int64_t start, int64_t count)
{
    if (index->list)
        index->list += start;
    else
        index->start += start * index->step;
    index->count = count;
}

slab_status slab_scan_view_read(const slab_engine *engine, const slab_scan_view *view,
                                const slab_box *box, void *out, slab_error *err)
{
    return slab_scan_view_read_within(engine, view, box, box->size, out, err);
}

slab_status slab_scan_view_read_within(const slab_engine *engine, const slab_scan_view *view,
                                       const slab_box *box, const int64_t *shape, void *out,
                                       slab_error *err)
{
    slab_index index[SLAB_MAX_RANK];
    memcpy(index, view->index, (size_t)view->var->rank * sizeof *index);
    for (int axis = 0; axis < view->rank; axis++) {
        int first = view->axes[axis];
        narrow(&index[first], box->start[axis], box->size[axis]);
        for (int other = first + 1; index[first].pointwise && other < view->var->rank; other++)
            if (index[other].pointwise) narrow(&index[other], box->start[axis], box->size[axis]);
    }
    slab_var_request request = {view->manifest, view->var, SLAB_REQUEST_INIT, view->map};
    int64_t strides[SLAB_MAX_RANK];
    if (memcmp(shape, box->size, (size_t)view->rank * sizeof *shape) != 0) {
        int64_t stride = view->type.size;
        for (int axis = 0; axis < view->var->rank; axis++) strides[axis] = stride;
        for (int axis = view->rank; axis-- > 0; stride *= shape[axis])
            strides[view->axes[axis]] = stride;
        request.request.strides = strides;
    }
    request.request.index = index;
    request.request.out = out;
    request.request.out_size = (size_t)(slab_volume(shape, view->rank) * slab_scan_view_item(view));
    request.request.decode = view->decode;
    if (view->map || slab_dtype_is_number(view->type) || slab_type_is_text(view->type))
        request.request.dtype = view->type;
    return slab_engine_read(engine, &request, 1, err);
}
