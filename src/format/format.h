/* What every format is given, and what it provides. registry.c lists the formats. */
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

/* What becomes of two pieces that differ and have one place. */
typedef enum slab_format_repeats {
    SLAB_REPEATS_ERROR,
    SLAB_REPEATS_FIRST,
    SLAB_REPEATS_LAST
} slab_format_repeats;
/* The options of opening that formats heed. All zeros are the defaults. */
typedef struct slab_format_options {
    const char *group; /* "a/b" or NULL: a parser may leave out what lies outside this group */
    slab_format_consolidated consolidated;
    int zarr_format; /* 0 for either */
    slab_format_repeats repeats;
    bool pieces_only; /* a format that has `assemble` sets the manifest's `pieces`, and no more */
    /* These are as in slab_open_options. */
    const char *const *filters;
    size_t filter_count;
    const char *keep_dim;
    const char *branch;
    const char *tag;
    const char *snapshot;
    const char *const *virtual_prefixes;
    size_t virtual_count;
} slab_format_options;

/* One source being opened. */
typedef struct slab_format_request {
    slab_io io;      /* its queries are the manifest's */
    slab_pool *pool; /* to overlap round trips */
    slab_format_options options;
    slab_manifest *manifest; /* to fill; `source` is the url, and `format` the row's name */
    /* For a source that is one file: */
    slab_object *file;
    const slab_source *source; /* its url and version, in the manifest's arena */
    const uint8_t *head;       /* its first bytes, fetched to tell the format; all if it is small */
    size_t head_size;
} slab_format_request;

typedef struct slab_format_ops {
    const char *name;
    /* Of the names that stand for such sources in a folder of them, as ".nc .nc4"; or NULL. */
    const char *extensions;
    /* For a format whose sources are folders: one of these names is in each. Else NULL. */
    const char *markers;
    /* Whether a file that starts so may be of this format. NULL: only `open` can tell. */
    bool (*detect)(const uint8_t *head, size_t size);
    /* Returns slab_format_other if the source is of another format. */
    slab_status (*open)(const slab_format_request *request, slab_error *err);
    /* For a format whose sources only make arrays together: fills `manifest` from their `pieces`.
     */
    slab_status (*assemble)(const slab_io *io, const slab_format_options *options,
                            const void *const *pieces, size_t count, slab_manifest *manifest,
                            slab_error *err);
} slab_format_ops;

#define slab_format_other(err) slab_fail(err, SLAB_ERR_NOT_FOUND, "%s", "")

#endif
