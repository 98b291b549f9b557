/* One Zarr array's metadata, as the files of this folder pass it around.
 *
 * Their functions return SLAB_ERR_FORMAT for metadata that is wrong, which fails the open, and
 * SLAB_ERR_UNSUPPORTED for what is merely unknown, which fails only reads of that array. */
#ifndef SLAB_FORMAT_ZARR_ARRAY_H
#define SLAB_FORMAT_ZARR_ARRAY_H

#include "format/zarr/zarr.h"

typedef struct slab_zarr_array {
    slab_arena *arena; /* the manifest's */
    int version;
    slab_json_token doc;  /* .zarray or zarr.json */
    slab_json_token fill; /* its fill_value */
    bool by_netcdf;       /* netCDF-C wrote it, and departs from the specification in places */
    bool plain_fill;      /* a fill value of bytes is text, not base64 */
    slab_var var;
    slab_layout *layout;
    size_t member_count; /* of `doc`; the first few are at hand */
    slab_json_token members[16][2];
} slab_zarr_array;

/* slab_json_token_get on the array's document, without going through its attributes each time. */
slab_json_token slab_zarr_member(const slab_zarr_array *array, const char *name);

/* Version 3 writes a type, grid or codec as a name, or as an object with a configuration. */
typedef struct slab_zarr_named {
    slab_json_word name;
    slab_json_token config;
} slab_zarr_named;

SLAB_CHECK slab_status slab_zarr_named_of(slab_json_token token, const char *what,
                                          slab_zarr_named *out, slab_error *err);
/* Reads a list of `rank` lengths of at least `least` into the arena. */
SLAB_CHECK slab_status slab_zarr_lengths(slab_arena *arena, slab_json_token list, const char *what,
                                         int rank, int64_t least, int64_t **out, slab_error *err);
/* Checks zarr_format and, in version 3, that no member outside `known`, which ends with NULL, must
 * be understood. */
SLAB_CHECK slab_status slab_zarr_check_members(slab_json_token doc, int version,
                                               const char *const *known, slab_error *err);

/* This bit of a map's metadata_hash tells that the array had attributes. The next is always set. */
#define SLAB_ZARR_HAD_ATTRS 1U

/* Whether the store's root has netCDF-C's signature. */
bool slab_zarr_by_netcdf(const slab_zarr_node *root);
SLAB_CHECK slab_status slab_zarr_add_array(const slab_zarr_node *node, bool by_netcdf,
                                           const slab_source *source, slab_manifest *manifest,
                                           slab_error *err);

/* Sets the layout's cell, edges and keys. */
SLAB_CHECK slab_status slab_zarr_grid(slab_zarr_array *array, slab_error *err);
/* Sets the layout's type and, in version 2, its byte order. */
SLAB_CHECK slab_status slab_zarr_type(slab_zarr_array *array, slab_error *err);
/* Parses a name such as "int16" or a type string such as "<i2". */
bool slab_zarr_numpy_type(const char *text, slab_stored_type *out);

bool slab_zarr_v3_type(slab_json_token type, slab_stored_type *out);
bool slab_zarr_is_record(slab_json_token type);
/* Sets the layout's type and the variable's fields, and the fill if that is an object. */
SLAB_CHECK slab_status slab_zarr_record(slab_zarr_array *array, slab_json_token type,
                                        slab_error *err);
/* Appends a JSON value as one element of a type of fixed size. */
bool slab_zarr_read_element(slab_json_token value, slab_dtype type, slab_buf *out);
/* Sets the layout's fill. */
SLAB_CHECK slab_status slab_zarr_fill(slab_zarr_array *array, slab_error *err);
/* Stores a JSON value as one native boolean, number or time. False if it is not one of `type`. */
bool slab_zarr_number(slab_json_token value, slab_dtype type, void *out);
/* Rounds to a float of `size` bytes. */
void slab_zarr_store_float(double value, uint32_t size, void *out);

/* Sets the layout's order, shards, chain, byte order and strings. */
SLAB_CHECK slab_status slab_zarr_pipeline(slab_zarr_array *array, slab_error *err);

typedef enum slab_zarr_role {
    SLAB_ZARR_NOTHING,  /* decodes to its input */
    SLAB_ZARR_ELEMENTS, /* from elements to elements */
    SLAB_ZARR_BYTES
} slab_zarr_role;

/* Translates a codec that is one step of a chain, given elements of `type`. */
SLAB_CHECK slab_status slab_zarr_codec(const slab_zarr_named *codec, slab_dtype type,
                                       slab_codec *step, slab_zarr_role *role, slab_error *err);

SLAB_CHECK slab_status slab_zarr_group_attrs(slab_arena *arena, slab_json_token object,
                                             slab_attrs *out, slab_error *err);
/* Sets the variable's attributes and dimensions. */
SLAB_CHECK slab_status slab_zarr_array_attrs(slab_zarr_array *array, slab_json_token object,
                                             slab_error *err);

#endif
