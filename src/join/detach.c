#include "join/detach.h"

#include "base/checked.h"

#define MAX_COPIED_BYTES (4 * SLAB_KIB)

_Static_assert(sizeof(slab_part) == 176, "a new pointer in a part or map must be copied below");

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return a == b || size == 0 || (a && b && memcmp(a, b, size) == 0);
}

static bool same_shards(const slab_layout *a, const slab_layout *b)
{
    for (int level = 0; level < a->shard_count; level++) {
        const slab_shard *first = &a->shards[level], *second = &b->shards[level];
        if (!same_bytes(first->inner, second->inner, (size_t)a->rank * sizeof(int64_t)) ||
            !same_bytes(first->index.order, second->index.order, (size_t)a->rank) ||
            !slab_hash_equal(slab_chain_hash(first->index.chain),
                             slab_chain_hash(second->index.chain)) ||
            first->index.big_endian != second->index.big_endian ||
            first->index.at_start != second->index.at_start)
            return false;
    }
    return true;
}

/* May say no of equal layouts, as when their padding differs, but never yes of unequal ones. */
static bool same_layout(const slab_layout *a, const slab_layout *b)
{
    slab_layout plain[2];
    for (int i = 0; i < 2; i++) {
        memcpy(&plain[i], i ? b : a, sizeof *a);
        plain[i].cell = NULL;
        plain[i].shards = NULL;
        plain[i].order = NULL;
        plain[i].chain.steps = NULL;
        plain[i].fill = plain[i].pad = NULL;
    }
    size_t rank = (size_t)a->rank;
    return !a->unreadable && same_bytes(&plain[0], &plain[1], sizeof *a) &&
           same_bytes(a->cell, b->cell, rank * sizeof(int64_t)) &&
           same_bytes(a->order, b->order, rank) &&
           same_bytes(a->chain.steps, b->chain.steps,
                      (size_t)a->chain.count * sizeof(slab_codec)) &&
           same_bytes(a->fill, b->fill, a->type.size) && same_bytes(a->pad, b->pad, a->type.size) &&
           same_shards(a, b);
}

typedef struct copier {
    slab_arena *arena;
    bool failed;
} copier;

static void *copied(copier *self, const void *data, size_t size)
{
    void *copy = data ? slab_arena_dup(self->arena, data, size) : NULL;
    self->failed |= data && !copy;
    return copy;
}

static const char *copied_text(copier *self, const char *text)
{
    return copied(self, text, text ? strlen(text) : 0);
}

static slab_status copy_part(slab_arena *arena, slab_join_input *input, slab_part *part,
                             slab_error *err)
{
    copier self = {arena, false};
    slab_map *map = &part->map;
    if (input->source != part->source) {
        slab_source source = {copied_text(&self, part->source->url),
                              copied(&self, part->source->version, sizeof(slab_version))};
        input->source = part->source;
        input->source_copy = copied(&self, &source, sizeof source);
    }
    part->source = input->source_copy;
    part->extent = copied(&self, part->extent, (size_t)part->layout->rank * sizeof(int64_t));
    part->unpack = copied(&self, part->unpack, sizeof *part->unpack);
    map->path = copied_text(&self, map->path);
    map->metadata_key = copied_text(&self, map->metadata_key);
    map->entries = copied(&self, map->entries, map->entry_count * sizeof *map->entries);
    map->targets = NULL;
    map->blob = copied(&self, map->blob, map->blob_size);
    map->loader_args = copied(&self, map->loader_args, map->loader_args_size);
    return self.failed ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_part_detach(slab_join_state *state, slab_join_input *input,
                             slab_recent_layouts *recent, slab_part *part, slab_error *err)
{
    const slab_map *map = &part->map;
    size_t known = SLAB_MIN(recent->count, SLAB_RECENT_LAYOUTS), at = 0;
    while (at < known && !same_layout(recent->items[at], part->layout)) at++;
    if (at < known) {
        part->layout = recent->items[at];
    } else {
        recent->items[recent->count++ % SLAB_RECENT_LAYOUTS] = part->layout;
    }
    size_t bytes = map->entry_count * sizeof *map->entries + map->blob_size + map->loader_args_size;
    input->kept |=
        at == known || map->target_count > 0 || map->index_source || bytes > MAX_COPIED_BYTES;
    return input->kept ? SLAB_OK : copy_part(&state->result->arena, input, part, err);
}
