/* The bounded scan: load a box within the budget, hand it on, in parallel.
 *
 * The calling thread starts each task as a job of the pool, in order, as soon as its box fits. A
 * task may spread its own work over the pool, so with two or more running, the loading of one
 * overlaps the use of another. */
#ifndef SLAB_SCAN_RUNNER_H
#define SLAB_SCAN_RUNNER_H

#include "read/read.h"

/* Each running task keeps a thread, which waits. */
#define SLAB_SCAN_MAX_TASKS (SLAB_MAX_WAITING_THREADS / 2)

typedef struct slab_scan_task {
    size_t number;
    uint8_t *box;              /* its memory, with arbitrary contents */
    const slab_engine *reader; /* reads within the share for reads */
    slab_budget *spare;        /* the share for whatever else the work needs */
    uint64_t outcome;          /* for the work to set */
} slab_scan_task;

/* What slab_workbuf_acquire is asked for. */
typedef struct slab_scan_need {
    uint64_t size;
    uint64_t extra;
} slab_scan_need;

/* Only `need` and `work` are required. All but `work` run on the calling thread. */
typedef struct slab_scan_ops {
    slab_scan_need (*need)(void *arg, size_t number);
    /* Runs before each task starts. */
    slab_status (*admit)(void *arg, slab_error *err);
    slab_status (*work)(void *arg, slab_scan_task *task, slab_error *err);
    /* Gets each task with its box, in the order of their numbers whatever the timing. */
    slab_status (*take)(void *arg, const slab_scan_task *task, slab_error *err);
    /* With `take`: frees what the box of a task that worked points to, taken or not. */
    void (*drop)(void *arg, const slab_scan_task *task);
    /* Gets the tasks that have worked, without their boxes, also once another has failed. */
    slab_status (*ended)(void *arg, const slab_scan_task *tasks, size_t count, slab_error *err);
    /* Runs as tasks end, and about every 50 ms. */
    slab_status (*report)(void *arg, slab_error *err);
} slab_scan_ops;

typedef struct slab_scan_job {
    const slab_scan_ops *ops;
    void *arg;
    size_t count;
    size_t width; /* the most tasks at once; 0 for as many as fit */
    /* The shares of the budget, which are reserved together. `boxes` holds any one task's. */
    uint64_t boxes;
    uint64_t reads;
    uint64_t spare;
} slab_scan_job;

/* May be called from a task, which must hold no memory of `engine->budget`. */
SLAB_CHECK slab_status slab_scan_run(const slab_engine *engine, const slab_scan_job *job,
                                     slab_error *err);

/* From `work`: waits until the work of an earlier task has ended. Fails if any has failed. */
SLAB_CHECK slab_status slab_scan_wait(slab_scan_task *task, size_t earlier, slab_error *err);

#endif
