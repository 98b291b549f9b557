/* Which of the sources' steps a target has, and which are to be written. */
#ifndef SLAB_RECHUNK_APPEND_STEPS_H
#define SLAB_RECHUNK_APPEND_STEPS_H

#include "rechunk/append/append.h"

/* Sets `given`. */
SLAB_CHECK slab_status slab_append_list_sources(slab_append *append, const slab_writer *writer,
                                                slab_error *err);
/* Sets `places`, `actions` and `new_length`, given the target's labels. */
SLAB_CHECK slab_status slab_append_place(slab_append *append, slab_writer *writer,
                                         const slab_append_labels *old, slab_error *err);
/* Narrows an output to the chunks that change, and says where each of its steps comes from. */
SLAB_CHECK slab_status slab_append_narrow(const slab_append *append, slab_output *output,
                                          slab_arena *arena, slab_error *err);

#define SLAB_APPEND_ADVICE "; overlap=\"given\" would replace all of it by these sources"
/* SLAB_ERR_EXISTS, naming the step and its source. */
slab_status slab_append_refuse(const slab_append *append, int64_t step, const char *why,
                               slab_error *err);

#endif
