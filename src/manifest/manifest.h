/* The manifest: what every format becomes.
 *
 * A manifest holds groups and variables. A variable is a grid of parts. A part shows some of
 * one stored array: a layout, which says how elements lie in chunks, and a map, which says where
 * the chunks are. One thread builds a manifest; after slab_manifest_seal it never changes and needs
 * no lock. All it points to is in its arena, in a manifest that it keeps, or static. */
#ifndef SLAB_MANIFEST_MANIFEST_H
#define SLAB_MANIFEST_MANIFEST_H

#include "base/arena.h"
#include "base/pool.h"
#include "base/version.h"
#include "codec/chain.h"
#include "codec/unpack.h"
#include "store/store.h"

#include <stdatomic.h>

#define SLAB_MAX_VARS 1000000
#define SLAB_MAX_GROUP_DEPTH 64
#define SLAB_MAX_FIELDS 4096 /* of a record */
/* No array, and no chunk, has more bytes than this. */
#define SLAB_MAX_BYTES ((int64_t)1 << 60)

typedef struct slab_source {
    const char *url;
    const slab_version *version; /* that the manifest describes; NULL if any will do */
} slab_source;

/* The enums below are stored in index files and pickles. */

/* How a chunk's grid position becomes a key; NONE unless the array is Zarr, or references to one.
 */
typedef enum slab_key_style {
    SLAB_KEYS_NONE = 0,
    SLAB_KEYS_V2 = 1, /* "1.2"; "0" for rank 0 */
    SLAB_KEYS_V3 = 2  /* "c/1/2"; "c" for rank 0 */
} slab_key_style;

/* How variable-length elements are stored. */
typedef enum slab_strings {
    SLAB_STRINGS_NONE = 0,
    SLAB_STRINGS_COUNTED = 1, /* numcodecs' vlen-utf8 and vlen-bytes */
    SLAB_STRINGS_HEAP = 2,    /* HDF5 global heap ids of `heap_id_size` bytes */
    SLAB_STRINGS_JSON = 3     /* numcodecs' json2: a flat or nested list, then type and shape */
} slab_strings;

/* Where cells begin along one axis of a rectilinear grid: count + 1 rising positions from 0. */
typedef struct slab_edges {
    const int64_t *at; /* NULL: this axis is regular */
    int64_t count;
} slab_edges;

/* One level of sharding: divides a cell, or the inner chunk of the level before, evenly. */
typedef struct slab_shard {
    const int64_t *inner;
    slab_shard_index index;
} slab_shard;

/* All shapes and orders are in terms of the array's own axes, whatever transposes the source had.
 */
typedef struct slab_layout {
    int rank;
    slab_dtype type;
    bool big_endian;
    const int64_t *cell; /* the shape of what the map locates, at least 1 on each axis */
    const slab_edges
        *edges; /* one for each axis, or NULL; where set, `cell` is the first's length */
    const slab_shard *shards; /* outermost first; without any, a cell is a chunk */
    int shard_count;
    const uint8_t *order; /* a chunk's axes from slowest to fastest; NULL for C order */
    slab_chain chain;     /* of a chunk */
    const void *fill;     /* one native element, or a slab_string; NULL for zeros or "" */
    const void *pad;      /* likewise, for elements beyond a part's extent; NULL for `fill` */
    slab_key_style keys;
    char separator;
    slab_strings strings;
    uint32_t heap_id_size;
    uint64_t heap_base;       /* added to heap addresses */
    uint8_t heap_length_size; /* the file's size of lengths */
    const char *unreadable;   /* why the array cannot be read, or NULL; if set, only `rank`, `type`
                                 and `cell` need be valid */
} slab_layout;

#define SLAB_WHOLE_OBJECT UINT64_MAX /* as a length */
#define SLAB_IN_BLOB UINT32_MAX      /* as a target */

typedef struct slab_entry {
    uint64_t cell; /* its number, in C order over the grid that covers the part's extent */
    uint64_t offset;
    uint64_t length;
    uint32_t target; /* index into the map's targets; with none, the part's source is meant */
    uint32_t skip;   /* see slab_chunk_pipeline */
} slab_entry;

typedef enum slab_map_kind {
    SLAB_MAP_TABLE = 0,   /* `entries`; cells not listed are fill */
    SLAB_MAP_KEYS = 1,    /* the object <source>/<path>/<key> */
    SLAB_MAP_STRIDED = 2, /* cell n is `length` bytes of the source at offset + n * stride */
    SLAB_MAP_HDF5 = 3,    /* a table that is loaded from the source by `loader_args` */
    SLAB_MAP_INDEXED = 4, /* likewise, from the index file `index_source` */
    SLAB_MAP_ICECHUNK = 5 /* a table in pages, which `loader_args` list; see slab_loaders */
} slab_map_kind;

