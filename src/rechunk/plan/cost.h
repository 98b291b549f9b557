/* What a step needs in memory, and what it costs in time. */
#ifndef SLAB_RECHUNK_PLAN_COST_H
#define SLAB_RECHUNK_PLAN_COST_H

#include "rechunk/plan/candidate.h"

/* Sizes the units of a step, and sets its shares apart from the boxes. */
void slab_step_size_buffers(const slab_search *s, slab_rechunk_step *step);
/* Returns what one box of this volume costs the budget. */
uint64_t slab_step_size_box(const slab_search *s, slab_rechunk_step *step, int64_t volume);
/* What the step's other shares leave to its boxes. */
uint64_t slab_step_room(const slab_search *s, const slab_rechunk_step *step);
/* Completes a step whose box is shaped, and returns its cost, or infinity if it does not fit. */
double slab_step_cost(const slab_search *s, slab_rechunk_candidate *candidate, size_t pass);

#endif
