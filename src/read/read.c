#include "read/read.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "read/error_context.h"
#include "read/explain.h"
#include "read/missing.h"
#include "read/parts.h"
#include "read/request.h"
#include "read/zarr_check.h"

/* How often a read starts over because an object changed under it. */
#define MAX_ATTEMPTS 3

static slab_status op_new(const slab_engine *engine, const slab_var_request *requests, size_t count,
                          slab_read_purpose purpose, bool blocking, slab_read_op **out,
                          slab_error *err)
{
    size_t size;
    slab_read_op *op = slab_mul(count, sizeof(slab_request_state), &size) && size < SIZE_MAX / 2
                           ? slab_malloc(sizeof *op + size)
                           : NULL;
    *out = NULL;
    if (!op) return slab_fail_memory(err);
    *op = (slab_read_op){.engine = *engine, .purpose = purpose, .blocking = blocking};
    op->caching = engine->cache_data && slab_cache_holds_data(engine->cache);
    while (op->count < count) {
        slab_request_state *request = &op->requests[op->count];
        memset(request, 0, offsetof(slab_request_state, selection));
        request->op = op;
        slab_status rc = slab_request_init(request, &requests[op->count++], err);
        if (rc != SLAB_OK) {
            slab_read_op_free(op);
            return rc;
        }
    }
    *out = op;
    return SLAB_OK;
}

slab_status slab_read_op_new(const slab_engine *engine, const slab_var_request *requests,
                             size_t count, bool prefetch, slab_read_op **out, slab_error *err)
{
    return op_new(engine, requests, count, prefetch ? SLAB_READ_PREFETCH : SLAB_READ_VALUES, false,
                  out, err);
}

void slab_read_op_free(slab_read_op *op)
{
    if (!op) return;
    for (size_t i = 0; i < op->count; i++) {
        slab_position_lists_release(&op->requests[i].lists);
        slab_arena_release(&op->requests[i].arena);
    }
    if (op->held) slab_budget_unhold(op->engine.budget, op->held);
    slab_free(op);
}

static slab_status read_request(void *arg, size_t index, slab_error *err)
{
    return slab_parts_read(&((slab_read_op *)arg)->requests[index], err);
}

static slab_status confirm_part(void *arg, size_t index, slab_error *err)
{
    (void)index;
    slab_part_read *part_read = arg;
    slab_status rc = slab_url_is_slow(part_read->part->source->url)
                         ? slab_missing_confirm(part_read, err)
                         : slab_zarr_check_now(part_read, err);
    return slab_read_add_context(part_read, NULL, NULL, rc, err);
}

/* The job that follows a read, if any part's values depend on how its store is afterwards. */
static slab_status confirm_parts(slab_read_op *op, slab_error *err)
{
    slab_part_read *first = atomic_exchange(&op->unconfirmed, NULL);
    for (slab_part_read *other = first->next_unconfirmed; other; other = other->next_unconfirmed)
        SLAB_TRY(slab_spawn(1, confirm_part, other, NULL, err));
    return confirm_part(first, 0, err);
}

slab_status slab_read_op_run(slab_read_op *op, slab_error *err)
{
    if (op->purpose == SLAB_READ_PREFETCH && !op->caching) return SLAB_OK;
    if (op->confirming) return confirm_parts(op, err);
    return slab_spawn_or_call(op->count, read_request, op, NULL, err);
}

bool slab_read_op_again(slab_read_op *op, slab_status outcome)
{
    op->confirming = outcome == SLAB_OK && op->unconfirmed;
    if (outcome == SLAB_OK) return op->confirming;
    op->unconfirmed = NULL;
    for (size_t i = 0; i < op->count; i++) {
        slab_request_state *request = &op->requests[i];
        if (request->result.data && slab_dtype_is_variable(request->result.type))
            slab_strings_free((slab_string *)request->result.data,
                              (size_t)request->selection.elements);
    }
    op->changed_at = slab_clock();
    return outcome == SLAB_ERR_CHANGED && ++op->attempts < MAX_ATTEMPTS;
}

static slab_status run_task(void *arg, size_t index, slab_error *err)
{
    (void)index;
    return slab_read_op_run(arg, err);
}

static slab_status run_and_wait(slab_read_op *op, slab_error *err)
{
    slab_status rc;
    do rc = slab_parallel(op->engine.pool, 1, run_task, op, err);
    while (slab_read_op_again(op, rc));
    return rc;
}

slab_status slab_engine_read(const slab_engine *engine, const slab_var_request *requests,
                             size_t count, slab_error *err)
{
    slab_read_op *op;
    SLAB_TRY(op_new(engine, requests, count, SLAB_READ_VALUES, true, &op, err));
    slab_status rc = run_and_wait(op, err);
    slab_read_op_free(op);
    return rc;
}

slab_status slab_engine_read_all(const slab_engine *engine, const slab_manifest *manifest,
                                 const slab_var *var, bool decode, slab_dtype type, void **out,
                                 slab_error *err)
{
    slab_var_request whole = {manifest, var, {.decode = decode, .dtype = type}, NULL};
    slab_result result = {0};
    int64_t size;
    *out = NULL;
    SLAB_TRY(slab_request_choose_type(&result, var, &whole.request, err));
    if (!slab_product(var->shape, var->rank, result.type.size, &size) ||
        !(whole.request.out = slab_malloc((size_t)size)))
        return slab_fail(err, SLAB_ERR_MEMORY, "%s: array '%s' does not fit in memory",
                         manifest->source, var->name);
    whole.request.out_size = (size_t)size;
    slab_status rc = slab_engine_read(engine, &whole, 1, err);
    if (rc == SLAB_OK)
        *out = whole.request.out;
    else
        slab_free(whole.request.out);
    return rc;
}

slab_status slab_engine_explain(const slab_engine *engine, const slab_var_request *request,
                                slab_cost *cost, slab_error *err)
{
    slab_read_op *op;
    SLAB_TRY(op_new(engine, request, 1, SLAB_READ_EXPLAIN, true, &op, err));
    slab_status rc = run_and_wait(op, err);
    slab_explain_cost(op, cost);
    slab_read_op_free(op);
    return rc;
}
