#include "base/parallel.h"

#include "base/checked.h"

#include <pthread.h>

#define LOCAL_WIDTH 32

typedef struct run {
    slab_task_fn task;
    void *arg;
    pthread_mutex_t lock; /* guards the rest */
    size_t next;
    size_t limit;                             /* the count, or the lowest index that has failed */
    size_t below;                             /* tasks running whose index is below `limit` */
    size_t running[SLAB_MAX_WAITING_THREADS]; /* their indexes */
    slab_error failure;
} run;

size_t slab_parallel_width(bool remote)
{
    return remote ? SLAB_MAX_WAITING_THREADS : LOCAL_WIDTH;
}

/* Does one index and queues its successor, so that other jobs get their turns in between. */
static slab_status step(void *arg, size_t unused, slab_error *err)
{
    (void)unused;
    run *self = arg;
    pthread_mutex_lock(&self->lock);
    size_t index = self->next;
    bool idle = index >= self->limit;
    if (!idle) self->running[self->below++] = self->next++;
    pthread_mutex_unlock(&self->lock);
    if (idle) return SLAB_OK;

    slab_status rc = self->task(self->arg, index, err);
    if (rc == SLAB_ERR_CANCELLED) return rc;

    pthread_mutex_lock(&self->lock);
    if (rc != SLAB_OK && index < self->limit) {
        self->limit = index;
        self->failure = *err;
        self->failure.code = rc;
    }
    size_t kept = 0;
    for (size_t i = 0; i < self->below; i++) {
        size_t other = self->running[i];
        if (other != index && other < self->limit) self->running[kept++] = other;
    }
    self->below = kept;
    /* Once no earlier index can fail, failing the job cancels the later ones. */
    rc = self->below == 0 && self->failure.code != SLAB_OK ? slab_error_copy(err, &self->failure)
                                                           : SLAB_OK;
    bool more = self->next < self->limit;
    pthread_mutex_unlock(&self->lock);
    return rc == SLAB_OK && more ? slab_spawn(1, step, self, NULL, err) : rc;
}

slab_status slab_parallel_bounded(slab_pool *pool, size_t count, size_t width, slab_task_fn task,
                                  void *arg, slab_error *err)
{
    for (size_t i = 0; !pool && i < count; i++) {
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(task(arg, i, err));
    }
    if (count == 0 || !pool) return SLAB_OK;
    run self = {.task = task, .arg = arg, .lock = PTHREAD_MUTEX_INITIALIZER, .limit = count};
    width = SLAB_MAX(SLAB_MIN(width, SLAB_COUNT(self.running)), 1);
    slab_status rc = slab_parallel(pool, SLAB_MIN(count, width), step, &self, err);
    pthread_mutex_destroy(&self.lock);
    return rc;
}
