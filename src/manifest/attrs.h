/* Lists of attributes. A list never changes: an edit makes another, in an arena. */
#ifndef SLAB_MANIFEST_ATTRS_H
#define SLAB_MANIFEST_ATTRS_H

#include "manifest/manifest.h"

/* Points at both strings. */
slab_attr slab_attr_of_text(const char *name, const char *text);

/* Replaces or adds an attribute, without copying what it points to. */
SLAB_CHECK slab_status slab_attrs_set(slab_arena *arena, slab_attrs *attrs, slab_attr attr,
                                      slab_error *err);
SLAB_CHECK slab_status slab_attrs_remove(slab_arena *arena, slab_attrs *attrs, const char *name,
                                         slab_error *err);
/* Copies all that the list points to. Refuses attributes that are not as hyperslab.h describes. */
SLAB_CHECK slab_status slab_attrs_copy(slab_arena *arena, slab_attrs *attrs, slab_error *err);

/* Numbers are equal by value, whatever their types. Either may be NULL. */
bool slab_attr_equal(const slab_attr *a, const slab_attr *b);
/* Whether an attribute of this name says how values are masked or packed. */
bool slab_attr_is_packing(const char *name);
/* Whether equal stored values of the two stand for the same. */
bool slab_stored_alike(const slab_var *a, const slab_var *b);
/* Whether neither holds records, or both hold the same. */
bool slab_same_fields(const slab_var *a, const slab_var *b);
/* The attributes of `stored` without those that tell how its values were packed. With `rebased`,
 * also without those that quote values. */
SLAB_CHECK slab_status slab_attrs_decoded(slab_arena *arena, const slab_var *stored, bool rebased,
                                          slab_attrs *out, slab_error *err);

#endif
