/* What a reduction computes: a caller's request, checked and put in the engine's terms.
 *
 * A cell is one position along the axes that are kept; each has a result for every group. */
#ifndef SLAB_REDUCE_SPEC_H
#define SLAB_REDUCE_SPEC_H

#include "reduce/kernels.h"
#include "scan/read_chunk.h"

typedef enum slab_stat {
    SLAB_STAT_COUNT,
    SLAB_STAT_SUM,
    SLAB_STAT_MEAN,
    SLAB_STAT_VAR,
    SLAB_STAT_STD,
    SLAB_STAT_MIN,
    SLAB_STAT_MAX,
    SLAB_STAT_QUANTILE,
    SLAB_STAT_KINDS
} slab_stat;

typedef enum slab_quantile_method {
    SLAB_QUANTILE_LINEAR,
    SLAB_QUANTILE_MEDIAN_UNBIASED,
    SLAB_QUANTILE_LOWER,
    SLAB_QUANTILE_HIGHER,
    SLAB_QUANTILE_NEAREST,
    SLAB_QUANTILE_METHODS
} slab_quantile_method;

typedef struct slab_reduce_spec {
    slab_reduction asked;     /* with `window` at least 1, and `labels` and `group_count` set */
    slab_value_source source; /* what is loaded, if it has a `load`; else the chunk's view */
    slab_read_chunk chunk;
    slab_arena arena;

    int rank;
    int64_t shape[SLAB_MAX_RANK]; /* of the differences, with `diff` */
    int64_t cells;
    int inner; /* the last axis that is not trivial, or -1 */
    slab_dtype loaded;
    bool whole; /* `loaded` is an integer, for exact sums and extremes */

    const slab_statistic *wanted[SLAB_STAT_KINDS]; /* NULL for those not asked for */
    slab_quantile_method method;
    unsigned keep;                /* for the kernels */
    int plane_count;              /* 0 for a quantile alone */
    int planes[SLAB_PLANE_KINDS]; /* where each is among them, or -1 */

    bool grouped;
    bool negative_weights;
    int label_axis; /* the only one along which labels vary, or -1 */
    int64_t label_count;
    int64_t label_strides[SLAB_MAX_RANK];
    int64_t weight_strides[SLAB_MAX_RANK];
    int64_t *members; /* of each group in one cell, counting those of windows past the ends */
    uint64_t result_bytes;
} slab_reduce_spec;

/* `view` is NULL if `asked` has a `source`. Release the spec also after a failure. */
SLAB_CHECK slab_status slab_reduce_spec_init(slab_reduce_spec *spec, const slab_reduction *asked,
                                             const slab_scan_view *view, slab_error *err);
void slab_reduce_spec_release(slab_reduce_spec *spec);

/* SLAB_ERR_ARGUMENT, listing those there are, unless `name` is one of the `count` `names`. */
SLAB_CHECK slab_status slab_reduce_find_name(const char *what, const char *name,
                                             const char *const *names, int count, int *out,
                                             slab_error *err);
extern const char *const slab_stat_names[SLAB_STAT_KINDS];

static inline bool slab_reduce_is_reduced(const slab_reduce_spec *spec, int axis)
{
    return spec->asked.axes >> axis & 1;
}

/* The box with a length of 1 along the axes that are reduced. */
slab_box slab_reduce_cells_of(const slab_reduce_spec *spec, const slab_box *box);
/* The strides of its cells in C order, which are 0 along those axes. Returns how many there are. */
int64_t slab_reduce_cell_strides(const slab_reduce_spec *spec, const int64_t *size,
                                 int64_t *strides);
/* How many results a statistic has for each cell. */
int64_t slab_reduce_layers(const slab_reduce_spec *spec, slab_stat stat);

#endif
