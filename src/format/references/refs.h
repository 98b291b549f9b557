/* References while they load.
 *
 * The members of a file come in any order, so a chunk's key means nothing until the end. Each
 * reference goes straight into the table that the manifest will own, and its key into a log that
 * holds only what differs from the key before. Then the metadata is read, the log is replayed to
 * number the cells, and the table is sorted in place and shared out among the arrays. */
#ifndef SLAB_FORMAT_REFERENCES_REFS_H
#define SLAB_FORMAT_REFERENCES_REFS_H

#include "format/references/template.h"
#include "format/zarr/zarr.h"

/* As an entry's target: the value was no reference, which matters only if its key names a chunk. */
#define SLAB_REF_MALFORMED (SLAB_IN_BLOB - 1)

typedef struct slab_ref_target {
    const char *text;    /* as written; NULL for JSON's null */
    bool rendered;       /* templates have been applied to it */
    bool bare;           /* it was written without a query */
    const char *url;     /* once resolved; this and `problem` are in the manifest's arena */
    const char *problem; /* why it cannot be read */
    uint64_t least_size; /* that it must have to hold its references */
    size_t last_user;    /* 1 + the index of the last array that used it */
    uint32_t place;      /* among that array's targets */
} slab_ref_target;

/* A metadata document that is itself a reference. */
typedef struct slab_ref_link {
    const char *key;
    slab_entry entry;
    slab_buf text;
} slab_ref_link;

typedef struct slab_refs {
    const slab_format_request *request;
    const char *folder; /* of the reference file, or NULL */
    slab_arena arena;
    slab_zarr_tree tree;
    slab_json_token version;
    slab_json_token templates;
    slab_json_token gen;
    slab_templates jinja;

    slab_entry *entries;
    size_t count;
    size_t capacity;
    slab_buf key_log; /* for each entry: 2 bytes of shared length, 2 of new length, the new bytes */
    slab_buf last_key;
    slab_buf blob; /* inline chunks */

    slab_ref_target *targets;
    size_t target_count;
    size_t target_capacity;
    slab_dict target_places;
    uint32_t last_target;

    slab_ref_link *links;
    size_t link_count;
    size_t link_capacity;

    slab_buf key; /* scratch */
    slab_buf text;
} slab_refs;

/* Takes in the text of the file. */
SLAB_CHECK slab_status slab_refs_read(slab_refs *refs, slab_error *err);
/* Adds the references that `gen` describes. */
SLAB_CHECK slab_status slab_refs_generate(slab_refs *refs, slab_error *err);

/* Fails unless the limit leaves room for `count` more. */
SLAB_CHECK slab_status slab_refs_check_room(const slab_refs *refs, uint64_t count, slab_error *err);
/* Adds the reference of `key`, which may be a metadata document's. */
SLAB_CHECK slab_status slab_refs_add(slab_refs *refs, const slab_buf *key, slab_entry entry,
                                     slab_error *err);

/* Finds or adds a target. `text` may be NULL. */
SLAB_CHECK slab_status slab_refs_target(slab_refs *refs, const char *text, bool rendered,
                                        uint32_t *index, slab_error *err);
/* Sets the target's url or its problem. */
SLAB_CHECK slab_status slab_refs_resolve(slab_refs *refs, slab_ref_target *target, slab_error *err);
/* Queries go by url, so this fails if a target without one would be fetched with another's. */
SLAB_CHECK slab_status slab_refs_check_queries(const slab_refs *refs, slab_error *err);
/* Fetches the linked documents into the tree. */
SLAB_CHECK slab_status slab_refs_follow_links(slab_refs *refs, slab_error *err);

/* Gives each of the manifest's arrays its table. */
SLAB_CHECK slab_status slab_refs_attach(slab_refs *refs, const slab_reference_columns *columns,
                                        size_t column_count, slab_error *err);

/* Sorts by cell, in place. Of entries with one cell, keeps that with the greatest `skip`, and
 * clears the field. Returns how many are left. */
size_t slab_refs_sort(slab_entry *entries, size_t count);

#endif
