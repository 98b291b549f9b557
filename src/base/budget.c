/* Counting bytes, and waiting for them. */
#include "base/account.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"

#include <sched.h>

#define MAX_IDLE_BUFFERS 256
/* An unpinned cache entry, or a workbuf that is being parked, wakes nobody, so the first waiter
 * looks again this often. */
#define RECLAIM_INTERVAL 0.002

slab_status slab_budget_new(uint64_t limit, slab_budget **out, slab_error *err)
{
    slab_budget *budget = *out = slab_calloc(1, sizeof *budget);
    if (!budget) return slab_fail_memory(err);
    budget->limit = limit;
    pthread_mutex_init(&budget->lock, NULL);
    pthread_mutex_init(&budget->children_lock, NULL);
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
    if (!*out) {
        slab_budget_release(parent, limit);
        return rc;
    }
    (*out)->parent = parent;
    (*out)->reserved = true;
    pthread_mutex_lock(&parent->children_lock);
    LIST_INSERT_HEAD(&parent->children, *out, sibling);
    pthread_mutex_unlock(&parent->children_lock);
    return SLAB_OK;
}

void slab_budget_free(slab_budget *budget)
{
    if (!budget) return;
    slab_budget_trim(budget);
    slab_budget *parent = budget->parent;
    if (parent) {
        pthread_mutex_lock(&parent->children_lock);
        LIST_REMOVE(budget, sibling);
        pthread_mutex_unlock(&parent->children_lock);
        if (budget->reserved) slab_budget_release(parent, budget->limit);
    }
    pthread_mutex_destroy(&budget->children_lock);
    pthread_mutex_destroy(&budget->lock);
    slab_free(budget);
}

const slab_budget *slab_budget_root(const slab_budget *budget)
{
    while (budget->parent) budget = budget->parent;
    return budget;
}

static void trim_with_children(slab_budget *budget)
{
    pthread_mutex_lock(&budget->children_lock);
    for (slab_budget *child = LIST_FIRST(&budget->children); child;
         child = LIST_NEXT(child, sibling))
        trim_with_children(child);
    pthread_mutex_unlock(&budget->children_lock);
    slab_budget_trim(budget);
}

/* Returns a carved budget to its parent if no task is inside. Needs the parent's children_lock. */
static bool give_back(slab_budget *carved)
{
    if (!carved->yields || !carved->reserved || carved->inside) return false;
    trim_with_children(carved);
    carved->reserved = false;
    slab_budget_release(carved->parent, carved->limit);
    return true;
}

slab_status slab_budget_enter(slab_budget *carved, bool *entered, slab_error *err)
{
    slab_budget *parent = carved->parent;
    pthread_mutex_lock(&parent->children_lock);
    carved->yields = true;
    bool wanted = atomic_load(&parent->has_waiters);
    if (wanted) give_back(carved);
    bool reserved = carved->reserved;
    *entered = reserved && !wanted;
    carved->inside += *entered;
    pthread_mutex_unlock(&parent->children_lock);
    if (reserved) return SLAB_OK;
    SLAB_TRY(slab_budget_reserve(parent, carved->limit, err));
    pthread_mutex_lock(&parent->children_lock);
    carved->reserved = *entered = true;
    carved->inside++;
    pthread_mutex_unlock(&parent->children_lock);
    return SLAB_OK;
}

void slab_budget_leave(slab_budget *carved)
{
    pthread_mutex_lock(&carved->parent->children_lock);
    carved->inside--;
    pthread_mutex_unlock(&carved->parent->children_lock);
}

