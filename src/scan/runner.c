#include "scan/runner.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"

typedef struct task_slot {
    slab_scan_task task;
    struct runner *runner;
    enum { FREE, RUNNING, ENDED } state;
    bool succeeded;
    slab_workbuf *space;
    uint64_t cost;
    slab_job *job;
} task_slot;

typedef struct runner {
    slab_scan_job job;
    slab_budget *whole;
    slab_budget *boxes;
    slab_budget *spare;
    slab_engine reader;
    uint64_t boxes_used;
    size_t started;
    size_t collected;
    unsigned generation;

    pthread_mutex_t lock; /* guards the rest, and each slot's `state` and `succeeded` */
    pthread_cond_t ended;
    slab_error failure;
    task_slot slots[SLAB_SCAN_MAX_TASKS];
} runner;

/* Needs the lock. */
static task_slot *find(runner *r, size_t number)
{
    for (task_slot *slot = r->slots; slot < r->slots + r->job.width; slot++)
        if (slot->state != FREE && slot->task.number == number) return slot;
    return NULL;
}

slab_status slab_scan_wait(slab_scan_task *task, size_t earlier, slab_error *err)
{
    runner *r = ((task_slot *)task)->runner;
    bool blocked = false;
    pthread_mutex_lock(&r->lock);
    for (task_slot *slot; (slot = find(r, earlier)) && slot->state == RUNNING;) {
        if (blocked) {
            pthread_cond_wait(&r->ended, &r->lock);
            continue;
        }
        pthread_mutex_unlock(&r->lock);
        slab_blocking_begin();
        blocked = true;
        pthread_mutex_lock(&r->lock);
    }
    bool failed = r->failure.code != SLAB_OK;
    pthread_mutex_unlock(&r->lock);
    if (blocked) slab_blocking_end();
    return failed ? slab_fail(err, SLAB_ERR_CANCELLED, "cancelled") : SLAB_OK;
}

static slab_status run_task(void *arg, size_t index, slab_error *err)
{
    (void)index;
    task_slot *slot = arg;
    return slot->runner->job.ops->work(slot->runner->job.arg, &slot->task, err);
}

static void release_box(task_slot *slot)
{
    slab_workbuf_release(slot->space);
    slot->task.box = NULL;
    slab_budget_leave(slot->runner->whole);
}

static void on_done(void *arg, const slab_error *outcome)
{
    task_slot *slot = arg;
    runner *r = slot->runner;
    if (!r->job.ops->take) release_box(slot);
    pthread_mutex_lock(&r->lock);
    slot->succeeded = outcome->code == SLAB_OK;
    if (!slot->succeeded && r->failure.code == SLAB_OK) r->failure = *outcome;
    slot->state = ENDED;
    pthread_cond_broadcast(&r->ended);
    pthread_mutex_unlock(&r->lock);
}

static slab_status start(runner *r, slab_scan_need need, slab_error *err)
{
    if (r->job.ops->admit) SLAB_TRY(r->job.ops->admit(r->job.arg, err));
    slab_workbuf *space;
    SLAB_TRY(slab_workbuf_acquire(r->boxes, need.size, need.extra, &space, err));
    pthread_mutex_lock(&r->lock);
    task_slot *slot = r->slots;
    while (slot->state != FREE) slot++;
    *slot = (task_slot){.task = {r->started++, space->data, &r->reader, r->spare, 0},
                        .runner = r,
                        .state = RUNNING,
                        .space = space,
                        .cost = space->size + SLAB_WORKBUF_STATE + need.extra};
    pthread_mutex_unlock(&r->lock);
    r->boxes_used += slot->cost;
    slab_error failure;
    if (slab_job_start(r->reader.pool, 1, run_task, on_done, slot, &slot->job, &failure) != SLAB_OK)
        on_done(slot, &failure);
    return SLAB_OK;
}

/* Frees the slots of the tasks that are due, and lists them. Needs the lock. */
static size_t list_ended(runner *r, task_slot **out)
{
    size_t count = 0;
    if (r->job.ops->take) {
        task_slot *next = find(r, r->collected);
        if (next && next->state == ENDED) out[count++] = next;
    } else {
        for (task_slot *slot = r->slots; slot < r->slots + r->job.width; slot++)
            if (slot->state == ENDED) out[count++] = slot;
    }
    for (size_t i = 0; i < count; i++) out[i]->state = FREE;
    return count;
}

