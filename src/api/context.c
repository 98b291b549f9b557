/* Contexts: their settings, and the engine that each process builds from them. */
#include "api/handles.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "export/summary.h"
#include "format/loaders.h"

#include <stdlib.h>

#define MAX_THREADS 4096
#define LEAST_MEMORY 1000000
/* About what a thread decodes in two round trips to an object store. */
#define TRANSIT_PER_THREAD (64 * SLAB_MIB)

/* The engine of one process. A child abandons its parent's, whose locks may be held for ever. */
typedef struct runtime {
    slab_engine engine;
    unsigned generation;
    struct runtime *inherited; /* never touched again; here so that it does not look like a leak */
    slab_counters counters;
} runtime;

struct slab_context {
    atomic_int references;
    slab_context_options options; /* with the variables applied, and strings in the arena */
    slab_arena arena;
    runtime *_Atomic runtime;
};

const char *slab_library_version(void)
{
    return SLAB_VERSION;
}

slab_status slab_struct_import(void *ours, size_t size, const void *theirs, slab_error *err)
{
    if (!theirs) return SLAB_OK;
    size_t given;
    memcpy(&given, theirs, sizeof given);
    if (given < sizeof given || given > 64 * SLAB_KIB)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "struct_size is not set: use the _INIT macro");
    memcpy((char *)ours + sizeof given, (const char *)theirs + sizeof given,
           SLAB_MIN(given, size) - sizeof given);
    return SLAB_OK;
}

void slab_struct_export(void *theirs, const void *ours, size_t size)
{
    size_t room;
    memcpy(&room, theirs, sizeof room);
    if (room > sizeof room)
        memcpy((char *)theirs + sizeof room, (const char *)ours + sizeof room,
               SLAB_MIN(room, size) - sizeof room);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static slab_status size_setting(int64_t *field, const char *name, slab_error *err)
{
    if (*field != -1 || !variable(name)) return SLAB_OK;
    slab_status rc = slab_parse_size(variable(name), field, err);
    if (rc != SLAB_OK) slab_error_prefix(err, "%s", name);
    return rc;
}

static slab_status seconds_setting(double *field, const char *name, double usual, slab_error *err)
{
    char *end = NULL;
    if (*field == -1) *field = variable(name) ? strtod(variable(name), &end) : usual;
    if ((end && *end) || !(*field > 0 && *field <= 1e6))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "a timeout (%s) must be a positive number of seconds", name);
    return SLAB_OK;
}

static slab_status text_setting(slab_context *context, const char **field, const char *name,
                                slab_error *err)
{
    const char *value = *field ? *field : variable(name);
    *field = value && value[0] ? slab_arena_strdup(&context->arena, value) : NULL;
    return *field || !value || !value[0] ? SLAB_OK : slab_fail_memory(err);
}

static slab_status one_of(const char *name, const char *value, const char *first,
                          const char *second, slab_error *err)
{
    if (!value || strcmp(value, first) == 0 || strcmp(value, second) == 0) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "%s must be \"%s\" or \"%s\", not \"%s\"", name, first,
                     second, value);
}

static slab_status settle_cache_dir(slab_context *context, slab_error *err)
{
    char *path;
    if (!context->options.cache_dir) return SLAB_OK;
    SLAB_TRY(slab_url_resolve(context->options.cache_dir, NULL, NULL, &path, err));
    if (!slab_arena_adopt(&context->arena, path)) return slab_fail_memory(err);
    context->options.cache_dir = path;
    if (slab_url_is_local(path)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "cache_dir must be a local folder, not %s", path);
}