/* Whether the table is loaded on first use, by a row of format/loaders.c. */
static inline bool slab_map_is_lazy(slab_map_kind kind)
{
    return kind == SLAB_MAP_HDF5 || kind == SLAB_MAP_INDEXED;
}

typedef struct slab_map {
    slab_map_kind kind;
    const char *path; /* KEYS: "" for a root array */
    const char
        *metadata_key; /* KEYS: the array's metadata key under `path`; gone if the store is */
    union {
        struct { /* STRIDED */
            uint64_t offset;
            uint64_t stride;
            uint64_t length;
        };
        struct {                    /* KEYS. A hash is 0 if there is none. */
            uint64_t metadata_hash; /* of the layout and attributes that opening found */
            uint64_t labels_hash;   /* of the coordinates that an index file or pickle holds */
            uint64_t times_hash;    /* of the times that a join went by; not serialised */
        };
    };
    const slab_entry *entries; /* TABLE: by rising cell */
    size_t entry_count;
    const slab_source *targets; /* TABLE and INDEXED */
    size_t target_count;
    const uint8_t *blob; /* TABLE and INDEXED: stored chunks held in the manifest */
    size_t blob_size;
    const uint8_t *loader_args; /* plain bytes, which a loader must not trust */
    size_t loader_args_size;
    /* INDEXED: the index file. KEYS, from an index file: the metadata at the version it must have.
     */
    const slab_source *index_source;
} slab_map;

#define SLAB_NO_POSITION (-1)

/* What a part shows of one stored axis: at offset i from its start, the stored position
 * origin + i * step, or list[i]. */
typedef struct slab_part_axis {
    int shown_as; /* the variable's axis; -1 if there is none, and `origin` is all that is shown */
    int64_t origin;
    int64_t step;        /* not 0 */
    const int64_t *list; /* or NULL. SLAB_NO_POSITION in it stands for the variable's fill */
} slab_part_axis;

typedef struct slab_part {
    const slab_source *source; /* the file, store or reference file that messages name */
    const slab_layout *layout;
    const int64_t *extent; /* the stored shape, which may be less than the variable shows */
    slab_map map;
    const int64_t *start; /* its box in the variable */
    const int64_t *size;
    /* One for each axis of the layout. Along any other axis of the variable, the part repeats. NULL
     * if the layout's axes are the variable's last ones, each from position 0 on. */
    const slab_part_axis *axes;
    /* Applied to stored values, unless NULL. The result is then cast, or if text padded, to the
     * variable's type. */
    const slab_unpack *unpack;
} slab_part;

/* What the first source of a variable says of its storage, for those who write it again. Reading
 * and digests do not depend on it. The members are as in slab_array_info. */
typedef struct slab_var_storage {
    slab_convention convention;
    bool contiguous;
    const char *declared;
    const char *fields;
} slab_var_storage;

typedef struct slab_part_grid slab_part_grid;

typedef struct slab_var {
    const char *name; /* "group/name" */
    int rank;
    const int64_t *shape;
    const char *const *dims; /* NULL if the source names none */
    slab_dtype type;
    slab_attrs attrs;
    int row_axis;           /* parts that are a plain row along this axis are serialised as one */
    const slab_part *parts; /* at least one, which may be empty; their boxes do not overlap */
    size_t part_count;
    const slab_part_grid *grid; /* set by sealing, unless one part is all; see part_grid.h */
    const void *fill; /* one element of `type` for where no part has one; NULL if parts cover all */
    const int64_t *window; /* of an excerpt: `rank` starts, then `rank` stops; else NULL */
    /* What `decode` applies; NULL for nothing. Sealing derives it from the attributes if unset. */
    const slab_unpack *decode;
    const char *undecodable; /* set by sealing: why `decode` fails, or NULL */
    slab_var_storage storage;
    bool inherited; /* a coordinate from above the group that was opened; only a join sees it */
} slab_var;

typedef struct slab_manifest {
    atomic_int references;
    slab_arena arena;
    const char *format; /* as in slab_dataset_info */
    const char *source;
    size_t source_count;
    const char *concat_dim;
    double opened_at; /* slab_wall_clock; older remote cache entries are revalidated */
    double made_at;   /* likewise; later than that in one that was restored or joined */
    slab_url_secrets queries;
    const void *pieces; /* of a format that has `assemble`; not serialised */
    slab_group *groups; /* the root first, and parents before children */
    size_t group_count;
    size_t group_capacity;
    slab_var *vars; /* in the source's order */
    size_t var_count;
    size_t var_capacity;
    slab_dict var_names;
    struct slab_manifest **kept;
    size_t kept_count;
    size_t kept_capacity;
} slab_manifest;

