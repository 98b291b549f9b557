/* hyperslab: read any selection from a pile of Zarr, NetCDF or kerchunk sources as one array.
 *
 * A context owns threads, a memory budget, caches and connections. A dataset is an immutable
 * description of groups and arrays, opened in a context. A request names a selection of one array
 * and the caller's buffer.
 *
 * Every handle may be used from any thread, and in the child after fork(). A function that can fail
 * returns a status and fills `err`, which may be NULL. Structs that begin with `struct_size` only
 * ever grow at the end: start from the matching _INIT macro. Structs that the library hands out by
 * pointer also grow at the end, and stay valid as long as their dataset.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef HYPERSLAB_H
#define HYPERSLAB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLAB_VERSION "0.1.0"
/* 10000 * major + 100 * minor + patch */
#define SLAB_VERSION_NUMBER 100
#define SLAB_MAX_RANK 32

#define SLAB_API __attribute__((visibility("default")))
#define SLAB_CHECK __attribute__((warn_unused_result))

/* The version of the library in use, which may be newer than SLAB_VERSION. */
SLAB_API const char *slab_library_version(void);

/* ---- Errors ---- */

typedef enum slab_status {
    SLAB_OK = 0,
    SLAB_ERR_ARGUMENT = 1,    /* a wrong option or argument */
    SLAB_ERR_INDEX = 2,       /* a selection outside the array */
    SLAB_ERR_NOT_FOUND = 3,   /* no such source, object, group or array */
    SLAB_ERR_FORMAT = 4,      /* malformed, truncated or corrupt input, or input past a limit */
    SLAB_ERR_UNSUPPORTED = 5, /* valid input in a codec or type that is not implemented */
    SLAB_ERR_COMBINE = 6,     /* the sources do not form one dataset */
    SLAB_ERR_BUDGET = 7,      /* the job cannot be done within `memory` */
    SLAB_ERR_MEMORY = 8,      /* the system refused an allocation */
    SLAB_ERR_STORE = 9,       /* a disk, network or server failure */
    SLAB_ERR_DENIED = 10,     /* missing permission or credentials */
    SLAB_ERR_CHANGED = 11,    /* an object changed since it was opened or indexed */
    SLAB_ERR_EXISTS = 12,     /* the target is taken */
    SLAB_ERR_CANCELLED = 13
} slab_status;

typedef struct slab_error {
    slab_status code;
    char message[1020];
} slab_error;

/* While a call blocks on this thread, `poll` is run on it about every 50 ms; returning true cancels
 * the call with SLAB_ERR_CANCELLED. The setting belongs to the calling thread. NULL removes it. */
SLAB_API void slab_set_interrupt(bool (*poll)(void *arg), void *arg);

/* ---- Element types ---- */

/* The letters are NumPy's. */
typedef enum slab_kind {
    SLAB_KIND_NONE = 0,
    SLAB_KIND_BOOL = 'b',
    SLAB_KIND_INT = 'i',
    SLAB_KIND_UINT = 'u',
    SLAB_KIND_FLOAT = 'f',
    SLAB_KIND_BFLOAT = 'E', /* bfloat16; only as the `dtype` of slab_read and slab_submit */
    SLAB_KIND_COMPLEX = 'c',
    SLAB_KIND_DATETIME = 'M',
    SLAB_KIND_TIMEDELTA = 'm',
    SLAB_KIND_CHARS = 'S',  /* `size` bytes, padded with NUL */
    SLAB_KIND_UTF32 = 'U',  /* `size` / 4 code points, padded with NUL */
    SLAB_KIND_STRING = 'T', /* a slab_string of UTF-8 */
    SLAB_KIND_BLOB = 'O',   /* a slab_string of any bytes */
    SLAB_KIND_OPAQUE = 'V'  /* `size` uninterpreted bytes */
} slab_kind;

/* Values in memory are always in native byte order. */
typedef struct slab_dtype {
    slab_kind kind;
    uint32_t size; /* bytes in an element */
    char unit[16]; /* of a datetime or timedelta, as in NumPy: "ns", "6h" */
} slab_dtype;

/* A variable-length element. `data` has a NUL after its `size` bytes. */
typedef struct slab_string {
    char *data;
    size_t size;
} slab_string;

/* Writes NumPy's name for `type`, such as "f4", "U7" or "M8[ns]"; "O" if of variable length. */
SLAB_API void slab_dtype_name(slab_dtype type, char name[32]);

/* Frees the `count` elements that a read stored, and empties them. */
SLAB_API void slab_strings_free(slab_string *strings, size_t count);

/* Frees memory that a function here says to free with it. */
SLAB_API void slab_free(void *memory);

/* Parses a size such as "4096", "256MB" (10^6), "1.5GiB" or "2G". */
SLAB_API SLAB_CHECK slab_status slab_parse_size(const char *text, int64_t *bytes, slab_error *err);

/* ---- Contexts ---- */

typedef struct slab_context slab_context;

/* Supplies fresh credentials for `service` ("s3", "gs" or "az") by writing a JSON object of storage
 * options into `json`, with "expires" in seconds since 1970 if they expire. Runs on any thread. */
typedef slab_status (*slab_credentials_fn)(void *arg, const char *service, char *json,
                                           size_t capacity, slab_error *err);

/* A field left at -1 or NULL is taken from its variable, HYPERSLAB_MEMORY and so on, and failing
 * that has the default shown. */
typedef struct slab_context_options {
    size_t struct_size;
    int64_t memory;              /* bytes; a quarter of the cgroup limit or of physical memory */
    int64_t threads;             /* the usable cores */
    int64_t cache;               /* bytes of `memory` for decoded data; half; 0 is off */
    const char *cache_dir;       /* a folder of decoded data shared by processes; none */
    int64_t cache_dir_size;      /* bytes; a quarter of its file system */
    const char *memcached;       /* "host:port,host:port"; none */
    const char *revalidate;      /* "open" or "never" */
    const char *missing;         /* an absent Zarr chunk is "fill" or an "error" */
    const char *storage_options; /* a JSON object with fsspec's names */
    double retry_timeout;        /* seconds without progress before a request fails; 30 */
    double lease_timeout;        /* seconds to wait for another process's unit; 10 */
    slab_credentials_fn credentials;
    void *credentials_arg;
    void (*warn)(void *arg, const char *message); /* on any thread; prints to stderr */
    void *warn_arg;
} slab_context_options;

#define SLAB_CONTEXT_OPTIONS_INIT                                                                  \
    {sizeof(slab_context_options),                                                                 \
     -1,                                                                                           \
     -1,                                                                                           \
     -1,                                                                                           \
     NULL,                                                                                         \
     -1,                                                                                           \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     -1,                                                                                           \
     -1,                                                                                           \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL}

