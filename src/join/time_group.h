/* A time variable and its bounds, which must end up with one unit and epoch. */
#ifndef SLAB_JOIN_TIME_GROUP_H
#define SLAB_JOIN_TIME_GROUP_H

#include "join/internal.h"

typedef struct slab_join_time_group {
    slab_join_input_var *
        *vars; /* target by target; the very first gives the epoch and the calendar */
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

/* Gives, in the state's arena, a variable in the new form for each input variable. Their parts are
 * the old. */
SLAB_CHECK slab_status slab_join_times_reencode(slab_join_state *state,
                                                const slab_join_time_group *group,
                                                const slab_time_form *form, slab_var **out,
                                                slab_error *err);
/* Makes the input variables stand for `vars`. */
void slab_join_times_replace(const slab_join_time_group *group, const slab_time_form *form,
                             const slab_var *vars);
slab_status slab_join_times_refuse(const slab_join_time_group *group,
                                   const slab_join_input_var *input_var, const char *why,
                                   slab_error *err);

/* Rebases a small group, whose input variables have their values. */
SLAB_CHECK slab_status slab_join_times_rewrite(slab_join_state *state,
                                               const slab_join_time_group *group, slab_error *err);
/* Rebases a large group, without reading it. */
SLAB_CHECK slab_status slab_join_times_convert(slab_join_state *state,
                                               const slab_join_time_group *group, slab_error *err);

#endif
