#include "rechunk/target/swap_record.h"

#include "base/mem.h"

static void encode_store(const slab_swap_store *store, slab_buf *out)
{
    slab_target_nodes_encode(&store->nodes, out);
    slab_buf_le(out, store->documents.count, 8);
    slab_buf_le(out, store->documents.first_of_root, 8);
    for (size_t i = 0; i < store->documents.count; i++) {
        const struct slab_document *document = &store->documents.items[i];
        slab_buf_le(out, strlen(document->key), 8);
        slab_buf_text(out, document->key);
        slab_buf_le(out, document->text.size, 8);
        slab_buf_add(out, document->text.data, document->text.size);
    }
}

void slab_swap_record_encode(const slab_swap_record *record, slab_buf *out)
{
    slab_buf_le(out, record->chunk_count, 8);
    slab_target_nodes_encode(&record->old, out);
    encode_store(&record->temporary, out);
    encode_store(&record->final, out);
}

static slab_status fail_damaged(slab_error *err)
{
    return slab_fail(err, SLAB_ERR_FORMAT, "the journal is damaged");
}

/* A journal may come with a store from elsewhere, and must not lead out of it. */
static bool stays_inside(const char *key)
{
    for (const char *at = key; (at = strstr(at, "../")); at++) {
        if (at == key || at[-1] == '/') return false;
    }
    return true;
}

static slab_status decode_store(slab_cursor *from, slab_swap_store *out, slab_error *err)
{
    SLAB_TRY(slab_target_nodes_decode(from, &out->nodes, err));
    slab_documents *documents = &out->documents;
    uint64_t count = slab_cursor_le(from, 8);
    documents->first_of_root = slab_cursor_le(from, 8);
    if (documents->first_of_root >= count) return fail_damaged(err);
    while (documents->count < count) {
        uint64_t key_size = slab_cursor_le(from, 8);
        const uint8_t *key = slab_cursor_take(from, key_size);
        uint64_t size = slab_cursor_le(from, 8);
        const uint8_t *text = slab_cursor_take(from, size);
        if (from->failed) return fail_damaged(err);
        SLAB_TRY(slab_grow(&documents->items, &documents->capacity, documents->count + 1,
                           sizeof *documents->items, err));
        struct slab_document *document = &documents->items[documents->count++];
        *document = (struct slab_document){.key = slab_memdup(key, key_size)};
        slab_buf_add(&document->text, text, size);
        if (!document->key || document->text.failed) return slab_fail_memory(err);
        if (!slab_is_document(document->key) || !stays_inside(document->key))
            return fail_damaged(err);
    }
    return SLAB_OK;
}

slab_status slab_swap_record_decode(slab_cursor from, slab_swap_record *out, slab_error *err)
{
    out->chunk_count = slab_cursor_le(&from, 8);
    SLAB_TRY(slab_target_nodes_decode(&from, &out->old, err));
    SLAB_TRY(decode_store(&from, &out->temporary, err));
    return decode_store(&from, &out->final, err);
}

void slab_swap_record_release(slab_swap_record *record)
{
    slab_target_nodes_release(&record->old);
    slab_target_nodes_release(&record->temporary.nodes);
    slab_target_nodes_release(&record->final.nodes);
    slab_documents_release(&record->temporary.documents);
    slab_documents_release(&record->final.documents);
}
