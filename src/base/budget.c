#include "base/budget.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"

#include <sched.h>
#include <sys/queue.h>

#define MAX_IDLE_BUFFERS 256
/* Past this many idle bytes no further result is kept. */
#define MAX_IDLE_BYTES SLAB_GIB
/* The most recent idle buffers, which a result does not displace. */
#define WARM_BUFFERS 8
/* An unpinned cache entry wakes nobody, so the first waiter looks again this often. */
#define RECLAIM_INTERVAL 0.002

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

static void destroy_all(buffer_list *list)
{
    for (buffer *doomed = TAILQ_FIRST(list), *next; doomed; doomed = next) {
        next = TAILQ_NEXT(doomed, link);
        destroy(doomed);
    }
}

static void unshelve(slab_budget *budget, buffer *idle)
{
    TAILQ_REMOVE(&budget->idle, idle, link);
    budget->idle_count--;
    budget->idle_bytes -= idle->cost;
}

static void evict_oldest(slab_budget *budget, buffer_list *evicted)
{
    buffer *oldest = TAILQ_LAST(&budget->idle, buffer_list);
    unshelve(budget, oldest);
    budget->used -= oldest->cost;
    TAILQ_INSERT_TAIL(evicted, oldest, link);
}

static void wake_first(slab_budget *budget)
{
    if (!TAILQ_EMPTY(&budget->waiters)) pthread_cond_signal(&TAILQ_FIRST(&budget->waiters)->waker);
}

static void shelve(slab_budget *budget, buffer *idle, buffer_list *evicted)
{
    TAILQ_INSERT_HEAD(&budget->idle, idle, link);
    budget->idle_bytes += idle->cost;
    if (++budget->idle_count > MAX_IDLE_BUFFERS) evict_oldest(budget, evicted);
    wake_first(budget);
}

/* An idle space that is large enough and not wasteful, if possible one warm on this core. */
static buffer *find_space(slab_budget *budget, uint64_t size)
{
    buffer *found = NULL;
    int core = sched_getcpu();
    for (buffer *idle = TAILQ_FIRST(&budget->idle); idle; idle = TAILQ_NEXT(idle, link)) {
        if (idle->is_result || idle->space.size < size ||
            idle->space.size > 2 * size + SLAB_MIB / 4)
            continue;
        if (idle->core == core) return idle;
        if (!found) found = idle;
    }
    return found;
}

/* Meets the demand, at the cost of idle buffers if need be. Else returns how much is lacking. */
static uint64_t meet(slab_budget *budget, demand *want)
{
    uint64_t room = budget->limit - (budget->used - budget->idle_bytes);
    if (want->bytes > room) return want->bytes - room;
    buffer *reused = want->reusable ? find_space(budget, want->reusable) : NULL;
    if (reused && reused->cost + want->extra > room) reused = NULL;
    if (reused) unshelve(budget, reused);
    uint64_t bytes = reused ? want->extra : want->bytes;
    while (bytes > budget->limit - budget->used) evict_oldest(budget, &want->evicted);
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
    pthread_cond_destroy(&self.waker);
    wake_first(budget);
    return rc;
}

static slab_status obtain(slab_budget *budget, demand *want, slab_error *err)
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
    destroy_all(&want->evicted);
    if (stalled) slab_stall_end();
    return rc;
}

slab_status slab_budget_reserve(slab_budget *budget, uint64_t bytes, slab_error *err)
{
    return obtain(budget, &(demand){.bytes = bytes}, err);
}

bool slab_budget_try(slab_budget *budget, uint64_t bytes)
{
    demand want = {.bytes = bytes};
    TAILQ_INIT(&want.evicted);
    pthread_mutex_lock(&budget->lock);
    bool met = TAILQ_EMPTY(&budget->waiters) && !meet(budget, &want);
    pthread_mutex_unlock(&budget->lock);
    destroy_all(&want.evicted);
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
    while (budget->idle_count) evict_oldest(budget, &evicted);
    pthread_mutex_unlock(&budget->lock);
    destroy_all(&evicted);
}

/* Sizes come in steps of a sixteenth at most, so that similar tasks can share spaces. */
static uint64_t space_size(uint64_t size)
{
    uint64_t step = 16 * SLAB_KIB;
    while (step < size / 32 && step < SLAB_MIB) step *= 2;
    return slab_round_up(SLAB_MAX(size, 1), step);
}

uint64_t slab_space_cost(uint64_t size, uint64_t extra)
{
    const uint64_t most = UINT64_MAX / 4;
    return space_size(SLAB_MIN(size, most)) + SLAB_SPACE_STATE + SLAB_MIN(extra, most);
}

/* Makes a space whose cost has been charged, unless an idle one was found. */
static slab_status furnish(slab_budget *budget, buffer *space, uint64_t size, uint64_t extra,
                           slab_space **out, slab_error *err)
{
    if (!space) {
        space = slab_calloc(1, sizeof *space);
        if (space) {
            *space = (buffer){.budget = budget, .cost = slab_space_cost(size, 0)};
            space->space.size = space_size(size);
            space->space.data = slab_pages_alloc(space->space.size);
        }
        if (!space || !space->space.data) {
            slab_free(space);
            slab_budget_release(budget, slab_space_cost(size, extra));
            return slab_fail_memory(err);
        }
    }
    space->extra = extra;
    *out = &space->space;
    return SLAB_OK;
}

