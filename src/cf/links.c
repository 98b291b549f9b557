#include "cf/links.h"

#include "base/bytes.h"
#include "base/checked.h"

#define SPACES " \t\r\n"
/* Room for netCDF's longest names, in groups that are nested to the limit. */
#define MOST_PATH (65 * 257)

typedef enum link_syntax {
    ONE_NAME,    /* which may hold spaces */
    NAMES,       /* "a b" */
    KEYED_NAMES, /* "key: a key: b" */
    NAMED_LISTS  /* "a: b c", where all are variables */
} link_syntax;

static const struct {
    const char *attribute;
    slab_cf_link_kind kind;
    link_syntax syntax;
} table[] = {
    {"coordinates", SLAB_CF_LINK_COORDINATES, NAMES},
    {"bounds", SLAB_CF_LINK_BOUNDS, ONE_NAME},
    {"climatology", SLAB_CF_LINK_BOUNDS, ONE_NAME},
    {"grid_mapping", SLAB_CF_LINK_GRID_MAPPING, NAMED_LISTS},
    {"cell_measures", SLAB_CF_LINK_CELL_MEASURES, KEYED_NAMES},
    {"formula_terms", SLAB_CF_LINK_FORMULA_TERMS, KEYED_NAMES},
    {"ancillary_variables", SLAB_CF_LINK_ANCILLARY, NAMES},
    {"geometry", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"node_coordinates", SLAB_CF_LINK_STRUCTURE, NAMES},
    {"node_count", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"part_node_count", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"interior_ring", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"nodes", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"coordinate_interpolation", SLAB_CF_LINK_STRUCTURE, NAMED_LISTS},
    {"tie_point_mapping", SLAB_CF_LINK_STRUCTURE, KEYED_NAMES},
    {"interpolation_parameters", SLAB_CF_LINK_STRUCTURE, KEYED_NAMES},
    {"bounds_tie_points", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"quantization", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"mesh", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"location_index_set", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"edge_coordinates", SLAB_CF_LINK_STRUCTURE, NAMES},
    {"face_coordinates", SLAB_CF_LINK_STRUCTURE, NAMES},
    {"edge_node_connectivity", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"edge_face_connectivity", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"face_node_connectivity", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"face_edge_connectivity", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"face_face_connectivity", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
    {"boundary_node_connectivity", SLAB_CF_LINK_STRUCTURE, ONE_NAME},
};

slab_cf_links slab_cf_links_of(slab_attrs attrs, unsigned kinds)
{
    return (slab_cf_links){.kind = table[0].kind, .attrs = attrs, .kinds = kinds, .rest = ""};
}

/* String `item` of an attribute, or NULL. */
static const char *string_at(const slab_attr *attr, size_t item)
{
    if (!attr) return NULL;
    if (attr->kind == SLAB_ATTR_TEXT) return item == 0 ? attr->data : NULL;
    bool listed = attr->kind == SLAB_ATTR_STRINGS && item < attr->count;
    return listed ? ((const char *const *)attr->data)[item] : NULL;
}

/* Takes the next name from the current string, if it has one. */
static bool take_name(slab_cf_links *links, link_syntax syntax)
{
    const char *gaps = syntax == ONE_NAME || syntax == NAMES ? SPACES : SPACES ":";
    for (;;) {
        links->name = links->rest + strspn(links->rest, gaps);
        links->size = strcspn(links->name, syntax == ONE_NAME ? "" : gaps);
        links->rest = links->name + links->size;
        if (!links->size) return false;
        while (strchr(SPACES, links->name[links->size - 1])) links->size--;
        if (syntax != KEYED_NAMES || links->rest[strspn(links->rest, SPACES)] != ':') return true;
    }
}

bool slab_cf_links_next(slab_cf_links *links)
{
    for (; links->row < SLAB_COUNT(table); links->row++, links->item = 0) {
        links->kind = table[links->row].kind;
        while (links->kinds & links->kind) {
            if (take_name(links, table[links->row].syntax)) return true;
            const slab_attr *attr = slab_attrs_find(links->attrs, table[links->row].attribute);
            const char *text = string_at(attr, links->item++);
            if (!text) break;
            links->rest = text;
        }
    }
    return false;
}

/* The length of the group, with its slash, in the first `size` bytes of `path`. */
static size_t group_size(const char *path, size_t size)
{
    while (size > 0 && path[size - 1] != '/') size--;
    return size;
}

/* Extends the `used` bytes of `path`, a group with its slash, by a relative path. False if that
 * leaves the root, or is longer than any path. */
static bool follow(char path[MOST_PATH], size_t used, const char *name, size_t size)
{
    for (const char *end = name + size; name < end;) {
        const char *slash = memchr(name, '/', (size_t)(end - name));
        size_t step = (size_t)((slash ? slash + 1 : end) - name);
        if (step == 3 && memcmp(name, "../", 3) == 0) {
            if (used == 0) return false;
            used = group_size(path, used - 1);
        } else if (name[0] != '/' && !(step == 2 && memcmp(name, "./", 2) == 0)) {
            if (step >= MOST_PATH - used) return false;
            memcpy(path + used, name, step);
            used += step;
        }
        name += step;
    }
    path[used] = '\0';
    return used > 0;
}

const slab_var *slab_cf_link_find(const slab_manifest *manifest, const char *from, const char *name,
                                  size_t size)
{
    bool anchored =
        (size > 2 && memcmp(name, "./", 2) == 0) || (size > 3 && memcmp(name, "../", 3) == 0);
    size_t prefix = size > 0 && name[0] == '/' ? 0 : strnlen(from, MOST_PATH - 1);
    char path[MOST_PATH];
    const slab_var *found;
    do {
        prefix = group_size(from, prefix);
        memcpy(path, from, prefix);
        found = follow(path, prefix, name, size) ? slab_manifest_find(manifest, path) : NULL;
    } while (!found && !anchored && prefix-- > 0);
    return found;
}
