#include "reduce/plan.h"

#include "base/system.h"
#include "cache/spill.h"
#include "reduce/held.h"
#include "reduce/histogram.h"
#include "reduce/sums.h"
#include "scan/scan.h"

#include <math.h>

/* Columns are narrowed, down to one chunk, until this many tasks fit. */
#define USUAL_WIDTH 8
/* Columns of quantiles grow to this for each thread, so that all have some to load. */
#define HELD_FOR_A_THREAD (32 * SLAB_MIB)
/* Prices in nanoseconds: for each byte, and for each write to the scratch file. */
static const double COPY_BYTE = 0.2, DECODE_BYTE = 1, FETCH_BYTE = 4, SCRATCH_BYTE = 2,
                    WRITE = 3000;

static uint64_t less(uint64_t bytes, uint64_t taken)
{
    return bytes > taken ? bytes - taken : 0;
}

/* An eighth is left for chunk tables and for other reads. */
static uint64_t usable(uint64_t memory)
{
    return memory - memory / 8;
}

static uint64_t least_read(const slab_reduce_spec *spec)
{
    return spec->chunk.view.var ? slab_read_memory_estimate(spec->chunk.view.var).least : 0;
}

/* Where a chunk leaves next to nothing of the budget, sums and boxes still get this much. With
 * less, the chunk would be decoded again for every few values. */
static uint64_t least_room(const slab_reduce_plan *plan)
{
    return plan->spec.chunk.compressed ? plan->memory / 32 : 0;
}
static int64_t chunk_cells(const slab_reduce_spec *spec)
{
    int64_t shape[SLAB_MAX_RANK];
    for (int axis = 0; axis < spec->rank; axis++)
        shape[axis] = SLAB_MIN(spec->chunk.shape[axis], spec->shape[axis]);
    return slab_reduce_cell_strides(spec, shape, NULL);
}

/* How often each chunk is decoded when columns have this shape. */
static double rereads(const slab_reduce_spec *spec, const int64_t *column)
{
    double times = 1;
    for (int axis = 0; spec->chunk.compressed && axis < spec->rank; axis++) {
        int64_t chunk = SLAB_MIN(spec->chunk.shape[axis], spec->shape[axis]);
        if (column[axis] < chunk) times *= (double)slab_ceil_div(chunk, column[axis]);
    }
    return times;
}

static void choose_column(slab_reduce_plan *plan)
{
    const slab_reduce_spec *spec = &plan->spec;
    const slab_reduce_order *order = &plan->order;
    uint64_t room = less(usable(plan->memory), least_read(spec) + 4 * SLAB_WORKBUF_STATE);
    room = SLAB_MAX(room, least_room(plan));
    room = spec->wanted[SLAB_STAT_QUANTILE] ? room / 4 : room - room / 4;
    uint64_t cell = slab_sums_size(spec, 1) * sizeof(double);
    uint64_t task = cell * (uint64_t)order->most_touched, merged = cell * (uint64_t)order->slots;
    int64_t alone = (int64_t)(room / SLAB_MAX(merged + task, 1));
    int64_t cells = (int64_t)(room / SLAB_MAX(merged + task * USUAL_WIDTH, 1));
    if (spec->chunk.compressed) cells = SLAB_MAX(cells, SLAB_MIN(chunk_cells(spec), alone));
    slab_reduce_column_shape(spec, order->block, cells, plan->column);
    cells = slab_reduce_cell_strides(spec, plan->column, NULL);
    plan->sums_bytes = slab_round_up((uint64_t)cells * task, 64);
    plan->merged_bytes = (uint64_t)cells * merged;
    plan->passes = rereads(spec, plan->column);
}

/* Cuts the box down to `bytes`, but never through a piece of a row. */
static void cut_box(slab_reduce_plan *plan, uint64_t bytes)
{
    const slab_reduce_spec *spec = &plan->spec;
    int64_t *box = plan->box, most = (int64_t)(bytes / spec->loaded.size);
    for (int axis = 0; axis < spec->rank; axis++)
        box[axis] = SLAB_MIN(plan->order.block[axis], plan->column[axis]);
    if (slab_reduce_values_room(spec, box) > most) {
        most = spec->asked.diff ? most / 2 : most;
        slab_shape_cut(box, spec->rank,
                       SLAB_MAX(most - most % SLAB_REDUCE_PIECE, SLAB_REDUCE_PIECE));
    }
    plan->box_bytes =
        slab_round_up((uint64_t)slab_reduce_values_room(spec, box) * spec->loaded.size, 64);
}

