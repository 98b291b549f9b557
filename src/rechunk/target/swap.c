#include "rechunk/target/swap.h"

#include "base/json_read.h"
#include "base/mem.h"
#include "format/zarr/zarr.h"
#include "rechunk/target/contents.h"
#include "rechunk/target/files.h"
#include "rechunk/target/move.h"
#include "rechunk/target/old_store.h"
#include "rechunk/target/state.h"
#include "rechunk/target/swap_record.h"
#include "store/file_io.h"

#define GUARD_KEY SLAB_WORK_NAME "/zarr.json"
#define GUARD_TEXT                                                                                 \
    "{\"zarr_format\": 3, \"node_type\": \"unfinished overwrite; run its rechunk again\"}"

static slab_status count_chunks(const slab_writer *writer, const char *folder,
                                const slab_target_nodes *nodes, uint64_t *count, slab_error *err)
{
    slab_listing keys = {0};
    slab_status rc = slab_store_list(&writer->io, folder, true, &keys, err);
    *count = 0;
    for (size_t i = 0; i < keys.count; i++)
        *count += slab_target_nodes_have_chunk(nodes, keys.items[i].name);
    slab_listing_release(&keys);
    return rc;
}

/* A group's root ends with its consolidated metadata. */
static slab_status mark_root(slab_documents *documents, slab_error *err)
{
    slab_buf *text = &documents->items[documents->count - 1].text;
    slab_buf_truncate(text, text->size - strlen("}}"));
    slab_buf_text(text, ", \"" SLAB_ZARR_SWAP_MEMBER "\": true}}");
    return slab_buf_status(text, err);
}

static slab_status make_record(slab_writer *writer, slab_swap_record *record, slab_error *err)
{
    SLAB_TRY(slab_old_store_read(writer, &record->old, err));
    if (!slab_old_store_avoided(writer, &record->old))
        return slab_fail(err, SLAB_ERR_CHANGED, "%s was rewritten by another program meanwhile",
                         writer->target);
    slab_outputs outputs = writer->outputs;
    outputs.zarr_format = 3;
    SLAB_TRY(slab_target_nodes_of(&outputs, 0, &record->temporary.nodes, err));
    SLAB_TRY(slab_documents_make(&outputs, &record->temporary.documents, err));
    if (outputs.group_count) SLAB_TRY(mark_root(&record->temporary.documents, err));
    SLAB_TRY(
        count_chunks(writer, writer->chunks, &record->temporary.nodes, &record->chunk_count, err));

    outputs = writer->outputs;
    outputs.items =
        slab_arena_alloc(&record->final.nodes.arena, outputs.count, sizeof *outputs.items);
    if (!outputs.items) return slab_fail_memory(err);
    for (size_t i = 0; i < outputs.count; i++) {
        outputs.items[i] = writer->outputs.items[i];
        outputs.items[i].keys = slab_writer_final_keys(writer);
    }
    SLAB_TRY(slab_target_nodes_of(&outputs, 0, &record->final.nodes, err));
    return slab_documents_make(&outputs, &record->final.documents, err);
}

slab_status slab_swap_begin(slab_writer *writer, slab_error *err)
{
    slab_swap_record record = {0};
    slab_buf body = {0};
    slab_cursor before = writer->header.body;
    slab_status rc = make_record(writer, &record, err);
    if (rc == SLAB_OK) slab_swap_record_encode(&record, &body);
    if (rc == SLAB_OK) rc = slab_buf_status(&body, err);
    if (rc == SLAB_OK) rc = slab_writer_set_body(writer, body.data, body.size, err);
    if (rc == SLAB_OK) rc = slab_writer_set_phase(writer, SLAB_PHASE_SWAPPING, err);
    if (rc != SLAB_OK) writer->header.body = before;
    slab_buf_release(&body);
    slab_swap_record_release(&record);
    return rc;
}

static slab_status remove_journal(const slab_writer *writer, slab_error *err)
{
    SLAB_TRY(slab_store_remove_tree(&writer->io, writer->staging, err));
    SLAB_TRY(slab_target_tidy(writer, err));
    return slab_store_remove(&writer->io, writer->overwrite_journal, err);
}