/* Sets those defaults, for languages without macros. `size` is sizeof *options. */
SLAB_API void slab_context_options_init(slab_context_options *options, size_t size);
typedef enum slab_tier { SLAB_TIER_MEMORY, SLAB_TIER_DIRECTORY, SLAB_TIER_MEMCACHED } slab_tier;

/* Totals since the context was made, or since the fork in a child. */
typedef struct slab_stats {
    size_t struct_size;
    uint64_t requests; /* to stores, local ones included */
    uint64_t bytes_fetched;
    uint64_t bytes_decoded;
    uint64_t cache_hits;
    uint64_t cache_misses;
    uint64_t retries;
    uint64_t peak_memory;
    uint64_t memory;       /* held now, idle buffers and the memory tier included */
    uint64_t memory_limit; /* the budget in force */
    uint64_t threads;      /* the thread count in force */
    uint64_t bytes_written;
    uint64_t tier_hits[3]; /* by slab_tier */
    uint64_t tier_bytes[3];
} slab_stats;

/* Checks the options and touches no store. `options` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_context_new(const slab_context_options *options,
                                                 slab_context **out, slab_error *err);
/* Gives up the caller's handle. The context lives on until its datasets are closed. */
SLAB_API void slab_context_close(slab_context *context);
/* Fills `stats`, whose struct_size the caller has set. */
SLAB_API void slab_context_stats(slab_context *context, slab_stats *stats);

/* Memory for a large result: on huge pages, and reused while the budget has room for it, which
 * spares the system clearing fresh pages for each read. Its contents are arbitrary. */
SLAB_API SLAB_CHECK slab_status slab_result_new(slab_context *context, size_t size, void **out,
                                                slab_error *err);
SLAB_API void slab_result_free(slab_context *context, void *result, size_t size);

/* The bytes of one small object, such as a file of references, to be freed with slab_free.
 * SLAB_ERR_FORMAT if there are more than `limit`. */
SLAB_API SLAB_CHECK slab_status slab_fetch(slab_context *context, const char *url, uint64_t limit,
                                           void **bytes, size_t *size, slab_error *err);

typedef struct slab_cache_usage {
    size_t struct_size;
    uint64_t entries;
    uint64_t bytes;
} slab_cache_usage;

/* What a `cache_dir` holds. */
SLAB_API SLAB_CHECK slab_status slab_cache_dir_usage(const char *dir, slab_cache_usage *usage,
                                                     slab_error *err);
/* Removes hyperslab's entries from a `cache_dir`, and nothing else. */
SLAB_API SLAB_CHECK slab_status slab_cache_dir_clear(const char *dir, slab_error *err);

/* ---- Datasets ---- */

typedef struct slab_dataset slab_dataset;
typedef struct slab_array slab_array; /* owned by its dataset */

typedef struct slab_open_options {
    size_t struct_size;
    const char *concat_dim; /* NULL: the unlimited or time dimension */
    const char *group;      /* the group to open as the root */
    const char *const *drop_variables;
    size_t drop_count;
    const char *overlap; /* "error" (NULL), "first", "last", "given" or "keep" */
    const char *combine; /* "by_coords" (NULL) or "nested" */
    const char *compat;  /* "no_conflicts" (NULL), "equals", "identical", "indexes" or "override" */
    bool mask_default_fill; /* treat NetCDF's default fill as _FillValue where none is declared */
    /* A Zarr store's consolidated metadata is read if "true", ignored if "false", and by default
     * (NULL or "auto") used where it is seen to be up to date. */
    const char *consolidated;
    int64_t zarr_format; /* 2 or 3 to read only that version's metadata; 0 for either */
    /* An index file, which need not exist. Files that it knows and that have not changed are not
     * opened. Saving the dataset over it brings it up to date. */
    const char *reuse_index;
    /* In place of `concat_dim`, several. With "nested" the sources are those of nested lists, in
     * order, and a NULL name merges its lists. `places` has for each source its place along every
     * dimension but the last. Without it, each source is a pattern for one list of two levels. */
    const char *const *concat_dims;
    size_t concat_dim_count;
    const int64_t *places;
    size_t place_count;
    const char *join; /* "exact" (NULL), "outer", "inner", "left", "right" or "override" */
    /* Which variables without the joining dimension gain it: "minimal" (NULL), "all" or
     * "different", and those that are named. */
    const char *data_vars;
    const char *const *data_var_names;
    size_t data_var_count;
    const char *coords;
    const char *const *coord_names;
    size_t coord_count;
    /* "override" (NULL), "drop", "drop_conflicts", "no_conflicts" or "identical" */
    const char *combine_attrs;
    const char *attrs_file; /* the source that gives the root's attributes */
    const char *errors;     /* a source that does not open: "raise" (NULL), "warn" or "ignore" */
    const char *from_names; /* where each source's name has its time, as in "chl_%Y%j.nc" */
    const char *from_attr;  /* or the attribute that has it */
    /* For GRIB: only the fields with these keys, as "typeOfLevel=isobaricInhPa". */
    const char *const *filter_by_keys;
    size_t filter_count;
    /* For Icechunk: one of these three, or the branch "main". */
    const char *branch;
    const char *tag;
    const char *snapshot;
    const char *const *virtual_prefixes; /* where its virtual chunks may point */
    size_t virtual_count;
    /* For GRIB: "number", "time" or "step" stays a dimension though it has one value, so that one
     * run can be appended to others. */
    const char *keep_dim;
} slab_open_options;

/* Sets the defaults. `size` is sizeof *options. */
SLAB_API void slab_open_options_init(slab_open_options *options, size_t size);

#ifdef __cplusplus
#define SLAB_OPEN_OPTIONS_INIT                                                                     \
    {sizeof(slab_open_options),                                                                    \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL}
#else
#define SLAB_OPEN_OPTIONS_INIT {.struct_size = sizeof(slab_open_options)}
#endif

/* Opens and joins `count` paths, URLs or globs of Zarr stores, NetCDF files, kerchunk references or
 * index files. Any other folder stands for the sources directly in it. `options` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_open(slab_context *context, const char *const *sources,
                                          size_t count, const slab_open_options *options,
                                          slab_dataset **out, slab_error *err);

/* The single sources that slab_open would open, each as it could be given, secrets included. Free
 * `*urls` with slab_strings_free and then slab_free. */
SLAB_API SLAB_CHECK slab_status slab_find_sources(slab_context *context, const char *const *sources,
                                                  size_t count, slab_string **urls,
                                                  size_t *url_count, slab_error *err);
/* Reads the metadata of one source and gives a static name as in slab_dataset_info, or "index", or
 * "kerchunk-parquet" for what slab_open_references takes as columns. */
