#include "select/sphere.h"

#include "base/mem.h"
#include "base/pool.h"

#include <math.h>

/* Nodes hold floats, to halve the tree. Whatever is within this of deciding a search is measured
 * again in doubles. */
#define ROUNDING 2e-7
#define LEAF_SIZE 8
#define CANCEL_SIZE 65536

/* A run of nodes is a tree whose root is in the middle, or else a leaf. */
typedef struct slab_sphere_node {
    float at[3];
    unsigned cell : 30;
    unsigned axis : 2; /* along which it splits its run */
} node;

slab_sphere_vector slab_sphere_vector_of(double latitude, double longitude)
{
    double north = latitude * (M_PI / 180), east = remainder(longitude, 360) * (M_PI / 180);
    return (slab_sphere_vector){{cos(north) * cos(east), cos(north) * sin(east), sin(north)}};
}

static slab_sphere_vector minus(slab_sphere_vector a, slab_sphere_vector b)
{
    return (slab_sphere_vector){{a.at[0] - b.at[0], a.at[1] - b.at[1], a.at[2] - b.at[2]}};
}

static double dot(slab_sphere_vector a, slab_sphere_vector b)
{
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

double slab_sphere_distance(slab_sphere_vector a, slab_sphere_vector b)
{
    slab_sphere_vector between = minus(a, b);
    return sqrt(dot(between, between));
}

double slab_sphere_degrees(double distance)
{
    return 2 * asin(fmin(distance / 2, 1)) * (180 / M_PI);
}

static unsigned widest_axis(const node *nodes, size_t count)
{
    float low[3] = {1, 1, 1}, high[3] = {-1, -1, -1};
    for (size_t i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            float at = nodes[i].at[axis];
            low[axis] = at < low[axis] ? at : low[axis];
            high[axis] = at > high[axis] ? at : high[axis];
        }
    }
    unsigned widest = 0;
    for (unsigned axis = 1; axis < 3; axis++)
        if (high[axis] - low[axis] > high[widest] - low[widest]) widest = axis;
    return widest;
}

/* Quickselect. Its pivots are scattered, since grids come in orders that defeat any fixed one. */
static void put_median_in_middle(node *nodes, size_t count, unsigned axis)
{
    int64_t low = 0, high = (int64_t)count - 1, middle = (int64_t)count / 2;
    for (uint64_t seed = count; low < high;) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        float pivot = nodes[low + (int64_t)(seed >> 33) % (high - low + 1)].at[axis];
        int64_t i = low, k = high;
        while (i <= k) {
            while (nodes[i].at[axis] < pivot) i++;
            while (nodes[k].at[axis] > pivot) k--;
            if (i > k) break;
            node held = nodes[i];
            nodes[i++] = nodes[k];
            nodes[k--] = held;
        }
        if (k < middle) low = i;
        if (middle < i) high = k;
    }
}

static slab_status arrange(node *nodes, size_t count, slab_error *err)
{
    if (count <= LEAF_SIZE) return SLAB_OK;
    if (count > CANCEL_SIZE) SLAB_TRY(slab_check_cancel(err));
    unsigned axis = widest_axis(nodes, count);
    size_t middle = count / 2;
    put_median_in_middle(nodes, count, axis);
    nodes[middle].axis = axis & 3;
    SLAB_TRY(arrange(nodes, middle, err));
    return arrange(nodes + middle + 1, count - middle - 1, err);
}

slab_status slab_sphere_build(slab_sphere *self, size_t cell_count, slab_sphere_cell_fn place_of,
                              const void *arg, slab_error *err)
{
    *self = (slab_sphere){place_of, arg, slab_calloc(cell_count, sizeof(node)), 0};
    if (!self->nodes) return slab_fail_memory(err);
    for (size_t cell = 0; cell < cell_count; cell++) {
        slab_sphere_vector v;
        if (!place_of(arg, cell, &v)) continue;
        self->nodes[self->count++] = (node){.at = {(float)v.at[0], (float)v.at[1], (float)v.at[2]},
                                            .cell = cell & (SLAB_SPHERE_MAX_CELLS - 1)};
    }
    return arrange(self->nodes, self->count, err);
}

void slab_sphere_release(slab_sphere *self)
{
    slab_free(self->nodes);
}

typedef struct search {
    const slab_sphere *sphere;
    const slab_sphere_query *query;
    slab_sphere_vector way; /* of length 1, along the surface */
    size_t cell;            /* SIZE_MAX until one is found */
    double distance;
} search;

static void consider(search *s, const node *candidate)
{
    const slab_sphere_query *query = s->query;
    slab_sphere_vector place = {{candidate->at[0], candidate->at[1], candidate->at[2]}};
    if (slab_sphere_distance(place, query->from) > s->distance + ROUNDING ||
        !s->sphere->place_of(s->sphere->arg, candidate->cell, &place))
        return;
    double distance = slab_sphere_distance(place, query->from);
    if (distance < query->beyond || distance > s->distance) return;
    if (distance == s->distance && candidate->cell > s->cell) return;
    /* Half of the chord's length as it is seen from above. */
    double least = distance * sqrt(fmax(1 - distance * distance / 4, 0)) / 2;
    if (query->away_from && dot(minus(place, query->from), s->way) < least) return;
    s->cell = candidate->cell;
    s->distance = distance;
}

static void descend(search *s, const node *nodes, size_t count)
{
    if (count <= LEAF_SIZE) {
        for (size_t i = 0; i < count; i++) consider(s, &nodes[i]);
        return;
    }
    size_t middle = count / 2;
    const node *root = &nodes[middle], *runs[] = {nodes, root + 1};
    size_t counts[] = {middle, count - middle - 1};
    double offset = s->query->from.at[root->axis] - root->at[root->axis];
    int near = offset > 0;
    descend(s, runs[near], counts[near]);
    if (fabs(offset) > s->distance + ROUNDING) return;
    consider(s, root);
    descend(s, runs[!near], counts[!near]);
}

bool slab_sphere_nearest(const slab_sphere *self, const slab_sphere_query *query, size_t *cell,
                         double *distance)
{
    search s = {.sphere = self, .query = query, .cell = SIZE_MAX, .distance = query->within};
    if (query->away_from) {
        s.way = minus(query->from, *query->away_from);
        double up = dot(s.way, query->from);
        for (int axis = 0; axis < 3; axis++) s.way.at[axis] -= up * query->from.at[axis];
        double length = sqrt(dot(s.way, s.way));
        if (length == 0) return false;
        for (int axis = 0; axis < 3; axis++) s.way.at[axis] /= length;
    }
    descend(&s, self->nodes, self->count);
    *cell = s.cell;
    *distance = s.distance;
    return s.cell != SIZE_MAX;
}
