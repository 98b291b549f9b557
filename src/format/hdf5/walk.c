/* The walk from the root group along hard and soft links, in netCDF-C's order: a group's datasets,
 * then its subgroups. An object is listed under each of its names, but no group inside itself. */
#include "format/hdf5/model.h"

#include "base/dtype.h"
#include "base/utf8.h"

/* Of a variable that has the name of a dimension without being its coordinate. */
#define NON_COORDINATE "_nc4_non_coord_"
/* The HDF5 library follows no more in one path. */
#define MAX_SOFT_LINKS 16

typedef struct walker {
    h5_file *file;
    slab_arena *results;
    h5_object *root;
    h5_group *last;
    size_t listed;
} walker;

static slab_status load_object(walker *w, uint64_t address, h5_object **out)
{
    h5_file *file = w->file;
    if ((*out = slab_h5_recall(file, H5_MEMO_OBJECT, address, 0))) return SLAB_OK;
    const h5_message *header;
    SLAB_TRY(slab_h5_header(file, address, &header));
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof **out, (void *)out));
    h5_object *object = *out;
    object->address = address;
    SLAB_TRY(slab_h5_links(file, header, &object->links));
    if (!object->links) SLAB_TRY(slab_h5_dataset(file, header, w->results, &object->dataset));
    if (object->links || object->dataset.layout) {
        SLAB_TRY(slab_h5_attributes(file, header, w->results, &object->attributes));
    }
    return slab_h5_remember(file, H5_MEMO_OBJECT, address, 0, object);
}

/* What a link to another file is listed as. */
static slab_status elsewhere(walker *w, h5_object **out)
{
    static const int64_t no_shape[1] = {0};
    slab_layout *layout = slab_arena_alloc(w->results, 1, sizeof *layout);
    if (!layout) return slab_fail_memory(w->file->err);
    *layout = (slab_layout){.type = SLAB_DTYPE(OPAQUE, 1),
                            .cell = no_shape,
                            .unreadable = "HDF5 external links, to other files, are not followed"};
    SLAB_TRY(slab_h5_alloc(w->file, 1, sizeof **out, (void *)out));
    (*out)->address = H5_UNDEFINED;
    (*out)->dataset =
        (h5_dataset){.layout = layout, .part = {.layout = layout, .extent = no_shape}};
    return SLAB_OK;
}

/* `*out` is NULL if the link dangles, or if soft links go round in a circle. */
static slab_status follow(walker *w, h5_object *group, const h5_link *link, int *hops,
                          h5_object **out)
{
    if (link->address != H5_UNDEFINED) return load_object(w, link->address, out);
    if (!link->path) return elsewhere(w, out);
    const char *path = link->path;
    *out = ++*hops > MAX_SOFT_LINKS ? NULL : path[0] == '/' ? w->root : group;
    SLAB_TRY(slab_h5_charge(w->file, strlen(path)));
    while (*out && (*out)->address != H5_UNDEFINED && *(path += strspn(path, "/"))) {
        size_t size = strcspn(path, "/");
        if (size != 1 || path[0] != '.') {
            group = *out;
            *out = NULL;
            link = group->links ? slab_h5_link_named(group->links, path, size) : NULL;
            if (link) SLAB_TRY(follow(w, group, link, hops, out));
        }
        path += size;
    }
    return SLAB_OK;
}

/* Names in another encoding can be alike once repaired. All but the first are then escaped. */
static slab_status shown_name(walker *w, const h5_group *group, const char *name, const char **out)
{
    h5_file *file = w->file;
    const char *repaired = *out = slab_utf8_repair(w->results, name, strlen(name), false, NULL);
    if (!repaired) return slab_fail_memory(file->err);
    if (strcmp(repaired, name) == 0) return SLAB_OK;
    size_t size = strlen(repaired);
    SLAB_TRY(slab_h5_charge(file, size + 4 * strlen(name)));
    uint64_t key = slab_hash_of(repaired, size).low;
    if (!slab_h5_recall(file, H5_MEMO_NAME, (uintptr_t)group, key) &&
        !slab_h5_link_named(group->object->links, repaired, size)) {
        return slab_h5_remember(file, H5_MEMO_NAME, (uintptr_t)group, key, repaired);
    }
    *out = slab_utf8_escape(w->results, name);
    return *out ? SLAB_OK : slab_fail_memory(file->err);
}

/* `shown` is in the results already. */
static slab_status full_name(walker *w, const h5_group *group, const char *shown, const char **out)
{
    if (++w->listed > SLAB_MAX_VARS) {
        return slab_fail(w->file->err, SLAB_ERR_FORMAT,
                         "more than the limit of %d groups and variables", SLAB_MAX_VARS);
    }
    SLAB_TRY(slab_h5_charge(w->file, strlen(group->name) + strlen(shown)));
    *out = group->parent ? slab_arena_sprintf(w->results, "%s/%s", group->name, shown) : shown;
    return *out ? SLAB_OK : slab_fail_memory(w->file->err);
}

