/* Turning each array's steps into numbered tasks. */
#include "rechunk/plan/plan.h"

#include "base/mem.h"
#include "base/system.h"
#include "codec/blosc_encode.h"
#include "rechunk/plan/chunking.h"
#include "rechunk/plan/read_chunk.h"
#include "rechunk/plan/search.h"

/* Chunks of automatic size are up to this, or a 32nd of the budget. */
#define CHUNK_GOAL (16 * SLAB_MIB)
#define LARGEST_BUDGET ((uint64_t)1 << 56)

static int64_t next_edge(const slab_rechunk_step *step, const slab_read_chunk *read_chunk, int axis,
                         int64_t from, int64_t length)
{
    const slab_output *output = step->output;
    int64_t to = from + length, chunk = output->chunk[axis];
    if (step->sink == SLAB_SINK_BLOCKS && axis == step->band_axis)
        to = SLAB_MIN(to, (from / chunk + 1) * chunk);
    if (to >= output->shape[axis]) return output->shape[axis];
    if (step->sink != SLAB_SINK_SCRATCH || step->pass) return to;
    int64_t edge = slab_read_chunk_start(read_chunk, axis, to);
    return edge > from ? edge : to;
}

static slab_status tile(slab_rechunk_schedule *plan, slab_rechunk_step *step, const int64_t *box,
                        slab_error *err)
{
    const slab_output *output = step->output;
    slab_tiles *tiling = &step->tiling;
    *tiling = (slab_tiles){.rank = output->rank, .count = 1};
    tiling->axes = slab_arena_alloc(&plan->arena, (size_t)output->rank, sizeof *tiling->axes);
    if (!tiling->axes) return slab_fail_memory(err);
    slab_read_chunk read_chunk;
    slab_read_chunk_of(output, &read_chunk);
    for (int axis = 0; axis < output->rank; axis++) {
        struct slab_tile_edges *edges = &tiling->axes[axis];
        for (int64_t at = 0; at < output->shape[axis]; edges->count++)
            at = next_edge(step, &read_chunk, axis, at, box[axis]);
        edges->at = slab_arena_alloc(&plan->arena, (size_t)edges->count + 1, sizeof *edges->at);
        if (!edges->at) return slab_fail_memory(err);
        for (int64_t i = 0; i < edges->count; i++)
            edges->at[i + 1] = next_edge(step, &read_chunk, axis, edges->at[i], box[axis]);
        tiling->count *= edges->count;
        plan->hash = slab_hash_more(plan->hash, edges->at, (size_t)(edges->count + 1) * 8);
    }
    int64_t rest[] = {step->sink, step->block_rows, step->group};
    plan->hash = slab_hash_more(plan->hash, rest, sizeof rest);
    plan->hash = slab_hash_more(plan->hash, output->chunk, (size_t)output->rank * 8);
    plan->hash = slab_hash_more(plan->hash, output->object, (size_t)output->rank * 8);
    return SLAB_OK;
}

static void add_to(uint64_t *total, uint64_t amount)
{
    if (!slab_add(*total, amount, total)) *total = UINT64_MAX;
}

static slab_status add_steps(slab_rechunk_schedule *plan, const slab_rechunk_candidate *candidate,
                             slab_error *err)
{
    const slab_output *output = candidate->steps[0].output;
    uint64_t bytes = slab_output_bytes(output, output->shape);
    for (size_t i = 0; i < candidate->count; i++) {
        slab_rechunk_step *step = &plan->steps[plan->step_count++];
        *step = candidate->steps[i];
        SLAB_TRY(tile(plan, step, candidate->boxes[i], err));
        slab_rechunk_pass *pass = &plan->passes[i];
        step->totals.tasks = (uint64_t)step->tiling.count;
        step->totals.bytes = bytes;
        step->first_task = plan->task_count;
        step->first_in_pass = pass->tasks;
        plan->task_count += step->totals.tasks;
        pass->tasks += step->totals.tasks;
        add_to(&pass->bytes, bytes);
        add_to(&pass->bytes_read, step->totals.bytes_read);
        add_to(&pass->reads, step->totals.reads);
        add_to(&pass->writes, step->totals.writes);
        plan->appends |= step->sink == SLAB_SINK_BLOCKS;
    }
    plan->pass_count = SLAB_MAX(plan->pass_count, candidate->count);
    /* One process takes the arrays in turn, and drops each scratch as soon as it has been read. */
    if (plan->machine.workers)
        add_to(&plan->scratch, bytes * (candidate->count - 1));
    else
        plan->scratch = SLAB_MAX(plan->scratch, bytes * SLAB_MIN(candidate->count - 1, 2));
    return SLAB_OK;
}

