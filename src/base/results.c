/* Pages for callers' results, made of those that came back where there are any. */
#include "base/account.h"

#include "base/checked.h"
#include "base/mem.h"

/* Past this many idle bytes no further result is kept. */
#define MAX_IDLE_BYTES SLAB_GIB
/* The most recent idle buffers, which a result does not displace. */
#define WARM_BUFFERS 8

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

static bool replace_fresh(slab_budget *budget, const void *old, const void *new)
{
    for (size_t i = 0; i < SLAB_COUNT(budget->fresh); i++) {
        const void *expected = old;
        if (atomic_load(&budget->fresh[i]) == old &&
            atomic_compare_exchange_strong(&budget->fresh[i], &expected, new))
            return true;
    }
    return false;
}

void *slab_budget_lend(slab_budget *budget, size_t size)
{
    buffer *found = NULL;
    size = result_size(size);
    if (budget) {
        pthread_mutex_lock(&budget->lock);
        if ((found = find_result(budget, size))) {
            slab_budget_unshelve(budget, found);
            budget->used -= found->cost;
        }
        pthread_mutex_unlock(&budget->lock);
    }
    if (!found) {
        void *fresh = slab_pages_alloc(size);
        if (budget) replace_fresh(budget, NULL, fresh);
        return fresh;
    }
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
    buffer_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    buffer *idle = budget ? slab_calloc(1, sizeof *idle) : NULL;
    size_t kept = 0;
    if (budget) replace_fresh(budget, pages, NULL);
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
        slab_budget_shelve(budget, idle, &evicted);
        pthread_mutex_unlock(&budget->lock);
    } else {
        slab_pages_free(pages, size);
        slab_free(idle);
    }
    slab_buffers_destroy(&evicted);
}

bool slab_budget_was_fresh(slab_budget *budget, const void *pages)
{
    return replace_fresh(budget, pages, NULL);
}

slab_paging *slab_budget_paging(slab_budget *budget)
{
    return &budget->paging;
}
