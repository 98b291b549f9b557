/* Which edition of an object some bytes came from. */
#ifndef SLAB_BASE_VERSION_H
#define SLAB_BASE_VERSION_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct slab_version {
    uint64_t size;
    /* An ETag, generation or modification time. Empty if the store gives none. */
    char tag[88];
} slab_version;

/* As the tag of an expected version: any version of that size will do. */
#define SLAB_ANY_TAG "*"

static inline bool slab_version_equal(const slab_version *a, const slab_version *b)
{
    return a->size == b->size && strcmp(a->tag, b->tag) == 0;
}

#endif
