/* Reading a list of codecs, which a shard does again for its inner chunks. */
#ifndef SLAB_FORMAT_ZARR_PIPELINE_H
#define SLAB_FORMAT_ZARR_PIPELINE_H

#include "format/zarr/array.h"

/* The state of encoding one box of elements: the array's cell, or a chunk of a whole-shard step. */
typedef struct slab_pipeline {
    slab_zarr_array *array;
    slab_shard *levels; /* NULL within a whole-shard step */
    int level_count;
    int depth; /* of shards of either kind */
    const int64_t *shape;
    uint8_t order[SLAB_MAX_RANK]; /* the axes of `shape` as the transposes so far have them */
    slab_dtype type;              /* of the elements at this point */
    bool big_endian;              /* of the elements that the chain decodes to */
    bool keeps_fill;              /* an absent inner chunk decodes to the array's fill value */
    bool raw_fill;                /* such a chunk holds the fill value itself, not its encoding */
    slab_codec steps[SLAB_MAX_CODECS];
    int count;
} slab_pipeline;

void slab_pipeline_start(slab_pipeline *p, slab_zarr_array *array, const int64_t *shape,
                         slab_dtype type);
/* Takes in a version 3 list. */
SLAB_CHECK slab_status slab_pipeline_read(slab_pipeline *p, slab_json_token list, slab_error *err);
/* Copies the order and the steps to the arena. */
SLAB_CHECK slab_status slab_pipeline_finish(const slab_pipeline *p, const uint8_t **order,
                                            slab_chain *chain, slab_error *err);

SLAB_CHECK slab_status slab_pipeline_add(slab_pipeline *p, const slab_codec *step, slab_error *err);
bool slab_pipeline_has(const slab_pipeline *p, slab_codec_id id);
/* `is_last` if no codec follows the shard in its list. */
SLAB_CHECK slab_status slab_pipeline_add_shard(slab_pipeline *p, slab_json_token config,
                                               bool is_last, slab_error *err);
/* Notes the byte order in which the elements at this point are stored. */
void slab_pipeline_store(slab_pipeline *p, bool big_endian);

/* Permutes `order` by the member "order" of `config`. */
SLAB_CHECK slab_status slab_zarr_transpose(uint8_t *order, int rank, slab_json_token config,
                                           slab_error *err);
SLAB_CHECK slab_status slab_zarr_endian(slab_json_token config, bool *big_endian, slab_error *err);

static inline bool slab_zarr_is(const slab_zarr_named *codec, const char *name)
{
    return strcmp(codec->name.text, name) == 0;
}

#endif
