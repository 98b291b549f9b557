/* A file as NetCDF sees it, between the walk of its groups and the manifest. All of it is in the
 * file's scratch arena, except the names of groups, variables and dimensions. */
#ifndef SLAB_FORMAT_HDF5_MODEL_H
#define SLAB_FORMAT_HDF5_MODEL_H

#include "format/hdf5/object.h"

/* One object header. Several links may lead to it. */
typedef struct h5_object {
    uint64_t address;
    const h5_links *links; /* NULL unless it is a group */
    h5_dataset dataset;    /* has no layout unless it is a dataset */
    h5_attributes attributes;
    bool is_auxiliary; /* another variable names it as its bounds or a coordinate */
    bool is_surveyed;  /* the variables that it names so are marked */
} h5_object;

typedef struct h5_dim {
    struct h5_dim *next;
    struct h5_dim *next_alike; /* in the group, of the same stored length and limit */
    struct h5_dim *last_alike; /* kept by the first of those */
    const char *name;
    int64_t id;
    int64_t length;
    bool unlimited;
} h5_dim;

typedef struct h5_variable {
    struct h5_variable *next;
    const char *name;      /* with its group's */
    const char *link_name; /* as it is shown */
    h5_object *object;
    h5_dim **dims;
    bool hidden; /* only a dimension */
} h5_variable;

typedef struct h5_group {
    struct h5_group *parent;
    struct h5_group *children;
    struct h5_group *sibling;
    struct h5_group *next; /* in the file, where parents come before their children */
    const char *name;
    h5_object *object;
    h5_variable *variables;
    h5_dim *dims; /* the last made first */
    size_t dim_count;
} h5_group;

/* Lists the groups and variables below the root group at `address`. */
SLAB_CHECK slab_status slab_h5_walk(h5_file *file, uint64_t address, slab_arena *results,
                                    h5_group **root);
/* Gives each group its dimensions, and each variable one for every axis. */
SLAB_CHECK slab_status slab_h5_dimensions(h5_file *file, h5_group *root, slab_arena *results);
/* Copies the stored bytes of small coordinates into the manifest, where that costs little. */
SLAB_CHECK slab_status slab_h5_embed_coordinates(h5_file *file, h5_group *root,
                                                 slab_arena *results);

#endif
