#include "rechunk/target/state.h"

slab_status slab_journal_read(const slab_io *io, const char *url, slab_buf *bytes,
                              slab_journal_header *out, slab_error *err)
{
    SLAB_TRY(slab_store_get(io, url, SLAB_JOURNAL_LIMIT, bytes, NULL, err));
    return slab_journal_header_decode(bytes->data, bytes->size, out, err);
}

slab_status slab_journal_write(const slab_writer *writer, const char *url,
                               const slab_journal_header *header, slab_error *err)
{
    SLAB_TRY(slab_lock_check(writer->lock, err));
    slab_buf bytes = {0};
    slab_journal_header_encode(header, &bytes);
    slab_put put = {
        .pieces = &(struct slab_piece){bytes.data, bytes.size}, .count = 1, .sync = true};
    slab_status rc = slab_buf_status(&bytes, err);
    if (rc == SLAB_OK) rc = slab_store_put(&writer->io, url, &put, err);
    slab_buf_release(&bytes);
    return rc;
}

slab_status slab_writer_set_body(slab_writer *writer, const void *body, size_t size,
                                 slab_error *err)
{
    const void *copy = size ? slab_arena_dup(&writer->arena, body, size) : "";
    if (!copy) return slab_fail_memory(err);
    writer->header.body = slab_cursor_over(copy, size);
    return SLAB_OK;
}

slab_status slab_writer_set_phase(slab_writer *writer, slab_journal_phase phase, slab_error *err)
{
    slab_journal_header header = writer->header;
    header.phase = phase;
    SLAB_TRY(slab_journal_write(writer, writer->journal, &header, err));
    writer->header.phase = phase;
    return SLAB_OK;
}

slab_status slab_writer_check(slab_writer *writer, slab_error *err)
{
    if (!writer->attached) return slab_lock_check(writer->lock, err);
    slab_buf bytes = {0};
    slab_journal_header header;
    slab_status rc = slab_journal_read(&writer->io, writer->journal, &bytes, &header, err);
    slab_buf_release(&bytes);
    if (rc != SLAB_OK && rc != SLAB_ERR_NOT_FOUND) return rc;
    if (rc == SLAB_OK && header.run == writer->header.run && header.phase == SLAB_PHASE_WRITING)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_CHANGED,
                     "%s has been finished or begun again by another process", writer->target);
}

void slab_writer_set_replacing(slab_writer *writer, bool replacing)
{
    writer->replacing = replacing;
    writer->journal = replacing ? writer->overwrite_journal : writer->root_journal;
    writer->chunks =
        replacing && slab_url_is_local(writer->target) ? writer->staging : writer->target;
    for (size_t i = 0; i < writer->outputs.count; i++)
        writer->outputs.items[i].keys = slab_writer_final_keys(writer);
}

slab_status slab_writer_lock(slab_writer *writer, slab_error *err)
{
    if (writer->lock) return SLAB_OK;
    slab_status rc = slab_lock_take(&writer->io, writer->work, writer->options.lease,
                                    &writer->engine.warner, &writer->lock, err);
    if (rc == SLAB_ERR_EXISTS) slab_error_prefix(err, "%s", writer->target);
    return rc;
}
