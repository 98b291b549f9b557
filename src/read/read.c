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

static slab_status choose_type(slab_result *result, const slab_var *var,
                               const slab_request *request, slab_error *err)
{
    if (request->decode && var->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "cannot decode array '%s': %s", var->name,
                         var->undecodable);
    result->decode = request->decode ? var->decode : NULL;
    slab_dtype natural = result->decode ? result->decode->type : var->type;
    result->type = request->dtype.kind == SLAB_KIND_NONE ? natural : request->dtype;
    if (!slab_dtype_valid(result->type) || !slab_castable(result->type, natural))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "array '%s' does not convert to the type asked for", var->name);
    if ((request->mean || request->std) &&
        (result->type.kind != SLAB_KIND_FLOAT || !slab_dtype_is_number(natural)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "normalising needs numbers and a float result");
    return SLAB_OK;
}

static slab_status check_buffer(const slab_request_state *order, const slab_request *request,
                                slab_error *err)
{
    const slab_selection *selection = &order->selection;
    if ((uint64_t)selection->reach > (request->out ? request->out_size : 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the result needs %zu bytes, but `out` has %zu",
                         (size_t)selection->reach, request->out ? request->out_size : 0);
    if (request->mean && !selection->c_order)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "normalising needs a result in C order");
    if (!slab_dtype_is_variable(order->result.type)) return SLAB_OK;
    bool dense = selection->reach == selection->elements * (int64_t)sizeof(slab_string);
    for (int axis = 0; request->strides && axis < order->var->rank; axis++)
        dense &= request->strides[axis] > 0 || selection->counts[axis] <= 1;
    if (!dense && selection->elements)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "strings need a result without gaps");
    return SLAB_OK;
}

static slab_status order_init(slab_request_state *order, const slab_var_request *wish,
                              slab_error *err)
{
    const slab_request *request = &wish->request;
    slab_result *result = &order->result;
    slab_selection *selection = &order->selection;
    order->manifest = wish->manifest;
    order->var = wish->var;
    order->io = (slab_io){order->reading->engine.stores, &wish->manifest->queries};
    SLAB_TRY(choose_type(result, wish->var, request, err));
    SLAB_TRY(
        slab_selection_init(selection, wish->var, request, result->type.size, &order->arena, err));
    uint64_t size = (uint64_t)selection->elements * result->type.size;
    order->reading->size += size;
    if (order->reading->purpose != SLAB_TO_READ) return SLAB_OK;
    SLAB_TRY(check_buffer(order, request, err));
    if ((request->mean || request->std) && size)
        SLAB_TRY(slab_norm_new(request, selection->counts, wish->var->rank, &order->arena,
                               &result->norm, err));
    result->data = request->out;
    result->large = size >= LARGE_RESULT;
    if (slab_dtype_is_variable(result->type) && size) memset(result->data, 0, size);
    return SLAB_OK;
}

static slab_status reading_new(const slab_engine *engine, const slab_var_request *requests,
                               size_t count, slab_purpose purpose, slab_read_op **out,
                               slab_error *err)
{
    size_t size;
    slab_read_op *reading =
        slab_mul(count, sizeof(slab_request_state), &size) && size < SIZE_MAX / 2
            ? slab_malloc(sizeof *reading + size)
            : NULL;
    *out = NULL;
    if (!reading) return slab_fail_memory(err);
    *reading = (slab_read_op){.engine = *engine, .purpose = purpose};
    reading->caching = engine->cache_data && slab_cache_holds_data(engine->cache);
    while (reading->count < count) {
        slab_request_state *order = &reading->orders[reading->count];
        memset(order, 0, offsetof(slab_request_state, selection));
        order->reading = reading;
        slab_status rc = order_init(order, &requests[reading->count++], err);
        if (rc != SLAB_OK) {
            slab_read_op_free(reading);
            return rc;
        }
    }
    *out = reading;
    return SLAB_OK;
}

