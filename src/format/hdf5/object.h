/* What an HDF5 object header means: a group with links, or a dataset, either with attributes.
 *
 * Functions here put what the manifest will point to into `results`, and all else into the file's
 * scratch arena. */
#ifndef SLAB_FORMAT_HDF5_OBJECT_H
#define SLAB_FORMAT_HDF5_OBJECT_H

#include "format/hdf5/structures.h"
#include "manifest/manifest.h"

/* ---- Datatypes and dataspaces ---- */

/* What follows the text in a string of fixed size. */
typedef enum h5_padding {
    H5_PADDED_WITH_NULS,
    H5_ANYTHING_AFTER_A_NUL,
    H5_PADDED_WITH_SPACES
} h5_padding;

typedef struct h5_type {
    slab_dtype dtype; /* OPAQUE if `exotic` */
    bool big_endian;
    uint32_t stored_size;
    const char *exotic; /* why elements cannot be read, or NULL */
    bool foreign;       /* netCDF-C passes over datasets of this type */
    bool scale_list;    /* a sequence of object references, as in DIMENSION_LIST */
    h5_padding padding;
    uint32_t precision[3]; /* of an integer with spare bits, for slab_bits_widen; else zeros */
    /* Of a compound: the `params` of SLAB_CODEC_TEXT_PADDING for each member that needs it. */
    uint32_t texts[12][SLAB_CODEC_PARAMS];
    int text_count;
    /* Of an enumeration: */
    unsigned member_count;
    bool padded_names;
    slab_cursor members;
} h5_type;

typedef struct h5_space {
    int rank;
    bool null; /* has no elements, not even a scalar */
    int64_t count;
    int64_t shape[SLAB_MAX_RANK];
    uint64_t limit[SLAB_MAX_RANK]; /* H5_UNDEFINED if unlimited */
} h5_space;

SLAB_CHECK slab_status slab_h5_datatype(h5_file *file, slab_cursor bytes, h5_type *out);
/* Appends the `fields` of slab_array_info for a compound type. False unless NumPy has them all. */
bool slab_h5_put_fields(const h5_file *file, slab_cursor bytes, h5_type *record, slab_buf *out);
SLAB_CHECK slab_status slab_h5_dataspace(h5_file *file, slab_cursor bytes, h5_space *out);
/* Puts `count` stored elements into native byte order, in place. */
void slab_h5_make_native(const h5_type *type, void *elements, size_t count);

/* A JSON object from names to numbers. Leaves `*out` alone if the type is no enumeration. */
SLAB_CHECK slab_status slab_h5_enum_members(h5_file *file, const h5_type *type, const char **out);
/* Notes the name of a committed enumeration. */
SLAB_CHECK slab_status slab_h5_name_enum(h5_file *file, const char *members, const char *name);
/* Adds the implied attribute _Enum: {"name": ..., "members": ...}. */
SLAB_CHECK slab_status slab_h5_add_enum_attribute(h5_file *file, const char *members,
                                                  slab_arena *results, slab_attrs *attrs);

/* ---- Attributes ---- */

typedef struct h5_attribute {
    const char *name;
    uint64_t order;
    h5_type type;
    bool scalar;
    size_t count;
    const uint8_t *data; /* `count` stored elements */
} h5_attribute;

typedef struct h5_attributes {
    slab_attrs shown;
    /* What the hidden ones say: */
    bool is_scale;
    bool only_dimension; /* a scale that is no variable */
    int64_t dim_id;      /* negative if none is given */
    const h5_attribute *dim_ids;
    const h5_attribute *scales;
} h5_attributes;

SLAB_CHECK slab_status slab_h5_attributes(h5_file *file, const h5_message *header,
                                          slab_arena *results, h5_attributes *out);
/* An element of an integer attribute; negative if it is negative or there is no such integer. */
int64_t slab_h5_attribute_id(const h5_attribute *attribute, size_t index);

/* ---- Datasets ---- */

typedef struct h5_dataset {
    slab_layout *layout;
    slab_part part;     /* without its source */
    uint32_t unlimited; /* a bit for each axis */
    bool foreign;
    const char *members; /* if its type is an enumeration; likewise for a committed type */
    slab_var_storage storage;
} h5_dataset;

/* If the object is only a committed type, `out` gets no layout. */
SLAB_CHECK slab_status slab_h5_dataset(h5_file *file, const h5_message *header, slab_arena *results,
                                       h5_dataset *out);
/* The pipeline as slab_array_info declares it. */
SLAB_CHECK slab_status slab_h5_declare_filters(h5_file *file, const h5_message *filters,
                                               slab_arena *results, const char **json);
/* Sets the layout's chain, or else why it is unreadable. `filters` may be NULL. */
SLAB_CHECK slab_status slab_h5_chain(h5_file *file, const h5_message *filters, const h5_type *type,
                                     slab_arena *results, slab_layout *layout);

/* ---- Groups ---- */

typedef struct h5_link {
    const char *name;
    uint64_t order;
    uint64_t address; /* H5_UNDEFINED unless the link is hard */
    const char *path; /* of a soft link; a link with neither leads out of the file */
} h5_link;

typedef struct h5_links {
    const h5_link *by_name;
    const h5_link **in_order; /* of creation if that is tracked, else of name */
    size_t count;
} h5_links;

/* NULL if the object is no group. */
SLAB_CHECK slab_status slab_h5_links(h5_file *file, const h5_message *header, const h5_links **out);
/* NULL if there is no link called by the `size` bytes of `name`. */
const h5_link *slab_h5_link_named(const h5_links *links, const char *name, size_t size);

#endif