typedef struct abandon_ctx {
    const slab_target_nodes *written;
    slab_target_nodes old;
} abandon_ctx;

static bool is_abandoned(const void *arg, const char *key)
{
    const abandon_ctx *ctx = arg;
    return slab_target_is_swap_file(key) || (slab_target_nodes_have_chunk(ctx->written, key) &&
                                             !slab_target_nodes_have(&ctx->old, key));
}

static slab_status remove_written(const slab_writer *writer, const slab_target_nodes *written,
                                  slab_error *err)
{
    abandon_ctx ctx = {.written = written};
    slab_status rc = slab_old_store_read(writer, &ctx.old, err);
    if (rc == SLAB_OK) rc = slab_target_remove(writer, is_abandoned, &ctx, err);
    slab_target_nodes_release(&ctx.old);
    return rc;
}

slab_status slab_swap_abandon(const slab_writer *writer, slab_cursor body, slab_error *err)
{
    slab_target_nodes written = {0};
    slab_status rc = SLAB_OK;
    if (!slab_url_is_local(writer->target) && slab_cursor_left(&body)) {
        rc = slab_target_nodes_decode(&body, &written, err);
        if (rc == SLAB_OK) rc = remove_written(writer, &written, err);
    }
    slab_target_nodes_release(&written);
    return rc == SLAB_OK ? remove_journal(writer, err) : rc;
}

/* Between two runs a user may have removed chunks, which would then read as fill. */
static slab_status fail_removed(const slab_writer *writer, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_CHANGED, "chunks have been removed from %s during its overwrite",
                     writer->target);
}

typedef struct install_ctx {
    const slab_target_nodes *replaced;
    const slab_swap_store *store;
    bool final;
    slab_dict documents; /* the keys of the store's */
} install_ctx;

static bool is_replaced(const void *arg, const char *key)
{
    const install_ctx *ctx = arg;
    const slab_target_nodes *nodes = &ctx->store->nodes;
    if (slab_target_is_swap_file(key)) return ctx->final;
    if (slab_target_nodes_have_chunk(nodes, key) ||
        slab_dict_get(&ctx->documents, key, strlen(key), &(uint64_t){0}))
        return false;
    return slab_target_nodes_have(ctx->replaced, key) || slab_target_nodes_have_stray(nodes, key);
}

/* Writes the documents of the temporary store or the final one, whose chunks are in place, and
 * removes the keys of the store before it. */
static slab_status install(const slab_writer *writer, const slab_swap_record *record, bool final,
                           slab_error *err)
{
    const slab_swap_store *store = final ? &record->final : &record->temporary;
    SLAB_TRY(slab_target_put_documents(writer, &store->documents, err));
    install_ctx ctx = {.replaced = final ? &record->temporary.nodes : &record->old,
                       .store = store,
                       .final = final};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < store->documents.count; i++) {
        const char *key = store->documents.items[i].key;
        rc = slab_dict_put(&ctx.documents, key, strlen(key), 0, err);
    }
    if (rc == SLAB_OK) rc = slab_target_remove(writer, is_replaced, &ctx, err);
    slab_dict_release(&ctx.documents);
    return rc == SLAB_OK ? slab_file_system_sync(writer->target, err) : rc;
}

typedef enum root_kind {
    ROOT_NEW,
    ROOT_OLD_LISTED, /* of Zarr 3 and not consolidated, so that the guard would stop every reader */
    ROOT_OLD
} root_kind;