/* An empty manifest of one source, opened now. Both strings are copied. */
SLAB_CHECK slab_status slab_manifest_new(const char *format, const char *source,
                                         slab_manifest **out, slab_error *err);
slab_manifest *slab_manifest_retain(const slab_manifest *manifest);
/* Harmless on NULL. */
void slab_manifest_release(slab_manifest *manifest);
/* Lets `manifest` point into `other`, and takes on its queries. */
SLAB_CHECK slab_status slab_manifest_keep(slab_manifest *manifest, const slab_manifest *other,
                                          slab_error *err);

/* These copy the struct, not what it points to. A repeated variable name is SLAB_ERR_FORMAT. */
SLAB_CHECK slab_status slab_manifest_add_group(slab_manifest *manifest, const slab_group *group,
                                               slab_error *err);
SLAB_CHECK slab_status slab_manifest_add_var(slab_manifest *manifest, const slab_var *var,
                                             slab_error *err);
/* Adds `var` with a copy of `part` as its only part, which is all of it. */
SLAB_CHECK slab_status slab_manifest_add_simple(slab_manifest *manifest, const slab_var *var,
                                                const slab_part *part, slab_error *err);

/* Ends building. Adds a root group if there is none, and checks every invariant stated here that
 * the reader relies on, so a parser or a damaged index file cannot make a read unsafe. */
SLAB_CHECK slab_status slab_manifest_seal(slab_manifest *manifest, slab_error *err);

/* NULL if there is none. */
const slab_var *slab_manifest_find(const slab_manifest *manifest, const char *name);
const slab_attr *slab_attrs_find(slab_attrs attrs, const char *name);
/* NULL unless there is such an attribute and it is one string. */
const char *slab_attrs_text(slab_attrs attrs, const char *name);

/* Whether the entry stays within the map's targets and blob. */
bool slab_entry_valid(const slab_map *map, const slab_entry *entry);

/* The entry of `cell` among those by rising cell, or NULL. */
const slab_entry *slab_entries_find(const slab_entry *entries, size_t count, uint64_t cell);
/* The shape of a chunk: the innermost shard level's, else the cell's. */
const int64_t *slab_layout_chunk(const slab_layout *layout);
/* Cells along `axis` of the grid that covers `extent` positions. */
int64_t slab_layout_cells(const slab_layout *layout, int axis, int64_t extent);

/* The stored positions that one cell or chunk spans along an axis. */
typedef struct slab_span {
    int64_t index; /* of the cell; for a chunk, of the cell that holds it */
    int64_t start;
    int64_t length; /* as stored: it may overhang the extent */
} slab_span;

/* The edges have at least one span. */
slab_span slab_edges_span_at(const slab_edges *edges, int64_t position);
slab_span slab_layout_cell_at(const slab_layout *layout, int axis, int64_t position);
slab_span slab_layout_chunk_at(const slab_layout *layout, int axis, int64_t position);

/* A target in a page is one of these letters and a text, then an ETag; NUL ends each. */
enum { SLAB_TARGET_URL = 'U', SLAB_TARGET_KEY = 'K', SLAB_TARGET_REFUSED = 'R' };
/* What a reader needs from the formats, which it does not include. */
typedef struct slab_loaders {
    /* Loads the table of an HDF5 or INDEXED map: entries by rising cell, freed with slab_free. */
    slab_status (*table)(const slab_io *io, const slab_part *part, slab_entry **entries,
                         size_t *count, slab_error *err);
    /* Resolves `count` heap ids to strings in `arena`. */
    slab_status (*heap_strings)(slab_object *file, const slab_layout *layout, const uint8_t *ids,
                                size_t count, slab_arena *arena, slab_string *out, slab_error *err);
    /* Reads the metadata of a KEYS map again: SLAB_ERR_CHANGED if it differs from the map's hash,
     * and SLAB_ERR_NOT_FOUND if it is gone. An array may have grown, unless its labels were stored.
     * `pool` may be NULL. */
    slab_status (*unchanged)(const slab_io *io, slab_pool *pool, const slab_part *part,
                             slab_error *err);
    /* The page of an ICECHUNK map that would list a cell, or -1. The search starts at `likely`. */
    int64_t (*page_of)(const slab_part *part, const int64_t *cell, int64_t likely);
    /* Appends a page: a count in 8 bytes, so many entries by rising cell, and the rest. An entry's
     * `target`, or the offset of an inline chunk, is a place in the rest. Its `skip` is the time by
     * which the target was last modified, or 0. */
    slab_status (*page)(const slab_io *io, const slab_part *part, int64_t page, slab_buf *out,
                        slab_error *err);
} slab_loaders;

#endif