SLAB_API SLAB_CHECK slab_status slab_detect_format(slab_context *context, const char *source,
                                                   const char **format, slab_error *err);

/* Columns of references to consecutive chunks of one array, as kerchunk's Parquet files hold them.
 * Row i is chunk `first` + i in C order. */
typedef struct slab_reference_columns {
    size_t struct_size;
    const char *array;
    uint64_t first;
    size_t count;
    const char *const *urls;
    size_t url_count;
    const int32_t *url; /* index into `urls`; negative for none */
    const int64_t *offset;
    const int64_t *length;     /* with `offset`, both 0 for a whole object */
    const int64_t *raw_bounds; /* count + 1 offsets into `raw`, or NULL; a row with bytes wins */
    const void *raw;
} slab_reference_columns;

/* Opens kerchunk references held in memory: JSON text, plus any `columns`. `origin` is the path or
 * URL they came from, which relative targets resolve against, or NULL. */
SLAB_API SLAB_CHECK slab_status slab_open_references(slab_context *context, const char *json,
                                                     size_t size,
                                                     const slab_reference_columns *columns,
                                                     size_t column_count, const char *origin,
                                                     const slab_open_options *options,
                                                     slab_dataset **out, slab_error *err);

/* Joins open datasets as slab_open joins sources. They remain the caller's. */
SLAB_API SLAB_CHECK slab_status slab_join(slab_context *context, slab_dataset *const *datasets,
                                          size_t count, const slab_open_options *options,
                                          slab_dataset **out, slab_error *err);

/* Gives up the caller's handle. Reads in flight keep the dataset alive. */
SLAB_API void slab_dataset_close(slab_dataset *dataset);

/* Writes an index file, which slab_open opens without touching a source. */
SLAB_API SLAB_CHECK slab_status slab_dataset_save(slab_dataset *dataset, const char *url,
                                                  slab_error *err);
/* The dataset as bytes for another process, to be freed with slab_free. They hold the queries of
 * its URLs, which may be secret. */
SLAB_API SLAB_CHECK slab_status slab_dataset_serialize(slab_dataset *dataset, void **bytes,
                                                       size_t *size, slab_error *err);
/* The reverse of slab_dataset_serialize. Does no I/O. */
SLAB_API SLAB_CHECK slab_status slab_dataset_restore(slab_context *context, const void *bytes,
                                                     size_t size, slab_dataset **out,
                                                     slab_error *err);
/* 32 hex digits that are equal for datasets that describe the same data in the same way. */
SLAB_API SLAB_CHECK slab_status slab_dataset_digest(slab_dataset *dataset, char digest[33],
                                                    slab_error *err);

typedef enum slab_attr_kind {
    SLAB_ATTR_TEXT,    /* `data` is UTF-8 of `count` bytes, then a NUL */
    SLAB_ATTR_STRINGS, /* `data` is `count` pointers to C strings */
    SLAB_ATTR_VALUES,  /* `data` is `count` elements of `dtype` */
    SLAB_ATTR_JSON     /* as TEXT: any Zarr attribute that is not a string; may hold NaN */
} slab_attr_kind;

typedef struct slab_attr {
    const char *name;
    slab_attr_kind kind;
    slab_dtype dtype;
    bool implied; /* not stored as an attribute: the _FillValue that Zarr 2's fill_value means */
    size_t count;
    const void *data;
} slab_attr;

typedef struct slab_attrs {
    const slab_attr *items;
    size_t count;
} slab_attrs;

/* NULL if there is none. */
SLAB_API const slab_attr *slab_attr_named(const slab_attrs *attrs, const char *name);
/* Text is UTF-8 with its control characters escaped, so it is safe to show on a terminal. */
typedef enum slab_text_style {
    SLAB_TEXT_PLAIN,   /* for people: nan, 2001-02-03T04:00:00, "a string" */
    SLAB_TEXT_JSON,    /* strict JSON, in which a date or NaN is a string */
    SLAB_TEXT_UNQUOTED /* as PLAIN, with no quotes round a string */
} slab_text_style;

/* One element, or an attribute's value, as text. Free `*text` with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_element_text(slab_dtype type, const void *element,
                                                  slab_text_style style, char **text,
                                                  slab_error *err);
SLAB_API SLAB_CHECK slab_status slab_attr_text(const slab_attr *attr, slab_text_style style,
                                               char **text, slab_error *err);

typedef struct slab_dim {
    const char *name;
    int64_t length;
    bool unlimited;
} slab_dim;

typedef struct slab_group {
    const char *name; /* "" for the root, else "a/b" */
    slab_attrs attrs;
    const slab_dim *dims; /* those that a NetCDF group defines; none for Zarr */
    size_t dim_count;
} slab_group;

typedef struct slab_dataset_info {
    const char *format; /* of the first source: "zarr2", "zarr3", "netcdf3", "netcdf4", ... */
    const char *source; /* the first source, without its query */
    size_t source_count;
    const char *concat_dim; /* NULL unless joined along one */
    size_t group_count;     /* group 0 is the root */
    size_t array_count;
} slab_dataset_info;

/* The rules that an array's attributes and fill value were stored by. */
typedef enum slab_convention {
    SLAB_CONVENTION_NONE = 0,
    SLAB_CONVENTION_NETCDF3 = 1,
    SLAB_CONVENTION_NETCDF4 = 2,
    SLAB_CONVENTION_ZARR2 = 3,
    SLAB_CONVENTION_ZARR3 = 4
} slab_convention;

typedef struct slab_array_info {
    const char *name; /* "group/name"; "" for a store's root array */
    int rank;
    const int64_t *shape;
    const char *const *dims; /* "dim_0", "dim_1", ... where the source names none */
    bool named_dims;         /* the source names them */
    const int64_t *chunks;   /* of the first part; the inner chunks of a shard */
    slab_dtype dtype;
    slab_dtype decoded_dtype; /* of a read with `decode` */
    slab_attrs attrs;
    size_t part_count;
    const char *codecs;     /* of the first part, for display */
    bool compressed;        /* false if any run of bytes can be read alone */
    const char *unreadable; /* why reading fails, or NULL */
    bool partial_reads;     /* some of a chunk can be read without decoding the rest */
    bool regular;           /* all chunks but the last along each axis have the shape `chunks` */
    /* How the array's first source stores it: */
    slab_convention convention;
    bool contiguous;        /* not in chunks */
    const int64_t *shards;  /* the shape of one, or NULL */
    const char *compressor; /* "zlib", "zstd", "blosc", ...; or NULL */
    const char *checksum;   /* "fletcher32", "crc32c", ...; or NULL */
    bool shuffled;          /* by a filter of its own */
    /* A JSON object with every setting, levels included, or NULL. From Zarr it has the document's
     * "filters", "compressor", "codecs", "fill_value" and "chunk_grid". From HDF5 it has "filters",
     * each as a list of its number and its values. */
    const char *declared;
    /* For records, whose kind is OPAQUE; else NULL. A JSON object with their "size", and "fields":
     * each a name, a NumPy type string or another such object, an offset, and a shape. A field has
     * the byte order that its type string says. */
    const char *fields;
} slab_array_info;