slab_status slab_space_acquire(slab_budget *budget, uint64_t size, uint64_t extra, slab_space **out,
                               slab_error *err)
{
    *out = NULL;
    demand want = {
        .bytes = slab_space_cost(size, extra), .reusable = SLAB_MAX(size, 1), .extra = extra};
    SLAB_TRY(obtain(budget, &want, err));
    return furnish(budget, want.reused, size, extra, out, err);
}

slab_status slab_space_annex(slab_space *space, uint64_t size, uint64_t extra, slab_space **out,
                             slab_error *err)
{
    buffer *holder = (buffer *)space;
    slab_budget *budget = holder->budget;
    *out = NULL;
    holder->extra -= slab_space_cost(size, extra);
    pthread_mutex_lock(&budget->lock);
    buffer *idle = find_space(budget, size);
    if (idle) { /* it is charged already */
        unshelve(budget, idle);
        budget->used -= slab_space_cost(size, 0);
    }
    pthread_mutex_unlock(&budget->lock);
    return furnish(budget, idle, size, extra, out, err);
}

void slab_space_release(slab_space *space)
{
    if (!space) return;
    buffer *idle = (buffer *)space;
    slab_budget *budget = idle->budget;
    buffer_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    idle->core = sched_getcpu();
    if (idle->extra && space->state) { /* it may have grown into what `extra` paid for */
        space->free_state(space->state);
        space->state = NULL;
    }
    pthread_mutex_lock(&budget->lock);
    budget->used -= idle->extra;
    shelve(budget, idle, &evicted);
    pthread_mutex_unlock(&budget->lock);
    destroy_all(&evicted);
}

/* The idle result that is closest to `size`, unless all are more than twice as large. */
static buffer *find_result(slab_budget *budget, size_t size)
{
    buffer *found = NULL;
    size_t least = size;
    for (buffer *idle = TAILQ_FIRST(&budget->idle); idle && least; idle = TAILQ_NEXT(idle, link)) {
        size_t apart = SLAB_MAX(idle->space.size, size) - SLAB_MIN(idle->space.size, size);
        if (idle->is_result && apart < least) found = idle, least = apart;
    }
    return found;
}

/* One more huge page is cheaper than the hundreds of small ones it stands for. */
static size_t result_size(size_t size)
{
    size_t whole = slab_round_up(size, SLAB_HUGE_PAGE);
    return whole > size && whole - size <= size / 32 ? whole : size;
}

void *slab_budget_lend(slab_budget *budget, size_t size)
{
    buffer *found = NULL;
    size = result_size(size);
    if (budget) {
        pthread_mutex_lock(&budget->lock);
        if ((found = find_result(budget, size))) {
            unshelve(budget, found);
            budget->used -= found->cost;
        }
        pthread_mutex_unlock(&budget->lock);
    }
    if (!found) return slab_pages_alloc(size);
    void *pages = slab_pages_resize(found->space.data, found->space.size, size);
    slab_free(found);
    return pages;
}

/* Charges for as much of a result as is worth keeping, at the cost of idle spaces that have not
 * been used lately. An eighth of the budget stays clear, so that tasks do not evict it at once. */
static size_t charge_result(slab_budget *budget, size_t size, buffer_list *evicted)
{
    uint64_t ceiling = budget->limit - budget->limit / 8, room;
    for (;;) {
        room = SLAB_MIN(ceiling - SLAB_MIN(ceiling, budget->used),
                        MAX_IDLE_BYTES - SLAB_MIN(MAX_IDLE_BYTES, budget->idle_bytes));
        const buffer *oldest = TAILQ_LAST(&budget->idle, buffer_list);
        if (room >= size || budget->idle_count <= WARM_BUFFERS || oldest->is_result) break;
        evict_oldest(budget, evicted);
    }
    size_t kept = size <= room ? size : room / SLAB_HUGE_PAGE * SLAB_HUGE_PAGE;
    if (kept < size / 4 || !TAILQ_EMPTY(&budget->waiters)) return 0;
    budget->used += kept;
    budget->peak = SLAB_MAX(budget->peak, budget->used);
    return kept;
}

void slab_budget_take_back(slab_budget *budget, void *pages, size_t size)
{
    buffer_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    buffer *idle = budget ? slab_calloc(1, sizeof *idle) : NULL;
    size_t kept = 0;
    size = result_size(size);
    if (idle) {
        pthread_mutex_lock(&budget->lock);
        kept = charge_result(budget, size, &evicted);
        pthread_mutex_unlock(&budget->lock);
    }
    if (kept) {
        *idle = (buffer){.space = {.data = slab_pages_resize(pages, size, kept), .size = kept},
                         .cost = kept,
                         .is_result = true};
        pthread_mutex_lock(&budget->lock);
        shelve(budget, idle, &evicted);
        pthread_mutex_unlock(&budget->lock);
    } else {
        slab_pages_free(pages, size);
        slab_free(idle);
    }
    destroy_all(&evicted);
}
