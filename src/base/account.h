/* The inside of a budget: budget.c counts and queues, buffers.c makes and reuses what is counted.
 */
#ifndef SLAB_BASE_ACCOUNT_H
#define SLAB_BASE_ACCOUNT_H

#include "base/budget.h"

#include <pthread.h>
#include <sys/queue.h>

/* A working space, or the pages of a result that came back. */
typedef struct buffer {
    slab_space space;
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

struct slab_budget {
    uint64_t limit;
    slab_budget *parent;
    uint64_t (*reclaim)(void *, uint64_t);
    void *reclaim_arg;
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

/* These need the lock. */
void slab_budget_shelve(slab_budget *budget, buffer *idle, buffer_list *evicted);
void slab_budget_unshelve(slab_budget *budget, buffer *idle);
/* Gives up the oldest idle buffer. */
void slab_budget_evict(slab_budget *budget, buffer_list *evicted);
buffer *slab_budget_find_space(slab_budget *budget, uint64_t size);

/* These need it not to be held. The first waits until the demand is met. */
SLAB_CHECK slab_status slab_budget_obtain(slab_budget *budget, demand *want, slab_error *err);
void slab_buffers_destroy(buffer_list *list);

#endif