SLAB_API const slab_dataset_info *slab_dataset_describe(const slab_dataset *dataset);
/* NULL past the last one. */
SLAB_API const slab_group *slab_dataset_group(const slab_dataset *dataset, size_t index);
SLAB_API const slab_array *slab_dataset_array(const slab_dataset *dataset, size_t index);
SLAB_API SLAB_CHECK slab_status slab_dataset_find(const slab_dataset *dataset, const char *name,
                                                  const slab_array **out, slab_error *err);
SLAB_API const slab_array_info *slab_array_describe(const slab_array *array);

/* In the calendar of its array. All is zero if the value is missing. */
typedef struct slab_datetime {
    int64_t year;
    int32_t month;
    int32_t day;
    int32_t hour;
    int32_t minute;
    int32_t second;
    int32_t nanosecond;
    double seconds; /* since 1970-01-01 of that calendar */
    char text[64];  /* ISO 8601 */
} slab_datetime;

/* The dates of values that were read from `array` without `decode` or `dtype`. SLAB_ERR_ARGUMENT,
 * even for a count of 0, unless it holds dates. */
SLAB_API SLAB_CHECK slab_status slab_decode_dates(const slab_array *array, const void *stored,
                                                  size_t count, slab_datetime *out,
                                                  slab_error *err);
/* The lengths of the stored chunks along `axis` over all parts, which sum to the array's length
 * there. Free `*lengths` with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_array_chunk_lengths(const slab_array *array, int axis,
                                                         int64_t **lengths, size_t *count,
                                                         slab_error *err);

/* The same for the parts, which in a join are its sources. */
SLAB_API SLAB_CHECK slab_status slab_array_part_lengths(const slab_array *array, int axis,
                                                        int64_t **lengths, size_t *count,
                                                        slab_error *err);
/* A dataset of this array alone, with its shape but no attributes, that knows only how to read the
 * box from `start` to `stop`. It serialises to a size that does not depend on the rest. */
SLAB_API SLAB_CHECK slab_status slab_array_excerpt(const slab_array *array, const int64_t *start,
                                                   const int64_t *stop, slab_dataset **out,
                                                   slab_error *err);

/* ---- Stores of the caller's ---- */

/* Bytes in memory, or objects that the caller's functions supply. Its url is a source like any
 * other, in every context of this process, while the handle or a dataset that reads it lives. */
typedef struct slab_store slab_store;
typedef struct slab_store_names slab_store_names;

typedef struct slab_store_object {
    uint64_t size;
    const void *data; /* all its bytes, which last until `close`; or NULL, to be asked for `read` */
    void *handle;
    char version[64]; /* text that changes with its bytes; without it or `data`, none are cached */
} slab_store_object;

/* They run on any thread, several at once, and may wait. Only `open` is required. */
typedef struct slab_store_callbacks {
    size_t struct_size;
    /* SLAB_ERR_NOT_FOUND if there is no such object. */
    slab_status (*open)(void *arg, const char *key, slab_store_object *out, slab_error *err);
    slab_status (*read)(void *arg, void *handle, uint64_t offset, size_t size, void *out,
                        slab_error *err);
    void (*close)(void *arg, void *handle);
    /* Calls slab_store_names_add for each name directly in the folder. */
    slab_status (*list)(void *arg, const char *folder, slab_store_names *names, slab_error *err);
    void (*release)(void *arg); /* once nothing needs `arg`, also if making the store fails */
} slab_store_callbacks;

/* One file. With a `release` the bytes are used in place until it is called; else they are copied.
 */
SLAB_API SLAB_CHECK slab_status slab_store_from_memory(const void *data, size_t size,
                                                       void (*release)(void *arg), void *arg,
                                                       slab_store **out, slab_error *err);
/* Objects are named by the store's url, a slash and their key. A `name` that is in use gives the
 * store that has it. */
SLAB_API SLAB_CHECK slab_status slab_store_from_callbacks(const char *name,
                                                          const slab_store_callbacks *callbacks,
                                                          void *arg, slab_store **out,
                                                          slab_error *err);
SLAB_API SLAB_CHECK slab_status slab_store_names_add(slab_store_names *names, const char *name,
                                                     bool is_folder, slab_error *err);
SLAB_API const char *slab_store_url(const slab_store *store);
SLAB_API void *slab_store_arg(const slab_store *store);
/* Harmless on NULL. */
SLAB_API void slab_store_close(slab_store *store);
/* The stores that a dataset reads, and that must be made again before it is restored elsewhere.
 * NULL past the last one. */
SLAB_API const slab_store *slab_dataset_store(const slab_dataset *dataset, size_t index);
/* ---- Reading ---- */

/* What to take along one axis: `count` positions, from `list` if it is set and else from `start` in
 * steps of `step`. A negative `start` or list item counts from the end. Lists may be unsorted and
 * may repeat. Axes marked `pointwise` have lists of one length that advance together; they share
 * one axis of the result, in the place of the first of them. */
typedef struct slab_index {
    int64_t start;
    int64_t step;
    int64_t count;
    const int64_t *list;
    bool pointwise;
} slab_index;

typedef struct slab_request {
    size_t struct_size;
    const slab_array *array;
    const slab_index *index; /* one for each axis; NULL for the whole array */
    void *out;               /* variable-length elements are freed with slab_strings_free */
    size_t out_size;         /* bytes at `out` */
    const int64_t *strides;  /* of `out`, in bytes, for each axis of the array; NULL for C order */
    bool decode;             /* mask and unpack, as xarray does */
    slab_dtype dtype;        /* convert numbers to this type, unless its kind is NONE */
    /* If set, store (value - mean) / std; needs a float result. Both are in C order with
     * `norm_shape`, which for each axis of the array is 1 or the selection's count. */
    const double *mean;
    const double *std;
    const int64_t *norm_shape;
    /* Before that: "log", "log1p", "log10", "sqrt", "cbrt" or NULL. It must give finite values. */
    const char *transform;
    const double *fill_nan; /* after that, what NaN becomes; or NULL */
    bool exact_range;       /* a value that `dtype` cannot hold is SLAB_ERR_ARGUMENT */
} slab_request;

