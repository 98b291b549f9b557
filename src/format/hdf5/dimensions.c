/* NetCDF's dimensions, from dimension scales or, where there are none, invented by length.
 *
 * Names and numbers come out as in netCDF-C. Where that would fail, or show an axis with the length
 * of a scale that does not fit it, the axis gets an invented dimension. */
#include "format/hdf5/model.h"

#include <inttypes.h>

typedef enum dim_key { BY_ID, BY_ADDRESS, BY_LENGTH, BY_UNLIMITED_LENGTH } dim_key;

typedef struct matcher {
    h5_file *file;
    slab_arena *results;
    slab_dict dims; /* by group, dim_key and number */
    int64_t next_id;
} matcher;

static h5_dim *lookup(const matcher *m, const h5_group *group, dim_key kind, uint64_t number)
{
    uint64_t key[] = {(uintptr_t)group, kind, number}, dim;
    return slab_dict_get(&m->dims, key, sizeof key, &dim) ? (h5_dim *)(uintptr_t)dim : NULL;
}

/* The first dimension to be filed under a key keeps it. */
static slab_status file_under(matcher *m, const h5_group *group, dim_key kind, uint64_t number,
                              h5_dim *dim)
{
    if (lookup(m, group, kind, number)) return SLAB_OK;
    uint64_t key[] = {(uintptr_t)group, kind, number};
    return slab_dict_put(&m->dims, key, sizeof key, (uintptr_t)dim, m->file->err);
}

static h5_dim *lookup_in_scope(const matcher *m, const h5_group *group, dim_key kind,
                               uint64_t number)
{
    h5_dim *dim = NULL;
    for (; group && !dim; group = group->parent) dim = lookup(m, group, kind, number);
    return dim;
}

static bool is_unlimited(const h5_variable *variable, int axis)
{
    return variable->object->dataset.unlimited >> axis & 1;
}

/* A dimension like one axis of `variable`. To NetCDF a length of 0 means unlimited. */
static slab_status add_dim(matcher *m, h5_group *group, const char *name, int64_t id,
                           h5_variable *variable, int axis)
{
    if (!name) return slab_fail_memory(m->file->err);
    h5_dim *dim;
    SLAB_TRY(slab_h5_alloc(m->file, 1, sizeof *dim, (void *)&dim));
    int64_t length = variable->object->dataset.part.extent[axis];
    *dim = (h5_dim){.next = group->dims,
                    .last_alike = dim,
                    .name = name,
                    .id = id,
                    .length = length,
                    .unlimited = is_unlimited(variable, axis) || length == 0};
    variable->dims[axis] = group->dims = dim;
    group->dim_count++;
    m->next_id = SLAB_MAX(m->next_id, id + 1);

    dim_key kind = dim->unlimited ? BY_UNLIMITED_LENGTH : BY_LENGTH;
    h5_dim *first = lookup(m, group, kind, (uint64_t)length);
    if (dim->unlimited) dim->length = 0; /* until its variables are known */
    if (!first) return file_under(m, group, kind, (uint64_t)length, dim);
    first->last_alike->next_alike = dim;
    first->last_alike = dim;
    return SLAB_OK;
}

static slab_status add_scales(matcher *m, h5_group *group)
{
    for (h5_variable *variable = group->variables; variable; variable = variable->next) {
        const h5_object *object = variable->object;
        if (!object->attributes.is_scale || object->dataset.layout->rank == 0) continue;
        int64_t id = object->attributes.dim_id < 0 ? m->next_id : object->attributes.dim_id;
        SLAB_TRY(add_dim(m, group, variable->link_name, id, variable, 0));
        SLAB_TRY(file_under(m, group, BY_ID, (uint64_t)id, group->dims));
        SLAB_TRY(file_under(m, group, BY_ADDRESS, object->address, group->dims));
    }
    return SLAB_OK;
}

static h5_dim *if_fitting(h5_dim *dim, const h5_variable *variable, int axis)
{
    int64_t length = variable->object->dataset.part.extent[axis];
    return dim && (dim->unlimited || dim->length == length) ? dim : NULL;
}

