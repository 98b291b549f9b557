#include "base/counters.h"

static atomic_uint threads_seen;
static _Thread_local unsigned own_copy; /* plus one */

void slab_count(slab_counters *counters, int counter, uint64_t amount)
{
    if (!counters) return;
    if (!own_copy) own_copy = atomic_fetch_add(&threads_seen, 1) % SLAB_COUNTER_COPIES + 1;
    atomic_fetch_add_explicit(&counters->copies[own_copy - 1][counter], amount,
                              memory_order_relaxed);
}

uint64_t slab_counted(slab_counters *counters, int counter)
{
    uint64_t total = 0;
    for (int copy = 0; copy < SLAB_COUNTER_COPIES; copy++)
        total += atomic_load_explicit(&counters->copies[copy][counter], memory_order_relaxed);
    return total;
}
