#include "rechunk/plan/chunking.h"

#include "base/mem.h"

#include <stdlib.h>

/* The least chunk of a coordinate that appends will lengthen. */
#define GROWING_INDEX 4096

static bool grows(const slab_rechunk_options *options, const char *dim)
{
    return options->append && strcmp(options->append, dim) == 0;
}
static int64_t size_given(const slab_dim_size *sizes, size_t count, const char *dim)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(sizes[i].name, dim) == 0) return sizes[i].size;
    }
    return 0;
}

static bool has_dim(const slab_outputs *outputs, const char *dim)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const slab_output *output = &outputs->items[i];
        for (int axis = 0; !output->scalar && axis < output->rank; axis++) {
            if (strcmp(output->dims[axis], dim) == 0) return true;
        }
    }
    /* One set of chunks may serve several choices of variables. */
    for (size_t i = 0; i < outputs->manifest->var_count; i++) {
        const slab_var *var = &outputs->manifest->vars[i];
        for (int axis = 0; var->dims && axis < var->rank; axis++) {
            if (strcmp(var->dims[axis], dim) == 0) return true;
        }
    }
    return false;
}

static slab_status check_sizes(const slab_outputs *outputs, const char *what,
                               const slab_dim_size *sizes, size_t count, slab_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const char *dim = sizes[i].name;
        if (sizes[i].size < 1 && sizes[i].size != -1)
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "%s: the size of %s must be positive, or -1 for all of it", what, dim);
        if (size_given(sizes, i, dim))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "%s: %s is given twice", what, dim);
        if (has_dim(outputs, dim)) continue;
        slab_buf known = {0};
        slab_dict seen = {0};
        for (size_t k = 0; k < outputs->count && known.size < 300; k++) {
            const slab_output *output = &outputs->items[k];
            for (int axis = 0; !output->scalar && axis < output->rank; axis++) {
                const char *name = output->dims[axis];
                uint64_t unused;
                if (!slab_dict_get(&seen, name, strlen(name), &unused) &&
                    slab_dict_put(&seen, name, strlen(name), 0, NULL) == SLAB_OK)
                    slab_buf_printf(&known, "%s%s", known.size ? ", " : "", name);
            }
        }
        slab_error_set(err, SLAB_ERR_ARGUMENT, "%s: there is no dimension \"%s\"; there are: %s",
                       what, dim, known.data ? known.data : "none");
        slab_dict_release(&seen);
        slab_buf_release(&known);
        return SLAB_ERR_ARGUMENT;
    }
    return SLAB_OK;
}

/* xarray loads a dimension's coordinate whole on opening, so small chunks would only slow that. */
static bool is_index(const slab_output *output)
{
    const char *slash = strrchr(output->var->name, '/');
    return output->scalar || (output->rank == 1 &&
                              strcmp(output->dims[0], slash ? slash + 1 : output->var->name) == 0);
}

/* Divides the longest of the free axes into ever more equal pieces until a chunk is small enough.
 */
static void shrink(slab_output *output, const bool *is_free, int64_t goal)
{
    int64_t item = SLAB_MAX((int64_t)output->string_bytes, (int64_t)output->type.size);
    while (slab_volume(output->chunk, output->rank) > goal / item) {
        int longest = -1;
        for (int axis = 0; axis < output->rank; axis++) {
            if (is_free[axis] && output->chunk[axis] > (longest < 0 ? 1 : output->chunk[longest]))
                longest = axis;
        }
        if (longest < 0) return;
        int64_t *size = &output->chunk[longest], length = SLAB_MAX(output->shape[longest], *size);
        *size = slab_ceil_div(length, slab_ceil_div(length, *size - 1 - *size / 8));
    }
}

