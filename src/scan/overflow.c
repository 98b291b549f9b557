#include "scan/overflow.h"

#include <math.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

static bool can_overflow(const slab_scan_view *view)
{
    const slab_var *var = view->var;
    slab_dtype from = view->decode && var->decode ? var->decode->type : var->type;
    if (view->type.kind != SLAB_KIND_FLOAT) return false;
    if (from.kind == SLAB_KIND_FLOAT) return from.size > view->type.size;
    return view->type.size == 2 && from.size >= 2;
}

static bool has_infinity(const void *values, size_t count, uint32_t size)
{
    unsigned any = 0;
    for (size_t i = 0; size == 2 && i < count; i++)
        any |= (((const uint16_t *)values)[i] & 0x7FFF) == 0x7C00;
    for (size_t i = 0; size == 4 && i < count; i++)
        any |= (((const uint32_t *)values)[i] & 0x7FFFFFFF) == 0x7F800000;
    return any;
}

typedef struct overflow_ctx {
    const slab_engine *engine;
    slab_scan_view wide;
    slab_dtype narrow;
    double *room;
    size_t capacity; /* of `room`, in elements */
    double found;
} overflow_ctx;

/* Halves the box until its doubles fit the room. */
static slab_status search(overflow_ctx *ctx, const slab_box *box, slab_error *err)
{
    size_t count = (size_t)slab_volume(box->size, ctx->wide.rank);
    if (count > ctx->capacity) {
        int axis = 0;
        while (box->size[axis] == 1) axis++;
        slab_box half = *box;
        half.size[axis] /= 2;
        SLAB_TRY(search(ctx, &half, err));
        half.start[axis] += half.size[axis];
        half.size[axis] = box->size[axis] - half.size[axis];
        return ctx->found == 0 ? search(ctx, &half, err) : SLAB_OK;
    }
    SLAB_TRY(slab_scan_view_read(ctx->engine, &ctx->wide, box, ctx->room, err));
    for (size_t i = 0; i < count && ctx->found == 0; i++) {
        if (!isfinite(ctx->room[i])) continue;
        uint32_t single;
        uint16_t half;
        void *cast = ctx->narrow.size == 2 ? (void *)&half : (void *)&single;
        slab_cast(cast, ctx->narrow, &ctx->room[i], F8, 1);
        if (has_infinity(cast, 1, ctx->narrow.size)) ctx->found = ctx->room[i];
    }
    return SLAB_OK;
}

slab_status slab_scan_find_overflow(const slab_engine *engine, const slab_scan_view *view,
                                    const slab_box *box, void *values, double *found,
                                    slab_error *err)
{
    *found = 0;
    size_t count = (size_t)slab_volume(box->size, view->rank);
    if (!can_overflow(view) || !has_infinity(values, count, view->type.size)) return SLAB_OK;
    double one;
    overflow_ctx ctx = {engine, *view, view->type, values, count * view->type.size / sizeof one, 0};
    ctx.wide.type = F8;
    if (!ctx.capacity) {
        ctx.room = &one;
        ctx.capacity = 1;
    }
    SLAB_TRY(search(&ctx, box, err));
    *found = ctx.found;
    return slab_scan_view_read(engine, view, box, values, err);
}
