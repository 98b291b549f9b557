#include "reduce/pass.h"

#include "reduce/sums.h"
#include "scan/runner.h"

typedef struct run {
    slab_reduce_pass *pass;
    size_t first;
} run;

typedef struct task_place {
    slab_box column;
    int64_t segment;
    int64_t cells;
    int64_t groups;   /* that the segment touches */
    size_t sums_size; /* of each, in doubles */
} task_place;

static task_place place_of(const slab_reduce_pass *pass, size_t task)
{
    const slab_reduce_plan *plan = pass->plan;
    task_place place = {.segment = (int64_t)task % plan->order.segments};
    slab_scan_grid_at(&pass->columns, (int64_t)task / plan->order.segments, &place.column);
    place.cells = slab_reduce_cell_strides(&plan->spec, place.column.size, NULL);
    place.groups = slab_reduce_touched_count(&plan->order, place.segment);
    place.sums_size = slab_sums_size(&plan->spec, place.cells);
    return place;
}

size_t slab_reduce_pass_sums_size(const slab_reduce_pass *pass, size_t task)
{
    task_place place = place_of(pass, task);
    return (size_t)place.groups * place.sums_size * sizeof(double);
}

/* Stores the results of the groups that no other segment touches. */
static void finish_own(const slab_reduce_pass *pass, const task_place *place, const double *sums)
{
    const slab_reduce_plan *plan = pass->plan;
    for (int64_t i = 0; i < place->groups; i++, sums += place->sums_size) {
        int32_t group = slab_reduce_touched_at(&plan->order, place->segment, i);
        if (plan->order.groups[group].first == plan->order.groups[group].last)
            slab_sums_finish(&plan->spec, sums, &place->column, group, pass->results);
    }
}

static void merge_shared(const slab_reduce_pass *pass, const task_place *place, const double *sums)
{
    const slab_reduce_plan *plan = pass->plan;
    for (int64_t i = 0; i < place->groups; i++, sums += place->sums_size) {
        int32_t group = slab_reduce_touched_at(&plan->order, place->segment, i);
        const struct slab_reduce_life *life = &plan->order.groups[group];
        if (life->first == life->last) continue;
        double *merged = (double *)pass->merged->data + (size_t)life->slot * place->sums_size;
        if (life->first == place->segment)
            memcpy(merged, sums, place->sums_size * sizeof *sums);
        else
            slab_sums_merge(&plan->spec, merged, sums, place->cells);
        if (life->last == place->segment)
            slab_sums_finish(&plan->spec, merged, &place->column, group, pass->results);
    }
}

void slab_reduce_pass_merge(const slab_reduce_pass *pass, size_t task, const double *sums)
{
    task_place place = place_of(pass, task);
    finish_own(pass, &place, sums);
    merge_shared(pass, &place, sums);
}

static bool is_summing(const slab_reduce_pass *pass)
{
    return pass->plan->spec.plane_count && (pass->results || pass->sums);
}

/* A task's memory holds its sums, a box, the room for inspecting one, and each group's place. */
static int32_t *places_in(const slab_reduce_plan *plan, uint8_t *memory)
{
    return (int32_t *)(memory + plan->task_bytes) - plan->spec.asked.group_count;
}

static slab_status sum_block(const slab_reduce_pass *pass, const slab_scan_task *task,
                             const slab_box *column, const slab_box *block, slab_error *err)
{
    slab_reduce_plan *plan = pass->plan;
    const slab_reduce_spec *spec = &plan->spec;
    slab_reduce_values values = {.data = task->box + plan->sums_bytes};
    for (int64_t i = 0, count = slab_box_cells(block, plan->box); i < count; i++) {
        slab_box_cell(block, plan->box, i, &values.box);
        slab_box_intersect(&values.box, block, &values.box);
        SLAB_TRY(slab_reduce_values_load(spec, task->reader, &values, err));
        if (is_summing(pass))
            slab_sums_add(spec, &plan->order, &values, column, (double *)task->box,
                          places_in(plan, task->box));
        slab_reduce_values_to_real(&values);
        if (pass->inspect)
            SLAB_TRY(pass->inspect(pass->inspect_arg, &values,
                                   (uint8_t *)values.data + plan->box_bytes, err));
        plan->done += (uint64_t)slab_volume(values.box.size, spec->rank) * spec->loaded.size;
    }
    return SLAB_OK;
}