static slab_status read_root(const slab_writer *writer, const slab_buf *new_root, root_kind *out,
                             slab_error *err)
{
    slab_buf text = {0};
    slab_json_token root;
    char *url = slab_sprintf("%s/zarr.json", writer->target);
    slab_status rc =
        url ? slab_store_get(&writer->io, url, SLAB_GIB, &text, NULL, err) : slab_fail_memory(err);
    *out = ROOT_OLD;
    if (rc == SLAB_OK && text.size &&
        slab_json_token_parse(text.data, text.size, &root, NULL) == SLAB_OK) {
        if (!slab_json_token_type(slab_json_token_get(root, "consolidated_metadata")))
            *out = ROOT_OLD_LISTED;
        if (text.size == new_root->size && memcmp(text.data, new_root->data, text.size) == 0)
            *out = ROOT_NEW;
    }
    slab_buf_release(&text);
    slab_free(url);
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

typedef struct mark_ctx {
    const slab_writer *writer;
    const slab_target_nodes *nodes;
} mark_ctx;

static slab_status mark_array(void *arg, size_t index, slab_error *err)
{
    const mark_ctx *ctx = arg;
    const slab_target_node *node = &ctx->nodes->items[index];
    if (!node->keys || !*node->path) return SLAB_OK;
    struct slab_document file = {.key = slab_sprintf("%s/" SLAB_ZARR_SWAP_FILE, node->path),
                                 .text = {.data = "\n", .size = 1}};
    slab_status rc =
        file.key ? slab_target_put_document(ctx->writer, &file, false, err) : slab_fail_memory(err);
    slab_free(file.key);
    return rc;
}

static slab_status swap(const slab_writer *writer, const slab_swap_record *record, slab_error *err)
{
    const slab_documents *documents = &record->temporary.documents;
    const struct slab_document guard = {GUARD_KEY,
                                        {.data = GUARD_TEXT, .size = strlen(GUARD_TEXT)}};
    const slab_target_nodes *nodes = &record->temporary.nodes;
    SLAB_TRY(slab_parallel(writer->engine.pool, nodes->count, mark_array,
                           &(mark_ctx){writer, nodes}, err));
    SLAB_TRY(slab_move_staged(writer, err));
    const struct slab_document *root = &documents->items[documents->count - 1];
    root_kind found;
    uint64_t count;
    SLAB_TRY(read_root(writer, &root->text, &found, err));
    SLAB_TRY(count_chunks(writer, writer->target, nodes, &count, err));
    if (count < record->chunk_count && found != ROOT_NEW) {
        SLAB_TRY(remove_written(writer, nodes, err));
        SLAB_TRY(remove_journal(writer, err));
        return fail_removed(writer, err);
    }
    SLAB_TRY(slab_store_remove(&writer->io, writer->root_journal, err));
    if (found != ROOT_OLD_LISTED) SLAB_TRY(slab_target_put_document(writer, &guard, true, err));
    SLAB_TRY(slab_target_put_document(writer, root, true, err));
    if (found == ROOT_OLD_LISTED) SLAB_TRY(slab_target_put_document(writer, &guard, true, err));
    return install(writer, record, false, err);
}

static slab_status finish(const slab_writer *writer, slab_journal_header *header,
                          slab_swap_record *record, slab_error *err)
{
    SLAB_TRY(slab_swap_record_decode(header->body, record, err));
    if (header->phase == SLAB_PHASE_SWAPPING) {
        SLAB_TRY(swap(writer, record, err));
        slab_journal_header moving = *header;
        moving.phase = SLAB_PHASE_MOVING;
        SLAB_TRY(slab_journal_write(writer, writer->overwrite_journal, &moving, err));
        *header = moving;
    }
    SLAB_TRY(slab_move_copy_chunks(writer, &record->temporary.nodes, &record->final.nodes, err));
    uint64_t count;
    SLAB_TRY(count_chunks(writer, writer->target, &record->final.nodes, &count, err));
    SLAB_TRY(install(writer, record, true, err));
    if (count < record->chunk_count) {
        SLAB_TRY(remove_journal(writer, err));
        return fail_removed(writer, err);
    }
    slab_journal_header done = *header;
    SLAB_TRY(slab_target_contents_record(writer, &record->final.nodes, &done, err));
    SLAB_TRY(remove_journal(writer, err));
    *header = done;
    return SLAB_OK;
}

slab_status slab_swap_finish(const slab_writer *writer, slab_journal_header *header,
                             slab_error *err)
{
    slab_swap_record record = {0};
    slab_status rc = finish(writer, header, &record, err);
    slab_swap_record_release(&record);
    if (rc != SLAB_OK && rc != SLAB_ERR_CHANGED && rc != SLAB_ERR_CANCELLED)
        slab_error_prefix(
            err, "the new data is written, and the same call will finish putting it in place");
    return rc;
}