#define SLAB_REQUEST_INIT                                                                          \
    {sizeof(slab_request),    NULL, NULL, NULL, 0,    NULL, 0,                                     \
     {SLAB_KIND_NONE, 0, ""}, NULL, NULL, NULL, NULL, NULL, 0}

/* Reads `count` requests on arrays of one context, planned together. After a failure the buffers
 * hold arbitrary values, and no strings to free. */
SLAB_API SLAB_CHECK slab_status slab_read(const slab_request *requests, size_t count,
                                          slab_error *err);

typedef struct slab_future slab_future;

/* Runs once, on a thread of the context, when nothing touches the buffers any more. */
typedef void (*slab_done_fn)(void *arg, const slab_error *outcome);

/* Starts slab_read and returns at once. Only the `out` buffers must outlive this call. `done` and
 * `future` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_submit(const slab_request *requests, size_t count,
                                            slab_done_fn done, void *arg, slab_future **future,
                                            slab_error *err);
/* Waits for the outcome, after `done` has returned. An interrupt cancels the read. In the child of
 * a fork, a future that was pending fails. */
SLAB_API SLAB_CHECK slab_status slab_future_wait(slab_future *future, slab_error *err);
/* Asks the read to stop. The buffers are in use until it completes. */
SLAB_API void slab_future_cancel(slab_future *future);
/* Gives up the handle; the read goes on. */
SLAB_API void slab_future_close(slab_future *future);

/* Hints that a selection will be read soon: loads it into the cache tiers in the background.
 * Failures to load are left for that read to report. `future` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_prefetch(const slab_request *request, slab_future **future,
                                              slab_error *err);

typedef struct slab_cost {
    size_t struct_size;
    uint64_t requests;
    uint64_t bytes_fetched;
    uint64_t bytes_decoded;
    uint64_t peak_memory;
} slab_cost;

/* What a request would cost with cold caches. Reads chunk tables and sizes, but no data, and
 * ignores `out`. */
SLAB_API SLAB_CHECK slab_status slab_explain(const slab_request *request, slab_cost *cost,
                                             slab_error *err);

/* ---- Selecting ---- */

typedef enum slab_value_kind {
    SLAB_VALUE_NONE = 0, /* such as the open end of a slice */
    SLAB_VALUE_INTEGER,
    SLAB_VALUE_UNSIGNED,
    SLAB_VALUE_REAL,
    SLAB_VALUE_TEXT, /* a label; among dates, "2001-06" is all of that month */
    SLAB_VALUE_DATE, /* an instant, in the calendar of the coordinate that it is sought in */
    SLAB_VALUE_DURATION
} slab_value_kind;

/* A position, or a value of a coordinate. */
typedef struct slab_value {
    slab_value_kind kind;
    union {
        int64_t integer;
        uint64_t unsigned_integer;
        double real;
        struct {
            const char *data; /* UTF-8, which needs no NUL */
            size_t size;
        } text;
        struct {
            int32_t year;
            int16_t month;
            int16_t day;
            int64_t nanoseconds; /* since midnight */
        } date;
        struct {
            int64_t days;
            int64_t nanoseconds;
        } duration;
    };
} slab_value;

typedef enum slab_indexer_kind {
    SLAB_INDEXER_ONE,   /* one value; the dimension is dropped if that names one position */
    SLAB_INDEXER_LIST,  /* any number of values */
    SLAB_INDEXER_SLICE, /* a start, a stop and perhaps a step; by value, the stop is included */
    SLAB_INDEXER_MASK,  /* `count` flags in `mask`, one for each position */
    SLAB_INDEXER_TEXT   /* one text, of terms such as "3,5" or "2001-01:2001-06" */
} slab_indexer_kind;

/* What to take along one dimension, as in xarray's isel or, if `by_value`, its sel. By value the
 * name is that of a coordinate, or of a field of its dates such as "time.month". */
typedef struct slab_indexer {
    const char *name;
    bool by_value;
    slab_indexer_kind kind;
    const slab_value *values;
    size_t count;
    const bool *mask;
} slab_indexer;

/* A selection by names, for any arrays that have those dimensions. */
typedef struct slab_selector {
    size_t struct_size;
    const slab_indexer *indexers;
    size_t indexer_count;
    const char *const *isel; /* more indexers, as text: "level=3,5" */
    size_t isel_count;
    const char *const *sel; /* and by value: "lat=-10:10" */
    size_t sel_count;
    const char *method;   /* for values that are not stored: NULL, "nearest", "pad", "backfill" */
    slab_value tolerance; /* how far off those may be; for points, in degrees of arc */
    /* A table of points, whose nearest cells on the sphere form a dimension "point". It has columns
     * such as "lat", "lon" and perhaps "name": either as lists of one length, or as CSV text. */
    const slab_indexer *point_columns;
    size_t point_column_count;
    const char *points_csv;
    size_t points_csv_size;
} slab_selector;

/* Sets the defaults, which take everything. `size` is sizeof *selector. */
SLAB_API void slab_selector_init(slab_selector *selector, size_t size);

/* What a selector takes from one array. */
typedef struct slab_selected_array {
    /* To be read: the array itself, or a copy whose longitudes are in the selector's convention. */
    const slab_array *array;
    const slab_index *index; /* one for each of its axes */
    /* For each axis, its name in the result. NULL if it is dropped, or shares an earlier one's. */
    const char *const *dims;
} slab_selected_array;

/* A selector, applied to an array and its coordinates. One thread uses a handle at a time. */
typedef struct slab_selected slab_selected;

/* Reads the coordinates that it needs, and fails if `array` lacks a dimension that is named. What
 * `selector` points to must outlive the handle. */
SLAB_API SLAB_CHECK slab_status slab_selected_new(const slab_array *array,
                                                  const slab_selector *selector,
                                                  slab_selected **out, slab_error *err);
/* What is taken from that array, or from another of its dataset, such as a coordinate. It is valid
 * until the handle is closed. */
SLAB_API SLAB_CHECK slab_status slab_selected_of(slab_selected *selected, const slab_array *array,
                                                 const slab_selected_array **out, slab_error *err);
/* The coordinate "point", of the points' names; NULL if they have none. */
SLAB_API const slab_array *slab_selected_point_names(const slab_selected *selected);
/* Harmless on NULL. No read of its arrays may be in flight. */
SLAB_API void slab_selected_close(slab_selected *selected);

/* Turns text such as "level=3,5" or "time=0:10:2" (`isel`) and "time=2001-01:2001-06" or
 * "lat=-10:10" (`sel`: coordinate values, both ends included) into one slab_index for each axis.
 * `dropped[axis]` tells whether a single position was named. Free `*index` with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_select(const slab_array *array, const char *const *isel,
                                            size_t isel_count, const char *const *sel,
                                            size_t sel_count, slab_index **index,
                                            bool dropped[SLAB_MAX_RANK], slab_error *err);

/* ---- Building ---- */

