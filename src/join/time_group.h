/* A time variable and its bounds, which must end up with one unit and epoch. */
#ifndef SLAB_JOIN_TIME_GROUP_H
#define SLAB_JOIN_TIME_GROUP_H

#include "join/internal.h"

typedef struct slab_join_time_group {
    slab_join_input_var *
        *copies; /* column by column; the very first gives the epoch and the calendar */
    size_t count;
    int64_t value_count;
    bool small; /* its values are read and rewritten, rather than converted as they are read */
} slab_join_time_group;

/* How the rebased values are written. */
typedef struct slab_time_form {
    int64_t unit;
    slab_dtype type;
    bool gaps; /* some are missing */
} slab_time_form;

/* Moves on to the next finer of the standard units; false if there is none. */
bool slab_time_form_refine(slab_time_form *form);

/* Gives, in the plan's arena, a variable in the new form for each copy. Their parts are the old. */
SLAB_CHECK slab_status slab_join_times_reencode(slab_join_state *plan,
                                                const slab_join_time_group *family,
                                                const slab_time_form *form, slab_var **out,
                                                slab_error *err);
/* Makes the copies stand for `vars`. */
void slab_join_times_replace(const slab_join_time_group *family, const slab_time_form *form,
                             const slab_var *vars);
slab_status slab_join_times_refuse(const slab_join_time_group *family,
                                   const slab_join_input_var *copy, const char *why,
                                   slab_error *err);

/* Rebases a small family, whose copies have their values. */
SLAB_CHECK slab_status slab_join_times_rewrite(slab_join_state *plan,
                                               const slab_join_time_group *family, slab_error *err);
/* Rebases a large family, without reading it. */
SLAB_CHECK slab_status slab_join_times_convert(slab_join_state *plan,
                                               const slab_join_time_group *family, slab_error *err);

#endif