static slab_status sum_segment(void *arg, slab_scan_task *task, slab_error *err)
{
    const slab_reduce_pass *pass = ((run *)arg)->pass;
    const slab_reduce_plan *plan = pass->plan;
    const slab_reduce_order *order = &plan->order;
    task_place place = place_of(pass, ((run *)arg)->first + task->number);
    double *sums = (double *)task->box;
    for (int64_t i = 0; is_summing(pass) && i < place.groups; i++) {
        places_in(plan, task->box)[slab_reduce_touched_at(order, place.segment, i)] = (int32_t)i;
        slab_sums_clear(&plan->spec, sums + (size_t)i * place.sums_size, place.cells);
    }
    int64_t first = place.segment * order->segment_blocks;
    for (int64_t i = first; i < SLAB_MIN(first + order->segment_blocks, order->blocks.count); i++) {
        slab_box block;
        slab_scan_grid_at(&order->blocks, i, &block);
        slab_box_intersect(&block, &place.column, &block);
        SLAB_TRY(sum_block(pass, task, &place.column, &block, err));
    }
    if (is_summing(pass) && pass->results) finish_own(pass, &place, sums);
    return SLAB_OK;
}

static slab_status take_sums(void *arg, const slab_scan_task *task, slab_error *err)
{
    (void)err;
    slab_reduce_pass *pass = ((run *)arg)->pass;
    size_t number = ((run *)arg)->first + task->number;
    if (pass->sums) {
        pass->sums = mempcpy(pass->sums, task->box, slab_reduce_pass_sums_size(pass, number));
    } else {
        task_place place = place_of(pass, number);
        merge_shared(pass, &place, (const double *)task->box);
    }
    return SLAB_OK;
}

static slab_scan_need need_of(void *arg, size_t number)
{
    (void)number;
    return (slab_scan_need){((run *)arg)->pass->plan->task_bytes, 0};
}

static slab_status report(void *arg, slab_error *err)
{
    return slab_reduce_report(((run *)arg)->pass->plan, err);
}

slab_status slab_reduce_pass_run(slab_reduce_pass *pass, size_t first, size_t stop, slab_error *err)
{
    const slab_reduce_plan *plan = pass->plan;
    bool ordered = is_summing(pass) && (pass->sums || plan->order.slots);
    slab_scan_ops ops = {
        .need = need_of, .work = sum_segment, .take = ordered ? take_sums : NULL, .report = report};
    slab_scan_job job = {.ops = &ops,
                         .arg = &(run){pass, first},
                         .count = stop - first,
                         .width = plan->width,
                         .boxes = plan->width * slab_workbuf_cost(plan->task_bytes, 0),
                         .reads = plan->reads};
    return slab_scan_run(&plan->engine, &job, err);
}

slab_status slab_reduce_pass_init(slab_reduce_pass *pass, slab_reduce_plan *plan,
                                  const slab_box *region, slab_error *err)
{
    *pass = (slab_reduce_pass){.plan = plan};
    SLAB_TRY(slab_scan_grid_init(&pass->columns, &plan->spec.chunk, region, plan->column,
                                 &pass->arena, err));
    pass->tasks = (size_t)(pass->columns.count * plan->order.segments);
    if (!plan->merged_bytes) return SLAB_OK;
    return slab_workbuf_acquire(plan->engine.budget, plan->merged_bytes, 0, &pass->merged, err);
}

void slab_reduce_pass_release(slab_reduce_pass *pass)
{
    slab_workbuf_release(pass->merged);
    slab_arena_release(&pass->arena);
}

slab_status slab_reduce_pass_over(slab_reduce_plan *plan, const slab_box *region,
                                  const slab_reduce_results *results, slab_reduce_box_fn inspect,
                                  void *arg, slab_error *err)
{
    slab_reduce_pass pass;
    slab_status rc = slab_reduce_pass_init(&pass, plan, region, err);
    pass.results = results;
    pass.inspect = inspect;
    pass.inspect_arg = arg;
    if (rc == SLAB_OK) rc = slab_reduce_pass_run(&pass, 0, pass.tasks, err);
    slab_reduce_pass_release(&pass);
    return rc;
}