/* Puts a dataset together from values and from views of other datasets' arrays. Whatever it is
 * given is copied or retained. One thread at a time may use a builder. */
typedef struct slab_builder slab_builder;

typedef struct slab_array_spec {
    size_t struct_size;
    const char *name; /* "group/name"; its groups are made if need be */
    int rank;
    const int64_t *shape;
    const char *const *dims; /* or NULL */
    slab_attrs attrs;        /* CF's masking and packing among them say how it is decoded */
    const char *fields;      /* as in slab_array_info, for values that are records; or NULL */
} slab_array_spec;

#define SLAB_ARRAY_SPEC_INIT {sizeof(slab_array_spec), NULL, 0, NULL, NULL, {NULL, 0}, NULL}

/* The dataset will have the format and the source of `origin`, or if that is NULL, "memory". */
SLAB_API SLAB_CHECK slab_status slab_builder_new(slab_context *context, const slab_dataset *origin,
                                                 slab_builder **out, slab_error *err);
/* Sets the attributes and dimensions of a group; "" is the root. */
SLAB_API SLAB_CHECK slab_status slab_builder_add_group(slab_builder *builder,
                                                       const slab_group *group, slab_error *err);
/* `values` are in C order. The copy is outside the budget. */
SLAB_API SLAB_CHECK slab_status slab_builder_add_values(slab_builder *builder,
                                                        const slab_array_spec *spec,
                                                        slab_dtype type, const void *values,
                                                        slab_error *err);
/* Shows stored values of `array` without reading them. For each of its axes, `index` says what to
 * take, with no points and no negative positions, and `axes` which axis of the view that becomes,
 * or -1 for none if one position is taken. Along its other axes the view repeats. A NULL `index`
 * takes all, and NULL `axes` keep their order. */
SLAB_API SLAB_CHECK slab_status slab_builder_add_view(slab_builder *builder,
                                                      const slab_array_spec *spec,
                                                      const slab_array *array,
                                                      const slab_index *index, const int *axes,
                                                      slab_error *err);
/* Afterwards the builder can only be freed. */
SLAB_API SLAB_CHECK slab_status slab_builder_finish(slab_builder *builder, slab_dataset **out,
                                                    slab_error *err);
SLAB_API void slab_builder_free(slab_builder *builder);

/* ---- Scanning ---- */

/* A box of a selection. Pointwise axes count as one. */
typedef struct slab_scan_box {
    int rank;
    const int64_t *start; /* within the selection */
    const int64_t *count;
    size_t elements;
    slab_dtype dtype;
    const void *values; /* in C order; gone after the visit */
} slab_scan_box;

/* Runs on the calling thread, while later boxes load. A failure ends the scan. */
typedef slab_status (*slab_scan_fn)(void *arg, const slab_scan_box *box, slab_error *err);

/* Goes through a selection of any size within the budget, box by box, and ignores `out`. With
 * `in_order` each box begins where the last one ended, in C order. Otherwise boxes follow the
 * chunks, so that each is decoded once. `visit` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_scan(const slab_request *request, bool in_order,
                                          slab_scan_fn visit, void *arg, slab_error *err);

/* ---- Comparing ---- */

typedef struct slab_comparison {
    size_t struct_size;
    uint64_t differences;
    int64_t first[SLAB_MAX_RANK]; /* the position of the first one */
    bool decoded;                 /* they are packed differently, so decoded values were compared */
    bool as_times;                /* they count time differently, so instants were compared */
} slab_comparison;

/* Compares two arrays of one context value by value, within the budget. Floats may differ by
 * `tolerance` times the larger one, and missing values match each other. SLAB_ERR_COMBINE if their
 * shapes or types rule that out. Fills `out`, whose struct_size the caller has set. */
SLAB_API SLAB_CHECK slab_status slab_compare(const slab_array *a, const slab_array *b,
                                             double tolerance, slab_comparison *out,
                                             slab_error *err);

/* SLAB_ERR_COMBINE if a join would refuse the two arrays' units or calendars. `*recounted` tells
 * whether both hold times or durations but count them differently, so that only slab_compare_times
 * can compare them. */
SLAB_API SLAB_CHECK slab_status slab_compare_units(const slab_array *a, const slab_array *b,
                                                   bool *recounted, slab_error *err);
/* Counts the places where `count` stored values of each array stand for different times. Floats
 * match to the microsecond, and missing values each other. `*first` is set if there is any. */
SLAB_API SLAB_CHECK slab_status slab_compare_times(const slab_array *a, const void *a_values,
                                                   const slab_array *b, const void *b_values,
                                                   size_t count, size_t *differences, size_t *first,
                                                   slab_error *err);

/* ---- Rechunking ---- */

typedef struct slab_dim_size {
    const char *name;
    int64_t size; /* in elements; -1 for the whole dimension */
} slab_dim_size;

/* Runs on the calling thread, as tasks end and about every 50 ms. The figures are decoded bytes
 * summed over all passes, and `done` includes what an earlier run finished. Returning true cancels.
 */
typedef bool (*slab_progress_fn)(void *arg, uint64_t done, uint64_t total);

typedef struct slab_rechunk_options {
    size_t struct_size;
    const slab_dim_size *chunks; /* sizes are chosen for the dimensions left out */
    size_t chunk_count;
    const slab_dim_size *shards; /* one chunk along the dimensions left out */
    size_t shard_count;
    const char *const *variables; /* these and their coordinates; all if there are none */
    size_t variable_count;
    const char *const *isel; /* as for slab_select */
    size_t isel_count;
    const char *const *sel;
    size_t sel_count;
    slab_dtype dtype;       /* of the data variables, unless its kind is NONE */
    int64_t zarr_format;    /* 2 or 3 */
    const char *compressor; /* "blosc-zstd" (NULL), "blosc-lz4", "zstd:5", "zlib", "none", ... */
    const char *scratch;    /* a folder or URL; NULL for inside the target */
    int64_t workers;        /* processes that will share the tasks; 0 if this one does them all */
    double lease;           /* seconds that a dead writer keeps a remote target; 10 */
    slab_progress_fn progress;
    void *progress_arg;
    bool overwrite; /* replace a Zarr store, unless it is this same rechunk unfinished */
    const slab_selector *selector; /* in place of `isel` and `sel` */
    /* A JSON object that gives variables, by name, any of "dtype", "scale_factor", "add_offset",
     * "_FillValue", "compressor" and "keepbits". A value that does not fit is SLAB_ERR_ARGUMENT. */
    const char *encoding;
    const char
        *append;  /* add the steps that are new along this dimension to a target that exists */
    bool rewrite; /* with `append`: steps that it has from other sources are replaced */
} slab_rechunk_options;

