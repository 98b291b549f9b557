/* The inside of the pool: pool.c hands out slots and threads, job.c runs tasks in them.
 * One mutex, the pool's, guards every field here that is not atomic or thread-local. */
#ifndef SLAB_BASE_SCHEDULER_H
#define SLAB_BASE_SCHEDULER_H

#include "base/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* Tasks that were added together. */
typedef struct slab_pool_batch {
    struct slab_pool_batch *below;
    slab_task_fn task;
    void *arg;
    void (*release)(void *);
    size_t count;
    atomic_size_t started; /* the last task is only ever started under the lock */
    size_t ended;
} slab_pool_batch;

struct slab_job {
    slab_pool *pool;
    slab_job *parent;
    TAILQ_ENTRY(slab_job) link;
    bool queued;          /* in the pool's `ready` */
    slab_pool_batch *top; /* the stack of batches with tasks yet to start */
    slab_pool_batch first;
    size_t running;
    int stalled;
    atomic_bool cancelled;
    bool complete;
    slab_done_fn done;    /* NULL if a thread waits in slab_parallel */
    pthread_cond_t waker; /* of that thread */
    slab_error outcome;
};

/* A thread that waits to be handed a slot. */
typedef struct slab_pool_sleeper {
    TAILQ_ENTRY(slab_pool_sleeper) link;
    pthread_cond_t waker;
    bool granted;
} slab_pool_sleeper;

struct slab_pool {
    pthread_mutex_t lock;
    int slots;
    int busy;     /* slots held or granted */
    int arriving; /* workers that were granted a slot and have yet to take a task */
    int workers;
    TAILQ_HEAD(, slab_job) ready;             /* jobs with a task to start, next turn first */
    TAILQ_HEAD(, slab_pool_sleeper) resuming; /* tasks back from a wait, oldest first */
    TAILQ_HEAD(, slab_pool_sleeper) idle;     /* workers, most recent first */
    bool resumer_next;                        /* the two queues get free slots by turns */
    bool closing;
    bool orphaned; /* the last worker frees the pool */
    pthread_cond_t emptied;
    void (*on_idle)(void *);
    void *idle_arg;
};

/* What the calling thread is doing. */
typedef struct slab_pool_activity {
    slab_job *job; /* whose task it runs, holding a slot unless `blocked` */
    int blocked;   /* depth of slab_blocking_begin */
    bool spawned;  /* the task has added others */
    void (*io_wait)(void *);
    void *io_wait_arg;
} slab_pool_activity;

/* All of these need the lock. */

/* Hands out the free slots. */
void slab_pool_dispatch(slab_pool *pool);
/* Gives back the caller's slot. */
void slab_pool_yield(slab_pool *pool);
/* Waits for a slot. */
void slab_pool_resume(slab_pool *pool);
/* Between two tasks: whether the caller's slot should go to a thread that is back from a wait. */
bool slab_pool_owes_slot(slab_pool *pool);
/* Whether dispatching can find a thread for a free slot. */
bool slab_pool_can_add_worker(const slab_pool *pool);
/* Makes sure that there is a worker. */
SLAB_CHECK slab_status slab_pool_ensure_worker(slab_pool *pool, slab_error *err);

/* Takes the job's turn in the caller's slot, dropping the lock meanwhile. Returns whether that
 * completed the job. */
bool slab_job_step(slab_job *job);
/* Calls `done` and frees a background job. Needs the lock not to be held. */
void slab_job_finish(slab_job *job);

#endif
