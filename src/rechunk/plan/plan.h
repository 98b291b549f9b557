/* The plan of a rechunk.
 *
 * An array is written in one to four steps, and its nth step belongs to the nth pass. A step tiles
 * the array into boxes, and a task loads one box and puts it out. The first step loads from the
 * source and the others from the scratch of the step before. The last step's sink is the target.
 *
 * A plan follows from the outputs and a slab_rechunk_resources alone, so every process derives the
 * same. */
#ifndef SLAB_RECHUNK_PLAN_PLAN_H
#define SLAB_RECHUNK_PLAN_PLAN_H

#include "rechunk/output.h"

#define SLAB_MAX_PASSES 4
#define SLAB_MAX_TASKS ((uint64_t)1 << 24)

typedef struct slab_rechunk_resources {
    uint64_t memory; /* the budget of one process */
    int threads;
    int workers; /* 0 if one process does it all */
    bool remote_target;
    bool remote_scratch;
} slab_rechunk_resources;

/* The numbers are hashed into the journal. */
typedef enum slab_rechunk_sink {
    SLAB_SINK_OBJECTS = 0, /* whole chunks or shards */
    SLAB_SINK_BLOCKS = 1,  /* the next Blosc blocks of local chunks, which grow as they are read */
    SLAB_SINK_SCRATCH = 2
} slab_rechunk_sink;

/* The three budgets that tasks draw on, in this order. Each is only waited for by a thread that
 * holds none of it or of a later one. */
typedef struct slab_budget_split {
    uint64_t boxes;
    uint64_t reads;
    uint64_t units; /* a unit is what one thread transposes, encodes and writes at a time */
} slab_budget_split;

static inline uint64_t slab_budget_split_total(slab_budget_split shares)
{
    return shares.boxes + shares.reads + shares.units;
}

typedef struct slab_rechunk_step {
    const slab_output *output;
    size_t pass; /* step[-1] is the step before, unless this is 0 */
    slab_rechunk_sink sink;
    slab_tiles tiling;
    uint64_t first_task; /* among all the plan's tasks, which are numbered step by step */
    uint64_t first_in_pass;

    int band_axis;      /* BLOCKS: the slowest axis of a chunk */
    int64_t block_rows; /* BLOCKS: positions along it in a block */
    int64_t group;      /* chunks in a unit, or for SCRATCH elements */
    uint64_t box_size;  /* the buffers to acquire */
    uint64_t box_extra;
    uint64_t unit_size;
    uint64_t unit_extra;
    slab_budget_split shares;

    bool rereads; /* it decodes the source much more than once */
    slab_rechunk_pass totals;
} slab_rechunk_step;

typedef struct slab_rechunk_schedule {
    slab_rechunk_resources machine;
    slab_arena arena;
    slab_rechunk_step *steps; /* array by array */
    size_t step_count;
    uint64_t task_count;
    size_t pass_count;
    slab_rechunk_pass passes[SLAB_MAX_PASSES];
    uint64_t memory;
    uint64_t scratch;
    bool appends;
    slab_hash hash; /* of all that decides what a task writes */
} slab_rechunk_schedule;

/* What a plan may reserve. The rest is left to the tables that say where the source's chunks are.
 */
static inline uint64_t slab_rechunk_plan_room(uint64_t memory)
{
    return memory - memory / 16;
}

/* Sets the outputs' chunks and plans for them. SLAB_ERR_BUDGET names a budget that would do.
 * Release `out` after a failure as well. */
SLAB_CHECK slab_status slab_rechunk_plan_make(slab_outputs *outputs,
                                              const slab_rechunk_options *options,
                                              slab_rechunk_resources machine,
                                              slab_rechunk_schedule *out, slab_error *err);
void slab_rechunk_plan_release(slab_rechunk_schedule *plan);

const slab_rechunk_step *slab_rechunk_plan_step_of(const slab_rechunk_schedule *plan,
                                                   uint64_t task);

/* The task that must end before this one appends, or -1. Both are numbered within the step. */
int64_t slab_step_task_before(const slab_rechunk_step *step, int64_t task);

#endif
