/* A part is a run of tasks, and its bytes are their sums. With quantiles it is a band of the cells,
 * and its bytes are their results. Either way a hash of the plan goes first. */
#include "reduce/reduce.h"

#include "base/hash.h"
#include "base/mem.h"
#include "reduce/pass.h"
#include "reduce/quantile.h"

typedef struct part {
    slab_reduce_plan *plan;
    size_t number;
    size_t count;
    slab_reduce_pass pass; /* without quantiles */
    size_t first_task;
    size_t stop_task;
    slab_box region; /* with them */
    size_t size;     /* of its bytes */
    slab_hash hash;
} part;

static bool has_quantiles(const slab_reduce_plan *plan)
{
    return plan->method != SLAB_REDUCE_STREAM;
}

static uint64_t bytes_of(const slab_reduce_spec *spec, const slab_box *box)
{
    return (uint64_t)slab_volume(box->size, spec->rank) * spec->loaded.size;
}

/* Takes all the memory at once, since nothing may wait for some while it holds some. */
static slab_status reserve(slab_reduce_plan *plan, slab_error *err)
{
    return slab_budget_carve(plan->engine.budget, slab_reduce_plan_need(plan), &plan->engine.budget,
                             err);
}

static slab_status reduce_region(slab_reduce_plan *plan, const slab_reduce_results *results,
                                 slab_error *err)
{
    slab_reduce_results_fill_empty(results, &plan->spec);
    if (plan->empty) return SLAB_OK;
    plan->total = bytes_of(&plan->spec, &results->region);
    SLAB_TRY(reserve(plan, err));
    slab_status rc = has_quantiles(plan)
                         ? slab_quantile_reduce(plan, results, err)
                         : slab_reduce_pass_over(plan, &results->region, results, NULL, NULL, err);
    slab_budget_free(plan->engine.budget);
    return rc;
}

slab_status slab_reduce_run_all(slab_reduce_plan *plan, slab_error *err)
{
    slab_reduce_results results;
    SLAB_TRY(slab_reduce_results_given(&results, &plan->spec, err));
    return reduce_region(plan, &results, err);
}

/* The kept axis with the most chunks, or else the slowest that can be cut; -1 if none can. */
static int band_axis(const slab_reduce_spec *spec)
{
    int best = -1;
    int64_t most = 0;
    for (int axis = 0; axis < spec->rank; axis++) {
        int64_t chunks = slab_ceil_div(spec->shape[axis], spec->chunk.shape[axis]);
        if (slab_reduce_is_reduced(spec, axis) || spec->shape[axis] < 2 || chunks <= most) continue;
        best = axis;
        most = chunks;
    }
    return best;
}

static size_t share_of(size_t total, size_t number, size_t count)
{
    return (size_t)((unsigned __int128)total * number / count);
}

static int64_t band_edge(const slab_reduce_spec *spec, int axis, size_t number, size_t count)
{
    int64_t length = spec->shape[axis], edge = (int64_t)share_of((size_t)length, number, count);
    bool wide = length / (int64_t)count >= 2 * spec->chunk.shape[axis];
    int64_t start = wide && number < count ? slab_read_chunk_start(&spec->chunk, axis, edge) : edge;
    return edge - start < spec->chunk.shape[axis] ? start : edge;
}

static slab_status count_parts(slab_reduce_plan *plan, size_t *count, slab_error *err)
{
    const slab_reduce_spec *spec = &plan->spec;
    *count = 1;
    if (plan->empty) return SLAB_OK;
    if (has_quantiles(plan)) {
        if (band_axis(spec) >= 0) *count = (size_t)spec->shape[band_axis(spec)];
        return SLAB_OK;
    }
    slab_scan_grid columns;
    slab_box all = slab_box_of_shape(spec->shape, spec->rank);
    SLAB_TRY(
        slab_scan_grid_init(&columns, &spec->chunk, &all, plan->column, &plan->spec.arena, err));
    *count = (size_t)(columns.count * plan->order.segments);
    return SLAB_OK;
}

slab_status slab_reduce_describe(slab_reduce_plan *plan, slab_reduce_cost *cost, slab_error *err)
{
    static const char *const methods[] = {"stream", "memory", "reread", "scratch", "histogram"};
    slab_box all = slab_box_of_shape(plan->spec.shape, plan->spec.rank);
    size_t parts;
    SLAB_TRY(count_parts(plan, &parts, err));
    *cost = (slab_reduce_cost){.method = methods[plan->method],
                               .passes = plan->passes,
                               .bytes = bytes_of(&plan->spec, &all),
                               .result = plan->spec.result_bytes,
                               .scratch = plan->scratch_bytes,
                               .memory = plan->memory,
                               .parts = parts};
    return SLAB_OK;
}

static bool has_tasks(const slab_reduce_plan *plan)
{
    return !plan->empty && !has_quantiles(plan);
}