slab_status slab_read_op_new(const slab_engine *engine, const slab_var_request *requests,
                             size_t count, bool prefetch, slab_read_op **out, slab_error *err)
{
    return reading_new(engine, requests, count, prefetch ? SLAB_TO_PREFETCH : SLAB_TO_READ, out,
                       err);
}

void slab_read_op_free(slab_read_op *reading)
{
    if (!reading) return;
    for (size_t i = 0; i < reading->count; i++) {
        slab_position_lists_release(&reading->orders[i].lists);
        slab_arena_release(&reading->orders[i].arena);
    }
    slab_free(reading);
}

slab_status slab_fan_out(size_t count, slab_task_fn task, void *arg, void (*release)(void *),
                         slab_error *err)
{
    if (count != 1) return slab_spawn(count, task, arg, release, err);
    slab_status rc = task(arg, 0, err);
    if (release) release(arg);
    return rc;
}

/* The parts that one request touches. */
typedef struct survey {
    slab_request_state *order;
    slab_part_read *sites; /* in the order's arena, since they outlive this */
    slab_tiling tiling;
} survey;

static slab_span part_span(const void *arg, int axis, int64_t position)
{
    return slab_var_span_at(arg, axis, position);
}

static slab_status read_part(void *arg, size_t index, slab_error *err)
{
    const survey *parts = arg;
    slab_request_state *order = parts->order;
    const slab_var *var = order->var;
    slab_box_selection patch;
    slab_tiling_get(&parts->tiling, index, &patch);
    slab_part_read *site = &parts->sites[index];
    site->order = order;
    site->reading = order->reading;
    site->part = slab_var_part(var, patch.box);
    if (!site->part) return slab_part_selection_fill(var, &order->result, &patch, err);
    if (!slab_part_selection_widen(&order->selection.whole, site->part, &patch)) return SLAB_OK;
    const slab_layout *layout = site->part->layout;
    if (layout->unreadable)
        return slab_read_add_context(
            site, NULL, NULL, slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s", layout->unreadable), err);
    slab_converter_init(&site->converter, var, site->part, &order->result);
    if (site->reading->caching) site->chain_hash = slab_chain_hash(layout->chain);
    bool any;
    SLAB_TRY(slab_part_selection_stored(var, site->part, &order->result, &order->lists, &patch,
                                        &site->added, &any, err));
    return any ? slab_part_read_run(site, &patch, err) : SLAB_OK;
}

static void survey_free(void *arg)
{
    slab_tiling_release(&((survey *)arg)->tiling);
    slab_free(arg);
}

static slab_status read_order(void *arg, size_t index, slab_error *err)
{
    slab_request_state *order = &((slab_read_op *)arg)->orders[index];
    if (order->selection.elements == 0) return SLAB_OK;
    survey *parts = slab_malloc(sizeof *parts);
    if (!parts) return slab_fail_memory(err);
    parts->order = order;
    slab_grid grid = {part_span, order->var, NULL};
    slab_status rc = slab_tiling_init(&parts->tiling, &order->selection.whole, grid, err);
    if (rc == SLAB_OK) {
        parts->sites = slab_arena_alloc(&order->arena, parts->tiling.count, sizeof *parts->sites);
        if (!parts->sites) rc = slab_fail_memory(err);
    }
    if (rc == SLAB_OK) return slab_fan_out(parts->tiling.count, read_part, parts, survey_free, err);
    survey_free(parts);
    return rc;
}

slab_status slab_read_op_run(slab_read_op *reading, slab_error *err)
{
    if (reading->purpose == SLAB_TO_PREFETCH && !reading->caching) return SLAB_OK;
    if (reading->confirming) return slab_confirm_absences(reading, err);
    return slab_fan_out(reading->count, read_order, reading, NULL, err);
}

bool slab_read_op_again(slab_read_op *reading, slab_status outcome)
{
    reading->confirming = outcome == SLAB_OK && reading->doubted;
    if (outcome == SLAB_OK) return reading->confirming;
    reading->doubted = NULL;
    for (size_t i = 0; i < reading->count; i++) {
        slab_request_state *order = &reading->orders[i];
        if (order->result.data && slab_dtype_is_variable(order->result.type))
            slab_strings_free((slab_string *)order->result.data, (size_t)order->selection.elements);
    }
    reading->changed_at = slab_wall_clock();
    return outcome == SLAB_ERR_CHANGED && ++reading->attempts < MAX_ATTEMPTS;
}

static slab_status run_task(void *arg, size_t index, slab_error *err)
{
    (void)index;
    return slab_read_op_run(arg, err);
}

static slab_status run_and_wait(slab_read_op *reading, slab_error *err)
{
    slab_status rc;
    do rc = slab_parallel(reading->engine.pool, 1, run_task, reading, err);
    while (slab_read_op_again(reading, rc));
    return rc;
}

slab_status slab_engine_read(const slab_engine *engine, const slab_var_request *requests,
                             size_t count, slab_error *err)
{
    slab_read_op *reading;
    SLAB_TRY(reading_new(engine, requests, count, SLAB_TO_READ, &reading, err));
    slab_status rc = run_and_wait(reading, err);
    slab_read_op_free(reading);
    return rc;
}

slab_status slab_engine_read_all(const slab_engine *engine, const slab_manifest *manifest,
                                 const slab_var *var, bool decode, slab_dtype type, void **out,
                                 slab_error *err)
{
    slab_var_request wish = {manifest, var, {.decode = decode, .dtype = type}};
    slab_result result;
    int64_t size;
    *out = NULL;
    SLAB_TRY(choose_type(&result, var, &wish.request, err));
    if (!slab_product(var->shape, var->rank, result.type.size, &size) ||
        !(wish.request.out = slab_malloc((size_t)size)))
        return slab_fail(err, SLAB_ERR_MEMORY, "%s: array '%s' does not fit in memory",
                         manifest->source, var->name);
    wish.request.out_size = (size_t)size;
    slab_status rc = slab_engine_read(engine, &wish, 1, err);
    if (rc == SLAB_OK)
        *out = wish.request.out;
    else
        slab_free(wish.request.out);
    return rc;
}

void slab_tally(const slab_open_object *handle, uint64_t requests, uint64_t fetched,
                uint64_t decoded, uint64_t memory)
{
    slab_read_op *reading = handle->site->reading;
    if (reading->purpose != SLAB_TO_EXPLAIN) return;
    reading->tally.requests += handle->in_memory ? 0 : requests;
    reading->tally.fetched += handle->in_memory ? 0 : fetched;
    reading->tally.decoded += decoded;
    if (!memory) return;
    reading->tally.tasks++;
    reading->tally.remote_tasks += handle->remote;
    uint64_t largest = reading->tally.largest;
    while (memory > largest &&
           !atomic_compare_exchange_weak(&reading->tally.largest, &largest, memory))
        continue;
}

slab_status slab_engine_explain(const slab_engine *engine, const slab_var_request *wish,
                                slab_cost *cost, slab_error *err)
{
    slab_read_op *reading;
    SLAB_TRY(reading_new(engine, wish, 1, SLAB_TO_EXPLAIN, &reading, err));
    slab_status rc = run_and_wait(reading, err);
    uint64_t at_once = (uint64_t)slab_pool_threads(engine->pool) +
                       SLAB_MIN(reading->tally.remote_tasks, SLAB_MAX_WAITING_THREADS);
    uint64_t largest = reading->tally.largest, limit = slab_budget_limit(engine->budget);
    if (largest) at_once = SLAB_MIN(at_once, SLAB_MAX(limit / largest, 1));
    cost->requests = reading->tally.requests;
    cost->bytes_fetched = reading->tally.fetched;
    cost->bytes_decoded = reading->tally.decoded;
    cost->peak_memory = largest * SLAB_MIN(at_once, reading->tally.tasks);
    slab_read_op_free(reading);
    return rc;
}