static slab_status shard(slab_output *output, const slab_rechunk_options *options,
                         const bool *is_free, slab_error *err)
{
    output->sharded = false;
    for (int axis = 0; axis < output->rank; axis++) {
        const char *dim = output->dims[axis];
        int64_t size = size_given(options->shards, options->shard_count, dim);
        int64_t length = SLAB_MAX(output->shape[axis], 1), *chunk = &output->chunk[axis];
        output->object[axis] = *chunk;
        if (size == 0 || is_index(output)) continue;
        output->sharded = true;
        if (size == -1 || (size >= length && !grows(options, dim))) {
            size = slab_ceil_div(length, *chunk) * *chunk;
        } else if (is_free[axis]) {
            int64_t pieces = slab_ceil_div(size, *chunk);
            while (size % pieces && pieces < 1 << 20) pieces++;
            *chunk = size % pieces ? 1 : size / pieces;
        } else if (size % *chunk) {
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "shards: %s=%lld is not a multiple of the chunk size, %lld", dim,
                             (long long)size, (long long)*chunk);
        }
        output->object[axis] = size;
    }
    int64_t bytes;
    if (!slab_product(output->object, output->rank, 64 + output->type.size, &bytes))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the chunks of %s are too large",
                         output->var->name);
    return SLAB_OK;
}

/* `chosen` holds the sizes that larger arrays settled on, by a dimension's name and length. */
static slab_status chunk_one(slab_output *output, const slab_rechunk_options *options, int64_t goal,
                             slab_dict *chosen, slab_error *err)
{
    bool is_free[SLAB_MAX_RANK] = {0}, index = is_index(output);
    slab_hash keys[SLAB_MAX_RANK];
    for (int axis = 0; axis < output->rank; axis++) {
        const char *dim = output->dims[axis];
        int64_t length = SLAB_MAX(output->shape[axis], 1);
        int64_t size = index ? 0 : size_given(options->chunks, options->chunk_count, dim);
        uint64_t before;
        keys[axis] = slab_hash_more(slab_hash_of(dim, strlen(dim)), &length, sizeof length);
        if (!size && !index && slab_dict_get(chosen, &keys[axis], sizeof keys[axis], &before))
            size = (int64_t)before;
        is_free[axis] = size == 0 && !(index && grows(options, dim));
        if (!size && !index) size = size_given(options->shards, options->shard_count, dim);
        if (index && grows(options, dim)) size = SLAB_MAX(length, GROWING_INDEX);
        output->chunk[axis] = size <= 0             ? length
                              : grows(options, dim) ? size
                                                    : SLAB_MIN(size, length);
    }
    shrink(output, is_free, goal);
    SLAB_TRY(shard(output, options, is_free, err));
    for (int axis = 0; !index && output->var->dims && axis < output->rank; axis++) {
        if (is_free[axis])
            SLAB_TRY(slab_dict_put(chosen, &keys[axis], sizeof keys[axis],
                                   (uint64_t)output->chunk[axis], err));
    }
    return SLAB_OK;
}

static int larger_first(const void *a, const void *b)
{
    const slab_output *x = *(slab_output *const *)a, *y = *(slab_output *const *)b;
    uint64_t x_bytes = slab_output_bytes(x, x->shape), y_bytes = slab_output_bytes(y, y->shape);
    return x_bytes != y_bytes ? (x_bytes < y_bytes ? 1 : -1) : (x > y) - (x < y);
}

slab_status slab_outputs_chunk(slab_outputs *outputs, const slab_rechunk_options *options,
                               int64_t goal, slab_error *err)
{
    SLAB_TRY(check_sizes(outputs, "chunks", options->chunks, options->chunk_count, err));
    SLAB_TRY(check_sizes(outputs, "shards", options->shards, options->shard_count, err));
    slab_output **order = (slab_output **)slab_calloc(outputs->count, sizeof *order);
    if (!order) return slab_fail_memory(err);
    for (size_t i = 0; i < outputs->count; i++) order[i] = &outputs->items[i];
    qsort((void *)order, outputs->count, sizeof *order, larger_first);
    slab_dict chosen = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < outputs->count; i++)
        if (!order[i]->fixed) rc = chunk_one(order[i], options, goal, &chosen, err);
    slab_dict_release(&chosen);
    slab_free((void *)order);
    return rc;
}
