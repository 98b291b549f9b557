#include "read/explain.h"

#include "base/checked.h"

void slab_explain_add(const slab_open_object *opened, uint64_t requests, uint64_t fetched,
                      uint64_t decoded, uint64_t memory)
{
    slab_read_op *op = opened->part_read->op;
    if (op->purpose != SLAB_READ_EXPLAIN) return;
    op->explained.requests += opened->in_memory ? 0 : requests;
    op->explained.fetched += opened->in_memory ? 0 : fetched;
    op->explained.decoded += decoded;
    if (!memory) return;
    op->explained.tasks++;
    op->explained.remote_tasks += opened->remote;
    uint64_t largest = op->explained.largest;
    while (memory > largest &&
           !atomic_compare_exchange_weak(&op->explained.largest, &largest, memory))
        continue;
}

void slab_explain_cost(const slab_read_op *op, slab_cost *cost)
{
    const slab_engine *engine = &op->engine;
    uint64_t at_once = (uint64_t)slab_pool_threads(engine->pool) +
                       SLAB_MIN(op->explained.remote_tasks, SLAB_MAX_WAITING_THREADS);
    uint64_t largest = op->explained.largest, limit = slab_budget_limit(engine->budget);
    if (largest) at_once = SLAB_MIN(at_once, SLAB_MAX(limit / largest, 1));
    cost->requests = op->explained.requests;
    cost->bytes_fetched = op->explained.fetched;
    cost->bytes_decoded = op->explained.decoded;
    cost->peak_memory = largest * SLAB_MIN(at_once, op->explained.tasks);
}
