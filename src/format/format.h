/* From a source's bytes to a manifest. */
#ifndef SLAB_FORMAT_FORMAT_H
#define SLAB_FORMAT_FORMAT_H

#include "base/pool.h"
#include "manifest/manifest.h"

/* The bytes of one Zarr document, one NetCDF-3 header, or one value in a reference file. */
#define SLAB_MAX_METADATA ((size_t)512 << 20)
/* The bytes of an array's or group's path within a Zarr store. */
#define SLAB_MAX_PATH 4096
#define SLAB_MAX_REFERENCES 500000000

typedef enum slab_format_consolidated {
    SLAB_CONSOLIDATED_AUTO,
    SLAB_CONSOLIDATED_TRUE,
    SLAB_CONSOLIDATED_FALSE
} slab_format_consolidated;

/* The options of opening that formats heed. All zeros are the defaults. */
typedef struct slab_format_options {
    const char *group; /* "a/b" or NULL: a parser may leave out what lies outside this group */
    slab_format_consolidated consolidated;
    int zarr_format; /* 0 for either */
} slab_format_options;

/* One source being opened. */
typedef struct slab_format_request {
    slab_io io;      /* its queries are the manifest's */
    slab_pool *pool; /* to overlap round trips */
    slab_format_options options;
    slab_manifest *manifest; /* to fill, `format` included; `source` is the url */
    /* For a source that is one file: */
    slab_object *file;
    const slab_source *source; /* its url and version, in the manifest's arena */
    const uint8_t *head;       /* its first bytes, fetched to tell the format; all if it is small */
    size_t head_size;
} slab_format_request;

/* Tells the format of `url` by its content and returns its sealed manifest, with a copy of the
 * queries that apply to it. Messages name the url. `options` may be NULL. */
SLAB_CHECK slab_status slab_format_open(const slab_io *io, slab_pool *pool, const char *url,
                                        const slab_format_options *options, slab_manifest **out,
                                        slab_error *err);

/* The same for the arguments of slab_open_references. */
SLAB_CHECK slab_status slab_format_open_references(const slab_io *io, const char *json, size_t size,
                                                   const slab_reference_columns *columns,
                                                   size_t column_count, const char *origin,
                                                   slab_manifest **out, slab_error *err);

/* Runs task(arg, 0 .. count - 1): side by side if `url` is remote and there is a pool, else in
 * order. */
SLAB_CHECK slab_status slab_format_each(const slab_format_request *request, const char *url,
                                        size_t count, slab_task_fn task, void *arg,
                                        slab_error *err);

extern const slab_loaders slab_format_loaders;

#endif
