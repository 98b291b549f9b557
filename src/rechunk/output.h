/* What a rechunk writes: which values of the source become which Zarr arrays. */
#ifndef SLAB_RECHUNK_OUTPUT_H
#define SLAB_RECHUNK_OUTPUT_H

#include "base/box.h"
#include "base/hash.h"
#include "codec/encode.h"
#include "read/read.h"

/* What a variable-length element is taken to need, with its text. */
#define SLAB_STRING_BYTES 128

/* How a chunk's position becomes its key. These numbers are stored, and are bits of a set. */
typedef enum slab_output_keys {
    SLAB_OUTPUT_KEYS_V3 = 1,      /* "c/1/2", and "c" for a scalar */
    SLAB_OUTPUT_KEYS_V3_DOT = 2,  /* "c.1.2" */
    SLAB_OUTPUT_KEYS_V2 = 4,      /* "1.2", and "0" for a scalar */
    SLAB_OUTPUT_KEYS_V2_SLASH = 8 /* "1/2"; never written */
} slab_output_keys;

/* One array of the result. A scalar is handled as one element along one axis. */
typedef struct slab_output {
    const slab_var *var; /* the manifest's, or one that the selection made */
    size_t number;       /* of that variable in the manifest; past the last for the points' names */
    slab_hash changes;   /* of what the selection does beyond taking positions; zero for nothing */
    const slab_index *index; /* the selection, for each axis of `var` */
    bool scalar;
    int rank;
    const int *axes; /* of `var`, for each axis here; unset for a scalar */
    const char *const *dims;
    const int64_t *shape;
    bool coordinate; /* named by a dimension, or by another variable's attributes */

    slab_dtype type;
    bool decode;      /* values are masked and unpacked as they are read */
    slab_attrs attrs; /* without _FillValue if `masked` */
    const void *fill; /* one element; pads the chunks at the edges */
    bool masked;      /* `fill` is the _FillValue */
    bool sparse;      /* the metadata declares `fill`, so chunks of it alone are left out */

    int64_t *chunk;
    int64_t *object; /* the shape of a shard, or else of a chunk */
    bool sharded;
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

/* Sets the type, fill value and attributes, such that xarray decodes the same values from Zarr as
 * from the source. `dtype` may have kind NONE. */
SLAB_CHECK slab_status slab_output_encode(slab_output *output, slab_dtype dtype, int zarr_format,
                                          slab_arena *arena, slab_error *err);

/* Sets the shapes of chunks and shards. Dimensions that are left out bring a chunk to at most
 * `goal` bytes, and have one size in all arrays. */
SLAB_CHECK slab_status slab_outputs_chunk(slab_outputs *outputs,
                                          const slab_rechunk_options *options, int64_t goal,
                                          slab_error *err);

static inline uint64_t slab_output_bytes(const slab_output *output, const int64_t *shape)
{
    return (uint64_t)slab_volume(shape, output->rank) * output->type.size;
}

/* Reads a box of the result into `out`, in C order. */
SLAB_CHECK slab_status slab_output_read(const slab_engine *engine, const slab_manifest *manifest,
                                        const slab_output *output, const slab_box *box, void *out,
                                        slab_error *err);

#endif
