/* The search for the cheapest way to write one array. */
#ifndef SLAB_RECHUNK_PLAN_SEARCH_H
#define SLAB_RECHUNK_PLAN_SEARCH_H

#include "rechunk/plan/candidate.h"

/* The cheapest candidate within `room` bytes. If there is none, its count is 0 and `*needed` is the
 * least room worth trying. */
void slab_rechunk_search(const slab_output *output, const slab_rechunk_resources *machine,
                         uint64_t room, slab_rechunk_candidate *out, uint64_t *needed);

#endif
