#include "rechunk/target/old_store.h"

#include "base/json_read.h"
#include "base/mem.h"
#include "rechunk/target/files.h"

#include <unistd.h>

#define PREFIXED (SLAB_OUTPUT_KEYS_V3 | SLAB_OUTPUT_KEYS_V3_DOT)
#define BARE (SLAB_OUTPUT_KEYS_V2 | SLAB_OUTPUT_KEYS_V2_SLASH)

typedef struct read_ctx {
    const slab_writer *writer;
    const slab_listing *keys;
    struct document {
        size_t key;
        slab_target_node says;
    } *documents;
    size_t count;
    size_t capacity;
} read_ctx;

static unsigned keys_of_v3(slab_json_token array)
{
    slab_json_token encoding = slab_json_token_get(array, "chunk_key_encoding");
    slab_json_token separator =
        slab_json_token_get(slab_json_token_get(encoding, "configuration"), "separator");
    if (slab_json_token_is(encoding, "v2") ||
        slab_json_token_is(slab_json_token_get(encoding, "name"), "v2"))
        return BARE;
    return slab_json_token_is(separator, ".") ? SLAB_OUTPUT_KEYS_V3_DOT : SLAB_OUTPUT_KEYS_V3;
}

/* The formats' parser is not used, since a store that it refuses can be replaced all the same. */
static slab_target_node parse_document(const slab_buf *text, bool v3)
{
    slab_json_token root = {0};
    if (!text->size || slab_json_token_parse(text->data, text->size, &root, NULL) != SLAB_OK)
        root = (slab_json_token){0};
    if (v3 && slab_json_token_is(slab_json_token_get(root, "node_type"), "group"))
        return (slab_target_node){.is_group = true};
    slab_json_token shape = slab_json_token_get(root, "shape");
    if (slab_json_token_type(shape) != '[' || slab_json_token_count(shape) > SLAB_MAX_RANK)
        return (slab_target_node){
            .is_group = v3, .keys = v3 ? SLAB_OUTPUT_KEYS_V3 : BARE, .rank = SLAB_TARGET_ANY_RANK};
    return (slab_target_node){.keys = v3 ? keys_of_v3(root) : BARE,
                              .rank = (int)slab_json_token_count(shape)};
}

static slab_status read_document(void *arg, size_t index, slab_error *err)
{
    const read_ctx *ctx = arg;
    struct document *document = &ctx->documents[index];
    const char *key = ctx->keys->items[document->key].name, *extension = strrchr(key, '.');
    bool v3 = strcmp(extension, ".json") == 0;
    document->says.is_group =
        strcmp(extension, ".zgroup") == 0 || strcmp(extension, ".zmetadata") == 0;
    if (!v3 && strcmp(extension, ".zarray") != 0) return SLAB_OK;
    slab_buf text = {0};
    char *url = slab_sprintf("%s/%s", ctx->writer->target, key);
    slab_status rc = url ? slab_store_get(&ctx->writer->io, url, SLAB_GIB, &text, NULL, err)
                         : slab_fail_memory(err);
    if (rc == SLAB_OK) document->says = parse_document(&text, v3);
    slab_buf_release(&text);
    slab_free(url);
    return rc;
}

/* Every folder with a document, whether or not the root leads to it. */
static slab_status read_documents(read_ctx *ctx, slab_target_nodes *out, slab_error *err)
{
    for (size_t i = 0; i < ctx->keys->count; i++) {
        if (!slab_is_document(ctx->keys->items[i].name)) continue;
        SLAB_TRY(slab_grow(&ctx->documents, &ctx->capacity, ctx->count + 1, sizeof *ctx->documents,
                           err));
        ctx->documents[ctx->count++] = (struct document){.key = i};
    }
    SLAB_TRY(slab_parallel(ctx->writer->engine.pool, ctx->count, read_document, ctx, err));
    for (size_t i = 0; i < ctx->count; i++) {
        const char *key = ctx->keys->items[ctx->documents[i].key].name;
        const slab_target_node *says = &ctx->documents[i].says;
        slab_target_node *node;
        SLAB_TRY(slab_target_nodes_add(out, key, slab_target_folder_length(key, strlen(key)), &node,
                                       err));
        if (says->keys)
            node->rank = node->keys && node->rank != says->rank ? SLAB_TARGET_ANY_RANK : says->rank;
        node->keys |= says->keys;
        node->is_group |= says->is_group;
    }
    return SLAB_OK;
}

static bool is_in_groups(const slab_target_nodes *nodes, const char *path)
{
    for (size_t size = strlen(path); size;) {
        size = slab_target_folder_length(path, size);
        const slab_target_node *parent = slab_target_nodes_find(nodes, path, size);
        if (!parent || !parent->is_group) return false;
    }
    return true;
}

/* A listing shows a link to a folder as a file. */
static slab_status add_if_link(const slab_writer *writer, const char *key, slab_target_nodes *out,
                               slab_error *err)
{
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup"};
    for (size_t i = 0; i < SLAB_COUNT(names); i++) {
        char *path = slab_sprintf("%s/%s/%s", writer->target, key, names[i]);
        if (!path) return slab_fail_memory(err);
        bool found = access(path, F_OK) == 0;
        slab_free(path);
        if (!found) continue;
        slab_target_node *node;
        SLAB_TRY(slab_target_nodes_add(out, key, strlen(key), &node, err));
        node->is_link = true;
    }
    return SLAB_OK;
}

