/* Running a rechunk's tasks as scans, and logging them. */
#include "rechunk/runner.h"

#include "base/mem.h"
#include "rechunk/sink/scratch.h"
#include "rechunk/sink/sinks.h"
#include "rechunk/target/logs.h"
#include "rechunk/target/state.h"
#include "scan/runner.h"

/* Tasks that need nothing from each other but what await_turn sees to. */
typedef struct batch {
    slab_writer *writer;
    const uint64_t *tasks; /* rising */
    slab_write_back *write_back;
} batch;

slab_status slab_writer_report(const slab_writer *writer, slab_error *err)
{
    uint64_t total = 0;
    for (size_t pass = 0; pass < writer->plan.pass_count; pass++)
        total += writer->plan.passes[pass].bytes;
    slab_progress_fn progress = writer->options.progress;
    if (progress && progress(writer->options.progress_arg, writer->done_bytes, total))
        return slab_fail(err, SLAB_ERR_CANCELLED, "cancelled");
    return slab_check_cancel(err);
}

static slab_scan_need need_of(void *arg, size_t index)
{
    const batch *b = arg;
    const slab_rechunk_step *step = slab_rechunk_plan_step_of(&b->writer->plan, b->tasks[index]);
    return (slab_scan_need){step->box_size, step->box_extra};
}

static slab_status check_target(void *arg, slab_error *err)
{
    return slab_writer_check(((batch *)arg)->writer, err);
}

/* The task that must go before has ended well, unless it is in this batch. */
static slab_status await_turn(const batch *b, const slab_rechunk_task *task, slab_scan_task *scan,
                              slab_error *err)
{
    int64_t before = slab_step_task_before(task->step, task->number);
    if (before < 0) return SLAB_OK;
    uint64_t number = task->step->first_task + (uint64_t)before;
    size_t index = scan->number;
    while (index && b->tasks[index] > number) index--;
    return b->tasks[index] == number ? slab_scan_wait(scan, index, err) : SLAB_OK;
}

static slab_status run_task(void *arg, slab_scan_task *scan, slab_error *err)
{
    const batch *b = arg;
    slab_rechunk_task task;
    slab_task_init(&task, b->writer, b->tasks[scan->number]);
    task.loaded.data = scan->box;
    task.units = scan->spare;
    task.write_back = b->write_back;
    const slab_rechunk_step *step = task.step;
    if (step->pass)
        SLAB_TRY(slab_scratch_load(&task, err));
    else
        SLAB_TRY(slab_output_read(scan->reader, b->writer->outputs.manifest, step->output,
                                  &task.loaded.box, task.loaded.data, err));
    slab_status rc = await_turn(b, &task, scan, err);
    if (rc == SLAB_OK) rc = slab_sink_of(step)->put(&task, err);
    if (slab_dtype_is_variable(step->output->type))
        slab_strings_free((slab_string *)task.loaded.data,
                          (size_t)slab_volume(task.loaded.box.size, task.loaded.box.rank));
    scan->outcome = task.checksum;
    return rc;
}

static slab_status log_tasks(void *arg, const slab_scan_task *tasks, size_t count, slab_error *err)
{
    const batch *b = arg;
    slab_journal_entry records[SLAB_SCAN_MAX_TASKS];
    for (size_t i = 0; i < count; i++)
        records[i] = (slab_journal_entry){b->tasks[tasks[i].number], tasks[i].outcome};
    SLAB_TRY(slab_writer_log(b->writer, records, count, err));
    for (size_t i = 0; i < count; i++) slab_writer_mark(b->writer, records[i].task);
    return SLAB_OK;
}

static slab_status report(void *arg, slab_error *err)
{
    return slab_writer_report(((batch *)arg)->writer, err);
}

static slab_status run_batch(slab_writer *writer, const uint64_t *tasks, size_t count,
                             slab_budget_split shares, slab_error *err)
{
    static const slab_scan_ops ops = {.need = need_of,
                                      .admit = check_target,
                                      .work = run_task,
                                      .ended = log_tasks,
                                      .report = report};
    slab_engine engine = writer->engine;
    engine.cache_data = false;
    batch b = {writer, tasks, slab_write_back_new()};
    slab_scan_job job = {.ops = &ops,
                         .arg = &b,
                         .count = count,
                         .boxes = shares.boxes,
                         .reads = shares.reads,
                         .spare = shares.units};
    slab_status rc = slab_scan_run(&engine, &job, err);
    slab_write_back_free(b.write_back);
    return rc;
}

slab_status slab_writer_run(slab_writer *writer, const uint64_t *tasks, size_t count,
                            slab_error *err)
{
    const slab_rechunk_schedule *plan = &writer->plan;
    SLAB_TRY(slab_writer_report(writer, err));
    for (size_t first = 0, stop = 0; first < count; first = stop) {
        slab_budget_split shares = {0};
        const slab_rechunk_step *last = NULL;
        for (; stop < count; stop++) {
            const slab_rechunk_step *step = slab_rechunk_plan_step_of(plan, tasks[stop]);
            slab_budget_split more = {SLAB_MAX(shares.boxes, step->shares.boxes),
                                      SLAB_MAX(shares.reads, step->shares.reads),
                                      SLAB_MAX(shares.units, step->shares.units)};
            if (last && slab_budget_split_total(more) > plan->memory) break;
            shares = more;
            last = step;
        }
        SLAB_TRY(run_batch(writer, tasks + first, stop - first, shares, err));
    }
    return SLAB_OK;
}

slab_status slab_writer_run_rest(slab_writer *writer, slab_error *err)
{
    const slab_rechunk_schedule *plan = &writer->plan;
    uint64_t *tasks = NULL;
    size_t count = 0, capacity = 0;
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < plan->step_count; i++) {
        const slab_rechunk_step *step = &plan->steps[i];
        rc = slab_grow(&tasks, &capacity, count + (size_t)step->tiling.count, sizeof *tasks, err);
        for (uint64_t k = 0; rc == SLAB_OK && k < (uint64_t)step->tiling.count; k++) {
            if (!writer->finished[step->first_task + k]) tasks[count++] = step->first_task + k;
        }
        /* Arrays of one pass run side by side; a step that involves scratch ends a batch. */
        if (step->sink != SLAB_SINK_SCRATCH && !step->pass && i + 1 < plan->step_count) continue;
        if (rc == SLAB_OK) rc = slab_writer_run(writer, tasks, count, err);
        if (rc == SLAB_OK && step->pass) rc = slab_scratch_remove(writer, step - 1, err);
        count = 0;
    }
    slab_free(tasks);
    return rc;
}
