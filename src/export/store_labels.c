#include "export/store_labels.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "export/summary.h"

/* An array of coordinates to compare with its store, or a group to summarise by one of its arrays.
 */
typedef struct task {
    const slab_part *part;
    bool is_group;
    uint64_t labels;
} task;

typedef struct recorder {
    const slab_engine *engine;
    slab_io io;
    task *tasks;
    size_t count;
    size_t capacity;
    slab_dict groups; /* to their places in `tasks` */
    bool slow;
} recorder;

static bool needs_hash(const slab_part *part)
{
    const slab_map *map = &part->map;
    return !part->layout->unreadable && map->kind == SLAB_MAP_KEYS && map->metadata_hash &&
           !map->labels_hash;
}

static slab_hash group_key(const slab_part *part)
{
    const char *url = part->source->url, *path = part->map.path, *slash = strrchr(path, '/');
    slab_hash key = slab_hash_more(slab_hash_of(url, strlen(url)), &part->map.times_hash, 8);
    return slab_hash_more(key, path, slash ? (size_t)(slash - path) : 0);
}

static slab_status add_task(recorder *self, const slab_part *part, bool is_group, slab_error *err)
{
    slab_hash key = group_key(part);
    if (is_group && slab_dict_get(&self->groups, &key, sizeof key, NULL)) return SLAB_OK;
    SLAB_TRY(slab_grow(&self->tasks, &self->capacity, self->count + 1, sizeof *self->tasks, err));
    if (is_group) SLAB_TRY(slab_dict_put(&self->groups, &key, sizeof key, self->count, err));
    self->tasks[self->count++] = (task){part, is_group, 0};
    self->slow |= slab_url_is_slow(part->source->url);
    return SLAB_OK;
}

static slab_status run_task(void *arg, size_t index, slab_error *err)
{
    recorder *self = arg;
    task *t = &self->tasks[index];
    if (!t->is_group) {
        slab_status rc =
            self->engine->loaders->unchanged(&self->io, self->engine->pool, t->part, err);
        return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
    }
    uint64_t times;
    SLAB_TRY(slab_summary_of_labels(self->engine, &self->io, t->part, &t->labels, &times, err));
    if (!t->part->map.times_hash || times == t->part->map.times_hash) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_CHANGED, "the times of %s have changed since it was opened",
                     t->part->source->url);
}

static slab_status set_hashes(const recorder *self, slab_arena *arena, slab_var *var,
                              slab_error *err)
{
    slab_part *parts = NULL;
    for (size_t i = 0; i < var->part_count; i++) {
        if (!needs_hash(&var->parts[i])) continue;
        if (!parts) parts = slab_arena_dup(arena, var->parts, var->part_count * sizeof *parts);
        if (!parts) return slab_fail_memory(err);
        slab_hash key = group_key(&parts[i]);
        uint64_t place;
        if (slab_dict_get(&self->groups, &key, sizeof key, &place))
            parts[i].map.labels_hash = self->tasks[place].labels;
    }
    if (parts) var->parts = parts;
    return SLAB_OK;
}

static slab_status record(recorder *self, const slab_manifest *original, slab_manifest *copy,
                          slab_error *err)
{
    for (size_t i = 0; i < original->var_count; i++) {
        const slab_var *var = &original->vars[i];
        bool inlined = copy->vars[i].parts != var->parts;
        for (size_t k = 0; !var->window && k < var->part_count; k++)
            if (needs_hash(&var->parts[k])) SLAB_TRY(add_task(self, &var->parts[k], !inlined, err));
    }
    SLAB_TRY(slab_parallel_bounded(self->engine->pool, self->count, slab_parallel_width(self->slow),
                                   run_task, self, err));
    for (size_t i = 0; self->count && i < copy->var_count; i++)
        SLAB_TRY(set_hashes(self, &copy->arena, &copy->vars[i], err));
    return SLAB_OK;
}

slab_status slab_store_labels_record(const slab_engine *engine, const slab_manifest *original,
                                     slab_manifest *copy, slab_error *err)
{
    recorder self = {.engine = engine, .io = {engine->stores, &original->queries}};
    slab_status rc = record(&self, original, copy, err);
    slab_free(self.tasks);
    slab_dict_release(&self.groups);
    return rc;
}
