/* What a rechunk writes: a subset of the source, and how Zarr stores it. */
#ifndef SLAB_RECHUNK_OUTPUT_H
#define SLAB_RECHUNK_OUTPUT_H

#include "codec/encode.h"
#include "rechunk/pack.h"
#include "scan/view.h"
#include "select/subset.h"

/* How a chunk's position becomes its key. These numbers are stored, and are bits of a set. */
typedef enum slab_output_keys {
    SLAB_OUTPUT_KEYS_V3 = 1,      /* "c/1/2", and "c" for a scalar */
    SLAB_OUTPUT_KEYS_V3_DOT = 2,  /* "c.1.2" */
    SLAB_OUTPUT_KEYS_V2 = 4,      /* "1.2", and "0" for a scalar */
    SLAB_OUTPUT_KEYS_V2_SLASH = 8 /* "1/2"; never written */
} slab_output_keys;

/* For an append: the steps of an output that its target has already, and that are kept. */
typedef struct slab_output_tail {
    const slab_manifest *manifest;
    const slab_var *var;
    int axis;
    int64_t start;    /* where the output begins in `var` */
    const bool *kept; /* for each of the output's steps */
} slab_output_tail;
/* One array of the result. */
typedef struct slab_output {
    const slab_subset_var *subset;
    /* As in `subset`, but a scalar is handled as one element along one axis, with no `axes`. */
    const slab_var *var;
    const slab_index *index;
    bool scalar;
    int rank;
    const int *axes;
    const char *const *dims;
    const int64_t *shape;

    slab_dtype type;
    bool decode;                  /* values are masked and unpacked as they are read */
    const slab_pack *pack;        /* and then go through this, unless it is NULL */
    const slab_output_tail *tail; /* or NULL */
    slab_compressor compressor;
    slab_attrs attrs;        /* without _FillValue if `masked` */
    const void *fill;        /* one element; pads the chunks at the edges */
    bool masked;             /* `fill` is the _FillValue */
    bool sparse;             /* the metadata declares `fill`, so chunks of it alone are left out */
    atomic_bool *overflowed; /* a value has been found too large for `type` */
    /* For strings of variable length: the memory for each, and for reading a chunk of the source.
     */
    uint64_t string_bytes;
    uint64_t string_reads;

    int64_t *chunk;
    int64_t *object; /* the shape of a shard, or else of a chunk */
    bool sharded;
    bool fixed;            /* those three are given, not to be chosen */
    bool index_at_end;     /* of a shard */
    slab_output_keys keys; /* set by the target: the format's own, unless an old store has those */
} slab_output;

typedef struct slab_outputs {
    const slab_manifest *manifest;
    int zarr_format;
    slab_compressor compressor;
    slab_output *items;
    size_t count;
    slab_group *groups; /* none if the result is one array at the root */
    size_t group_count;
} slab_outputs;

/* Applies the options, apart from the sizes of chunks. Their `selector` must be set, and the
 * coordinates that it names are read. */
SLAB_CHECK slab_status slab_outputs_choose(const slab_engine *engine, const slab_manifest *manifest,
                                           const slab_rechunk_options *options, slab_arena *arena,
                                           slab_outputs *out, slab_error *err);

static inline uint64_t slab_output_bytes(const slab_output *output, const int64_t *shape)
{
    return (uint64_t)slab_volume(shape, output->rank) * output->type.size;
}

/* Reads a box of the result into `out`, in C order. Warns once if values overflow. */
SLAB_CHECK slab_status slab_output_read(const slab_engine *engine, const slab_manifest *manifest,
                                        const slab_output *output, const slab_box *box, void *out,
                                        slab_error *err);

#endif