slab_status slab_old_store_nodes(const slab_writer *writer, const slab_listing *keys,
                                 slab_target_nodes *out, slab_error *err)
{
    read_ctx ctx = {.writer = writer, .keys = keys};
    slab_target_nodes all = {0};
    slab_status rc = read_documents(&ctx, &all, err);
    for (size_t i = 0; rc == SLAB_OK && i < all.count; i++) {
        slab_target_node found = all.items[i], *node;
        if (!is_in_groups(&all, found.path)) continue;
        rc = slab_target_nodes_add(out, found.path, strlen(found.path), &node, err);
        if (rc == SLAB_OK)
            *node = (slab_target_node){node->path, found.is_group, .keys = found.keys,
                                       .rank = found.rank};
    }
    for (size_t i = 0; rc == SLAB_OK && slab_url_is_local(writer->target) && i < keys->count; i++) {
        const char *key = keys->items[i].name;
        if (!slab_is_document(key) && is_in_groups(&all, key))
            rc = add_if_link(writer, key, out, err);
    }
    slab_target_nodes_release(&all);
    slab_free(ctx.documents);
    return rc;
}

slab_status slab_old_store_read(const slab_writer *writer, slab_target_nodes *out, slab_error *err)
{
    slab_listing keys = {0};
    slab_status rc = slab_target_list(writer, &keys, err);
    if (rc == SLAB_OK) rc = slab_old_store_nodes(writer, &keys, out, err);
    slab_listing_release(&keys);
    return rc;
}

/* `taken` with the keys that could name the same file, or its folder. An array with no chunk stored
 * has keys too. */
static unsigned unusable_keys(const slab_output *output, const slab_target_nodes *old,
                              unsigned taken)
{
    const char *name = output->var->name;
    const slab_target_node *node = slab_target_nodes_find(old, name, strlen(name));
    if (node) taken |= node->keys;
    if (taken & BARE) taken |= BARE;
    return output->scalar && taken & PREFIXED ? taken | PREFIXED : taken;
}

static bool is_in_the_way(const char *key, const slab_target_nodes *old,
                          const slab_target_nodes *result)
{
    if (slab_target_nodes_find(result, key, strlen(key))) return true;
    if (slab_target_nodes_have(old, key) || slab_target_nodes_have_stray(result, key)) return false;
    if (slab_target_nodes_have_document(result, key)) return true;
    slab_target_chunk_name name;
    const slab_target_node *array = slab_target_nodes_array_of(result, key, &name);
    /* Where keys are paths, a name of another rank is where one of their folders belongs. */
    return array && (name.keys & array->keys & SLAB_OUTPUT_KEYS_V3 ||
                     slab_target_chunk_name_fits(&name, array));
}

static slab_status choose_keys(slab_writer *writer, const slab_listing *keys,
                               const slab_target_nodes *old, slab_target_nodes *result,
                               slab_error *err)
{
    unsigned *taken = slab_arena_alloc(&result->arena, result->count, sizeof *taken);
    if (!taken) return slab_fail_memory(err);
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->items[i].name;
        if (is_in_the_way(key, old, result))
            return slab_fail(err, SLAB_ERR_EXISTS,
                             "%s/%s is in the way of the new store, and is never removed; move it",
                             writer->target, key);
        slab_target_chunk_name name;
        const slab_target_node *array = slab_target_nodes_array_of(result, key, &name);
        if (array)
            taken[array - result->items] |= name.rank ? name.keys : name.keys & SLAB_OUTPUT_KEYS_V3;
    }
    const slab_output_keys choices[] = {slab_writer_final_keys(writer), SLAB_OUTPUT_KEYS_V3_DOT,
                                        SLAB_OUTPUT_KEYS_V2, SLAB_OUTPUT_KEYS_V3};
    for (size_t i = 0; i < writer->outputs.count; i++) {
        slab_output *output = &writer->outputs.items[i];
        unsigned unusable = unusable_keys(output, old, taken[i]);
        size_t choice = 0;
        while (choice < SLAB_COUNT(choices) && choices[choice] & unusable) choice++;
        if (choice == SLAB_COUNT(choices))
            return slab_fail(
                err, SLAB_ERR_EXISTS,
                "%s/%s holds chunks of several stores, which leaves no room for new ones",
                writer->target, output->var->name);
        output->keys = choices[choice];
    }
    return SLAB_OK;
}

slab_status slab_old_store_avoid(slab_writer *writer, slab_error *err)
{
    slab_listing keys = {0};
    slab_target_nodes old = {0}, result = {0};
    slab_status rc = slab_target_list(writer, &keys, err);
    if (rc == SLAB_OK) rc = slab_old_store_nodes(writer, &keys, &old, err);
    if (rc == SLAB_OK)
        rc = slab_target_nodes_of(&writer->outputs, slab_writer_final_keys(writer), &result, err);
    if (rc == SLAB_OK) rc = choose_keys(writer, &keys, &old, &result, err);
    slab_target_nodes_release(&result);
    slab_target_nodes_release(&old);
    slab_listing_release(&keys);
    return rc;
}

bool slab_old_store_avoided(const slab_writer *writer, const slab_target_nodes *old)
{
    for (size_t i = 0; i < writer->outputs.count; i++) {
        const slab_output *output = &writer->outputs.items[i];
        if (output->keys & unusable_keys(output, old, 0)) return false;
    }
    return true;
}