static slab_status settle(slab_context *context, slab_error *err)
{
    slab_context_options *o = &context->options;
    SLAB_TRY(size_setting(&o->memory, "HYPERSLAB_MEMORY", err));
    SLAB_TRY(size_setting(&o->threads, "HYPERSLAB_THREADS", err));
    SLAB_TRY(size_setting(&o->cache, "HYPERSLAB_CACHE", err));
    SLAB_TRY(size_setting(&o->cache_dir_size, "HYPERSLAB_CACHE_DIR_SIZE", err));
    SLAB_TRY(seconds_setting(&o->retry_timeout, "HYPERSLAB_RETRY_TIMEOUT", 30, err));
    SLAB_TRY(seconds_setting(&o->lease_timeout, "HYPERSLAB_LEASE_TIMEOUT", 10, err));
    SLAB_TRY(text_setting(context, &o->cache_dir, "HYPERSLAB_CACHE_DIR", err));
    SLAB_TRY(text_setting(context, &o->memcached, "HYPERSLAB_MEMCACHED", err));
    SLAB_TRY(text_setting(context, &o->revalidate, "HYPERSLAB_REVALIDATE", err));
    SLAB_TRY(text_setting(context, &o->missing, "HYPERSLAB_MISSING", err));
    SLAB_TRY(text_setting(context, &o->storage_options, "HYPERSLAB_STORAGE_OPTIONS", err));
    SLAB_TRY(one_of("revalidate", o->revalidate, "open", "never", err));
    SLAB_TRY(one_of("missing", o->missing, "fill", "error", err));
    if (o->memory != -1 && o->memory < LEAST_MEMORY)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "memory must be at least 1MB");
    if (o->threads != -1 && (o->threads < 1 || o->threads > MAX_THREADS))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "threads must be from 1 to %d", MAX_THREADS);
    if (o->cache < -1 || o->cache_dir_size < -1)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a cache size cannot be negative");
    if (o->memory != -1 && o->cache > o->memory)
        return slab_fail(
            err, SLAB_ERR_ARGUMENT, "cache (%s) is part of memory (%s) and cannot exceed it",
            slab_format_size((uint64_t)o->cache).text, slab_format_size((uint64_t)o->memory).text);
    return settle_cache_dir(context, err);
}

static void runtime_free(runtime *r)
{
    if (!r) return;
    slab_pool_free(r->engine.pool);
    if (r->engine.stores) slab_stores_free(r->engine.stores);
    if (r->engine.cache) slab_cache_free(r->engine.cache);
    slab_budget_free(r->engine.transit);
    slab_budget_free(r->engine.budget);
    slab_free(r);
}

static void trim(void *arg)
{
    const slab_engine *engine = arg;
    slab_budget_trim(engine->budget);
    slab_cache_trim(engine->cache);
}

/* The processes of a training job that share this machine; torchrun sets it. */
static uint64_t local_world_size(void)
{
    const char *text = variable("LOCAL_WORLD_SIZE");
    long size = text ? strtol(text, NULL, 10) : 1;
    return (uint64_t)SLAB_MAX(size, 1);
}

static slab_status runtime_init(runtime *r, const slab_context_options *o, slab_error *err)
{
    slab_engine *engine = &r->engine;
    uint64_t memory = (uint64_t)o->memory, threads = (uint64_t)o->threads;
    if (o->memory == -1)
        memory = SLAB_MAX(slab_usable_memory() / 4 / local_world_size(), LEAST_MEMORY);
    if (o->threads == -1) threads = (uint64_t)slab_usable_cores() / local_world_size();
    r->generation = slab_fork_generation();
    engine->counters = &r->counters;
    engine->loaders = &slab_format_loaders;
    engine->summarisers = &slab_summarisers_of_sources;
    engine->warner = (slab_warner){o->warn, o->warn_arg};
    engine->missing_is_error = o->missing && strcmp(o->missing, "error") == 0;
    engine->revalidate = !o->revalidate || strcmp(o->revalidate, "open") == 0;
    engine->cache_data = true;
    SLAB_TRY(slab_budget_new(memory, &engine->budget, err));
    SLAB_TRY(slab_budget_new(SLAB_MAX(threads, 1) * TRANSIT_PER_THREAD, &engine->transit, err));
    SLAB_TRY(slab_pool_new((int)threads, trim, engine, &engine->pool, err));
    slab_stores_options stores = {.storage_options = o->storage_options,
                                  .retry_timeout = o->retry_timeout,
                                  .credentials = o->credentials,
                                  .credentials_arg = o->credentials_arg,
                                  .warner = engine->warner,
                                  .counters = engine->counters,
                                  .threads = threads};
    SLAB_TRY(slab_stores_new(&stores, &engine->stores, err));
    slab_cache_options cache = {.budget = engine->budget,
                                .counters = engine->counters,
                                .warner = engine->warner,
                                .memory = o->cache == -1 ? memory / 2
                                                         : SLAB_MIN((uint64_t)o->cache, memory),
                                .dir = o->cache_dir,
                                .dir_size = o->cache_dir_size,
                                .memcached = o->memcached,
                                .lease_timeout = o->lease_timeout};
    return slab_cache_new(&cache, &engine->cache, err);
}

