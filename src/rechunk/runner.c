/* Running tasks.
 *
 * The calling thread starts each task as a job of the pool, in order, as soon as its box fits. It
 * also writes the logs and reports progress. A task spreads its own work over the pool, so with two
 * or more in flight the loading of one overlaps the encoding and writing of another. */
#include "rechunk/sink/task.h"

#include "base/mem.h"
#include "base/system.h"

/* Tasks in flight each keep a thread, which waits. */
#define MAX_FLIGHTS (SLAB_MAX_WAITING_THREADS / 2)

typedef struct flight {
    struct run *run;
    enum { EMPTY, FLYING, LANDED } state;
    uint64_t number;
    slab_rechunk_task task;
    slab_workbuf *space;
    slab_job *job;
    bool succeeded;
} flight;

typedef struct run {
    slab_writer *writer;
    slab_budget_split shares;
    slab_budget *whole;
    slab_budget *boxes;
    slab_budget *units;
    slab_engine reader;
    uint64_t boxes_used;
    size_t aloft; /* flights that are not EMPTY */

    pthread_mutex_t lock; /* guards the rest, and each flight's `state` and `succeeded` */
    pthread_cond_t landed;
    slab_error failure;
    flight flights[MAX_FLIGHTS];
} run;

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

/* Tasks start in order, so the one before has ended well unless it is in flight or the run failed.
 */
static slab_status await_turn(flight *self, slab_error *err)
{
    run *r = self->run;
    int64_t before = slab_step_task_before(self->task.step, self->task.number);
    if (before < 0) return SLAB_OK;
    uint64_t number = self->task.step->first_task + (uint64_t)before;
    bool stalled = false;
    pthread_mutex_lock(&r->lock);
    for (size_t i = 0; i < MAX_FLIGHTS; i++) {
        while (r->flights[i].state == FLYING && r->flights[i].number == number) {
            if (stalled) {
                pthread_cond_wait(&r->landed, &r->lock);
                continue;
            }
            pthread_mutex_unlock(&r->lock);
            slab_blocking_begin();
            stalled = true;
            pthread_mutex_lock(&r->lock);
        }
    }
    bool failed = r->failure.code != SLAB_OK;
    pthread_mutex_unlock(&r->lock);
    if (stalled) slab_blocking_end();
    return failed ? slab_fail(err, SLAB_ERR_CANCELLED, "cancelled") : SLAB_OK;
}

static slab_status fly(void *arg, size_t index, slab_error *err)
{
    (void)index;
    flight *self = arg;
    slab_rechunk_task *task = &self->task;
    const slab_rechunk_step *step = task->step;
    if (step->pass)
        SLAB_TRY(slab_scratch_load(task, err));
    else
        SLAB_TRY(slab_output_read(&self->run->reader, task->writer->outputs.manifest, step->output,
                                  &task->mosaic.box, task->mosaic.data, err));
    slab_status rc = await_turn(self, err);
    if (rc == SLAB_OK)
        rc = step->sink == SLAB_SINK_SCRATCH  ? slab_scratch_put(task, err)
             : step->sink == SLAB_SINK_BLOCKS ? slab_blockwise_put(task, err)
                                              : slab_objects_put(task, err);
    if (slab_dtype_is_variable(step->output->type))
        slab_strings_free((slab_string *)task->mosaic.data,
                          (size_t)slab_volume(task->mosaic.box.size, task->mosaic.box.rank));
    return rc;
}

static void land(void *arg, const slab_error *outcome)
{
    flight *self = arg;
    run *r = self->run;
    pthread_mutex_lock(&r->lock);
    self->succeeded = !outcome || outcome->code == SLAB_OK;
    if (!self->succeeded && r->failure.code == SLAB_OK) r->failure = *outcome;
    self->state = LANDED;
    pthread_cond_broadcast(&r->landed);
    pthread_mutex_unlock(&r->lock);
}

static uint64_t box_cost(const slab_rechunk_step *step)
{
    return slab_workbuf_cost(step->box_size, step->box_extra);
}

