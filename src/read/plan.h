/* The inside of a read.
 *
 *   read.c     checks each request and cuts it into parts
 *   locate.c   cuts a part into cells, and shards into chunks, and finds their bytes
 *   chunk.c    chooses the units of a chunk: all of it, blocks, runs, or a stream
 *   bundle.c   shares units out among tasks
 *   units.c    fetches, decodes, caches and stores them
 *   streamed.c, string_chunk.c   do so for the chunks that have ways of their own
 *   absent.c   what is not stored, and whom a failure names
 *   handle.c   open objects
 *   probe.c    whether what is cached of an object is still good
 *   table.c    chunk tables, shard indexes and block tables, kept in the cache
 *
 * Each step runs as a task and adds the next as further tasks, so planning is parallel too and no
 * plan of the whole read ever exists. */
#ifndef SLAB_READ_PLAN_H
#define SLAB_READ_PLAN_H

#include "codec/blosc_decode.h"
#include "read/part_selection.h"
#include "read/read.h"
#include "read/scatter.h"

/* The most units that one task takes. */
#define SLAB_READ_TASK_UNITS 64
/* Decoded bytes for one local task: enough to dwarf its overhead, few enough for the CPU's cache.
 */
#define SLAB_READ_TASK_BYTES ((uint64_t)512 << 10)
/* The size of the pieces that streamed chunks are decoded and cached in. */
#define SLAB_STREAM_PIECE ((uint64_t)1 << 20)

typedef enum slab_read_purpose {
    SLAB_READ_VALUES,
    SLAB_READ_PREFETCH,
    SLAB_READ_EXPLAIN
} slab_read_purpose;

/* One request. */
typedef struct slab_request_state {
    slab_read_op *op;
    const slab_manifest *manifest;
    const slab_var *var;
    slab_io io;
    slab_result result;
    slab_arena arena;
    slab_position_lists lists;
    slab_selection selection;
} slab_request_state;

struct slab_read_op {
    slab_engine engine;
    slab_read_purpose purpose;
    bool caching;      /* of decoded data */
    uint64_t size;     /* of all results */
    double changed_at; /* when an attempt found an object changed; 0 in the first */
    int attempts;
    _Atomic(struct slab_part_read *) unconfirmed; /* parts whose absent chunks await confirmation */
    bool confirming;                              /* the job is the one that confirms them */
    struct {
        _Atomic uint64_t requests, fetched, decoded, tasks, remote_tasks, largest;
    } explained; /* of slab_explain */
    size_t count;
    slab_request_state requests[];
};

/* What a part has seen of a server's chunks. */
typedef struct slab_missing_chunks {
    _Atomic uint64_t asked;
    _Atomic uint64_t absent;
    _Atomic uint64_t sample[8];  /* the numbers of some absent cells */
    struct slab_part_read *next; /* among the unconfirmed */
} slab_missing_chunks;

/* One part of one request. */
typedef struct slab_part_read {
    slab_request_state *request;
    slab_read_op *op;
    const slab_part *part;
    int added; /* leading axes along which the part repeats; position 0 is all they have */
    slab_converter converter;
    slab_hash chain_hash;
    slab_missing_chunks missing;
} slab_part_read;

/* An open object. */
typedef struct slab_open_object {
    atomic_int references;
    slab_part_read *part_read;
    slab_object *object;
    slab_hash name;
    bool remote;
    bool optional; /* if it does not exist, its cell is fill */
    bool in_memory;
    atomic_bool current; /* the pinned version is known to be new enough */
    slab_store_costs costs;
} slab_open_object;

/* Where stored bytes are. */
typedef struct slab_chunk_location {
    slab_open_object *opened;
    uint64_t offset;
    uint64_t length; /* SLAB_WHOLE_OBJECT while a remote object's size is unknown */
    uint32_t filter_mask;
} slab_chunk_location;

typedef enum slab_chunk_units {
    SLAB_CHUNK_WHOLE,
    SLAB_CHUNK_BLOCKS,
    SLAB_CHUNK_RUNS,  /* exactly the selected bytes, which are never cached */
    SLAB_CHUNK_PIECES /* aligned runs, which are */
} slab_chunk_units;