/* `copies` of a box are needed. A chunk is kept whole, even if then fewer tasks run at once. */
static void size_tasks(slab_reduce_plan *plan, uint64_t room, uint64_t copies)
{
    const slab_reduce_spec *spec = &plan->spec;
    int threads = slab_pool_threads(plan->engine.pool);
    uint64_t fixed =
        plan->sums_bytes + slab_round_up((uint64_t)spec->asked.group_count * sizeof(int32_t), 64);
    uint64_t fair =
        spec->chunk.compressed && !spec->chunk.divided ? room : room / (uint64_t)threads;
    cut_box(plan, SLAB_MAX(less(fair - fair / 16, slab_workbuf_cost(fixed, 0)), least_room(plan)) /
                      copies);
    plan->task_bytes = fixed + copies * plan->box_bytes;
    uint64_t tasks = (uint64_t)plan->order.segments;
    for (int axis = 0; axis < spec->rank; axis++)
        tasks *= (uint64_t)slab_ceil_div(spec->shape[axis], plan->column[axis]);
    plan->width = SLAB_MIN(slab_scan_width(spec->chunk.remote, threads), tasks);
    plan->width = SLAB_MAX(SLAB_MIN(plan->width, room / slab_workbuf_cost(plan->task_bytes, 0)), 1);
}

int64_t slab_reduce_most_members(const slab_reduce_spec *spec)
{
    int64_t most = 0;
    for (int64_t group = 0; group < spec->asked.group_count; group++)
        most = SLAB_MAX(most, spec->members[group]);
    return most;
}

static void plan_histogram(slab_reduce_plan *plan, uint64_t room)
{
    static const int digits[] = {16, 11, 8, 4};
    const slab_reduce_spec *spec = &plan->spec;
    double best = INFINITY;
    int64_t shape[SLAB_MAX_RANK];
    for (size_t i = 0; i < SLAB_COUNT(digits); i++) {
        uint64_t cell = slab_histogram_cell_bytes(spec, digits[i]);
        if (cell > room && i + 1 < SLAB_COUNT(digits)) continue;
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a histogram has bins */
        slab_reduce_column_shape(spec, spec->shape, (int64_t)(room / cell), shape);
        double passes = rereads(spec, shape) * slab_histogram_passes(spec, digits[i]);
        if (passes >= best) continue;
        plan->passes = best = passes;
        plan->digit_bits = digits[i];
        plan->held_bytes = cell * (uint64_t)slab_reduce_cell_strides(spec, shape, NULL);
        memcpy(plan->held, shape, sizeof shape);
    }
    plan->method = SLAB_REDUCE_HISTOGRAM;
    plan->select_bytes = 0;
}

/* Whether a scratch file beats decoding each chunk `times` over. */
static bool scratch_pays(slab_reduce_plan *plan, double times)
{
    const slab_reduce_spec *spec = &plan->spec;
    const slab_read_chunk *chunk = &spec->chunk;
    double values = (double)slab_volume(spec->shape, spec->rank),
           bytes = values * spec->loaded.size;
    double decoded = values / (double)slab_volume(chunk->shape, spec->rank) * chunk->bytes;
    double pass = decoded * (chunk->remote ? FETCH_BYTE : DECODE_BYTE) + bytes * COPY_BYTE;
    double writes = values / (double)slab_volume(plan->box, spec->rank) * times;
    if (pass * plan->passes + bytes * SCRATCH_BYTE + writes * WRITE >= pass * times) return false;
    plan->scratch_bytes = (uint64_t)bytes;
    slab_spill *trial = slab_spill_new(plan->scratch_bytes);
    slab_spill_release(trial);
    return trial != NULL;
}

