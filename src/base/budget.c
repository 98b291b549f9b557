/* Counting bytes, and waiting for them. */
#include "base/account.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"

#include <sched.h>

#define MAX_IDLE_BUFFERS 256
/* An unpinned cache entry, or a space that is being parked, wakes nobody, so the first waiter looks
 * again this often. */
#define RECLAIM_INTERVAL 0.002

slab_status slab_budget_new(uint64_t limit, slab_budget **out, slab_error *err)
{
    slab_budget *budget = *out = slab_calloc(1, sizeof *budget);
    if (!budget) return slab_fail_memory(err);
    budget->limit = limit;
    pthread_mutex_init(&budget->lock, NULL);
    TAILQ_INIT(&budget->idle);
    TAILQ_INIT(&budget->waiters);
    return SLAB_OK;
}

slab_status slab_budget_carve(slab_budget *parent, uint64_t limit, slab_budget **out,
                              slab_error *err)
{
    *out = NULL;
    SLAB_TRY(slab_budget_reserve(parent, limit, err));
    slab_status rc = slab_budget_new(limit, out, err);
    if (*out)
        (*out)->parent = parent;
    else
        slab_budget_release(parent, limit);
    return rc;
}

void slab_budget_free(slab_budget *budget)
{
    if (!budget) return;
    slab_budget_trim(budget);
    if (budget->parent) slab_budget_release(budget->parent, budget->limit);
    pthread_mutex_destroy(&budget->lock);
    slab_free(budget);
}

uint64_t slab_budget_limit(const slab_budget *budget)
{
    return budget->limit;
}

static uint64_t read_locked(slab_budget *budget, const uint64_t *field)
{
    pthread_mutex_lock(&budget->lock);
    uint64_t value = *field;
    pthread_mutex_unlock(&budget->lock);
    return value;
}

uint64_t slab_budget_used(slab_budget *budget)
{
    return read_locked(budget, &budget->used);
}

uint64_t slab_budget_peak(slab_budget *budget)
{
    return read_locked(budget, &budget->peak);
}

void slab_budget_set_reclaimer(slab_budget *budget, uint64_t (*reclaim)(void *, uint64_t),
                               void *arg)
{
    budget->reclaim = reclaim;
    budget->reclaim_arg = arg;
}

static void destroy(buffer *doomed)
{
    if (doomed->space.state) doomed->space.free_state(doomed->space.state);
    slab_pages_free(doomed->space.data, doomed->space.size);
    slab_free(doomed);
}

void slab_buffers_destroy(buffer_list *list)
{
    for (buffer *doomed = TAILQ_FIRST(list), *next; doomed; doomed = next) {
        next = TAILQ_NEXT(doomed, link);
        destroy(doomed);
    }
}

void slab_budget_unshelve(slab_budget *budget, buffer *idle)
{
    TAILQ_REMOVE(&budget->idle, idle, link);
    budget->idle_count--;
    budget->idle_bytes -= idle->cost;
}

void slab_budget_evict(slab_budget *budget, buffer_list *evicted)
{
    buffer *oldest = TAILQ_LAST(&budget->idle, buffer_list);
    slab_budget_unshelve(budget, oldest);
    budget->used -= oldest->cost;
    TAILQ_INSERT_TAIL(evicted, oldest, link);
}

static void wake_first(slab_budget *budget)
{
    if (!TAILQ_EMPTY(&budget->waiters)) pthread_cond_signal(&TAILQ_FIRST(&budget->waiters)->waker);
}

void slab_budget_shelve(slab_budget *budget, buffer *idle, buffer_list *evicted)
{
    TAILQ_INSERT_HEAD(&budget->idle, idle, link);
    budget->idle_bytes += idle->cost;
    if (++budget->idle_count > MAX_IDLE_BUFFERS) slab_budget_evict(budget, evicted);
    wake_first(budget);
}

bool slab_budget_gather(slab_budget *budget, buffer_list *evicted)
{
    bool any = false;
    for (int core = 0; core < SLAB_BUDGET_CORES; core++) {
        _Atomic(buffer *) *place = &budget->parked[core].space;
        buffer *parked = atomic_load(place) ? atomic_exchange(place, NULL) : NULL;
        if (parked) slab_budget_shelve(budget, parked, evicted);
        any |= parked != NULL;
    }
    return any;
}

/* If possible one that is warm on this core. */
static buffer *find_shelved(slab_budget *budget, uint64_t size)
{
    buffer *found = NULL;
    int core = sched_getcpu();
    for (buffer *idle = TAILQ_FIRST(&budget->idle); idle; idle = TAILQ_NEXT(idle, link)) {
        if (!slab_buffer_suits(idle, size)) continue;
        if (idle->core == core) return idle;
        if (!found) found = idle;
    }
    return found;
}

