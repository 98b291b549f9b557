/* A spatial index of cells on the sphere: a k-d tree of their unit vectors, in which the poles and
 * the seam are places like any other. Distances are chords of the unit sphere. */
#ifndef SLAB_SELECT_SPHERE_H
#define SLAB_SELECT_SPHERE_H

#include "base/error.h"

#define SLAB_SPHERE_MAX_CELLS ((size_t)1 << 30)

typedef struct slab_sphere_vector {
    double at[3];
} slab_sphere_vector;

slab_sphere_vector slab_sphere_vector_of(double latitude, double longitude);
double slab_sphere_distance(slab_sphere_vector a, slab_sphere_vector b);
/* The arc of a chord. */
double slab_sphere_degrees(double distance);

/* Gives the place of a cell, or false if it has none. */
typedef bool (*slab_sphere_cell_fn)(const void *arg, size_t cell, slab_sphere_vector *out);

typedef struct slab_sphere {
    slab_sphere_cell_fn place_of;
    const void *arg;
    struct slab_sphere_node *nodes;
    size_t count;
} slab_sphere;

SLAB_CHECK slab_status slab_sphere_build(slab_sphere *self, size_t cell_count,
                                         slab_sphere_cell_fn place_of, const void *arg,
                                         slab_error *err);
void slab_sphere_release(slab_sphere *self);

typedef struct slab_sphere_query {
    slab_sphere_vector from;
    double beyond; /* only cells that are at least this far count */
    double within; /* and no farther than this */
    /* If set, only cells that are seen within 60 degrees of the way that leads on from it. */
    const slab_sphere_vector *away_from;
} slab_sphere_query;

/* The nearest cell, and of several the first. False if none counts. */
bool slab_sphere_nearest(const slab_sphere *self, const slab_sphere_query *query, size_t *cell,
                         double *distance);

#endif
