#include "rechunk/target/nodes.h"

#include "base/checked.h"
#include "base/mem.h"
#include "rechunk/metadata.h"

#define PREFIXED (SLAB_OUTPUT_KEYS_V3 | SLAB_OUTPUT_KEYS_V3_DOT)
#define BARE (SLAB_OUTPUT_KEYS_V2 | SLAB_OUTPUT_KEYS_V2_SLASH)
#define MAX_DIGITS 18

/* These are stored. */
enum { IS_GROUP = 1, IS_LINK = 2, HAS_GRID = 4 };

slab_target_node *slab_target_nodes_find(const slab_target_nodes *nodes, const char *path,
                                         size_t size)
{
    uint64_t index;
    return slab_dict_get(&nodes->by_path, path, size, &index) ? &nodes->items[index] : NULL;
}

slab_status slab_target_nodes_add(slab_target_nodes *nodes, const char *path, size_t size,
                                  slab_target_node **out, slab_error *err)
{
    *out = slab_target_nodes_find(nodes, path, size);
    if (*out) return SLAB_OK;
    const char *copy = slab_arena_dup(&nodes->arena, path, size);
    if (!copy) return slab_fail_memory(err);
    SLAB_TRY(
        slab_grow(&nodes->items, &nodes->capacity, nodes->count + 1, sizeof *nodes->items, err));
    SLAB_TRY(slab_dict_put(&nodes->by_path, path, size, nodes->count, err));
    *out = &nodes->items[nodes->count++];
    **out = (slab_target_node){.path = copy};
    return SLAB_OK;
}

slab_status slab_target_nodes_of(const slab_outputs *outputs, unsigned keys, slab_target_nodes *out,
                                 slab_error *err)
{
    slab_target_node *node;
    for (size_t i = 0; i < outputs->count; i++) {
        const slab_output *output = &outputs->items[i];
        SLAB_TRY(
            slab_target_nodes_add(out, output->var->name, strlen(output->var->name), &node, err));
        int64_t *grid = slab_arena_alloc(&out->arena, (size_t)output->rank, sizeof *grid);
        if (!grid) return slab_fail_memory(err);
        for (int axis = 0; axis < output->rank; axis++)
            grid[axis] = slab_ceil_div(output->shape[axis], output->object[axis]);
        node->keys = keys ? keys : output->keys;
        node->rank = output->scalar ? 0 : output->rank;
        node->chunk = output->object;
        node->grid = grid;
    }
    for (size_t i = 0; i < outputs->group_count; i++) {
        const char *name = outputs->groups[i].name;
        SLAB_TRY(slab_target_nodes_add(out, name, strlen(name), &node, err));
        node->is_group = true;
    }
    return SLAB_OK;
}

void slab_target_nodes_release(slab_target_nodes *nodes)
{
    slab_free(nodes->items);
    slab_dict_release(&nodes->by_path);
    slab_arena_release(&nodes->arena);
    *nodes = (slab_target_nodes){0};
}

void slab_target_nodes_encode(const slab_target_nodes *nodes, slab_buf *out)
{
    slab_buf_le(out, nodes->count, 8);
    for (size_t i = 0; i < nodes->count; i++) {
        const slab_target_node *node = &nodes->items[i];
        slab_buf_le(out, strlen(node->path), 4);
        slab_buf_text(out, node->path);
        slab_buf_le(out,
                    (node->is_group ? IS_GROUP : 0) | (node->is_link ? IS_LINK : 0) |
                        (node->grid ? HAS_GRID : 0),
                    1);
        slab_buf_le(out, node->keys, 1);
        slab_buf_le(out, (uint8_t)(node->rank - SLAB_TARGET_ANY_RANK), 1);
        if (!node->grid) continue;
        slab_buf_add(out, node->chunk, (size_t)node->rank * 8);
        slab_buf_add(out, node->grid, (size_t)node->rank * 8);
        slab_buf_le(out, node->run_count, 4);
        if (node->run_count) slab_buf_add(out, node->runs, node->run_count * 16);
    }
}

/* An aligned copy of the next `count` 64-bit numbers. NULL if they are not there, or memory is not.
 */
static const void *take_numbers(slab_cursor *from, uint64_t count, slab_arena *arena)
{
    const uint8_t *data = slab_cursor_take(from, count * 8);
    return data ? slab_arena_dup(arena, data, count * 8) : NULL;
}