buffer *slab_budget_find_workbuf(slab_budget *budget, uint64_t size, buffer_list *evicted)
{
    buffer *found = find_shelved(budget, size);
    return !found && slab_budget_gather(budget, evicted) ? find_shelved(budget, size) : found;
}

static uint64_t room_of(const slab_budget *budget)
{
    return budget->limit - (budget->used - budget->idle_bytes);
}

/* Meets the demand, at the cost of idle buffers if need be. Else returns how much is lacking. */
static uint64_t meet(slab_budget *budget, demand *want)
{
    if (want->bytes > room_of(budget)) slab_budget_gather(budget, &want->evicted);
    if (want->bytes > room_of(budget)) return want->bytes - room_of(budget);
    buffer *reused =
        want->reusable ? slab_budget_find_workbuf(budget, want->reusable, &want->evicted) : NULL;
    if (reused && reused->cost + want->extra > room_of(budget)) reused = NULL;
    if (reused) slab_budget_unshelve(budget, reused);
    uint64_t bytes = reused ? want->extra : want->bytes;
    while (bytes > budget->limit - budget->used) slab_budget_evict(budget, &want->evicted);
    budget->used += bytes;
    budget->peak = SLAB_MAX(budget->peak, budget->used);
    want->reused = reused;
    return 0;
}

/* Takes a place in the queue until the demand is met. Called and returns with the lock held. */
static slab_status queue_for(slab_budget *budget, demand *want, bool *stalled, slab_error *err)
{
    slab_status rc = SLAB_OK;
    waiter self = {.waker = PTHREAD_COND_INITIALIZER};
    TAILQ_INSERT_TAIL(&budget->waiters, &self, link);
    atomic_store(&budget->pressed, true);
    while (rc == SLAB_OK) {
        bool first = TAILQ_FIRST(&budget->waiters) == &self;
        uint64_t lacking = first ? meet(budget, want) : 0;
        if (first && !lacking) break;
        pthread_mutex_unlock(&budget->lock);
        bool freed = first && budget->reclaim && budget->reclaim(budget->reclaim_arg, lacking);
        if (!freed && !*stalled) {
            slab_stall_begin();
            *stalled = true;
        }
        rc = slab_check_cancel(err);
        pthread_mutex_lock(&budget->lock);
        first = TAILQ_FIRST(&budget->waiters) == &self;
        if (rc != SLAB_OK || freed) continue;
        if (first && !meet(budget, want)) break;
        slab_cond_wait_for(&self.waker, &budget->lock,
                           first ? RECLAIM_INTERVAL : SLAB_POLL_INTERVAL);
    }
    TAILQ_REMOVE(&budget->waiters, &self, link);
    atomic_store(&budget->pressed, !TAILQ_EMPTY(&budget->waiters));
    pthread_cond_destroy(&self.waker);
    wake_first(budget);
    return rc;
}

slab_status slab_budget_obtain(slab_budget *budget, demand *want, slab_error *err)
{
    if (want->bytes > budget->limit)
        return slab_fail(err, SLAB_ERR_BUDGET, "needs a memory budget of %s, but it is %s",
                         slab_format_size(want->bytes).text, slab_format_size(budget->limit).text);
    TAILQ_INIT(&want->evicted);
    slab_status rc = SLAB_OK;
    bool stalled = false;
    pthread_mutex_lock(&budget->lock);
    if (!TAILQ_EMPTY(&budget->waiters) || meet(budget, want))
        rc = queue_for(budget, want, &stalled, err);
    pthread_mutex_unlock(&budget->lock);
    slab_buffers_destroy(&want->evicted);
    if (stalled) slab_stall_end();
    return rc;
}

slab_status slab_budget_reserve(slab_budget *budget, uint64_t bytes, slab_error *err)
{
    return slab_budget_obtain(budget, &(demand){.bytes = bytes}, err);
}

bool slab_budget_try(slab_budget *budget, uint64_t bytes)
{
    demand want = {.bytes = bytes};
    TAILQ_INIT(&want.evicted);
    pthread_mutex_lock(&budget->lock);
    bool met = TAILQ_EMPTY(&budget->waiters) && !meet(budget, &want);
    pthread_mutex_unlock(&budget->lock);
    slab_buffers_destroy(&want.evicted);
    return met;
}

void slab_budget_release(slab_budget *budget, uint64_t bytes)
{
    pthread_mutex_lock(&budget->lock);
    budget->used -= bytes;
    wake_first(budget);
    pthread_mutex_unlock(&budget->lock);
}

void slab_budget_trim(slab_budget *budget)
{
    buffer_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&budget->lock);
    slab_budget_gather(budget, &evicted);
    while (budget->idle_count) slab_budget_evict(budget, &evicted);
    pthread_mutex_unlock(&budget->lock);
    slab_buffers_destroy(&evicted);
}
