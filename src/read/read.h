/* Reading selections of a manifest's variables. */
#ifndef SLAB_READ_READ_H
#define SLAB_READ_READ_H

#include "base/pool.h"
#include "cache/cache.h"
#include "codec/decode.h"
#include "manifest/manifest.h"

/* What a context is in one process. A caller may copy it and change the copy, say to read within a
 * carved budget or without caching. */
typedef struct slab_engine {
    slab_pool *pool;
    slab_budget *budget;
    /* Counts the bytes on their way from servers. More than the cores can soon decode would only
     * take memory and arrive all at once. May be NULL. */
    slab_budget *transit;
    slab_stores *stores;
    slab_cache *cache;
    slab_counters *counters;
    const slab_loaders *loaders;
    const struct slab_summarisers *summarisers; /* see read/confirm.h */
    slab_warner warner;
    bool missing_is_error;
    bool revalidate;
    bool cache_data;   /* use the tiers for decoded data; tables are cached regardless */
    bool warm_results; /* results are used at once, so even large ones stay in the CPU's cache */
} slab_engine;

/* A request on a variable. Its `array` and `struct_size` are ignored. */
typedef struct slab_var_request {
    const slab_manifest *manifest;
    const slab_var *var;
    slab_request request;
    const struct slab_value_map *map; /* see read/convert.h; or NULL */
} slab_var_request;

/* slab_read. May be called from a task, which must hold no memory of `engine->budget`. */
SLAB_CHECK slab_status slab_engine_read(const slab_engine *engine, const slab_var_request *requests,
                                        size_t count, slab_error *err);
/* Reads a whole variable, such as a coordinate, into memory to be freed with slab_free, after
 * slab_strings_free if it has variable-length elements. `type` may have kind NONE. */
SLAB_CHECK slab_status slab_engine_read_all(const slab_engine *engine,
                                            const slab_manifest *manifest, const slab_var *var,
                                            bool decode, slab_dtype type, void **out,
                                            slab_error *err);
/* slab_explain. */
SLAB_CHECK slab_status slab_engine_explain(const slab_engine *engine,
                                           const slab_var_request *request, slab_cost *cost,
                                           slab_error *err);

/* The budget that one task reading `var` needs: `least` to work at all, `best` at full speed. Both
 * come from the layouts alone, with no I/O. */
typedef struct slab_memory_estimate {
    uint64_t least;
    uint64_t best;
} slab_memory_estimate;

slab_memory_estimate slab_read_memory_estimate(const slab_var *var);

/* A read in the background. */
typedef struct slab_read_op slab_read_op;

/* Checks and copies the requests. With `prefetch`, only fills the cache. */
SLAB_CHECK slab_status slab_read_op_new(const slab_engine *engine, const slab_var_request *requests,
                                        size_t count, bool prefetch, slab_read_op **out,
                                        slab_error *err);
/* The single task of a job that does the read. */
SLAB_CHECK slab_status slab_read_op_run(slab_read_op *op, slab_error *err);
/* Call when that job has ended. True asks for another: an object changed under the first, or
 * chunks that it found absent must be confirmed. */
bool slab_read_op_again(slab_read_op *op, slab_status outcome);
void slab_read_op_free(slab_read_op *op);

#endif
