/* The memory budget: a count of bytes that never passes its limit.
 *
 * A task takes all the memory it needs in one call, and never waits for more while holding some.
 * Waiters are served in order. Idle buffers and cache entries count too, and are given up first. */
#ifndef SLAB_BASE_BUDGET_H
#define SLAB_BASE_BUDGET_H

#include "base/error.h"

typedef struct slab_budget slab_budget;

SLAB_CHECK slab_status slab_budget_new(uint64_t limit, slab_budget **out, slab_error *err);
/* Reserves `limit` from `parent`, waiting if need be, as a budget of its own. A job that holds
 * buffers while it reads gives those reads such a budget, so they cannot wait on its buffers. */
SLAB_CHECK slab_status slab_budget_carve(slab_budget *parent, uint64_t limit, slab_budget **out,
                                         slab_error *err);
void slab_budget_free(slab_budget *budget);
/* The context's budget: the one that this is carved from in the end, or itself. */
const slab_budget *slab_budget_root(const slab_budget *budget);

/* A long job goes through these two round each task that uses its carved budget, or budgets carved
 * from that, so that other users of the parent get turns. While no task is inside, the parent's
 * waiters take the memory back. If it has any, entering is refused until all tasks have left, and
 * then waits its turn. One thread at a time may enter. A task leaves once it holds no memory. */
SLAB_CHECK slab_status slab_budget_enter(slab_budget *carved, bool *entered, slab_error *err);
void slab_budget_leave(slab_budget *carved);

uint64_t slab_budget_limit(const slab_budget *budget);
uint64_t slab_budget_used(slab_budget *budget);
uint64_t slab_budget_peak(slab_budget *budget);

/* `reclaim` is asked, with no lock held, to slab_budget_release about `bytes`; it returns how many
 * it did, and never waits for a task. Set it before the budget is shared; NULL removes it. */
void slab_budget_set_reclaimer(slab_budget *budget, uint64_t (*reclaim)(void *arg, uint64_t bytes),
                               void *arg);

/* Waits for room. SLAB_ERR_BUDGET at once, naming the size that would do, if there never can be. */
SLAB_CHECK slab_status slab_budget_reserve(slab_budget *budget, uint64_t bytes, slab_error *err);
/* Never waits and never calls the reclaimer. False if there is no room or a task is waiting. */
SLAB_CHECK bool slab_budget_try(slab_budget *budget, uint64_t bytes);
void slab_budget_release(slab_budget *budget, uint64_t bytes);
/* Counts memory that a read cannot do without and holds while its tasks wait: its lists of
 * positions. The cache and idle buffers give way to it, but tasks do not wait for it, since they
 * might wait for ever. */
void slab_budget_hold(slab_budget *budget, uint64_t bytes);
void slab_budget_unhold(slab_budget *budget, uint64_t bytes);
/* Frees the idle buffers. */
void slab_budget_trim(slab_budget *budget);

/* A task's working memory. Released workbufs are reused, which keeps them in the CPU's cache. */
typedef struct slab_workbuf {
    uint8_t *data; /* page-aligned, with arbitrary contents */
    size_t size;   /* at least what was asked for */
    void *state;   /* codec state that stays with the workbuf, freed by `free_state` */
    void (*free_state)(void *state);
} slab_workbuf;

/* What each workbuf is charged for its codec state. */
#define SLAB_WORKBUF_STATE ((size_t)256 << 10)

/* The charge for a workbuf of `size` bytes with `extra` bytes that libraries allocate themselves.
 */
uint64_t slab_workbuf_cost(uint64_t size, uint64_t extra);
/* Waits as slab_budget_reserve does. */
SLAB_CHECK slab_status slab_workbuf_acquire(slab_budget *budget, uint64_t size, uint64_t extra,
                                            slab_workbuf **out, slab_error *err);
/* A second workbuf, paid for out of the first one's `extra`, which must cover its cost. It never
 * waits. A task that waits for the network takes its scratch this way afterwards, so that many such
 * tasks share a few warm buffers. */
SLAB_CHECK slab_status slab_workbuf_acquire_prepaid(slab_workbuf *workbuf, uint64_t size,
                                                    uint64_t extra, slab_workbuf **out,
                                                    slab_error *err);
/* Harmless on NULL. */
void slab_workbuf_release(slab_workbuf *workbuf);

/* Pages for a caller's result, outside the budget until they come back as an idle buffer. `budget`
 * may be NULL. */
void *slab_budget_lend(slab_budget *budget, size_t size);
void slab_budget_take_back(slab_budget *budget, void *pages, size_t size);

#endif
