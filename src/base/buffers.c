/* Working workbufs and results, made of idle buffers where there are any. */
#include "base/account.h"

#include "base/checked.h"
#include "base/mem.h"

#include <sched.h>

/* Past this many idle bytes no further result is kept. */
#define MAX_IDLE_BYTES SLAB_GIB
/* The most recent idle buffers, which a result does not displace. */
#define WARM_BUFFERS 8

/* Sizes come in steps of a sixteenth at most, so that similar tasks can share workbufs. */
static uint64_t workbuf_size(uint64_t size)
{
    uint64_t step = 16 * SLAB_KIB;
    while (step < size / 32 && step < SLAB_MIB) step *= 2;
    return slab_round_up(SLAB_MAX(size, 1), step);
}

uint64_t slab_workbuf_cost(uint64_t size, uint64_t extra)
{
    const uint64_t most = UINT64_MAX / 4;
    return workbuf_size(SLAB_MIN(size, most)) + SLAB_WORKBUF_STATE + SLAB_MIN(extra, most);
}

/* Makes a workbuf whose cost has been charged, unless an idle one was found. */
static slab_status make_workbuf(slab_budget *budget, slab_budget_buffer *workbuf, uint64_t size,
                                uint64_t extra, slab_workbuf **out, slab_error *err)
{
    if (!workbuf) {
        workbuf = slab_calloc(1, sizeof *workbuf);
        if (workbuf) {
            *workbuf = (slab_budget_buffer){.budget = budget, .cost = slab_workbuf_cost(size, 0)};
            workbuf->workbuf.size = workbuf_size(size);
            workbuf->workbuf.data = slab_pages_alloc(workbuf->workbuf.size);
        }
        if (!workbuf || !workbuf->workbuf.data) {
            slab_free(workbuf);
            slab_budget_release(budget, slab_workbuf_cost(size, extra));
            return slab_fail_memory(err);
        }
    }
    workbuf->extra = extra;
    *out = &workbuf->workbuf;
    return SLAB_OK;
}

bool slab_budget_buffer_suits(const slab_budget_buffer *idle, uint64_t size)
{
    return !idle->is_result && idle->workbuf.size >= size &&
           idle->workbuf.size <= 2 * size + SLAB_MIB / 4;
}

static _Atomic(slab_budget_buffer *) *parking_of(slab_budget *budget, int core)
{
    return &budget->parked[(unsigned)core % SLAB_BUDGET_CORES].workbuf;
}

static void make_idle(slab_budget_buffer *idle)
{
    slab_budget *budget = idle->budget;
    slab_budget_buffers evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&budget->lock);
    budget->used -= idle->extra;
    slab_budget_add_idle(budget, idle, &evicted);
    pthread_mutex_unlock(&budget->lock);
    slab_budget_buffers_destroy(&evicted);
}

/* This core's parked workbuf, if it suits. */
static slab_budget_buffer *unpark(slab_budget *budget, uint64_t size)
{
    slab_budget_buffer *parked = atomic_exchange(parking_of(budget, sched_getcpu()), NULL);
    if (!parked || slab_budget_buffer_suits(parked, size)) return parked;
    make_idle(parked);
    return NULL;
}

slab_status slab_workbuf_acquire(slab_budget *budget, uint64_t size, uint64_t extra,
                                 slab_workbuf **out, slab_error *err)
{
    *out = NULL;
    slab_budget_buffer *parked =
        extra || atomic_load(&budget->has_waiters) ? NULL : unpark(budget, size);
    if (parked) return make_workbuf(budget, parked, size, 0, out, err);
    slab_budget_request request = {
        .bytes = slab_workbuf_cost(size, extra), .reusable = SLAB_MAX(size, 1), .extra = extra};
    SLAB_TRY(slab_budget_obtain(budget, &request, err));
    return make_workbuf(budget, request.reused, size, extra, out, err);
}

