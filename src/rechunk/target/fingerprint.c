#include "rechunk/target/fingerprint.h"

slab_hash slab_rechunk_request_hash(const slab_outputs *outputs,
                                    const slab_rechunk_options *options, const char *digest)
{
    int64_t format[] = {outputs->zarr_format, outputs->compressor.id, outputs->compressor.level};
    slab_hash hash = slab_hash_more(slab_hash_of(digest, strlen(digest)), format, sizeof format);
    for (size_t i = 0; i < outputs->count; i++) {
        const slab_output *output = &outputs->items[i];
        int64_t facts[] = {(int64_t)output->subset->number,
                           output->type.kind,
                           output->type.size,
                           output->decode,
                           output->scalar,
                           output->rank};
        hash = slab_hash_more(hash, facts, sizeof facts);
        if (!slab_hash_equal(output->subset->changes, (slab_hash){0}))
            hash = slab_hash_more(hash, &output->subset->changes, sizeof output->subset->changes);
        if (output->pack)
            hash = slab_hash_more(hash, &output->pack->rule, sizeof output->pack->rule);
        if (memcmp(&output->compressor, &outputs->compressor, sizeof output->compressor) != 0)
            hash = slab_hash_more(hash, &output->compressor, sizeof output->compressor);
        const slab_output_tail *tail = output->tail;
        if (tail) {
            hash = slab_hash_more(hash, &tail->start, sizeof tail->start);
            hash = slab_hash_more(hash, tail->kept, (size_t)output->shape[tail->axis]);
        }
        if (!output->scalar)
            hash = slab_hash_more(hash, output->axes, (size_t)output->rank * sizeof *output->axes);
        for (int axis = 0; axis < output->var->rank; axis++) {
            const slab_index *index = &output->index[axis];
            int64_t range[] = {index->count, index->start, index->step};
            hash = slab_hash_more(hash, range, index->list ? sizeof *range : sizeof range);
            if (index->list) hash = slab_hash_more(hash, index->list, (size_t)index->count * 8);
        }
    }
    if (options->append) hash = slab_hash_more(hash, options->append, strlen(options->append));
    /* Summed, because their order does not matter. */
    uint64_t sizes = 0;
    for (size_t i = 0; i < options->chunk_count + options->shard_count; i++) {
        bool shard = i >= options->chunk_count;
        const slab_dim_size *dim =
            shard ? &options->shards[i - options->chunk_count] : &options->chunks[i];
        int64_t facts[] = {shard, dim->size};
        sizes +=
            slab_hash_more(slab_hash_of(facts, sizeof facts), dim->name, strlen(dim->name)).low;
    }
    return slab_hash_more(hash, &sizes, sizeof sizes);
}
