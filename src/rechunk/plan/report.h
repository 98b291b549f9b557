/* A plan as the public API shows it. */
#ifndef SLAB_RECHUNK_PLAN_REPORT_H
#define SLAB_RECHUNK_PLAN_REPORT_H

#include "rechunk/plan/plan.h"

/* Fills `plan` and allocates `*arrays`. All they point to is in `arena` or in the outputs. */
SLAB_CHECK slab_status slab_rechunk_plan_report(const slab_rechunk_schedule *plan,
                                                const slab_outputs *outputs, const char *target,
                                                slab_arena *arena, slab_rechunk_plan *out,
                                                slab_rechunk_array **arrays, slab_error *err);

#endif