/* Waits a moment for tasks to end, and hands on those that have. After the failure `rc`, cancels
 * the rest. */
static slab_status collect(runner *r, slab_status rc, slab_error *err)
{
    const slab_scan_ops *ops = r->job.ops;
    task_slot *ended[SLAB_SCAN_MAX_TASKS];
    pthread_mutex_lock(&r->lock);
    for (task_slot *slot = r->slots; rc != SLAB_OK && slot < r->slots + r->job.width; slot++)
        if (slot->state == RUNNING) slab_job_cancel(slot->job);
    size_t count = list_ended(r, ended), good = 0;
    if (!count) {
        slab_cond_wait_for(&r->ended, &r->lock, SLAB_POLL_INTERVAL);
        count = list_ended(r, ended);
    }
    if (rc == SLAB_OK && r->failure.code != SLAB_OK) rc = slab_error_copy(err, &r->failure);
    pthread_mutex_unlock(&r->lock);

    slab_scan_task tasks[SLAB_SCAN_MAX_TASKS];
    for (size_t i = 0; i < count; i++) {
        task_slot *slot = ended[i];
        if (ops->take) {
            if (rc == SLAB_OK) rc = ops->take(r->job.arg, &slot->task, err);
            if (slot->succeeded && ops->drop) ops->drop(r->job.arg, &slot->task);
            release_box(slot);
        }
        r->boxes_used -= slot->cost;
        r->collected++;
        if (slot->succeeded) tasks[good++] = slot->task;
    }
    if (!ops->ended) return rc;
    slab_status noted = ops->ended(r->job.arg, tasks, good, rc == SLAB_OK ? err : NULL);
    return rc == SLAB_OK ? noted : rc;
}

static slab_status dispatch(runner *r, slab_error *err)
{
    const slab_scan_job *job = &r->job;
    slab_status rc = SLAB_OK;
    while (rc == SLAB_OK && r->collected < job->count) {
        size_t running = r->started - r->collected;
        if (r->started < job->count && running < job->width) {
            slab_scan_need need = job->ops->need(job->arg, r->started);
            bool entered = false;
            if (!running || r->boxes_used + slab_workbuf_cost(need.size, need.extra) <= job->boxes)
                rc = slab_budget_enter(r->whole, &entered, err);
            if (entered) rc = start(r, need, err);
            if (entered || rc != SLAB_OK) continue;
        }
        rc = collect(r, SLAB_OK, err);
        if (rc == SLAB_OK && job->ops->report) rc = job->ops->report(job->arg, err);
        if (r->generation != slab_fork_generation())
            return slab_fail(err, SLAB_ERR_CANCELLED, "the work stayed in the parent of a fork");
        if (rc == SLAB_OK) rc = slab_check_cancel(err);
    }
    while (r->collected < r->started) (void)!collect(r, rc, NULL);
    return rc;
}

slab_status slab_scan_run(const slab_engine *engine, const slab_scan_job *job, slab_error *err)
{
    if (!job->count) return SLAB_OK;
    runner *r = slab_calloc(1, sizeof *r);
    if (!r) return slab_fail_memory(err);
    r->job = *job;
    r->job.width = job->width ? SLAB_MIN(job->width, SLAB_SCAN_MAX_TASKS) : SLAB_SCAN_MAX_TASKS;
    r->generation = slab_fork_generation();
    r->reader = *engine;
    r->reader.budget = NULL;
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->ended, NULL);
    slab_blocking_begin();
    slab_status rc =
        slab_budget_carve(engine->budget, job->boxes + job->reads + job->spare, &r->whole, err);
    if (rc == SLAB_OK) rc = slab_budget_carve(r->whole, job->boxes, &r->boxes, err);
    if (rc == SLAB_OK) rc = slab_budget_carve(r->whole, job->reads, &r->reader.budget, err);
    if (rc == SLAB_OK) rc = slab_budget_carve(r->whole, job->spare, &r->spare, err);
    if (rc == SLAB_OK) rc = dispatch(r, err);
    if (r->generation != slab_fork_generation()) return rc; /* the parent's locks may be held */
    slab_budget_free(r->spare);
    slab_budget_free(r->reader.budget);
    slab_budget_free(r->boxes);
    slab_budget_free(r->whole);
    slab_blocking_end();
    pthread_cond_destroy(&r->ended);
    pthread_mutex_destroy(&r->lock);
    slab_free(r);
    return rc;
}
