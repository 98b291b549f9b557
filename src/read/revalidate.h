/* Whether cached bytes are of the object's present version.
 *
 * A local file's version is known from opening it, and an entry must match. A remote object's is
 * not known without a request, so an entry is taken at its word if the store confirmed it to
 * this process after the dataset was opened. Otherwise the store is asked, once. */
#ifndef SLAB_READ_REVALIDATE_H
#define SLAB_READ_REVALIDATE_H

#include "read/open_object.h"

/* One task's dealings with the cache about one object. */
typedef struct slab_revalidator {
    slab_open_object *opened;
    bool usable; /* the object's version can be told from any other */
    bool stale;  /* a hit was too old: call slab_revalidator_refresh */
    bool known;
    /* The version that entries must have if `known`, and when the task began. */
    slab_cache_stamp stamp;
    double oldest_trusted;
} slab_revalidator;

/* The slab_clock at which this process opened the dataset, or for one that came from elsewhere
 * first read it. The manifest's own time will not do, since it may be from another clock. */
double slab_revalidator_note_opening(slab_cache *cache, const slab_manifest *manifest);
/* The slab_clock before which what a server said is in doubt. */
double slab_revalidator_oldest_trusted(const slab_part_read *part_read);

void slab_revalidator_init(slab_revalidator *revalidator, slab_open_object *opened);
/* slab_cache_claim, or without `claim` slab_cache_peek. A hit that is too old to trust becomes
 * BUSY. Sets the unit's version. */
void slab_revalidator_find(slab_revalidator *revalidator, slab_cache_key *unit, bool claim,
                           uint8_t *spare, slab_cache_ref *ref);
/* slab_cache_gather, but a hit that is too old to trust is a miss. */
bool slab_revalidator_gather(slab_revalidator *revalidator, slab_cache_key *unit,
                             slab_cache_lines *lines);
/* After BUSY, holding nothing: waits for the other task, or asks the store for the version. */
SLAB_CHECK slab_status slab_revalidator_refresh(slab_revalidator *revalidator, slab_cache_key *unit,
                                                slab_error *err);
/* After a fetch: checks that the bytes are of one version, and stamps them with it. */
SLAB_CHECK slab_status slab_revalidator_fetched(slab_revalidator *revalidator, slab_error *err);
/* The memory tier's storage for a unit that is going to be published, or NULL. */
uint8_t *slab_revalidator_storage(const slab_revalidator *revalidator, slab_cache_ref *ref,
                                  size_t size);
/* Publishes a view if the ref is CLAIMED, and points it at the cache's plain copy if one was made.
 */
void slab_revalidator_publish(const slab_revalidator *revalidator, slab_cache_ref *ref,
                              slab_decoded *view, size_t size, uint8_t *spare);

#endif
