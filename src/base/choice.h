/* Options that take one of a few words. */
#ifndef SLAB_BASE_CHOICE_H
#define SLAB_BASE_CHOICE_H

#include "base/error.h"

#define SLAB_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The place of `value` among `choices`, which end with NULL; a NULL value is the first. The message
 * of a failure lists them. */
SLAB_CHECK slab_status slab_choose(const char *option, const char *value,
                                   const char *const *choices, int *out, slab_error *err);

#endif
