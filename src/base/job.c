/* Jobs, and what a running task may do: add tasks, wait, and notice that it is cancelled. */
#include "base/scheduler.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"

#include <string.h>
#include <time.h>

#define CUT_IN_SECONDS 0.02
/* A turn lasts this long for each of the pool's slots. However many there are, the lock is then
 * taken about once in this time, and some slot passes to the next job as often. */
#define TURN_SECONDS 25e-6
#define LONGEST_TURN 0.005

static _Thread_local slab_pool_activity self;
static _Thread_local struct {
    bool (*poll)(void *);
    void *arg;
    double due;
} interrupt;

/* Keeps a job in the ready queue exactly while it has a task that should start. */
static void requeue(slab_job *job)
{
    bool ready = job->top && !job->stalled;
    if (ready == job->queued) return;
    job->queued = ready;
    if (ready)
        TAILQ_INSERT_TAIL(&job->pool->ready, job, link);
    else
        TAILQ_REMOVE(&job->pool->ready, job, link);
}

static void push(slab_job *job, slab_pool_batch *batch)
{
    batch->below = job->top;
    job->top = batch;
    requeue(job);
}

/* Starts a further task without the lock, unless only the last is left. */
static bool take_another(slab_pool_batch *batch, size_t *index)
{
    *index = atomic_load(&batch->started);
    while (*index < batch->count - 1) {
        if (atomic_compare_exchange_weak(&batch->started, index, *index + 1)) return true;
    }
    return false;
}

/* Runs the task at `index`, and more of its batch while the turn lasts, which `*taken` counts. */
static slab_status take_turn(slab_job *job, slab_pool_batch *batch, size_t index, size_t *taken,
                             slab_error *err)
{
    slab_pool_activity outer = self;
    self = (slab_pool_activity){.job = job};
    bool alone = batch->count - index <= 2;
    double until =
        alone ? 0 : slab_clock() + SLAB_MIN(TURN_SECONDS * job->pool->slots, LONGEST_TURN);
    slab_status rc;
    for (;; ++*taken) {
        rc = slab_check_cancel(err);
        if (rc == SLAB_OK) rc = batch->task(batch->arg, index, err);
        if (rc != SLAB_OK || alone || self.spawned || slab_clock() >= until ||
            !take_another(batch, &index))
            break;
    }
    self = outer;
    return rc;
}

bool slab_job_step(slab_job *job)
{
    slab_pool *pool = job->pool;
    slab_pool_batch *batch = job->top;
    bool dropped = job->outcome.code != SLAB_OK;
    size_t index = dropped ? atomic_exchange(&batch->started, batch->count)
                           : atomic_fetch_add(&batch->started, 1);
    size_t taken = dropped ? batch->count - index : 1;
    if (index + taken == batch->count) job->top = batch->below;
    job->running++;
    TAILQ_REMOVE(&pool->ready, job, link);
    job->queued = false;
    requeue(job);
    slab_pool_dispatch(pool);
    pthread_mutex_unlock(&pool->lock);

    slab_error err;
    err.message[0] = '\0';
    slab_status rc = dropped ? SLAB_OK : take_turn(job, batch, index, &taken, &err);

    pthread_mutex_lock(&pool->lock);
    if (rc != SLAB_OK && job->outcome.code == SLAB_OK) {
        slab_error_set(&job->outcome, rc, "%s", err.message);
        atomic_store(&job->cancelled, true);
    }
    batch->ended += taken;
    if (batch->ended == batch->count && batch != &job->first) {
        pthread_mutex_unlock(&pool->lock);
        if (batch->release) batch->release(batch->arg);
        slab_free(batch);
        pthread_mutex_lock(&pool->lock);
    }
    /* A task that ends in a wait is followed by a new one, which keeps the network busy. One that
     * ran to its end gives the turn to those back from theirs. */
    pool->resumer_next = true;
    job->complete = --job->running == 0 && !job->top;
    if (job->complete && !job->done) pthread_cond_signal(&job->waker);
    return job->complete;
}

static const slab_job *root_of(const slab_job *job)
{
    while (job->parent) job = job->parent;
    return job;
}