static void locate(part *p, size_t number)
{
    const slab_reduce_plan *plan = p->plan;
    const slab_reduce_spec *spec = &plan->spec;
    p->number = number;
    p->size = sizeof p->hash;
    p->region = slab_box_of_shape(spec->shape, spec->rank);
    int axis = has_quantiles(plan) ? band_axis(spec) : -1;
    if (axis >= 0) {
        p->region.start[axis] = band_edge(spec, axis, number, p->count);
        p->region.size[axis] = band_edge(spec, axis, number + 1, p->count) - p->region.start[axis];
    }
    p->first_task = share_of(p->pass.tasks, number, p->count);
    p->stop_task = share_of(p->pass.tasks, number + 1, p->count);
    for (size_t task = p->first_task; task < p->stop_task; task++)
        p->size += slab_reduce_pass_sums_size(&p->pass, task);
    if (!has_tasks(plan))
        p->size += slab_reduce_results_packed(&(slab_reduce_results){0}, spec, &p->region, NULL);
    uint64_t facts[] = {number, p->count, p->size, spec->asked.axes,
                        (uint64_t)plan->order.segment_blocks};
    p->hash = slab_hash_more((slab_hash){0}, facts, sizeof facts);
    p->hash = slab_hash_more(p->hash, spec->planes, sizeof spec->planes);
    p->hash = slab_hash_more(p->hash, plan->order.block, sizeof plan->order.block);
    if (has_tasks(plan)) p->hash = slab_hash_more(p->hash, plan->column, sizeof plan->column);
}

/* On success, part_close must follow. */
static slab_status part_open(part *p, slab_reduce_plan *plan, size_t count, slab_error *err)
{
    *p = (part){.plan = plan, .count = count};
    size_t most;
    SLAB_TRY(count_parts(plan, &most, err));
    if (!count || count > most)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the reduction has from 1 to %zu parts, not %zu",
                         most, count);
    if (!has_tasks(plan)) return SLAB_OK;
    SLAB_TRY(reserve(plan, err));
    slab_box all = slab_box_of_shape(plan->spec.shape, plan->spec.rank);
    slab_status rc = slab_reduce_pass_init(&p->pass, plan, &all, err);
    if (rc == SLAB_OK) return SLAB_OK;
    slab_reduce_pass_release(&p->pass);
    slab_budget_free(plan->engine.budget);
    return rc;
}

static void part_close(part *p)
{
    if (!has_tasks(p->plan)) return;
    slab_reduce_pass_release(&p->pass);
    slab_budget_free(p->plan->engine.budget);
}

static slab_status fill_part(part *p, uint8_t *bytes, slab_error *err)
{
    bytes = mempcpy(bytes, &p->hash, sizeof p->hash);
    if (has_tasks(p->plan)) {
        p->pass.sums = bytes;
        return slab_reduce_pass_run(&p->pass, p->first_task, p->stop_task, err);
    }
    slab_reduce_results results;
    slab_reduce_results_packed(&results, &p->plan->spec, &p->region, bytes);
    return reduce_region(p->plan, &results, err);
}

slab_status slab_reduce_run_part(slab_reduce_plan *plan, size_t number, size_t parts, void **bytes,
                                 size_t *size, slab_error *err)
{
    if (number >= parts)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "there is no part %zu of %zu", number, parts);
    part p;
    plan->spec.asked.progress = NULL;
    if (!has_quantiles(plan)) plan->merged_bytes = 0; /* it merges nothing */
    SLAB_TRY(part_open(&p, plan, parts, err));
    locate(&p, number);
    uint8_t *memory = slab_malloc(p.size);
    slab_status rc = memory ? fill_part(&p, memory, err) : slab_fail_memory(err);
    part_close(&p);
    if (rc != SLAB_OK) slab_free(memory);
    *bytes = rc == SLAB_OK ? memory : NULL;
    *size = p.size;
    return rc;
}

static slab_status merge_part(part *p, const slab_reduce_results *results, const uint8_t *bytes,
                              size_t size, slab_error *err)
{
    if (!bytes || (uintptr_t)bytes % sizeof(double) || size != p->size ||
        memcmp(bytes, &p->hash, sizeof p->hash) != 0)
        return slab_fail(
            err, SLAB_ERR_ARGUMENT,
            "part %zu is not of this reduction; all processes need one version of hyperslab",
            p->number);
    bytes += sizeof p->hash;
    for (size_t task = p->first_task; task < p->stop_task; task++) {
        slab_reduce_pass_merge(&p->pass, task, (const double *)bytes);
        bytes += slab_reduce_pass_sums_size(&p->pass, task);
    }
    if (!has_quantiles(p->plan)) return SLAB_OK;
    slab_reduce_results band;
    slab_reduce_results_packed(&band, &p->plan->spec, &p->region, (uint8_t *)bytes);
    slab_reduce_results_copy(results, &band, &p->plan->spec);
    return SLAB_OK;
}

slab_status slab_reduce_merge_parts(slab_reduce_plan *plan, size_t parts, slab_part_fn next,
                                    void *arg, slab_error *err)
{
    slab_reduce_results results;
    SLAB_TRY(slab_reduce_results_given(&results, &plan->spec, err));
    slab_reduce_results_fill_empty(&results, &plan->spec);
    /* The parts may be waiting for this very budget, so the slots are taken from one of their own.
     */
    slab_budget *slots;
    plan->width = plan->reads = 0;
    SLAB_TRY(slab_budget_new(slab_reduce_plan_need(plan), &slots, err));
    plan->engine.budget = slots;
    part p;
    slab_status rc = part_open(&p, plan, parts, err);
    bool opened = rc == SLAB_OK;
    p.pass.results = &results;
    plan->total = bytes_of(&plan->spec, &results.region);
    for (size_t number = 0; rc == SLAB_OK && number < parts; number++) {
        const void *bytes = NULL;
        size_t size = 0;
        locate(&p, number);
        rc = next(arg, number, &bytes, &size, err);
        if (rc == SLAB_OK) rc = merge_part(&p, &results, bytes, size, err);
        plan->done = share_of(plan->total, number + 1, parts);
        if (rc == SLAB_OK) rc = slab_reduce_report(plan, err);
    }
    if (opened) part_close(&p);
    slab_budget_free(slots);
    return rc;
}