/* Steps run together while their largest shares fit side by side. */
static uint64_t peak_of(const slab_rechunk_schedule *plan)
{
    slab_budget_split most = {0};
    for (size_t i = 0; i < plan->step_count; i++) {
        most.boxes = SLAB_MAX(most.boxes, plan->steps[i].shares.boxes);
        most.reads = SLAB_MAX(most.reads, plan->steps[i].shares.reads);
        most.units = SLAB_MAX(most.units, plan->steps[i].shares.units);
    }
    return SLAB_MIN(slab_budget_split_total(most), slab_rechunk_plan_room(plan->machine.memory));
}

/* With too little memory, sets `*short_of` to the array that needs more, and `*needed` to a budget
 * to try next. */
static slab_status attempt(slab_outputs *outputs, const slab_rechunk_options *options,
                           slab_rechunk_schedule *plan, const slab_output **short_of,
                           uint64_t *needed, slab_error *err)
{
    uint64_t memory = plan->machine.memory;
    int64_t goal = (int64_t)SLAB_MAX(SLAB_MIN(CHUNK_GOAL, memory / 32), 1);
    SLAB_TRY(slab_outputs_chunk(outputs, options, goal, err));
    plan->steps =
        slab_arena_alloc(&plan->arena, outputs->count * SLAB_MAX_PASSES, sizeof *plan->steps);
    if (!plan->steps) return slab_fail_memory(err);
    *short_of = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        const slab_output *output = &outputs->items[i];
        if (slab_volume(output->shape, output->rank) == 0) continue;
        if (slab_compressor_is_blosc(output->compressor) &&
            !slab_blosc_holds(output->compressor, slab_output_bytes(output, output->chunk)))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "%s: Blosc cannot hold a chunk of %s; use smaller chunks or zstd",
                             output->var->name,
                             slab_format_size(slab_output_bytes(output, output->chunk)).text);
        slab_rechunk_candidate candidate;
        slab_rechunk_search(output, &plan->machine, slab_rechunk_plan_room(memory), &candidate,
                            needed);
        if (candidate.count) SLAB_TRY(add_steps(plan, &candidate, err));
        if (!candidate.count || plan->task_count > SLAB_MAX_TASKS) {
            *short_of = output;
            *needed = SLAB_MAX(*needed + *needed / 15 + 16, memory + memory / 16 + SLAB_KIB);
            return SLAB_OK;
        }
        SLAB_TRY(slab_check_cancel(err));
    }
    plan->memory = peak_of(plan);
    return SLAB_OK;
}

/* The budget that a message shows for `bytes`, so that it can be tried as the user will type it. */
static uint64_t as_shown(uint64_t bytes)
{
    int64_t shown;
    return slab_parse_size(slab_format_size(bytes).text, &shown, NULL) == SLAB_OK ? (uint64_t)shown
                                                                                  : bytes;
}

slab_status slab_rechunk_plan_make(slab_outputs *outputs, const slab_rechunk_options *options,
                                   slab_rechunk_resources machine, slab_rechunk_schedule *out,
                                   slab_error *err)
{
    const slab_output *short_of, *still;
    uint64_t needed, given = machine.memory;
    *out = (slab_rechunk_schedule){.machine = machine};
    SLAB_TRY(attempt(outputs, options, out, &short_of, &needed, err));
    if (!short_of) return SLAB_OK;
    uint64_t object = slab_output_bytes(short_of, short_of->object);
    /* Automatic chunks grow with the budget, so the only sure answer is one that has been tried. */
    for (still = short_of; still && needed < LARGEST_BUDGET;) {
        slab_rechunk_plan_release(out);
        machine.memory = as_shown(needed);
        out->machine = machine;
        SLAB_TRY(attempt(outputs, options, out, &still, &needed, err));
    }
    return slab_fail(
        err, SLAB_ERR_BUDGET, "writing %s in %s of %s needs a memory budget of %s, but it is %s",
        *short_of->var->name ? short_of->var->name : "the array",
        short_of->sharded ? "shards" : "chunks", slab_format_size(object).text,
        slab_format_size(still ? needed : machine.memory).text, slab_format_size(given).text);
}

void slab_rechunk_plan_release(slab_rechunk_schedule *plan)
{
    slab_arena_release(&plan->arena);
    *plan = (slab_rechunk_schedule){0};
}

const slab_rechunk_step *slab_rechunk_plan_step_of(const slab_rechunk_schedule *plan, uint64_t task)
{
    size_t low = 0, high = plan->step_count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (plan->steps[middle].first_task <= task)
            low = middle;
        else
            high = middle - 1;
    }
    return &plan->steps[low];
}

int64_t slab_step_task_before(const slab_rechunk_step *step, int64_t task)
{
    if (step->sink != SLAB_SINK_BLOCKS) return -1;
    int64_t stride = 1;
    for (int axis = step->tiling.rank - 1; axis > step->band_axis; axis--)
        stride *= step->tiling.axes[axis].count;
    const struct slab_tile_edges *edges = &step->tiling.axes[step->band_axis];
    int64_t start = edges->at[task / stride % edges->count];
    return start % step->output->chunk[step->band_axis] ? task - stride : -1;
}
