/* What the tasks of one read share. docs/architecture.md follows a read through the files.
 *
 * Each step runs as a task and adds the next as further tasks, so planning is parallel too and no
 * plan of the whole read ever exists. */
#ifndef SLAB_READ_INTERNAL_H
#define SLAB_READ_INTERNAL_H

#include "manifest/chunk_key.h"
#include "read/part_selection.h"
#include "read/read.h"

/* The most units that one task takes. */
#define SLAB_READ_TASK_UNITS 64
/* Decoded bytes for one local task: enough to dwarf its overhead, few enough for the CPU's cache.
 */
#define SLAB_READ_TASK_BYTES ((uint64_t)512 << 10)

typedef enum slab_read_purpose {
    SLAB_READ_VALUES,
    SLAB_READ_PREFETCH,
    SLAB_READ_EXPLAIN
} slab_read_purpose;

/* One request. */
typedef struct slab_request_state {
    slab_read_op *op;
    const slab_manifest *manifest;
    const slab_var *var;
    slab_io io;
    slab_result result;
    slab_arena arena;
    slab_position_lists lists;
    _Atomic double first_read; /* see slab_revalidator_oldest_trusted; 0 until it is needed */
    slab_selection selection;
} slab_request_state;

struct slab_read_op {
    slab_engine engine;
    slab_read_purpose purpose;
    bool caching;      /* of decoded data */
    bool blocking;     /* the caller waits, so what it passed stays */
    uint64_t held;     /* of the budget, for lists of positions */
    uint64_t size;     /* of all results */
    double changed_at; /* the slab_clock when an attempt found an object changed; 0 in the first */
    int attempts;
    _Atomic(struct slab_part_read *) unconfirmed; /* parts whose stores are looked at afterwards */
    bool confirming;                              /* the job is the one that confirms them */
    struct {
        _Atomic uint64_t requests, fetched, decoded, tasks, remote_tasks, largest;
    } explained; /* of slab_explain */
    size_t count;
    slab_request_state requests[];
};

/* What a part has seen of a server's chunks. */
typedef struct slab_missing_chunks {
    _Atomic uint64_t asked;
    _Atomic uint64_t absent;
    bool first_confirmed; /* the store was seen to be there after the first absence */
    /* The numbers of the absent cells, if they may be under other keys, in the request's lists. */
    _Atomic(struct slab_missing_cell *) cells;
} slab_missing_chunks;

/* One part of one request. */
typedef struct slab_part_read {
    slab_request_state *request;
    slab_read_op *op;
    const slab_part *part;
    int added; /* leading axes along which the part repeats; position 0 is all they have */
    slab_converter converter;
    slab_hash layout_hash; /* of what its cache entries depend on */
    slab_missing_chunks missing;
    atomic_bool fetching; /* it has begun to fetch from a server */
    atomic_bool metadata_asked;
    _Atomic double metadata_checked; /* the slab_clock of the last look that found it unchanged */
    struct slab_part_read *next_unconfirmed;
} slab_part_read;

/* The place in the part's grid of the cell that `box` is in, and that cell's number. */
static inline uint64_t slab_read_cell_of(const slab_part_read *part_read,
                                         const slab_box_selection *box, int64_t *cell)
{
    for (int axis = 0; axis < part_read->part->layout->rank; axis++)
        cell[axis] = box->box[part_read->added + axis].index;
    return slab_chunk_key_number(part_read->part, cell);
}
/* Has read.c look at the part's store once all values are stored. Call it at most once. */
static inline void slab_read_confirm_later(slab_part_read *part_read)
{
    if (part_read->op->purpose == SLAB_READ_VALUES)
        part_read->next_unconfirmed = atomic_exchange(&part_read->op->unconfirmed, part_read);
}

#endif
