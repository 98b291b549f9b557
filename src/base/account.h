/* The inside of a budget: budget.c counts and queues, buffers.c makes and reuses what is counted.
 */
#ifndef SLAB_BASE_ACCOUNT_H
#define SLAB_BASE_ACCOUNT_H

#include "base/budget.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* A working space, or the pages of a result that came back. */
typedef struct buffer {
    slab_workbuf space;
    slab_budget *budget;
    TAILQ_ENTRY(buffer) link;
    uint64_t cost;  /* charged for as long as it exists */
    uint64_t extra; /* charged while it is in use */
    int core;       /* that used it last */
    bool is_result;
} buffer;

typedef TAILQ_HEAD(buffer_list, buffer) buffer_list;

typedef struct waiter {
    TAILQ_ENTRY(waiter) link;
    pthread_cond_t waker;
} waiter;

#define SLAB_BUDGET_CORES 128

struct slab_budget {
    uint64_t limit;
    slab_budget *parent;
    uint64_t (*reclaim)(void *, uint64_t);
    void *reclaim_arg;
    atomic_bool pressed; /* a task is waiting */
    /* The space that each core released last, for its next task to take without the lock. It counts
     * as in use. Each has a cache line to itself. */
    struct {
        char before[56];
        _Atomic(buffer *) space;
    } parked[SLAB_BUDGET_CORES];
    pthread_mutex_t lock; /* guards the rest */
    uint64_t used;
    uint64_t peak;
    buffer_list idle; /* most recent first */
    size_t idle_count;
    uint64_t idle_bytes;
    TAILQ_HEAD(, waiter) waiters;
};

/* What a caller is after: `bytes`, of which an idle space of at least `reusable` may be part. */
typedef struct demand {
    uint64_t bytes;
    uint64_t reusable;
    uint64_t extra;
    buffer *reused;
    buffer_list evicted; /* to be freed once the lock is dropped */
} demand;

/* Whether an idle buffer is a space that is large enough, and not wasteful. */
bool slab_buffer_suits(const buffer *idle, uint64_t size);

/* These need the lock. */
void slab_budget_shelve(slab_budget *budget, buffer *idle, buffer_list *evicted);
void slab_budget_unshelve(slab_budget *budget, buffer *idle);
/* Shelves the parked spaces. False if there were none. */
bool slab_budget_gather(slab_budget *budget, buffer_list *evicted);
/* Gives up the oldest idle buffer. */
void slab_budget_evict(slab_budget *budget, buffer_list *evicted);
buffer *slab_budget_find_workbuf(slab_budget *budget, uint64_t size, buffer_list *evicted);

/* These need it not to be held. The first waits until the demand is met. */
SLAB_CHECK slab_status slab_budget_obtain(slab_budget *budget, demand *want, slab_error *err);
void slab_buffers_destroy(buffer_list *list);

#endif