/* Frees memory for a waiter, from the cache or else from a carved budget that is not in use. */
static bool reclaim_for_waiter(slab_budget *budget, uint64_t bytes)
{
    if (budget->reclaim && budget->reclaim(budget->reclaim_arg, bytes)) return true;
    pthread_mutex_lock(&budget->children_lock);
    slab_budget *child = LIST_FIRST(&budget->children);
    while (child && !give_back(child)) child = LIST_NEXT(child, sibling);
    pthread_mutex_unlock(&budget->children_lock);
    return child != NULL;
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

static void destroy(slab_budget_buffer *buffer)
{
    if (buffer->workbuf.state) buffer->workbuf.free_state(buffer->workbuf.state);
    slab_pages_free(buffer->workbuf.data, buffer->workbuf.size);
    slab_free(buffer);
}

void slab_budget_buffers_destroy(slab_budget_buffers *list)
{
    for (slab_budget_buffer *buffer = TAILQ_FIRST(list), *next; buffer; buffer = next) {
        next = TAILQ_NEXT(buffer, link);
        destroy(buffer);
    }
}

void slab_budget_remove_idle(slab_budget *budget, slab_budget_buffer *idle)
{
    TAILQ_REMOVE(&budget->idle, idle, link);
    budget->idle_count--;
    budget->idle_bytes -= idle->cost;
}

void slab_budget_evict(slab_budget *budget, slab_budget_buffers *evicted)
{
    slab_budget_buffer *oldest = TAILQ_LAST(&budget->idle, slab_budget_buffers);
    slab_budget_remove_idle(budget, oldest);
    budget->used -= oldest->cost;
    TAILQ_INSERT_TAIL(evicted, oldest, link);
}

static void wake_first(slab_budget *budget)
{
    if (!TAILQ_EMPTY(&budget->waiters)) pthread_cond_signal(&TAILQ_FIRST(&budget->waiters)->wake);
}

void slab_budget_add_idle(slab_budget *budget, slab_budget_buffer *idle,
                          slab_budget_buffers *evicted)
{
    TAILQ_INSERT_HEAD(&budget->idle, idle, link);
    budget->idle_bytes += idle->cost;
    if (++budget->idle_count > MAX_IDLE_BUFFERS) slab_budget_evict(budget, evicted);
    wake_first(budget);
}

bool slab_budget_unpark_all(slab_budget *budget, slab_budget_buffers *evicted)
{
    bool any = false;
    for (int core = 0; core < SLAB_BUDGET_CORES; core++) {
        _Atomic(slab_budget_buffer *) *place = &budget->parked[core].workbuf;
        slab_budget_buffer *parked = atomic_load(place) ? atomic_exchange(place, NULL) : NULL;
        if (parked) slab_budget_add_idle(budget, parked, evicted);
        any |= parked != NULL;
    }
    return any;
}

/* If possible one that is warm on this core. */
static slab_budget_buffer *find_idle(slab_budget *budget, uint64_t size)
{
    slab_budget_buffer *found = NULL;
    int core = sched_getcpu();
    for (slab_budget_buffer *idle = TAILQ_FIRST(&budget->idle); idle;
         idle = TAILQ_NEXT(idle, link)) {
        if (!slab_budget_buffer_suits(idle, size)) continue;
        if (idle->core == core) return idle;
        if (!found) found = idle;
    }
    return found;
}

slab_budget_buffer *slab_budget_find_workbuf(slab_budget *budget, uint64_t size,
                                             slab_budget_buffers *evicted)
{
    slab_budget_buffer *found = find_idle(budget, size);
    return !found && slab_budget_unpark_all(budget, evicted) ? find_idle(budget, size) : found;
}

static uint64_t available(const slab_budget *budget)
{
    return budget->limit - (budget->used - budget->idle_bytes);
}

/* Grants the request, at the cost of idle buffers if need be. Else returns how much is lacking. */
static uint64_t try_charge(slab_budget *budget, slab_budget_request *request)
{
    if (request->bytes > available(budget)) slab_budget_unpark_all(budget, &request->evicted);
    if (request->bytes > available(budget)) return request->bytes - available(budget);
    slab_budget_buffer *reused =
        request->reusable ? slab_budget_find_workbuf(budget, request->reusable, &request->evicted)
                          : NULL;
    if (reused && reused->cost + request->extra > available(budget)) reused = NULL;
    if (reused) slab_budget_remove_idle(budget, reused);
    uint64_t bytes = reused ? request->extra : request->bytes;
    while (bytes > budget->limit - budget->used) slab_budget_evict(budget, &request->evicted);
    budget->used += bytes;
    budget->peak = SLAB_MAX(budget->peak, budget->used);
    request->reused = reused;
    return 0;
}

/* Takes a place in the queue until the request is granted. Called and returns with the lock held.
 */
static slab_status queue_for(slab_budget *budget, slab_budget_request *request, bool *stalled,
                             slab_error *err)
{
    slab_status rc = SLAB_OK;
    slab_budget_waiter self = {.wake = PTHREAD_COND_INITIALIZER};
    TAILQ_INSERT_TAIL(&budget->waiters, &self, link);
    atomic_store(&budget->has_waiters, true);
    while (rc == SLAB_OK) {
        bool first = TAILQ_FIRST(&budget->waiters) == &self;
        uint64_t lacking = first ? try_charge(budget, request) : 0;
        if (first && !lacking) break;
        pthread_mutex_unlock(&budget->lock);
        bool freed = first && reclaim_for_waiter(budget, lacking);
        if (!freed && !*stalled) {
            slab_stall_begin();
            *stalled = true;
        }
        rc = slab_check_cancel(err);
        pthread_mutex_lock(&budget->lock);
        first = TAILQ_FIRST(&budget->waiters) == &self;
        if (rc != SLAB_OK || freed) continue;
        if (first && !try_charge(budget, request)) break;
        slab_cond_wait_for(&self.wake, &budget->lock,
                           first ? RECLAIM_INTERVAL : SLAB_POLL_INTERVAL);
    }
    TAILQ_REMOVE(&budget->waiters, &self, link);
    atomic_store(&budget->has_waiters, !TAILQ_EMPTY(&budget->waiters));
    pthread_cond_destroy(&self.wake);
    wake_first(budget);
    return rc;
}

slab_status slab_budget_obtain(slab_budget *budget, slab_budget_request *request, slab_error *err)
{
    if (request->bytes > budget->limit)
        return slab_fail(err, SLAB_ERR_BUDGET, "needs a memory budget of %s, but it is %s",
                         slab_format_size(request->bytes).text,
                         slab_format_size(budget->limit).text);
    TAILQ_INIT(&request->evicted);
    slab_status rc = SLAB_OK;
    bool stalled = false;
    pthread_mutex_lock(&budget->lock);
    if (!TAILQ_EMPTY(&budget->waiters) || try_charge(budget, request))
        rc = queue_for(budget, request, &stalled, err);
    pthread_mutex_unlock(&budget->lock);
    slab_budget_buffers_destroy(&request->evicted);
    if (stalled) slab_stall_end();
    return rc;
}

slab_status slab_budget_reserve(slab_budget *budget, uint64_t bytes, slab_error *err)
{
    return slab_budget_obtain(budget, &(slab_budget_request){.bytes = bytes}, err);
}

bool slab_budget_try(slab_budget *budget, uint64_t bytes)
{
    slab_budget_request request = {.bytes = bytes};
    TAILQ_INIT(&request.evicted);
    pthread_mutex_lock(&budget->lock);
    bool met = TAILQ_EMPTY(&budget->waiters) &&
               (!budget->held || bytes + budget->held <= available(budget)) &&
               !try_charge(budget, &request);
    pthread_mutex_unlock(&budget->lock);
    slab_budget_buffers_destroy(&request.evicted);
    return met;
}

void slab_budget_release(slab_budget *budget, uint64_t bytes)
{
    pthread_mutex_lock(&budget->lock);
    budget->used -= bytes;
    wake_first(budget);
    pthread_mutex_unlock(&budget->lock);
}

void slab_budget_hold(slab_budget *budget, uint64_t bytes)
{
    slab_budget_buffers evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&budget->lock);
    budget->held += bytes;
    while (budget->idle_count && budget->used + budget->held > budget->limit)
        slab_budget_evict(budget, &evicted);
    uint64_t excess = SLAB_MAX(budget->used + budget->held, budget->limit) - budget->limit;
    pthread_mutex_unlock(&budget->lock);
    slab_budget_buffers_destroy(&evicted);
    if (excess && budget->reclaim) budget->reclaim(budget->reclaim_arg, excess);
}

void slab_budget_unhold(slab_budget *budget, uint64_t bytes)
{
    pthread_mutex_lock(&budget->lock);
    budget->held -= bytes;
    pthread_mutex_unlock(&budget->lock);
}

void slab_budget_trim(slab_budget *budget)
{
    slab_budget_buffers evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&budget->lock);
    slab_budget_unpark_all(budget, &evicted);
    while (budget->idle_count) slab_budget_evict(budget, &evicted);
    pthread_mutex_unlock(&budget->lock);
    slab_budget_buffers_destroy(&evicted);
}
