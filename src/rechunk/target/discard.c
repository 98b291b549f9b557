#include "rechunk/target/discard.h"

#include "rechunk/target/files.h"
#include "rechunk/target/nodes.h"
#include "rechunk/target/state.h"
#include "rechunk/target/swap.h"

#include <unistd.h>

static bool is_of_nodes(const void *nodes, const char *key)
{
    return slab_target_nodes_have(nodes, key);
}

/* Where no journal names the arrays, beside those of this rechunk only the form of a key can tell.
 * A number alone may be anyone's. */
static bool looks_like_zarr(const void *nodes, const char *key)
{
    if (slab_target_nodes_have(nodes, key) || slab_is_document(key)) return true;
    for (const char *rest = key; rest; rest = strchr(rest, '/')) {
        rest += *rest == '/';
        slab_target_chunk_name name;
        slab_target_chunk_name_parse(rest, &name);
        if (name.keys & (SLAB_OUTPUT_KEYS_V3 | SLAB_OUTPUT_KEYS_V3_DOT) ||
            name.keys == SLAB_OUTPUT_KEYS_V2 || strcmp(rest, "0") == 0)
            return true;
    }
    return false;
}

slab_status slab_writer_clear(slab_writer *writer, slab_cursor body, slab_error *err)
{
    slab_writer_set_replacing(writer, false);
    SLAB_TRY(slab_writer_set_body(writer, body.at, slab_cursor_left(&body), err));
    SLAB_TRY(slab_writer_set_phase(writer, SLAB_PHASE_CLEARING, err));
    slab_target_nodes nodes = {0};
    bool named = slab_cursor_left(&body);
    unsigned any_keys = SLAB_OUTPUT_KEYS_V3 | SLAB_OUTPUT_KEYS_V2 | SLAB_OUTPUT_KEYS_V2_SLASH;
    slab_status rc = named ? slab_target_nodes_decode(&body, &nodes, err)
                           : slab_target_nodes_of(&writer->outputs, any_keys, &nodes, err);
    if (rc == SLAB_OK)
        rc = slab_target_remove(writer, named ? is_of_nodes : looks_like_zarr, &nodes, err);
    slab_target_nodes_release(&nodes);
    return rc == SLAB_OK ? slab_target_tidy(writer, err) : rc;
}

static slab_status discard(slab_writer *writer, slab_buf *bytes, slab_error *err)
{
    if (writer->replacing && writer->header.phase != SLAB_PHASE_DONE)
        return slab_swap_abandon(writer, writer->header.body, err);
    slab_journal_header header;
    slab_status rc = slab_journal_read(&writer->io, writer->root_journal, bytes, &header, err);
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
    if (!slab_hash_equal(header.request, writer->header.request) ||
        !slab_hash_equal(header.sources, writer->header.sources))
        return SLAB_OK;
    SLAB_TRY(slab_writer_lock(writer, err));
    SLAB_TRY(slab_writer_clear(writer, header.body, err));
    return slab_store_remove(&writer->io, writer->root_journal, err);
}

slab_status slab_writer_discard(slab_writer *writer, slab_error *err)
{
    /* In mid-swap, the new data may be all that is left. */
    if (writer->reused || slab_journal_in_swap(&writer->header)) return SLAB_OK;
    slab_buf bytes = {0};
    slab_status rc = discard(writer, &bytes, err);
    slab_buf_release(&bytes);
    SLAB_TRY(rc);
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    writer->header.phase = 0;
    if (slab_url_is_local(writer->target) && !writer->folder_given) rmdir(writer->target);
    return SLAB_OK;
}
