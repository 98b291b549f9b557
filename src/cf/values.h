/* What the stored values of a variable stand for: numbers, instants or labels. */
#ifndef SLAB_CF_VALUES_H
#define SLAB_CF_VALUES_H

#include "cf/time.h"

/* Integers stay exact, even where decoding would make floats of them. */
typedef struct slab_number {
    bool missing;
    bool is_whole;
    __int128 whole;
    double real; /* set for integers too */
} slab_number;

/* Real numbers, datetimes and timedeltas. */
bool slab_type_is_numeric(slab_dtype type);
bool slab_type_is_text(slab_dtype type);
/* Whether the variable's numbers are `is_whole`. */
bool slab_var_is_whole(const slab_var *var);
/* Characters whose last axis runs along each string. */
bool slab_var_is_chars(const slab_var *var);
/* The rank without the axis of characters. */
int slab_var_label_rank(const slab_var *var);
/* The coordinate of its own dimension. */
bool slab_var_is_index(const slab_var *var);
int64_t slab_var_count(const slab_var *var);
/* The name without its group. */
const char *slab_var_base(const slab_var *var);
/* The name of a dimension, invented in `room` if the source gives none. */
const char *slab_var_dim(const slab_var *var, int axis, char room[16]);
/* The first axis with the name of `size` bytes, or -1. */
int slab_var_axis(const slab_var *var, const char *dim, size_t size);

/* The variable that the first `size` bytes of `name` mean to `from`: in its own group or the
 * nearest above that has one. `*out` is NULL if there is none. */
SLAB_CHECK slab_status slab_var_nearest(const slab_manifest *manifest, const char *from,
                                        const char *name, size_t size, const slab_var **out,
                                        slab_error *err);

/* Element `index` of the stored `values` of a numeric variable. */
slab_number slab_number_at(const slab_var *var, const void *values, size_t index);
/* False if the number is missing, or too large to be a time. */
bool slab_number_instant(slab_number number, const slab_time_frame *frame, slab_instant *out);
/* Whether two numbers stand for one instant, to the microsecond if either is a float. False if one
 * of them stands for none. */
bool slab_times_match(slab_number a, const slab_time_frame *a_frame, slab_number b,
                      const slab_time_frame *b_frame, bool *same);

/* Appends label `index` of a text variable in UTF-8, without its padding. */
void slab_label_at(const slab_var *var, const void *values, size_t index, slab_buf *out);

/* Writes a number, date or label for a message. `frame` may be NULL. */
void slab_describe_value(const slab_var *var, const slab_time_frame *frame, const void *values,
                         size_t index, char text[64]);

/* A coordinate is held in memory whole, with a key for each value. */
#define SLAB_MAX_COORDINATE_VALUES ((int64_t)1 << 26)
SLAB_CHECK slab_status slab_var_check_size(const slab_manifest *manifest, const slab_var *var,
                                           slab_error *err);

/* Frees what slab_engine_read_all gave. Harmless on NULL. */
void slab_values_free(const slab_var *var, void *values);

#endif
