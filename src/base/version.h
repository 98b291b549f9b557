/* Which edition of an object some bytes came from. */
#ifndef SLAB_BASE_VERSION_H
#define SLAB_BASE_VERSION_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A tag has up to four fields, with tabs between:
 *
 *   validator  an ETag, generation or modification time; empty if the store gives none
 *   file       of a local file: its inode, change time and owner, which a copy does not keep
 *   nonce      if the object was written so lately that another write might keep the other two. It
 *              differs at each opening, so that nothing cached under the tag is found by the next
 *   summary    in index files: a letter and a hash of content, by which a copy is recognised
 */
typedef struct slab_version {
    uint64_t size;
    char tag[88];
} slab_version;

/* As the tag of an expected version: any version of that size will do. */
#define SLAB_ANY_TAG "*"

/* For caches: whether bytes kept under `a` are certain to be those of `b`. */
static inline bool slab_version_equal(const slab_version *a, const slab_version *b)
{
    return a->size == b->size && strcmp(a->tag, b->tag) == 0;
}

/* For sources: whether `found` shows no rewrite since `expected`. A field that either lacks is not
 * compared, nor is the nonce. */
bool slab_version_matches(const slab_version *expected, const slab_version *found);

/* The size and validator alone: what `mv` and `cp -p` keep, and what digests cover. */
slab_version slab_version_portable(const slab_version *version);
/* Without the nonce, so that two looks at an unchanged object give the same. */
slab_version slab_version_repeatable(const slab_version *version);

/* The letters are stored in index files. */
typedef enum slab_summary_kind {
    SLAB_SUMMARY_NONE = 0,
    SLAB_SUMMARY_SAMPLE = 's',     /* of the size and some runs of bytes */
    SLAB_SUMMARY_DESCRIPTION = 'd' /* of those, all metadata, and the coordinates */
} slab_summary_kind;

typedef struct slab_summary {
    slab_summary_kind kind;
    uint64_t hash;
} slab_summary;

/* `version` may be NULL. */
slab_summary slab_version_summary(const slab_version *version);
/* Replaces any summary; a kind of NONE removes it. */
slab_version slab_version_with_summary(const slab_version *version, slab_summary summary);

struct stat;
slab_version slab_version_of_file(const struct stat *about);
void slab_version_add_nonce(slab_version *version);
bool slab_version_has_nonce(const slab_version *version);

#endif
