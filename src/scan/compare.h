/* Comparing two variables value by value, within the budget. */
#ifndef SLAB_SCAN_COMPARE_H
#define SLAB_SCAN_COMPARE_H

#include "base/calendar.h"
#include "read/read.h"

typedef struct slab_compare_side {
    const slab_manifest *manifest;
    const slab_var *var;
    const slab_time_frame *frame; /* if both have one, their numbers are compared as times */
} slab_compare_side;

typedef struct slab_compare_rule {
    bool stored;     /* compare numbers as they are stored, and not what they stand for */
    bool labels;     /* the last axis of an array of characters runs along its strings */
    bool first_only; /* stop after the box that has the first difference */
    /* Numbers that are not both integers match within this share of the larger one, */
    double tolerance;
    /* or within what this returns, unless it is NULL, for one of a box of the first variable. */
    double (*slack)(const slab_var *var, const void *values, size_t index, size_t count);
} slab_compare_rule;

typedef struct slab_compare_outcome {
    uint64_t differences;
    int64_t first[SLAB_MAX_RANK]; /* where the first one is, */
    char values[2][64];           /* and its numbers, dates or labels for a message; else empty */
} slab_compare_outcome;

/* The variables have one shape, and hold numbers, or text, or else have one type. Missing values
 * match each other. May be called from a task, which must hold no memory of the budget. */
SLAB_CHECK slab_status slab_scan_compare(const slab_engine *engine,
                                         const slab_compare_side sides[2],
                                         const slab_compare_rule *rule, slab_compare_outcome *out,
                                         slab_error *err);

/* The same rule for `count` stored values of each. `*first` is set if any differ. */
SLAB_CHECK slab_status slab_compare_values(const slab_compare_side sides[2],
                                           const slab_compare_rule *rule,
                                           const void *const values[2], size_t count,
                                           size_t *differences, size_t *first, slab_error *err);

#endif