static void plan_quantiles(slab_reduce_plan *plan, uint64_t room)
{
    const slab_reduce_spec *spec = &plan->spec;
    uint64_t threads = (uint64_t)slab_pool_threads(plan->engine.pool);
    uint64_t cell =
        (uint64_t)(slab_volume(spec->shape, spec->rank) / spec->cells) * spec->loaded.size;
    uint64_t select =
        slab_workbuf_cost(slab_held_task_bytes(spec, slab_reduce_most_members(spec)), 0);
    room = less(room, SLAB_WORKBUF_STATE + SLAB_MIN(room / 16, SLAB_MIB));
    if (cell > less(room, select)) {
        plan_histogram(plan, room);
        return;
    }
    plan->select_bytes =
        select * SLAB_MAX(SLAB_MIN(threads, SLAB_MIN(room / 4, room - cell) / select), 1);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a cell holds at least one value */
    int64_t fit = (int64_t)((room - plan->select_bytes) / cell);
    int64_t usual = SLAB_MAX(chunk_cells(spec), (int64_t)(HELD_FOR_A_THREAD * threads / cell));
    slab_reduce_column_shape(spec, spec->shape, SLAB_MIN(fit, usual), plan->held);
    plan->held_bytes = cell * (uint64_t)slab_reduce_cell_strides(spec, plan->held, NULL);
    double times = rereads(spec, plan->held);
    plan->method = times == 1                  ? SLAB_REDUCE_MEMORY
                   : scratch_pays(plan, times) ? SLAB_REDUCE_SCRATCH
                                               : SLAB_REDUCE_REREAD;
    if (plan->method == SLAB_REDUCE_SCRATCH) return;
    plan->passes = fmax(plan->passes, times);
    plan->scratch_bytes = 0;
}

uint64_t slab_reduce_plan_need(const slab_reduce_plan *plan)
{
    return plan->reads + plan->width * slab_workbuf_cost(plan->task_bytes, 0) +
           (plan->merged_bytes ? slab_workbuf_cost(plan->merged_bytes, 0) : 0) +
           (plan->held_bytes ? slab_workbuf_cost(plan->held_bytes, 0) : 0) + plan->select_bytes;
}

slab_status slab_reduce_plan_init(slab_reduce_plan *plan, const slab_engine *engine,
                                  const slab_reduction *asked, const slab_scan_view *view,
                                  slab_error *err)
{
    uint64_t limit = slab_budget_limit(engine->budget);
    *plan = (slab_reduce_plan){.engine = *engine, .memory = asked->memory ? asked->memory : limit};
    slab_reduce_spec *spec = &plan->spec;
    SLAB_TRY(slab_reduce_spec_init(spec, asked, view, err));
    plan->empty = !slab_volume(spec->shape, spec->rank) || !spec->asked.group_count;
    if (plan->empty) return SLAB_OK;
    /* A pass over local files would only push out of the cache what is worth keeping. */
    plan->engine.cache_data &= spec->chunk.remote;
    plan->engine.warm_results = true;
    SLAB_TRY(slab_reduce_order_init(&plan->order, spec, err));
    choose_column(plan);

    uint64_t merged = plan->merged_bytes ? slab_workbuf_cost(plan->merged_bytes, 0) : 0;
    uint64_t room = less(usable(limit), merged);
    if (view) {
        uint64_t spare = less(room, slab_workbuf_cost(plan->sums_bytes + SLAB_MIB, 0));
        plan->reads = slab_scan_read_share(&spec->chunk, limit, slab_pool_threads(engine->pool));
        plan->reads = SLAB_MIN(plan->reads, SLAB_MAX(spare, least_read(spec)));
    }
    room = less(room, plan->reads);
    bool quantiles = spec->wanted[SLAB_STAT_QUANTILE] != NULL;
    size_tasks(plan, quantiles ? room / 3 : room, quantiles ? 2 : 1);
    if (quantiles) plan_quantiles(plan, less(usable(limit), slab_reduce_plan_need(plan)));
    uint64_t need = slab_reduce_plan_need(plan);
    if (need <= limit) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_BUDGET,
                     "the reduction needs a memory budget of about %s, but it is %s",
                     slab_format_size(need + need / 4).text, slab_format_size(limit).text);
}

slab_status slab_reduce_report(const slab_reduce_plan *plan, slab_error *err)
{
    const slab_reduction *asked = &plan->spec.asked;
    if (asked->progress && asked->progress(asked->progress_arg, plan->done, plan->total))
        return slab_fail(err, SLAB_ERR_CANCELLED, "cancelled");
    return slab_check_cancel(err);
}