/* A chunk that the selection touches. It holds a reference to its object. */
typedef struct slab_chunk_read {
    struct slab_chunk_read *next; /* in its unit list */
    slab_part_read *part_read;
    slab_chunk_location location;
    slab_chunk_pipeline pipeline;
    slab_decode_requirements needs;
    slab_chunk_units units;
    slab_blocks blocks;
    int64_t elements;
    int64_t last_within; /* the position of the last element that does not overhang the array */
    slab_loop_nest nest;
    int64_t *cell; /* its cell's position in the grid, for messages */
    slab_loop loops[];
} slab_chunk_read;

/* What is fetched, decoded and cached as one. */
typedef struct slab_decode_unit {
    slab_chunk_read *chunk;
    uint64_t offset; /* in the object */
    uint64_t length; /* may be SLAB_WHOLE_OBJECT */
    uint64_t at;     /* in the decoded chunk, in bytes */
    uint64_t size;
} slab_decode_unit;

/* Units of one object, and the chunks they belong to. Zero-initialise. */
typedef struct slab_unit_list {
    slab_chunk_read *chunks;
    slab_decode_unit *units;
    size_t count;
    size_t capacity;
    size_t *starts; /* of each task's units, and one more */
} slab_unit_list;

/* read.c */

/* slab_spawn, but a single task is simply called. */
SLAB_CHECK slab_status slab_spawn_or_call(size_t count, slab_task_fn task, void *arg,
                                          void (*release)(void *), slab_error *err);
/* Adds to what slab_explain reports. A `memory` above 0 stands for one task. */
void slab_explain_add(const slab_open_object *opened, uint64_t requests, uint64_t fetched,
                      uint64_t decoded, uint64_t memory);

/* locate.c */

/* `selected` is in the part's stored positions. */
SLAB_CHECK slab_status slab_locate_part(slab_part_read *part_read,
                                        const slab_box_selection *selected, slab_error *err);

/* absent.c */

/* Names the source, the array and, unless NULL, the cell in the message of a failure. */
slab_status slab_read_add_context(const slab_part_read *part_read, const slab_open_object *opened,
                                  const int64_t *cell, slab_status rc, slab_error *err);
/* Appends a Zarr cell's key, relative to its array. */
void slab_chunk_key_append(const slab_layout *layout, const int64_t *cell, slab_buf *out);
/* Appends the url that the keys of a KEYS map go after, with its slash. */
void slab_chunk_key_prefix(const slab_part *part, slab_buf *out);
/* Fails unless a cell or chunk that is not stored may be taken for fill. */
SLAB_CHECK slab_status slab_missing_allowed(const slab_part_read *part_read, slab_error *err);
/* Fails if a Zarr array is not as it was when it was indexed. A server is asked once an opening. */
SLAB_CHECK slab_status slab_metadata_check(const slab_part_read *part_read, slab_error *err);
/* After finding a cell absent: fails if that is because its whole source is gone or changed. */
SLAB_CHECK slab_status slab_missing_check_source(slab_part_read *part_read, slab_error *err);
/* After finding no local file for a cell: fails if the file is there under a nested key. */
SLAB_CHECK slab_status slab_missing_check_not_nested(const slab_part_read *part_read,
                                                     const int64_t *cell, slab_error *err);
/* After a server lacks a cell's object: fails unless that may be taken for fill for now. */
SLAB_CHECK slab_status slab_missing_note(slab_part_read *part_read, const int64_t *cell,
                                         slab_error *err);
/* The task of a job that follows the read: fails unless the unconfirmed parts' fill was right. */
SLAB_CHECK slab_status slab_missing_confirm(slab_read_op *op, slab_error *err);
/* Passes `rc` on, with context, unless it says that the chunk's object does not exist and that
 * means fill: then it stores the fill. */
SLAB_CHECK slab_status slab_chunk_failed(const slab_chunk_read *chunk, slab_status rc,
                                         slab_error *err);

/* handle.c */

SLAB_CHECK slab_status slab_open_object_new(slab_part_read *part_read, const char *url,
                                            const slab_version *version, slab_open_object **out,
                                            slab_error *err);
/* The map's blob. */
SLAB_CHECK slab_status slab_open_object_blob(slab_part_read *part_read, slab_open_object **out,
                                             slab_error *err);
slab_open_object *slab_open_object_retain(slab_open_object *opened);
void slab_open_object_close(slab_open_object *opened);
/* Whether `*rc` says that an optional object does not exist. If some of the object has been used
 * already, it makes that SLAB_ERR_CHANGED instead. */
bool slab_open_object_absent(slab_open_object *opened, slab_status *rc, slab_error *err);
/* Replaces a length of SLAB_WHOLE_OBJECT; if the size is not known yet, only with `ask`. */
SLAB_CHECK slab_status slab_chunk_location_measure(slab_chunk_location *location, bool ask,
                                                   slab_error *err);