/* A task that waits for a job of its own runs it out of turn, so that outer tasks do not pile up
 * half done. After a moment, though, it lets unrelated jobs have theirs. */
static bool may_cut_in(const slab_job *job, double since)
{
    const slab_job *next = TAILQ_FIRST(&job->pool->ready);
    return root_of(next) == root_of(job) || slab_clock() - since < CUT_IN_SECONDS;
}

/* Runs tasks of `job` while that is fair, sleeps otherwise, and returns once it is complete. When
 * there is no other thread to be had it always may run them, so a full pool cannot deadlock. */
static void run_until_complete(slab_job *job, bool nested)
{
    slab_pool *pool = job->pool;
    bool has_slot = nested;
    double since = nested ? slab_clock() : 0;
    for (bool starved = false; !job->complete;) {
        bool may_run =
            job->queued && (job == TAILQ_FIRST(&pool->ready) || starved ||
                            !slab_pool_can_add_worker(pool) || (nested && may_cut_in(job, since)));
        if (may_run && !has_slot && pool->busy < pool->slots) {
            pool->busy++;
            has_slot = true;
        }
        if (may_run && has_slot) {
            if (slab_job_step(job) || !slab_pool_owes_slot(pool)) continue;
        }
        if (has_slot) pool->busy--;
        has_slot = false;
        slab_pool_dispatch(pool);
        slab_cond_wait_for(&job->waker, &pool->lock, SLAB_POLL_INTERVAL);
        if (job->complete) break;
        starved = pool->busy < pool->slots; /* a free slot went unused: no thread would start */
        pthread_mutex_unlock(&pool->lock);
        slab_pool_activity outer = self;
        self = (slab_pool_activity){.job = job, .blocked = 1};
        if (slab_check_cancel(NULL) != SLAB_OK) slab_job_cancel(job);
        self = outer;
        pthread_mutex_lock(&pool->lock);
    }
    if (nested && !has_slot) slab_pool_resume(pool);
    if (!nested && has_slot) slab_pool_yield(pool);
}

static void job_init(slab_job *job, slab_pool *pool, size_t count, slab_task_fn task, void *arg)
{
    memset(job, 0, offsetof(slab_job, outcome.message) + 1);
    job->pool = pool;
    job->first = (slab_pool_batch){.task = task, .arg = arg, .count = count};
}

slab_status slab_parallel(slab_pool *pool, size_t count, slab_task_fn task, void *arg,
                          slab_error *err)
{
    if (count == 0) return SLAB_OK;
    slab_job job;
    job_init(&job, pool, count, task, arg);
    job.parent = self.job;
    pthread_cond_init(&job.waker, NULL);
    bool nested = self.job && self.job->pool == pool && !self.blocked;
    if (!nested) slab_blocking_begin();
    pthread_mutex_lock(&pool->lock);
    push(&job, &job.first);
    run_until_complete(&job, nested);
    pthread_mutex_unlock(&pool->lock);
    if (!nested) slab_blocking_end();
    pthread_cond_destroy(&job.waker);
    return job.outcome.code == SLAB_OK ? SLAB_OK : slab_error_copy(err, &job.outcome);
}

slab_status slab_spawn(size_t count, slab_task_fn task, void *arg, void (*release)(void *),
                       slab_error *err)
{
    slab_pool_batch *batch = count ? slab_malloc(sizeof *batch) : NULL;
    if (!batch) {
        if (release) release(arg);
        return count ? slab_fail_memory(err) : SLAB_OK;
    }
    *batch = (slab_pool_batch){.task = task, .arg = arg, .release = release, .count = count};
    slab_pool *pool = self.job->pool;
    self.spawned = true;
    pthread_mutex_lock(&pool->lock);
    push(self.job, batch);
    if (count > 1) slab_pool_dispatch(pool); /* this thread is about to be free for one */
    pthread_mutex_unlock(&pool->lock);
    return SLAB_OK;
}

slab_status slab_spawn_or_call(size_t count, slab_task_fn task, void *arg, void (*release)(void *),
                               slab_error *err)
{
    if (count != 1) return slab_spawn(count, task, arg, release, err);
    slab_status rc = task(arg, 0, err);
    if (release) release(arg);
    return rc;
}

