/* A manifest as bytes, which index files and pickles both hold.
 *
 * First come the pools of what parts share, each item once, and then the groups and variables. A
 * reference into a pool is the difference from the last reference into that pool, so the parts of
 * a uniform series are equal bytes, which the envelope's compression removes along with the common
 * bytes of urls and recipes. Items are pooled by content, in order of first use: manifests that say
 * the same give the same bytes. Neither queries nor `opened_at` are included.
 *
 * A variable whose parts are a plain row along one axis has the short form of version 1, since the
 * digest of a dataset is the hash of these bytes. Version 2 adds the form of any other grid,
 * and at the end notes that the digest leaves out: each variable's storage, and its maps' hashes.
 */
#ifndef SLAB_MANIFEST_SERIAL_SERIAL_H
#define SLAB_MANIFEST_SERIAL_SERIAL_H

#include "manifest/serial/wire.h"

/* In the place of a row's axis, this announces a grid. */
#define SLAB_SERIAL_GRID (SLAB_MAX_RANK + 1)

/* In stored order. An item refers only to pools before its own. */
typedef enum slab_pool_kind {
    SLAB_POOL_SOURCES,
    SLAB_POOL_TARGETS, /* lists of sources */
    SLAB_POOL_BLOBS,
    SLAB_POOL_LAYOUTS,
    SLAB_POOL_UNPACKS,
    SLAB_POOL_KINDS
} slab_pool_kind;

/* Appends to `out`. */
SLAB_CHECK slab_status slab_manifest_encode(const slab_manifest *manifest, slab_buf *out,
                                            slab_error *err);

/* The hash of those bytes without the notes, and with only what a copy keeps of each version. */
SLAB_CHECK slab_status slab_manifest_digest(const slab_manifest *manifest, slab_hash *out,
                                            slab_error *err);

/* May change the sources, each of which appears once, before anything refers to them. */
typedef slab_status (*slab_sources_fn)(void *arg, slab_source *sources, size_t count,
                                       slab_error *err);

/* Fills an empty manifest from the rest of `wire`, whose arena must be the manifest's and own the
 * input. The manifest must then be sealed. `adjust` may be NULL. */
SLAB_CHECK slab_status slab_manifest_decode(slab_wire *wire, slab_manifest *manifest,
                                            slab_sources_fn adjust, void *arg, slab_error *err);

#endif
