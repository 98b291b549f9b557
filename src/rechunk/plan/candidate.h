/* The state of the search for one array's route. */
#ifndef SLAB_RECHUNK_PLAN_CANDIDATE_H
#define SLAB_RECHUNK_PLAN_CANDIDATE_H

#include "rechunk/plan/plan.h"
#include "rechunk/plan/read_chunk.h"

#define SLAB_SMALLEST_BOX (4 * SLAB_MIB) /* unless memory is short */

typedef struct slab_search {
    const slab_output *output;
    const slab_rechunk_resources *machine;
    slab_compressor compressor;
    slab_read_chunk grain;
    slab_memory_estimate estimate;
    int rank;
    int64_t extent[SLAB_MAX_RANK]; /* the shape, in whole shards if there are any */
    double bytes;
    uint64_t room;
    bool frugal; /* leave all the room there is to boxes */
    slab_rechunk_candidate *best;
} slab_search;

/* Sizes the units of a step, and sets its shares apart from the boxes. */
void slab_step_size_buffers(const slab_search *s, slab_rechunk_step *step);
/* Returns what one box of this volume costs the budget. */
uint64_t slab_step_size_box(const slab_search *s, slab_rechunk_step *step, int64_t volume);
/* What the step's other shares leave to its boxes. */
uint64_t slab_step_room(const slab_search *s, const slab_rechunk_step *step);
/* Completes a step whose box is shaped, and returns its cost, or infinity if it does not fit. */
double slab_step_cost(const slab_search *s, slab_rechunk_candidate *route, size_t pass);

#endif