#define SLAB_RECHUNK_OPTIONS_INIT                                                                  \
    {sizeof(slab_rechunk_options),                                                                 \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     0,                                                                                            \
     {SLAB_KIND_NONE, 0, ""},                                                                      \
     3,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     10,                                                                                           \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0,                                                                                            \
     NULL,                                                                                         \
     NULL,                                                                                         \
     NULL,                                                                                         \
     0}
SLAB_API void slab_rechunk_options_init(slab_rechunk_options *options, size_t size);

/* As slab_find_sources, without those that appends have put into `target` and that have not changed
 * since. None is opened. See slab_rechunker_only_adds. */
SLAB_API SLAB_CHECK slab_status slab_find_new_sources(slab_context *context,
                                                      const char *const *sources, size_t count,
                                                      const char *target, slab_string **urls,
                                                      size_t *url_count, slab_error *err);

/* Writes `dataset` to `target` within its context's memory, or finishes an earlier call that had
 * the same sources and options. Until then the target does not open, or with `overwrite` opens as
 * the old store. `options` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_rechunk(slab_dataset *dataset, const char *target,
                                             const slab_rechunk_options *options, slab_error *err);

/* The same in steps, for a dry run or for many processes. A pass is a list of independent tasks,
 * which may be repeated, and which need all of the pass before. One process calls _begin and
 * _finish; between those, any number call _attach and _run. One thread uses a handle at a time. */
typedef struct slab_rechunker slab_rechunker;

typedef struct slab_rechunk_array {
    const char *name;
    int rank;
    const int64_t *shape;
    const int64_t *chunks;
    const int64_t *shards; /* NULL if it has none */
    slab_dtype dtype;
    const char *method; /* "direct", "reread", "append" or "scratch" */
    size_t passes;
} slab_rechunk_array;

/* Bytes are decoded ones. What is read from the sources is an estimate. */
typedef struct slab_rechunk_pass {
    uint64_t tasks;
    uint64_t bytes; /* that its tasks put out, each an equal share of progress */
    uint64_t bytes_read;
    uint64_t reads;
    uint64_t writes;
} slab_rechunk_pass;

typedef struct slab_rechunk_plan {
    const char *target; /* absolute, and without its query */
    size_t array_count;
    size_t pass_count;
    uint64_t bytes;     /* of the result, decoded */
    uint64_t scratch;   /* the most that is on disk at once */
    uint64_t memory;    /* the most that one process reserves */
    uint64_t done;      /* of the passes' bytes, what was finished when the journal was last read */
    bool complete;      /* the target is finished */
    const char *report; /* all this as lines of text */
} slab_rechunk_plan;

/* Plans, and writes nothing. A budget that is too small is SLAB_ERR_BUDGET. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_new(slab_dataset *dataset, const char *target,
                                                   const slab_rechunk_options *options,
                                                   slab_rechunker **out, slab_error *err);
/* Gives up the target, finished or not. Harmless on NULL. */
SLAB_API void slab_rechunker_close(slab_rechunker *rechunker);

/* Whether an append only adds steps, and selects none by their place among the others. If not, or
 * if the plan fails, a dataset of what slab_find_new_sources gave is not enough: open all the
 * sources, whose join may settle those steps otherwise. */
SLAB_API bool slab_rechunker_only_adds(const slab_rechunker *rechunker);

/* These are valid until the next _begin or _attach, which take on the plan of an unfinished target.
 * The last two give NULL past the end. */
SLAB_API const slab_rechunk_plan *slab_rechunker_plan(const slab_rechunker *rechunker);
SLAB_API const slab_rechunk_array *slab_rechunker_array(const slab_rechunker *rechunker,
                                                        size_t index);
SLAB_API const slab_rechunk_pass *slab_rechunker_pass(const slab_rechunker *rechunker,
                                                      size_t index);

/* Checks the target and the disks, and becomes the target's one writer. SLAB_ERR_EXISTS if it holds
 * something else or has a writer. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_begin(slab_rechunker *rechunker, slab_error *err);
/* Joins a rechunk that was begun with `workers` set and the same dataset and options. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_attach(slab_rechunker *rechunker, slab_error *err);
/* The tasks of a pass that the journal does not show as finished. Free `*tasks` with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_pending(slab_rechunker *rechunker, size_t pass,
                                                       uint64_t **tasks, size_t *count,
                                                       slab_error *err);
/* Runs tasks of a pass, given in rising order, and enters each in the journal. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_run(slab_rechunker *rechunker, size_t pass,
                                                   const uint64_t *tasks, size_t count,
                                                   slab_error *err);
/* After _begin: runs whatever is left, syncs, writes the metadata and removes the scratch. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_finish(slab_rechunker *rechunker, slab_error *err);
/* After _begin: removes all that this rechunk has written, finished or not, and nothing else. A
 * target that it only reused stays. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_discard(slab_rechunker *rechunker, slab_error *err);

/* SLAB_ERR_NOT_FOUND if a chunk has gone that a rechunk stored for `array`, or with NULL for any
 * array of `dataset`. Such a chunk reads as fill. Sources that no rechunk wrote always pass. */
SLAB_API SLAB_CHECK slab_status slab_check_lost_chunks(slab_dataset *dataset,
                                                       const slab_array *array, slab_error *err);

/* ---- Extracting ---- */

typedef struct slab_extract_options {
    size_t struct_size;
    const char *const *variables; /* these and their coordinates; all if there are none */
    size_t variable_count;
    const slab_selector *selector; /* or NULL */
    const char *history;           /* what the line that is added to a NetCDF file's says */
    bool overwrite;
} slab_extract_options;

SLAB_API void slab_extract_options_init(slab_extract_options *options, size_t size);

/* Writes a selection within the budget: as CSV if the name of the file `path` ends in ".csv", else
 * as NetCDF-4. It appears whole or not at all. A NULL `path` prints CSV. `options` may be NULL.
 * netCDF-C is not thread-safe, so no other thread may call it meanwhile, except through this. */
SLAB_API SLAB_CHECK slab_status slab_extract(slab_dataset *dataset, const char *path,
                                             const slab_extract_options *options, slab_error *err);

/* SLAB_ERR_EXISTS if `path` is one of the dataset's sources, holds one or lies in one. */
SLAB_API SLAB_CHECK slab_status slab_check_not_source(const slab_dataset *dataset, const char *path,
                                                      slab_error *err);
/* Writes kerchunk references as JSON. SLAB_ERR_UNSUPPORTED names what they cannot express. */
SLAB_API SLAB_CHECK slab_status slab_dataset_save_references(slab_dataset *dataset, const char *url,
                                                             slab_error *err);

