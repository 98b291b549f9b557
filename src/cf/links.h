/* The variables that CF attributes name, and where in a tree of groups those names lead. */
#ifndef SLAB_CF_LINKS_H
#define SLAB_CF_LINKS_H

#include "manifest/manifest.h"

/* Bits, to be combined. */
typedef enum slab_cf_link_kind {
    SLAB_CF_LINK_COORDINATES = 1 << 0,
    SLAB_CF_LINK_BOUNDS = 1 << 1,       /* and climatology */
    SLAB_CF_LINK_GRID_MAPPING = 1 << 2, /* in the form "crs: x y", the coordinates too */
    SLAB_CF_LINK_CELL_MEASURES = 1 << 3,
    SLAB_CF_LINK_FORMULA_TERMS = 1 << 4,
    SLAB_CF_LINK_ANCILLARY = 1 << 5,
    SLAB_CF_LINK_STRUCTURE = 1 << 6, /* geometries, meshes, subsampling and quantization */
    SLAB_CF_LINK_ANY = (1 << 7) - 1
} slab_cf_link_kind;

/* Goes through the names in the attributes of a variable or group. It allocates nothing. */
typedef struct slab_cf_links {
    const char *name; /* a path of `size` bytes, with no NUL after it */
    size_t size;
    slab_cf_link_kind kind;

    slab_attrs attrs;
    unsigned kinds;
    size_t row;       /* in the table of attributes */
    size_t item;      /* the attribute's next string */
    const char *rest; /* of the string before it */
} slab_cf_links;

slab_cf_links slab_cf_links_of(slab_attrs attrs, unsigned kinds);
bool slab_cf_links_next(slab_cf_links *links);

/* The variable that the path `name`, of `size` bytes, means to the variable called `from`; for a
 * group's attribute, `from` is its name and a slash. A path is absolute, or relative with "." and
 * "..", or else is sought in each group from the nearest outward (CF 2.7). NULL if there is none.
 */
const slab_var *slab_cf_link_find(const slab_manifest *manifest, const char *from, const char *name,
                                  size_t size);

#endif