static slab_status decode_node(slab_cursor *from, slab_target_nodes *out, slab_error *err)
{
    size_t size = slab_cursor_le(from, 4);
    const char *path = (const char *)slab_cursor_take(from, size);
    if (!path) return SLAB_OK;
    slab_target_node *node;
    SLAB_TRY(slab_target_nodes_add(out, path, size, &node, err));
    uint64_t flags = slab_cursor_le(from, 1);
    *node = (slab_target_node){
        .path = node->path, .is_group = flags & IS_GROUP, .is_link = flags & IS_LINK};
    node->keys = (unsigned)slab_cursor_le(from, 1);
    node->rank = (int)slab_cursor_le(from, 1) + SLAB_TARGET_ANY_RANK;
    from->failed |= node->rank > SLAB_MAX_RANK || (flags & HAS_GRID && node->rank < 0);
    if (from->failed || !(flags & HAS_GRID)) return SLAB_OK;
    node->chunk = take_numbers(from, (uint64_t)node->rank, &out->arena);
    node->grid = take_numbers(from, (uint64_t)node->rank, &out->arena);
    node->run_count = slab_cursor_le(from, 4);
    node->runs = take_numbers(from, 2 * node->run_count, &out->arena);
    return from->failed || (node->chunk && node->grid && node->runs) ? SLAB_OK
                                                                     : slab_fail_memory(err);
}

slab_status slab_target_nodes_decode(slab_cursor *from, slab_target_nodes *out, slab_error *err)
{
    for (uint64_t left = slab_cursor_le(from, 8); left && !from->failed; left--)
        SLAB_TRY(decode_node(from, out, err));
    return from->failed ? slab_fail(err, SLAB_ERR_FORMAT, "the journal is damaged") : SLAB_OK;
}

void slab_target_chunk_name_parse(const char *name, slab_target_chunk_name *out)
{
    bool prefixed = *name == 'c';
    unsigned keys = prefixed ? PREFIXED : BARE;
    out->keys = 0;
    out->rank = 0;
    for (name += prefixed; *name || (!prefixed && !out->rank);) {
        if (prefixed || out->rank) {
            keys &= *name == '/'   ? SLAB_OUTPUT_KEYS_V3 | SLAB_OUTPUT_KEYS_V2_SLASH
                    : *name == '.' ? SLAB_OUTPUT_KEYS_V3_DOT | SLAB_OUTPUT_KEYS_V2
                                   : 0;
            name++;
        }
        size_t digits = strspn(name, "0123456789");
        if (!digits || digits > MAX_DIGITS || (digits > 1 && *name == '0') ||
            out->rank == SLAB_MAX_RANK)
            return;
        int64_t number = 0;
        while (digits--) number = number * 10 + (*name++ - '0');
        out->position[out->rank++] = number;
    }
    out->keys = keys;
}

bool slab_target_chunk_name_fits(const slab_target_chunk_name *name, const slab_target_node *array)
{
    if (!(name->keys & array->keys)) return false;
    if (array->rank == 0 && name->keys & BARE) return name->rank == 1 && name->position[0] == 0;
    return array->rank == name->rank || array->rank == SLAB_TARGET_ANY_RANK;
}

size_t slab_target_folder_length(const char *key, size_t size)
{
    const char *slash = memrchr(key, '/', size);
    return slash ? (size_t)(slash - key) : 0;
}

const slab_target_node *slab_target_nodes_array_of(const slab_target_nodes *nodes, const char *key,
                                                   slab_target_chunk_name *name)
{
    for (size_t size = strlen(key); size;) {
        size = slab_target_folder_length(key, size);
        const slab_target_node *node = slab_target_nodes_find(nodes, key, size);
        if (!node || !node->keys) continue;
        slab_target_chunk_name_parse(size ? key + size + 1 : key, name);
        return node;
    }
    return NULL;
}

bool slab_target_nodes_have_chunk(const slab_target_nodes *nodes, const char *key)
{
    slab_target_chunk_name name;
    const slab_target_node *array = slab_target_nodes_array_of(nodes, key, &name);
    return array && slab_target_chunk_name_fits(&name, array);
}

bool slab_target_nodes_have_document(const slab_target_nodes *nodes, const char *key)
{
    return slab_is_document(key) &&
           slab_target_nodes_find(nodes, key, slab_target_folder_length(key, strlen(key)));
}

bool slab_target_nodes_have(const slab_target_nodes *nodes, const char *key)
{
    const slab_target_node *node = slab_target_nodes_find(nodes, key, strlen(key));
    return (node && node->is_link) || slab_target_nodes_have_document(nodes, key) ||
           slab_target_nodes_have_chunk(nodes, key);
}

bool slab_target_nodes_have_stray(const slab_target_nodes *nodes, const char *key)
{
    slab_target_chunk_name name;
    const slab_target_node *array = slab_target_nodes_array_of(nodes, key, &name);
    return array && name.rank == array->rank &&
           (name.keys & PREFIXED || (name.keys == SLAB_OUTPUT_KEYS_V2));
}
