/* The inside of a budget: budget.c counts and queues, buffers.c makes and reuses what is counted.
 */
#ifndef SLAB_BASE_ACCOUNT_H
#define SLAB_BASE_ACCOUNT_H

#include "base/budget.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* A workbuf, or the pages of a result that came back. */
typedef struct slab_budget_buffer {
    slab_workbuf workbuf;
    slab_budget *budget;
    TAILQ_ENTRY(slab_budget_buffer) link;
    uint64_t cost;  /* charged for as long as it exists */
    uint64_t extra; /* charged while it is in use */
    int core;       /* that used it last */
    bool is_result;
} slab_budget_buffer;

typedef TAILQ_HEAD(slab_budget_buffers, slab_budget_buffer) slab_budget_buffers;

typedef struct slab_budget_waiter {
    TAILQ_ENTRY(slab_budget_waiter) link;
    pthread_cond_t wake;
} slab_budget_waiter;

#define SLAB_BUDGET_CORES 128

struct slab_budget {
    uint64_t limit;
    slab_budget *parent;
    pthread_mutex_t children_lock; /* taken before `lock`, and before a child's locks */
    LIST_HEAD(, slab_budget) children;
    /* Under the parent's `children_lock`. */
    LIST_ENTRY(slab_budget) sibling;
    bool reserved; /* of the parent */
    bool yields;   /* slab_budget_enter has been called */
    size_t inside;
    uint64_t (*reclaim)(void *, uint64_t);
    void *reclaim_arg;
    atomic_bool has_waiters; /* a task is waiting */
    /* The workbuf that each core released last, for its next task to take without the lock. It
     * counts as in use. Each has a cache line to itself. */
    struct {
        char before[56];
        _Atomic(slab_budget_buffer *) workbuf;
    } parked[SLAB_BUDGET_CORES];
    pthread_mutex_t lock; /* guards the rest */
    uint64_t used;
    uint64_t held; /* by slab_budget_hold, and not in `used` */
    uint64_t peak;
    slab_budget_buffers idle; /* most recent first */
    size_t idle_count;
    uint64_t idle_bytes;
    TAILQ_HEAD(, slab_budget_waiter) waiters;
};

/* What a caller is after: `bytes`, of which an idle workbuf of at least `reusable` may be part. */
typedef struct slab_budget_request {
    uint64_t bytes;
    uint64_t reusable;
    uint64_t extra;
    slab_budget_buffer *reused;
    slab_budget_buffers evicted; /* to be freed once the lock is dropped */
} slab_budget_request;

/* Whether an idle buffer is a workbuf that is large enough, and not wasteful. */
bool slab_budget_buffer_suits(const slab_budget_buffer *idle, uint64_t size);

/* These need the lock. */
void slab_budget_add_idle(slab_budget *budget, slab_budget_buffer *idle,
                          slab_budget_buffers *evicted);
void slab_budget_remove_idle(slab_budget *budget, slab_budget_buffer *idle);
/* Makes the parked workbufs idle. False if there were none. */
bool slab_budget_unpark_all(slab_budget *budget, slab_budget_buffers *evicted);
/* Gives up the oldest idle buffer. */
void slab_budget_evict(slab_budget *budget, slab_budget_buffers *evicted);
slab_budget_buffer *slab_budget_find_workbuf(slab_budget *budget, uint64_t size,
                                             slab_budget_buffers *evicted);

/* These need it not to be held. The first waits until the request is granted. */
SLAB_CHECK slab_status slab_budget_obtain(slab_budget *budget, slab_budget_request *request,
                                          slab_error *err);
void slab_budget_buffers_destroy(slab_budget_buffers *list);

#endif