/* Reads the first `capacity` bytes at a location, or all there are, and measures it. */
SLAB_CHECK slab_status slab_chunk_location_head(slab_chunk_location *location, size_t capacity,
                                                void *out, size_t *got, slab_error *err);

/* probe.c  */

/* One task's dealings with the cache about one object. */
typedef struct slab_revalidator {
    slab_open_object *opened;
    bool usable; /* the object's version can be told from any other */
    bool stale;  /* a hit was too old: call slab_revalidator_refresh */
    bool known;
    slab_cache_stamp
        stamp; /* the version that entries must have if `known`, and when the task began */
} slab_revalidator;

void slab_revalidator_init(slab_revalidator *revalidator, slab_open_object *opened);
/* slab_cache_claim, or without `claim` slab_cache_peek. A hit that is too old to trust becomes
 * BUSY. Sets the unit's version. */
void slab_revalidator_find(slab_revalidator *revalidator, slab_cache_key *unit, bool claim,
                           uint8_t *spare, slab_cache_ref *ref);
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

/* table.c */

typedef struct slab_cached_index {
    const void *data;
    size_t size;
    const slab_engine *engine;
    slab_cache_ref ref;
    void *own;
    uint64_t reserved;
} slab_cached_index;

/* Call these holding nothing, and release the table, even after a failure, before waiting again.
 * Those that take a location measure it. */

/* The slab_entries of an HDF5 or INDEXED map. */
SLAB_CHECK slab_status slab_chunk_table_get(const slab_part_read *part_read,
                                            slab_cached_index *table, slab_error *err);
/* An offset and a length for each of `count` inner chunks. */
SLAB_CHECK slab_status slab_shard_index_get(slab_chunk_location *location,
                                            const slab_shard_index *index, uint64_t count,
                                            slab_cached_index *table, slab_error *err);
/* A slab_blocks for a chunk that decodes to `size`, and then its slab_block_ranges. */
SLAB_CHECK slab_status slab_block_table_get(slab_chunk_location *location, uint64_t size,
                                            slab_cached_index *table, slab_error *err);
void slab_cached_index_release(slab_cached_index *table);

/* chunk.c */

/* Reads the selection from the chunk at `location`, or adds its units to `list`. */
SLAB_CHECK slab_status slab_plan_chunk(slab_part_read *part_read,
                                       const slab_box_selection *selected, const int64_t *cell,
                                       slab_chunk_location location, slab_unit_list *list,
                                       slab_error *err);
void slab_chunk_free(slab_chunk_read *chunk);
/* How the cache knows `size` bytes at `at` of the decoded chunk. False if they are not cached. */
bool slab_chunk_cache_key(const slab_chunk_read *chunk, uint64_t at, uint64_t size,
                          slab_cache_key *unit);
/* slab_scatter for decoded bytes at `at`, if the read has a result. */
SLAB_CHECK slab_status slab_chunk_store(const slab_chunk_read *chunk, slab_decoded view,
                                        uint64_t at, uint64_t size, slab_error *err);
/* The same for a hit on the unit at `at`. */
SLAB_CHECK slab_status slab_chunk_store_hit(const slab_chunk_read *chunk, const slab_cache_ref *hit,
                                            uint64_t at, slab_error *err);

/* bundle.c */

SLAB_CHECK slab_status slab_unit_list_add(slab_unit_list *list, slab_decode_unit unit,
                                          slab_error *err);
/* Empties the list and sees to its units. With `now` this thread may do them before it returns.
 */
SLAB_CHECK slab_status slab_unit_list_start(slab_unit_list *list, bool now, slab_error *err);
void slab_unit_list_release(slab_unit_list *list);

/* units.c, streamed.c and string_chunk.c */

SLAB_CHECK slab_status slab_fetch_units(const slab_decode_unit *units, size_t count,
                                        slab_error *err);
/* These two leave blame to the caller. */
SLAB_CHECK slab_status slab_streamed_read(slab_chunk_read *chunk, slab_error *err);
SLAB_CHECK slab_status slab_string_chunk_read(slab_chunk_read *chunk, slab_error *err);
/* The budget that streaming a chunk takes, if its first bytes are `head`. */
uint64_t slab_streamed_cost(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got);

#endif
#define slab_array_url slab_chunk_key_prefix
#define slab_key_of slab_chunk_key_append