slab_status slab_job_start(slab_pool *pool, size_t count, slab_task_fn task, slab_done_fn done,
                           void *arg, slab_job **out, slab_error *err)
{
    slab_job *job = slab_malloc(sizeof *job);
    if (!job) return slab_fail_memory(err);
    job_init(job, pool, count, task, arg);
    job->done = done;
    pthread_mutex_lock(&pool->lock);
    slab_status rc = slab_pool_ensure_worker(pool, err);
    if (rc == SLAB_OK) {
        *out = job;
        push(job, &job->first);
        slab_pool_dispatch(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    if (rc != SLAB_OK) slab_free(job);
    return rc;
}

void slab_job_finish(slab_job *job)
{
    job->done(job->first.arg, &job->outcome);
    slab_free(job);
}

void slab_job_cancel(slab_job *job)
{
    atomic_store(&job->cancelled, true);
}

void slab_set_interrupt(bool (*poll)(void *arg), void *arg)
{
    interrupt.poll = poll;
    interrupt.arg = arg;
    interrupt.due = poll ? slab_clock() + SLAB_POLL_INTERVAL : 0;
}

/* The callback may run a signal handler that uses the library, so it sees an idle thread. */
static bool interrupted(void)
{
    if (!interrupt.poll || slab_clock() < interrupt.due) return false;
    interrupt.due = slab_clock() + SLAB_POLL_INTERVAL;
    slab_blocking_begin();
    slab_pool_activity outer = self;
    __typeof__(interrupt) setting = interrupt;
    self = (slab_pool_activity){0};
    bool stop = setting.poll(setting.arg);
    interrupt = setting;
    self = outer;
    slab_blocking_end();
    return stop;
}

slab_status slab_check_cancel(slab_error *err)
{
    bool stop = interrupted();
    for (slab_job *job = self.job; job; job = job->parent) {
        if (stop)
            slab_job_cancel(job);
        else if (atomic_load(&job->cancelled))
            return slab_fail(err, SLAB_ERR_CANCELLED, "cancelled");
    }
    return stop ? slab_fail(err, SLAB_ERR_CANCELLED, "interrupted") : SLAB_OK;
}

static void leave_slot(int stall)
{
    if (!self.job) return;
    bool first = self.blocked++ == 0;
    if (!first && !stall) return;
    slab_pool *pool = self.job->pool;
    pthread_mutex_lock(&pool->lock);
    self.job->stalled += stall;
    requeue(self.job);
    if (first) {
        pool->resumer_next = stall;
        slab_pool_yield(pool);
    }
    pthread_mutex_unlock(&pool->lock);
}

static void regain_slot(int stall)
{
    if (!self.job) return;
    bool last = --self.blocked == 0;
    if (!last && !stall) return;
    slab_pool *pool = self.job->pool;
    pthread_mutex_lock(&pool->lock);
    if (last) slab_pool_resume(pool);
    self.job->stalled -= stall;
    requeue(self.job);
    slab_pool_dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
}

void slab_blocking_begin(void)
{
    leave_slot(0);
}

void slab_blocking_end(void)
{
    regain_slot(0);
}

void slab_stall_begin(void)
{
    leave_slot(1);
}

void slab_stall_end(void)
{
    regain_slot(1);
}

void slab_on_io_wait(void (*io_wait)(void *), void *arg)
{
    self.io_wait = io_wait;
    self.io_wait_arg = arg;
}

void slab_io_wait_run(void)
{
    void (*io_wait)(void *) = self.io_wait;
    if (!io_wait) return;
    self.io_wait = NULL;
    slab_blocking_end();
    io_wait(self.io_wait_arg);
    slab_blocking_begin();
}

slab_status slab_sleep(double seconds, slab_error *err)
{
    slab_status rc = SLAB_OK;
    double until = slab_clock() + seconds;
    slab_blocking_begin();
    double left = seconds;
    while (left > 0 && rc == SLAB_OK) {
        nanosleep(&(struct timespec){0, (long)(SLAB_MIN(left, SLAB_POLL_INTERVAL) * 1e9)}, NULL);
        rc = slab_check_cancel(err);
        left = until - slab_clock();
    }
    slab_blocking_end();
    return rc;
}
