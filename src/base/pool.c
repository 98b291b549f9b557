/* Slots and worker threads. */
#include "base/scheduler.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"

#define IDLE_SECONDS 3.0
/* Each worker that arrives wakes up to this many more. */
#define FAN_OUT 4

static _Thread_local slab_pool *own_pool;

slab_status slab_pool_new(int threads, void (*on_idle)(void *), void *arg, slab_pool **out,
                          slab_error *err)
{
    slab_pool *pool = *out = slab_calloc(1, sizeof *pool);
    if (!pool) return slab_fail_memory(err);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->emptied, NULL);
    TAILQ_INIT(&pool->ready);
    TAILQ_INIT(&pool->resuming);
    TAILQ_INIT(&pool->idle);
    pool->slots = SLAB_MAX(threads, 1);
    pool->on_idle = on_idle;
    pool->idle_arg = arg;
    return SLAB_OK;
}

static void destroy(slab_pool *pool)
{
    pthread_cond_destroy(&pool->emptied);
    pthread_mutex_destroy(&pool->lock);
    slab_free(pool);
}

void slab_pool_free(slab_pool *pool)
{
    if (!pool) return;
    bool inside = own_pool == pool;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    for (slab_pool_sleeper *idle = TAILQ_FIRST(&pool->idle); idle; idle = TAILQ_NEXT(idle, link))
        pthread_cond_signal(&idle->waker);
    while (pool->workers > (inside ? 1 : 0)) pthread_cond_wait(&pool->emptied, &pool->lock);
    pool->orphaned = inside;
    pthread_mutex_unlock(&pool->lock);
    if (!inside) destroy(pool);
}

int slab_pool_threads(const slab_pool *pool)
{
    return pool->slots;
}

/* Runs tasks in the caller's slot for as long as it is the best use of that slot. */
static void run_tasks(slab_pool *pool)
{
    pool->arriving--;
    for (slab_job *job; (job = TAILQ_FIRST(&pool->ready));) {
        if (slab_job_step(job) && job->done) {
            slab_pool_yield(pool);
            pthread_mutex_unlock(&pool->lock);
            slab_job_finish(job);
            pthread_mutex_lock(&pool->lock);
            return;
        }
        if (slab_pool_owes_slot(pool)) break;
    }
    slab_pool_yield(pool);
}

/* Returns whether a slot was granted before the worker had been idle too long. */
static bool wait_idle(slab_pool *pool, slab_pool_sleeper *self)
{
    self->granted = false;
    TAILQ_INSERT_HEAD(&pool->idle, self, link);
    slab_pool_dispatch(pool); /* work may have been left for want of a thread */
    double until = slab_clock() + IDLE_SECONDS;
    while (!self->granted && !pool->closing && slab_clock() < until)
        slab_cond_wait_for(&self->waker, &pool->lock, until - slab_clock());
    if (!self->granted) TAILQ_REMOVE(&pool->idle, self, link);
    return self->granted;
}

static void *work(void *arg)
{
    slab_pool *pool = own_pool = arg;
    slab_pool_sleeper self = {.waker = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        do run_tasks(pool);
        while (wait_idle(pool, &self));
        if (pool->workers == 1 && pool->on_idle && !pool->closing && !pool->busy) {
            pthread_mutex_unlock(&pool->lock);
            pool->on_idle(pool->idle_arg);
            pthread_mutex_lock(&pool->lock);
        }
        /* A background job may be counting on this worker. */
        if (pool->workers > 1 || TAILQ_EMPTY(&pool->ready)) break;
        if (wait_idle(pool, &self)) continue;
        slab_pool_resume(pool);
        pool->arriving++;
    }
    pool->workers--;
    pthread_cond_signal(&pool->emptied);
    bool orphaned = pool->orphaned;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&self.waker);
    if (orphaned) destroy(pool);
    return NULL;
}

bool slab_pool_can_add_worker(const slab_pool *pool)
{
    return !TAILQ_EMPTY(&pool->idle) || pool->workers < pool->slots + SLAB_MAX_WAITING_THREADS;
}

/* Gives a slot to an idle worker or a new one. */
static slab_status start_worker(slab_pool *pool, slab_error *err)
{
    slab_pool_sleeper *idle = TAILQ_FIRST(&pool->idle);
    if (idle) {
        TAILQ_REMOVE(&pool->idle, idle, link);
        idle->granted = true;
        pthread_cond_signal(&idle->waker);
    } else {
        pthread_t thread;
        SLAB_TRY(slab_thread_start(&thread, work, pool, err));
        pthread_detach(thread);
        pool->workers++;
    }
    pool->busy++;
    pool->arriving++;
    return SLAB_OK;
}

slab_status slab_pool_ensure_worker(slab_pool *pool, slab_error *err)
{
    /* With every slot taken, this one is an extra until the worker finds nothing to do. */
    return pool->workers ? SLAB_OK : start_worker(pool, err);
}

static bool wants_worker(const slab_pool *pool)
{
    const slab_job *job = TAILQ_FIRST(&pool->ready);
    if (!job) return false;
    size_t tasks = job->top->count - job->top->started + (TAILQ_NEXT(job, link) ? 1 : 0);
    return (size_t)pool->arriving < SLAB_MIN(tasks, FAN_OUT);
}

/* With no worker to be had, a thread that waits for a job must run it. */
static void wake_a_waiter(slab_pool *pool)
{
    for (slab_job *job = TAILQ_FIRST(&pool->ready); job; job = TAILQ_NEXT(job, link)) {
        if (job->done) continue;
        pthread_cond_signal(&job->waker);
        return;
    }
}

void slab_pool_dispatch(slab_pool *pool)
{
    while (pool->busy < pool->slots) {
        slab_pool_sleeper *resumer = TAILQ_FIRST(&pool->resuming);
        if (!(resumer && pool->resumer_next) && wants_worker(pool)) {
            if (slab_pool_can_add_worker(pool) && start_worker(pool, NULL) == SLAB_OK) continue;
            if (!resumer) wake_a_waiter(pool);
        }
        if (!resumer) return;
        TAILQ_REMOVE(&pool->resuming, resumer, link);
        resumer->granted = true;
        pthread_cond_signal(&resumer->waker);
        pool->busy++;
        pool->resumer_next = false;
    }
}

void slab_pool_yield(slab_pool *pool)
{
    pool->busy--;
    slab_pool_dispatch(pool);
}

bool slab_pool_owes_slot(slab_pool *pool)
{
    if (pool->busy > pool->slots) return true;
    return pool->resumer_next && !TAILQ_EMPTY(&pool->resuming);
}

void slab_pool_resume(slab_pool *pool)
{
    if (pool->busy < pool->slots) {
        pool->busy++;
        return;
    }
    slab_pool_sleeper self = {.waker = PTHREAD_COND_INITIALIZER};
    TAILQ_INSERT_TAIL(&pool->resuming, &self, link);
    while (!self.granted) pthread_cond_wait(&self.waker, &pool->lock);
    pthread_cond_destroy(&self.waker);
}