/* The same as columns, of `record_size` rows or the rest of an array. They are gone after the
 * visit, which runs on the calling thread. Free `*metadata`, a JSON object of Zarr's documents by
 * key, with slab_free. */
typedef slab_status (*slab_references_fn)(void *arg, const slab_reference_columns *columns,
                                          slab_error *err);
SLAB_API SLAB_CHECK slab_status slab_dataset_references(slab_dataset *dataset, size_t record_size,
                                                        slab_references_fn visit, void *arg,
                                                        char **metadata, slab_error *err);
/* ---- Reducing ---- */

typedef struct slab_statistic {
    const char *name; /* "count", "sum", "mean", "var", "std", "min", "max" or "quantile" */
    slab_dtype dtype; /* of the result: any type of real number */
    /* In C order, with an axis for `q` if it is the quantile, one for the groups, and then those
     * that are not reduced. */
    void *out;
    size_t out_size;
} slab_statistic;

/* Numbers that are not in a dataset. */
typedef struct slab_value_source {
    size_t struct_size;
    slab_context *context; /* whose threads and budget do the work */
    int rank;
    const int64_t *shape;
    const int64_t *chunks; /* the shape that it is cheapest to load; may be NULL */
    slab_dtype dtype;
    /* Stores a box in C order as `dtype`, a float of 4 or 8 bytes or an integer of 8. Runs on any
     * thread, and may wait. */
    slab_status (*load)(void *arg, const int64_t *start, const int64_t *count, slab_dtype dtype,
                        void *out, slab_error *err);
    void *load_arg;
} slab_value_source;

/* Zero it, and set `struct_size`. Pointwise axes count as one. `label_shape` and `weight_shape`
 * have for each axis 1 or its length, which `diff` shortens by one. */
typedef struct slab_reduction {
    size_t struct_size;
    const slab_request *request;     /* what to reduce; its `out` is ignored */
    const slab_value_source *source; /* or else this */
    const slab_statistic *statistics;
    size_t statistic_count;
    uint32_t axes; /* a bit for each axis to reduce */
    /* Unless NULL, each element's group, or -1 for none, in C order. They vary only along reduced
     * axes. A group without elements gives NaN. */
    const int32_t *labels;
    const int64_t *label_shape;
    int64_t group_count;
    const double *weights; /* in C order, for sum, mean, var and std; may be NULL */
    const int64_t *weight_shape;
    /* Above 1, each element brings this many into its group, centred on it along `window_axis`. */
    int64_t window;
    int window_axis;
    bool diff; /* reduce the differences between neighbours along `diff_axis` */
    int diff_axis;
    bool keep_nan; /* a missing value makes the result NaN, and is not skipped */
    double ddof;
    const double *q; /* from 0 to 1 */
    size_t q_count;
    const char *method;  /* "linear" (NULL), "median_unbiased", "lower", "higher" or "nearest" */
    const char *scratch; /* a folder for a scratch file; NULL for TMPDIR */
    uint64_t memory;     /* the budget to plan for; 0 for the context's */
    slab_progress_fn progress;
    void *progress_arg;
} slab_reduction;

/* Computes all the statistics together, in float64 and within the budget. The results have the same
 * bits whatever the threads and the budget. Results that would not fit in the machine's memory are
 * SLAB_ERR_BUDGET. */
SLAB_API SLAB_CHECK slab_status slab_reduce(const slab_reduction *reduction, slab_error *err);

typedef struct slab_reduce_cost {
    size_t struct_size;
    const char *method; /* "stream"; with a quantile "memory", "reread", "scratch" or "histogram" */
    double passes;      /* about how often the source is decoded */
    uint64_t bytes;     /* of the values, decoded */
    uint64_t result;
    uint64_t scratch;
    uint64_t memory; /* the budget that was planned for */
    uint64_t parts;  /* the most that the work divides into */
} slab_reduce_cost;

/* Checks and plans, and reads no data. Ignores each `out`. */
SLAB_API SLAB_CHECK slab_status slab_reduce_explain(const slab_reduction *reduction,
                                                    slab_reduce_cost *cost, slab_error *err);

/* slab_reduce in many processes, which all set one `memory`. Each part gives bytes, to be freed
 * with slab_free, and ignores each `out`. */
SLAB_API SLAB_CHECK slab_status slab_reduce_part(const slab_reduction *reduction, size_t part,
                                                 size_t parts, void **bytes, size_t *size,
                                                 slab_error *err);
/* Gives the bytes of a part, which must last until the next call. Runs on the calling thread. */
typedef slab_status (*slab_part_fn)(void *arg, size_t part, const void **bytes, size_t *size,
                                    slab_error *err);
/* Asks for each part in turn, and stores the very results that slab_reduce would. */
SLAB_API SLAB_CHECK slab_status slab_reduce_merge(const slab_reduction *reduction, size_t parts,
                                                  slab_part_fn next, void *arg, slab_error *err);

/* Reductions of all the variables of a dataset, by the names of dimensions. */
typedef struct slab_statistics_options {
    size_t struct_size;
    const char *const *statistics; /* with several, a variable "t" gives "t_mean" and so on */
    size_t statistic_count;
    const char *const *dims; /* to reduce; all if there are none */
    size_t dim_count;
    const char *const *variables; /* all if there are none */
    size_t variable_count;
    const slab_selector *selector; /* or NULL */
    const char *by;                /* a field of the dates, such as "time.month" */
    const char *resample;          /* or a frequency, such as "YS", "QS-DEC" or "6h" */
    const char *weights;           /* a variable, or "coslat" */
    int64_t window; /* along the dates. This and the rest are as in slab_reduction. */
    double ddof;
    const double *q;
    size_t q_count;
    const char *method;
    slab_progress_fn progress;
    void *progress_arg;
} slab_statistics_options;

SLAB_API void slab_statistics_options_init(slab_statistics_options *options, size_t size);
/* Gives a dataset in memory, with coordinates, time bounds and `cell_methods`. */
SLAB_API SLAB_CHECK slab_status slab_statistics(slab_dataset *dataset,
                                                const slab_statistics_options *options,
                                                slab_dataset **out, slab_error *err);
/* Reads only coordinates, and gives the plan as lines of text, to be freed with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_statistics_explain(slab_dataset *dataset,
                                                        const slab_statistics_options *options,
                                                        char **out, slab_error *err);

/* ---- Surveying ---- */

/* Walks folders or buckets, and sorts the files in them into datasets. Gives a report for people,
 * or the JSON of docs/cli.md, to be freed with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_survey(slab_context *context, const char *const *folders,
                                            size_t count, bool json, char **report,
                                            slab_error *err);
#ifdef __cplusplus
}
#endif

#endif
