/* Checking requests, and cutting them into parts. */
#include "read/plan.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "manifest/part_grid.h"
#include "read/tiling.h"

/* A result this large is written past the CPU's cache. */
#define LARGE_RESULT (4 * SLAB_MIB)
/* How often a read starts over because an object changed under it. */
#define MAX_ATTEMPTS 3

static slab_status choose_type(slab_result *result, const slab_var *var, const slab_request *asked,
                               slab_error *err)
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

static slab_status request_init(slab_request_state *request, const slab_var_request *given,
                                slab_error *err)
{
    const slab_request *asked = &given->asked;
    slab_result *result = &request->result;
    slab_selection *selection = &request->selection;
    request->manifest = given->manifest;
    request->var = given->var;
    request->io = (slab_io){request->op->engine.stores, &given->manifest->queries};
    SLAB_TRY(choose_type(result, given->var, asked, err));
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
    result->large = size >= LARGE_RESULT;
    if (slab_dtype_is_variable(result->type) && size) memset(result->data, 0, size);
    return SLAB_OK;
}

static slab_status op_new(const slab_engine *engine, const slab_var_request *requests, size_t count,
                          slab_read_purpose purpose, slab_read_op **out, slab_error *err)
{
    size_t size;
    slab_read_op *op = slab_mul(count, sizeof(slab_request_state), &size) && size < SIZE_MAX / 2
                           ? slab_malloc(sizeof *op + size)
                           : NULL;
    *out = NULL;
    if (!op) return slab_fail_memory(err);
    *op = (slab_read_op){.engine = *engine, .purpose = purpose};
    op->caching = engine->cache_data && slab_cache_holds_data(engine->cache);
    while (op->count < count) {
        slab_request_state *request = &op->requests[op->count];
        memset(request, 0, offsetof(slab_request_state, selection));
        request->op = op;
        slab_status rc = request_init(request, &requests[op->count++], err);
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
    return op_new(engine, requests, count, prefetch ? SLAB_READ_PREFETCH : SLAB_READ_VALUES, out,
                  err);
}

void slab_read_op_free(slab_read_op *op)
{
    if (!op) return;
    for (size_t i = 0; i < op->count; i++) {
        slab_position_lists_release(&op->requests[i].lists);
        slab_arena_release(&op->requests[i].arena);
    }
    slab_free(op);
}

slab_status slab_spawn_or_call(size_t count, slab_task_fn task, void *arg, void (*release)(void *),
                               slab_error *err)
{
    if (count != 1) return slab_spawn(count, task, arg, release, err);
    slab_status rc = task(arg, 0, err);
    if (release) release(arg);
    return rc;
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
    slab_converter_init(&part_read->converter, var, part_read->part, &request->result);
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

static slab_status read_request(void *arg, size_t index, slab_error *err)
{
    slab_request_state *request = &((slab_read_op *)arg)->requests[index];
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

slab_status slab_read_op_run(slab_read_op *op, slab_error *err)
{
    if (op->purpose == SLAB_READ_PREFETCH && !op->caching) return SLAB_OK;
    if (op->confirming) return slab_missing_confirm(op, err);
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
    op->changed_at = slab_wall_clock();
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
    SLAB_TRY(op_new(engine, requests, count, SLAB_READ_VALUES, &op, err));
    slab_status rc = run_and_wait(op, err);
    slab_read_op_free(op);
    return rc;
}

slab_status slab_engine_read_all(const slab_engine *engine, const slab_manifest *manifest,
                                 const slab_var *var, bool decode, slab_dtype type, void **out,
                                 slab_error *err)
{
    slab_var_request given = {manifest, var, {.decode = decode, .dtype = type}};
    slab_result result;
    int64_t size;
    *out = NULL;
    SLAB_TRY(choose_type(&result, var, &given.asked, err));
    if (!slab_product(var->shape, var->rank, result.type.size, &size) ||
        !(given.asked.out = slab_malloc((size_t)size)))
        return slab_fail(err, SLAB_ERR_MEMORY, "%s: array '%s' does not fit in memory",
                         manifest->source, var->name);
    given.asked.out_size = (size_t)size;
    slab_status rc = slab_engine_read(engine, &given, 1, err);
    if (rc == SLAB_OK)
        *out = given.asked.out;
    else
        slab_free(given.asked.out);
    return rc;
}

void slab_explain_add(const slab_open_object *opened, uint64_t requests, uint64_t fetched,
                      uint64_t decoded, uint64_t memory)
{
    slab_read_op *op = opened->part_read->op;
    if (op->purpose != SLAB_READ_EXPLAIN) return;
    op->explained.requests += opened->in_memory ? 0 : requests;
    op->explained.fetched += opened->in_memory ? 0 : fetched;
    op->explained.decoded += decoded;
    if (!memory) return;
    op->explained.tasks++;
    op->explained.remote_tasks += opened->remote;
    uint64_t largest = op->explained.largest;
    while (memory > largest &&
           !atomic_compare_exchange_weak(&op->explained.largest, &largest, memory))
        continue;
}

slab_status slab_engine_explain(const slab_engine *engine, const slab_var_request *given,
                                slab_cost *cost, slab_error *err)
{
    slab_read_op *op;
    SLAB_TRY(op_new(engine, given, 1, SLAB_READ_EXPLAIN, &op, err));
    slab_status rc = run_and_wait(op, err);
    uint64_t at_once = (uint64_t)slab_pool_threads(engine->pool) +
                       SLAB_MIN(op->explained.remote_tasks, SLAB_MAX_WAITING_THREADS);
    uint64_t largest = op->explained.largest, limit = slab_budget_limit(engine->budget);
    if (largest) at_once = SLAB_MIN(at_once, SLAB_MAX(limit / largest, 1));
    cost->requests = op->explained.requests;
    cost->bytes_fetched = op->explained.fetched;
    cost->bytes_decoded = op->explained.decoded;
    cost->peak_memory = largest * SLAB_MIN(at_once, op->explained.tasks);
    slab_read_op_free(op);
    return rc;
}