static bool is_only_dimension(const h5_object *object)
{
    return object->attributes.is_scale && object->attributes.only_dimension;
}

/* How much of a variable's name is netCDF-C's prefix. It stays if another has the plain name. */
static slab_status prefix_size(walker *w, const h5_group *group, const char *name, size_t *out)
{
    size_t size = strlen(NON_COORDINATE);
    *out = 0;
    if (strncmp(name, NON_COORDINATE, size) != 0 || !name[size]) return SLAB_OK;
    const h5_link *link =
        slab_h5_link_named(group->object->links, name + size, strlen(name + size));
    h5_object *other = NULL;
    int hops = 0;
    if (link) SLAB_TRY(follow(w, group->object, link, &hops, &other));
    if (!other || !other->dataset.layout || is_only_dimension(other)) *out = size;
    return SLAB_OK;
}

static slab_status new_variable(walker *w, const h5_group *group, const char *name,
                                h5_object *object, h5_variable **out)
{
    SLAB_TRY(slab_h5_charge(w->file, sizeof(slab_part)));
    SLAB_TRY(slab_h5_alloc(w->file, 1, sizeof **out, (void *)out));
    h5_variable *variable = *out;
    variable->object = object;
    variable->hidden = is_only_dimension(object);
    size_t prefix;
    SLAB_TRY(prefix_size(w, group, name, &prefix));
    SLAB_TRY(shown_name(w, group, name, &variable->link_name));
    SLAB_TRY(slab_h5_alloc(w->file, (uint64_t)object->dataset.layout->rank, sizeof(h5_dim *),
                           (void *)&variable->dims));
    return full_name(w, group, variable->link_name + prefix, &variable->name);
}

static bool within(const h5_group *group, const h5_object *object)
{
    while (group && group->object != object) group = group->parent;
    return group != NULL;
}

static slab_status list_members(walker *w, h5_group *group)
{
    h5_file *file = w->file;
    const h5_links *links = group->object->links;
    uint64_t *addresses;
    SLAB_TRY(slab_h5_alloc(file, links->count, sizeof *addresses, (void *)&addresses));
    for (size_t i = 0; i < links->count; i++) addresses[i] = links->in_order[i]->address;

    h5_variable **variables = &group->variables;
    h5_group **children = &group->children;
    for (size_t i = 0; i < links->count; i++) {
        const h5_link *link = links->in_order[i];
        h5_object *object = slab_h5_recall(file, H5_MEMO_OBJECT, link->address, 0);
        int hops = 0;
        slab_status rc =
            object ? SLAB_OK : slab_h5_read_ahead(file, addresses + i, links->count - i);
        if (!object && rc == SLAB_OK) rc = follow(w, group->object, link, &hops, &object);
        if (rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED) {
            slab_error_prefix(file->err, "%s%s%s", group->name, group->parent ? "/" : "",
                              link->name);
        }
        if (rc != SLAB_OK) return rc;
        if (!object) continue;
        SLAB_TRY(slab_h5_charge(file, object->attributes.shown.count * sizeof(slab_attr)));
        if (object->dataset.layout) {
            SLAB_TRY(new_variable(w, group, link->name, object, variables));
            variables = &(*variables)->next;
        } else if (object->dataset.members) {
            SLAB_TRY(slab_h5_name_enum(file, object->dataset.members, link->name));
        } else if (object->links && !within(group, object)) {
            SLAB_TRY(slab_h5_alloc(file, 1, sizeof **children, (void *)children));
            **children = (h5_group){.parent = group, .object = object};
            const char *shown;
            SLAB_TRY(shown_name(w, group, link->name, &shown));
            SLAB_TRY(full_name(w, group, shown, &(*children)->name));
            children = &(*children)->sibling;
        }
    }
    return SLAB_OK;
}

static slab_status walk_group(walker *w, h5_group *group, int depth)
{
    if (depth > SLAB_MAX_GROUP_DEPTH) {
        return slab_fail(w->file->err, SLAB_ERR_FORMAT,
                         "groups are nested deeper than the limit of %d", SLAB_MAX_GROUP_DEPTH);
    }
    if (w->last) w->last->next = group;
    w->last = group;
    SLAB_TRY(list_members(w, group));
    for (h5_group *child = group->children; child; child = child->sibling) {
        SLAB_TRY(walk_group(w, child, depth + 1));
    }
    return SLAB_OK;
}

slab_status slab_h5_walk(h5_file *file, uint64_t address, slab_arena *results, h5_group **root)
{
    walker w = {.file = file, .results = results};
    SLAB_TRY(load_object(&w, address, &w.root));
    if (!w.root->links) return h5_damaged(file, "root object", address, "is not a group");
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof **root, (void *)root));
    **root = (h5_group){.name = "", .object = w.root};
    return walk_group(&w, *root, 0);
}