/* Of the scales attached to an axis, the last counts. */
static slab_status match_attached(matcher *m, const h5_group *group, h5_variable *variable,
                                  int axis)
{
    h5_file *file = m->file;
    const h5_attribute *scales = variable->object->attributes.scales;
    if (!scales || (size_t)axis >= scales->count) return SLAB_OK;
    size_t size = file->geometry.address_size;
    slab_cursor list;
    SLAB_TRY(slab_h5_global_object(file, scales->data + (size_t)axis * scales->type.stored_size,
                                   size, &list));
    if (slab_cursor_left(&list) == 0) return SLAB_OK;
    h5_skip(&list, slab_cursor_left(&list) - size);
    h5_dim *dim = lookup_in_scope(m, group, BY_ADDRESS, h5_address(file, &list));
    variable->dims[axis] = if_fitting(dim, variable, axis);
    return SLAB_OK;
}

static bool uses(const h5_variable *variable, const h5_dim *dim)
{
    for (int axis = 0; axis < variable->object->dataset.layout->rank; axis++) {
        if (variable->dims[axis] == dim) return true;
    }
    return false;
}

/* Takes the group's first dimension of the right length that the variable does not have yet. */
static slab_status match_by_length(matcher *m, h5_group *group, h5_variable *variable, int axis)
{
    dim_key kind = is_unlimited(variable, axis) ? BY_UNLIMITED_LENGTH : BY_LENGTH;
    h5_dim *dim = lookup(m, group, kind, (uint64_t)variable->object->dataset.part.extent[axis]);
    while (dim && uses(variable, dim)) dim = dim->next_alike;
    variable->dims[axis] = dim;
    if (dim) return SLAB_OK;
    const char *name = slab_arena_sprintf(m->results, "phony_dim_%" PRId64, m->next_id);
    return add_dim(m, group, name, m->next_id, variable, axis);
}

static slab_status match_variable(matcher *m, h5_group *group, h5_variable *variable)
{
    int rank = variable->object->dataset.layout->rank;
    const h5_attribute *ids = variable->object->attributes.dim_ids;
    SLAB_TRY(slab_h5_charge(m->file, 16 * (uint64_t)rank));
    for (int axis = 0; axis < rank; axis++) {
        if (!variable->dims[axis] && ids && ids->count == (size_t)rank) {
            uint64_t id = (uint64_t)slab_h5_attribute_id(ids, (size_t)axis);
            variable->dims[axis] = if_fitting(lookup_in_scope(m, group, BY_ID, id), variable, axis);
        }
        if (!variable->dims[axis]) SLAB_TRY(match_attached(m, group, variable, axis));
    }
    for (int axis = 0; axis < rank; axis++) {
        if (!variable->dims[axis]) SLAB_TRY(match_by_length(m, group, variable, axis));
        h5_dim *dim = variable->dims[axis];
        dim->length = SLAB_MAX(dim->length, variable->object->dataset.part.extent[axis]);
    }
    return SLAB_OK;
}

/* netCDF-C numbers the invented dimensions of subgroups first. */
static slab_status match_group(matcher *m, h5_group *group, bool foreign)
{
    for (h5_group *child = group->children; child; child = child->sibling) {
        SLAB_TRY(match_group(m, child, foreign));
    }
    for (h5_variable *variable = group->variables; variable; variable = variable->next) {
        if (variable->hidden || variable->object->dataset.foreign != foreign) continue;
        SLAB_TRY(match_variable(m, group, variable));
    }
    return SLAB_OK;
}

slab_status slab_h5_dimensions(h5_file *file, h5_group *root, slab_arena *results)
{
    matcher m = {.file = file, .results = results};
    slab_status rc = SLAB_OK;
    h5_group *group = root;
    do rc = add_scales(&m, group);
    while (rc == SLAB_OK && (group = group->next));
    if (rc == SLAB_OK) rc = match_group(&m, root, false);
    /* Datasets that netCDF-C does not list come last, so as not to shift its numbers. */
    if (rc == SLAB_OK) rc = match_group(&m, root, true);
    slab_dict_release(&m.dims);
    return rc;
}
