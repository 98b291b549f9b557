/* The options of a join, checked. */
#ifndef SLAB_JOIN_OPTIONS_H
#define SLAB_JOIN_OPTIONS_H

#include "base/error.h"

typedef enum slab_overlap {
    SLAB_OVERLAP_ERROR,
    SLAB_OVERLAP_FIRST,
    SLAB_OVERLAP_LAST,
    SLAB_OVERLAP_KEEP,
    SLAB_OVERLAP_GIVEN
} slab_overlap;

typedef enum slab_compat {
    SLAB_COMPAT_NO_CONFLICTS,
    SLAB_COMPAT_EQUALS,
    SLAB_COMPAT_OVERRIDE,
    SLAB_COMPAT_INDEXES,
    SLAB_COMPAT_IDENTICAL,
    SLAB_COMPAT_BROADCAST_EQUALS
} slab_compat;

/* xarray's `join`: what becomes of indexes that differ. Those from OUTER on change them. */
typedef enum slab_align {
    SLAB_ALIGN_EXACT,
    SLAB_ALIGN_OVERRIDE,
    SLAB_ALIGN_WARN, /* as OVERRIDE once they are in one order, with a warning */
    SLAB_ALIGN_OUTER,
    SLAB_ALIGN_INNER,
    SLAB_ALIGN_LEFT,
    SLAB_ALIGN_RIGHT
} slab_align;

typedef enum slab_combine_attrs {
    SLAB_ATTRS_OVERRIDE,
    SLAB_ATTRS_DROP,
    SLAB_ATTRS_DROP_CONFLICTS,
    SLAB_ATTRS_NO_CONFLICTS,
    SLAB_ATTRS_IDENTICAL
} slab_combine_attrs;

typedef enum slab_join_errors {
    SLAB_ERRORS_RAISE,
    SLAB_ERRORS_WARN,
    SLAB_ERRORS_IGNORE
} slab_join_errors;

/* Which variables gain the joining dimension: `data_vars` or `coords`. */
typedef struct slab_join_choice {
    enum { SLAB_CHOICE_MINIMAL, SLAB_CHOICE_ALL, SLAB_CHOICE_DIFFERENT } rule;
    const char *const *names; /* these too */
    size_t count;
} slab_join_choice;

#define SLAB_MAX_JOIN_DIMS 8

typedef struct slab_join_options {
    const char *dims[SLAB_MAX_JOIN_DIMS]; /* "" only merges */
    size_t dim_count;                     /* 0: they are found */
    slab_overlap overlap;
    slab_compat compat;
    slab_align align;
    slab_join_choice data_vars;
    slab_join_choice coords;
    slab_combine_attrs combine_attrs;
    slab_join_errors errors;
    bool nested;            /* keep the order given */
    const char *attrs_file; /* a source's url, or NULL */
    const char *from_names;
    const char *from_attr;
} slab_join_options;

/* Points into `given`. Leaves `attrs_file` to the caller, who resolves it. */
SLAB_CHECK slab_status slab_join_options_of(const slab_open_options *given, slab_join_options *out,
                                            slab_error *err);

#endif