static runtime *current(slab_context *context)
{
    runtime *r = atomic_load(&context->runtime);
    return r && r->generation == slab_fork_generation() ? r : NULL;
}

slab_status slab_context_engine(slab_context *context, const slab_engine **out, slab_error *err)
{
    runtime *seen = atomic_load(&context->runtime);
    if (!seen || seen->generation != slab_fork_generation()) {
        /* Threads that race here each build one and the losers free theirs: a lock would itself
         * have to survive a fork. */
        runtime *fresh = slab_calloc(1, sizeof *fresh);
        if (!fresh) return slab_fail_memory(err);
        fresh->inherited = seen;
        slab_status rc = runtime_init(fresh, &context->options, err);
        if (rc == SLAB_OK && atomic_compare_exchange_strong(&context->runtime, &seen, fresh))
            seen = fresh;
        else
            runtime_free(fresh);
        SLAB_TRY(rc);
    }
    *out = &seen->engine;
    return SLAB_OK;
}

void slab_context_options_init(slab_context_options *options, size_t size)
{
    options->struct_size = size;
    slab_struct_export(options, &(slab_context_options)SLAB_CONTEXT_OPTIONS_INIT, sizeof *options);
}
slab_status slab_context_new(const slab_context_options *options, slab_context **out,
                             slab_error *err)
{
    slab_context *context = slab_calloc(1, sizeof *context);
    *out = NULL;
    if (!context) return slab_fail_memory(err);
    atomic_init(&context->references, 1);
    context->options = (slab_context_options)SLAB_CONTEXT_OPTIONS_INIT;
    const slab_engine *engine;
    slab_status rc = slab_struct_import(&context->options, sizeof *options, options, err);
    if (rc == SLAB_OK) rc = settle(context, err);
    if (rc == SLAB_OK) rc = slab_context_engine(context, &engine, err);
    if (rc == SLAB_OK)
        *out = context;
    else
        slab_context_close(context);
    return rc;
}

slab_context *slab_context_retain(slab_context *context)
{
    atomic_fetch_add(&context->references, 1);
    return context;
}

void slab_context_close(slab_context *context)
{
    if (!context || atomic_fetch_sub(&context->references, 1) != 1) return;
    runtime_free(current(context));
    slab_arena_release(&context->arena);
    slab_free(context);
}

void slab_context_stats(slab_context *context, slab_stats *stats)
{
    slab_stats now = {0};
    const slab_engine *engine;
    if (slab_context_engine(context, &engine, NULL) == SLAB_OK) {
        slab_counters *counters = engine->counters;
        now.requests = slab_counted(counters, SLAB_COUNT_REQUESTS);
        now.bytes_fetched = slab_counted(counters, SLAB_COUNT_BYTES_FETCHED);
        now.bytes_decoded = slab_counted(counters, SLAB_COUNT_BYTES_DECODED);
        now.bytes_written = slab_counted(counters, SLAB_COUNT_BYTES_WRITTEN);
        now.cache_misses = slab_counted(counters, SLAB_COUNT_CACHE_MISSES);
        now.retries = slab_counted(counters, SLAB_COUNT_RETRIES);
        for (int tier = 0; tier < (int)SLAB_COUNT(now.tier_hits); tier++) {
            now.tier_hits[tier] = slab_counted(counters, SLAB_COUNT_TIER_HITS + tier);
            now.tier_bytes[tier] = slab_counted(counters, SLAB_COUNT_TIER_BYTES + tier);
            now.cache_hits += now.tier_hits[tier];
        }
        now.peak_memory = slab_budget_peak(engine->budget);
        now.memory = slab_budget_used(engine->budget);
        now.memory_limit = slab_budget_limit(engine->budget);
        now.threads = (uint64_t)slab_pool_threads(engine->pool);
    }
    slab_struct_export(stats, &now, sizeof now);
}

slab_status slab_result_new(slab_context *context, size_t size, void **out, slab_error *err)
{
    runtime *r = current(context);
    *out = slab_budget_lend(r ? r->engine.budget : NULL, size);
    if (*out) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_MEMORY, "cannot allocate %s for the result",
                     slab_format_size(size).text);
}

void slab_result_free(slab_context *context, void *result, size_t size)
{
    runtime *r = current(context);
    if (result) slab_budget_take_back(r ? r->engine.budget : NULL, result, size);
}