slab_status slab_workbuf_acquire_prepaid(slab_workbuf *workbuf, uint64_t size, uint64_t extra,
                                         slab_workbuf **out, slab_error *err)
{
    slab_budget_buffer *holder = (slab_budget_buffer *)workbuf;
    slab_budget *budget = holder->budget;
    *out = NULL;
    holder->extra -= slab_workbuf_cost(size, extra);
    slab_budget_buffers evicted = TAILQ_HEAD_INITIALIZER(evicted);
    slab_budget_buffer *idle = unpark(budget, size);
    pthread_mutex_lock(&budget->lock);
    if (!idle && (idle = slab_budget_find_workbuf(budget, size, &evicted)))
        slab_budget_remove_idle(budget, idle);
    if (idle) budget->used -= slab_workbuf_cost(size, 0); /* it is charged already */
    pthread_mutex_unlock(&budget->lock);
    slab_budget_buffers_destroy(&evicted);
    return make_workbuf(budget, idle, size, extra, out, err);
}

void slab_workbuf_release(slab_workbuf *workbuf)
{
    if (!workbuf) return;
    slab_budget_buffer *idle = (slab_budget_buffer *)workbuf;
    slab_budget *budget = idle->budget;
    idle->core = sched_getcpu();
    if (idle->extra && workbuf->state) { /* it may have grown into what `extra` paid for */
        workbuf->free_state(workbuf->state);
        workbuf->state = NULL;
    }
    if (!idle->extra && !atomic_load(&budget->has_waiters))
        idle = atomic_exchange(parking_of(budget, idle->core), idle);
    if (idle) make_idle(idle);
}

/* The idle result that is closest to `size`, unless all are more than twice as large. */
static slab_budget_buffer *find_result(slab_budget *budget, size_t size)
{
    slab_budget_buffer *found = NULL;
    size_t least = size;
    for (slab_budget_buffer *idle = TAILQ_FIRST(&budget->idle); idle && least;
         idle = TAILQ_NEXT(idle, link)) {
        size_t apart = SLAB_MAX(idle->workbuf.size, size) - SLAB_MIN(idle->workbuf.size, size);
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
    slab_budget_buffer *found = NULL;
    size = result_size(size);
    if (budget) {
        pthread_mutex_lock(&budget->lock);
        if ((found = find_result(budget, size))) {
            slab_budget_remove_idle(budget, found);
            budget->used -= found->cost;
        }
        pthread_mutex_unlock(&budget->lock);
    }
    if (!found) return slab_pages_alloc(size);
    void *pages = slab_pages_resize(found->workbuf.data, found->workbuf.size, size);
    slab_free(found);
    return pages;
}

/* Charges for as much of a result as is worth keeping, at the cost of idle workbufs that have not
 * been used lately. An eighth of the budget stays clear, so that tasks do not evict it at once. */
static size_t charge_result(slab_budget *budget, size_t size, slab_budget_buffers *evicted)
{
    uint64_t ceiling = budget->limit - budget->limit / 8, room;
    for (;;) {
        room = SLAB_MIN(ceiling - SLAB_MIN(ceiling, budget->used),
                        MAX_IDLE_BYTES - SLAB_MIN(MAX_IDLE_BYTES, budget->idle_bytes));
        const slab_budget_buffer *oldest = TAILQ_LAST(&budget->idle, slab_budget_buffers);
        if (room >= size || budget->idle_count <= WARM_BUFFERS || oldest->is_result) break;
        slab_budget_evict(budget, evicted);
    }
    size_t kept = size <= room ? size : room / SLAB_HUGE_PAGE * SLAB_HUGE_PAGE;
    if (kept < size / 4 || !TAILQ_EMPTY(&budget->waiters)) return 0;
    budget->used += kept;
    budget->peak = SLAB_MAX(budget->peak, budget->used);
    return kept;
}

void slab_budget_take_back(slab_budget *budget, void *pages, size_t size)
{
    slab_budget_buffers evicted = TAILQ_HEAD_INITIALIZER(evicted);
    slab_budget_buffer *idle = budget ? slab_calloc(1, sizeof *idle) : NULL;
    size_t kept = 0;
    size = result_size(size);
    if (idle) {
        pthread_mutex_lock(&budget->lock);
        kept = charge_result(budget, size, &evicted);
        pthread_mutex_unlock(&budget->lock);
    }
    if (kept) {
        *idle = (slab_budget_buffer){
            .workbuf = {.data = slab_pages_resize(pages, size, kept), .size = kept},
            .cost = kept,
            .is_result = true};
        pthread_mutex_lock(&budget->lock);
        slab_budget_add_idle(budget, idle, &evicted);
        pthread_mutex_unlock(&budget->lock);
    } else {
        slab_pages_free(pages, size);
        slab_free(idle);
    }
    slab_budget_buffers_destroy(&evicted);
}