static slab_status launch(run *r, uint64_t number, slab_error *err)
{
    const slab_rechunk_step *step = slab_rechunk_plan_step_of(&r->writer->plan, number);
    slab_workbuf *space;
    SLAB_TRY(slab_workbuf_acquire(r->boxes, step->box_size, step->box_extra, &space, err));
    pthread_mutex_lock(&r->lock);
    flight *self = r->flights;
    while (self->state != EMPTY) self++;
    *self = (flight){.run = r, .state = FLYING, .number = number, .space = space};
    pthread_mutex_unlock(&r->lock);
    slab_task_init(&self->task, r->writer, number);
    self->task.mosaic.data = space->data;
    self->task.units = r->units;
    r->boxes_used += space->size + SLAB_WORKBUF_STATE + step->box_extra;
    r->aloft++;
    slab_error failure;
    if (slab_job_start(r->reader.pool, 1, fly, land, self, &self->job, &failure) != SLAB_OK)
        land(self, &failure);
    return SLAB_OK;
}

/* Waits a moment for tasks to end, and logs those that have. */
static slab_status collect(run *r, bool cancel, slab_error *err)
{
    slab_journal_entry records[MAX_FLIGHTS];
    flight *landed[MAX_FLIGHTS];
    size_t count = 0, good = 0;
    pthread_mutex_lock(&r->lock);
    for (int tries = 0; tries < 2 && !count; tries++) {
        if (tries) slab_cond_wait_for(&r->landed, &r->lock, SLAB_POLL_INTERVAL);
        for (flight *f = r->flights; f < r->flights + MAX_FLIGHTS; f++) {
            if (f->state == FLYING && cancel) slab_job_cancel(f->job);
            if (f->state != LANDED) continue;
            f->state = EMPTY;
            landed[count++] = f;
        }
    }
    slab_status rc = r->failure.code ? slab_error_copy(err, &r->failure) : SLAB_OK;
    pthread_mutex_unlock(&r->lock);
    for (size_t i = 0; i < count; i++) {
        flight *f = landed[i];
        r->boxes_used -= f->space->size + SLAB_WORKBUF_STATE + f->task.step->box_extra;
        r->aloft--;
        slab_workbuf_release(f->space);
        if (f->succeeded) records[good++] = (slab_journal_entry){f->number, f->task.checksum};
    }
    slab_status logged = slab_writer_log(r->writer, records, good, rc == SLAB_OK ? err : NULL);
    for (size_t i = 0; logged == SLAB_OK && i < good; i++)
        slab_writer_mark(r->writer, records[i].task);
    return rc == SLAB_OK ? logged : rc;
}

static slab_status dispatch(run *r, const uint64_t *tasks, size_t count, slab_error *err)
{
    slab_status rc = SLAB_OK;
    for (size_t next = 0; rc == SLAB_OK && (next < count || r->aloft);) {
        const slab_rechunk_step *step =
            next < count ? slab_rechunk_plan_step_of(&r->writer->plan, tasks[next]) : NULL;
        if (step && r->aloft < MAX_FLIGHTS && r->boxes_used + box_cost(step) <= r->shares.boxes) {
            rc = slab_writer_check(r->writer, err);
            if (rc == SLAB_OK) rc = launch(r, tasks[next++], err);
        } else {
            rc = collect(r, false, err);
            if (rc == SLAB_OK) rc = slab_writer_report(r->writer, err);
        }
    }
    while (r->aloft) (void)!collect(r, true, NULL);
    return rc;
}

/* Tasks that need nothing from each other but what await_turn sees to. */
static slab_status run_batch(slab_writer *writer, const uint64_t *tasks, size_t count,
                             slab_budget_split shares, slab_error *err)
{
    run *r = slab_calloc(1, sizeof *r);
    if (!r) return slab_fail_memory(err);
    r->writer = writer;
    r->shares = shares;
    r->reader = writer->engine;
    r->reader.budget = NULL;
    r->reader.cache_data = false;
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->landed, NULL);
    slab_status rc =
        slab_budget_carve(writer->engine.budget, slab_budget_split_total(shares), &r->whole, err);
    if (rc == SLAB_OK) rc = slab_budget_carve(r->whole, shares.boxes, &r->boxes, err);
    if (rc == SLAB_OK) rc = slab_budget_carve(r->whole, shares.reads, &r->reader.budget, err);
    if (rc == SLAB_OK) rc = slab_budget_carve(r->whole, shares.units, &r->units, err);
    if (rc == SLAB_OK) rc = dispatch(r, tasks, count, err);
    slab_budget_free(r->units);
    slab_budget_free(r->reader.budget);
    slab_budget_free(r->boxes);
    slab_budget_free(r->whole);
    pthread_cond_destroy(&r->landed);
    pthread_mutex_destroy(&r->lock);
    slab_free(r);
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
