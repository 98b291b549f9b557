/* The thread pool.
 *
 * Engine code is written as plain blocking calls. The pool has `threads` slots, and a thread runs a
 * task only while it holds one. A task that must wait, for the network or for another task, gives
 * its slot back for that time, and a further thread takes it up. So many requests are in flight
 * while no more than `threads` tasks compute.
 *
 * A job is a set of tasks with one outcome: its first failure cancels the rest. Jobs take turns:
 * one task, or for a moment several short ones. Within a job the tasks added last run first, so
 * plans are used up as they are made.
 *
 * The job that a thread is running is known to that thread, which is why the functions for
 * cancelling and blocking take no handle. They work on any thread. */
#ifndef SLAB_BASE_POOL_H
#define SLAB_BASE_POOL_H

#include "base/error.h"

/* How long a wait may go without calling slab_check_cancel, in seconds. */
#define SLAB_POLL_INTERVAL 0.05
/* Threads that a pool may have waiting, beyond its slots. */
#define SLAB_MAX_WAITING_THREADS 128

typedef struct slab_pool slab_pool;
typedef struct slab_job slab_job;

/* `err` is never NULL. */
typedef slab_status (*slab_task_fn)(void *arg, size_t index, slab_error *err);

/* Threads start on demand and end when idle; the last to end calls `on_idle`, which may be NULL. */
SLAB_CHECK slab_status slab_pool_new(int threads, void (*on_idle)(void *), void *arg,
                                     slab_pool **out, slab_error *err);
/* All jobs must be complete. May be called from a job's `done`. */
void slab_pool_free(slab_pool *pool);
int slab_pool_threads(const slab_pool *pool);

/* Runs task(arg, 0 .. count - 1) as a job and waits for it, lending this thread. From within a task
 * the new job is cancelled along with the outer one. */
SLAB_CHECK slab_status slab_parallel(slab_pool *pool, size_t count, slab_task_fn task, void *arg,
                                     slab_error *err);

/* From within a task: adds task(arg, 0 .. count - 1) to its job and returns. `release(arg)`, unless
 * NULL, runs once these have ended or been dropped, also when this call fails. */
SLAB_CHECK slab_status slab_spawn(size_t count, slab_task_fn task, void *arg,
                                  void (*release)(void *), slab_error *err);

/* slab_spawn, but a single task is simply called. */
SLAB_CHECK slab_status slab_spawn_or_call(size_t count, slab_task_fn task, void *arg,
                                          void (*release)(void *), slab_error *err);

/* Starts a job of count > 0 tasks in the background. `done(arg, outcome)` runs on a pool thread.
 * `*out` is set before any task runs, and is valid until `done` returns. */
SLAB_CHECK slab_status slab_job_start(slab_pool *pool, size_t count, slab_task_fn task,
                                      slab_done_fn done, void *arg, slab_job **out,
                                      slab_error *err);
void slab_job_cancel(slab_job *job);

/* SLAB_ERR_CANCELLED if this thread's job has failed or been cancelled, or its interrupt says so.
 * Cheap. Call it in every long loop and wait, with no lock held. */
SLAB_CHECK slab_status slab_check_cancel(slab_error *err);

/* Go round any wait for the network, a lock file or another task; they may nest. The end waits for
 * a slot, so call both with no lock held. */
void slab_blocking_begin(void);
void slab_blocking_end(void);

/* The same for a wait that more tasks of this job would only join, such as for memory. */
void slab_stall_begin(void);
void slab_stall_end(void);

/* Leaves work for this task to do while its next request is on its way. NULL withdraws it. */
void slab_on_io_wait(void (*io_wait)(void *), void *arg);
/* In a wait, once a request is out: takes a slot for that work, if there is one. */
void slab_io_wait_run(void);

/* A blocking sleep that a cancellation cuts short. */
SLAB_CHECK slab_status slab_sleep(double seconds, slab_error *err);

#endif
