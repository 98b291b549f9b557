#include "rechunk/append/append.h"

#include "base/mem.h"
#include "cf/values.h"
#include "export/disjoint.h"
#include "format/open.h"
#include "manifest/serial/serial.h"
#include "rechunk/append/compare.h"
#include "rechunk/append/conform.h"
#include "rechunk/append/journal.h"
#include "rechunk/append/publish.h"
#include "rechunk/append/resize.h"
#include "rechunk/append/steps.h"
#include "rechunk/metadata.h"
#include "rechunk/target/state.h"
#include "rechunk/target/target.h"

#include <string.h>

int slab_append_axis(const slab_output *output, const char *dim)
{
    for (int axis = 0; axis < output->subset->rank; axis++)
        if (strcmp(output->dims[axis], dim) == 0) return axis;
    return -1;
}

static slab_status phase_of(const slab_io *io, const char *target, const char *name,
                            slab_journal_phase *phase, slab_error *err)
{
    char *url = slab_sprintf("%s/%s", target, name);
    slab_buf bytes = {0};
    slab_journal_header header;
    slab_status rc = url ? slab_journal_read(io, url, &bytes, &header, err) : slab_fail_memory(err);
    *phase = rc == SLAB_OK ? header.phase : 0;
    slab_buf_release(&bytes);
    slab_free(url);
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT ? SLAB_OK : rc;
}

slab_status slab_append_open_target(const slab_engine *engine, const slab_io *io,
                                    const char *target, slab_manifest **out, slab_error *err)
{
    slab_listing names = {0};
    bool is_zarr = false;
    *out = NULL;
    slab_status rc = slab_store_list(io, target, false, &names, err);
    for (size_t i = 0; i < names.count; i++)
        is_zarr |= strcmp(names.items[i].name, "zarr.json") == 0 ||
                   strcmp(names.items[i].name, ".zgroup") == 0 ||
                   strcmp(names.items[i].name, ".zmetadata") == 0 ||
                   strcmp(names.items[i].name, ".zarray") == 0;
    slab_listing_release(&names);
    if (rc != SLAB_OK || !is_zarr) return rc;
    slab_journal_phase phase;
    SLAB_TRY(phase_of(io, target, SLAB_WORK_NAME "/journal", &phase, err));
    if (phase)
        return slab_fail(err, SLAB_ERR_EXISTS, "%s is being overwritten; finish that first",
                         target);
    return slab_format_open(io, engine->pool, target, NULL, out, err);
}

static const slab_output *find_coordinate(const slab_outputs *outputs, const char *dim)
{
    for (const slab_output *output = outputs->items; output < outputs->items + outputs->count;
         output++)
        if (output->subset->rank == 1 && slab_append_axis(output, dim) == 0 &&
            strcmp(slab_var_base(output->var), dim) == 0)
            return output;
    return NULL;
}

static slab_status read_old_labels(const slab_append *append, slab_writer *writer,
                                   slab_append_labels *out, slab_error *err)
{
    const slab_var *var = slab_manifest_find(append->store, append->labels.var->name);
    return slab_append_labels_read(&writer->engine, append->store, var, NULL, &writer->arena, out,
                                   err);
}

static slab_status prepare_outputs(slab_append *append, slab_writer *writer, slab_error *err)
{
    slab_outputs *outputs = &writer->outputs;
    slab_append_labels old;
    SLAB_TRY(slab_append_conform(append, writer, err));
    SLAB_TRY(slab_appended_load(&writer->engine, &writer->io, append->target, append->store,
                                &append->recorded, err));
    SLAB_TRY(read_old_labels(append, writer, &old, err));
    SLAB_TRY(slab_append_place(append, writer, &old, err));
    append->whole =
        slab_arena_dup(&writer->arena, outputs->items, outputs->count * sizeof *outputs->items);
    if (!append->whole) return slab_fail_memory(err);
    for (slab_output *output = outputs->items; output < outputs->items + outputs->count; output++) {
        SLAB_TRY(slab_append_narrow(append, output, &writer->arena, err));
        int64_t length = output->tail->var->shape[output->tail->axis];
        if (length < append->length)
            return slab_fail(err, SLAB_ERR_COMBINE, "%s: '%s' has %lld steps, and %s has %lld",
                             append->target, output->var->name, (long long)length, append->dim,
                             (long long)append->length);
    }
    writer->target =
        slab_arena_sprintf(&writer->arena, "%s/" SLAB_WORK_NAME "/append", append->target);
    return writer->target ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_append_prepare(slab_append *append, slab_writer *writer, slab_error *err)
{
    const slab_outputs *outputs = &writer->outputs;
    append->dim = writer->options.append;
    append->target = writer->target;
    if (writer->options.overwrite)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "append and overwrite exclude each other");
    const slab_output *coordinate = find_coordinate(outputs, append->dim);
    if (!coordinate)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "append needs a dimension with a coordinate, which tells the new steps; "
                         "%s has no such \"%s\"",
                         outputs->manifest->source, append->dim);
    SLAB_TRY(slab_check_disjoint(outputs->manifest, append->target, err));
    SLAB_TRY(slab_append_labels_read(&writer->engine, outputs->manifest, coordinate->var,
                                     coordinate->subset, &writer->arena, &append->labels, err));
    size_t count = (size_t)append->labels.count;
    append->places = slab_arena_alloc(&writer->arena, count, sizeof *append->places);
    append->actions = slab_arena_alloc(&writer->arena, count, sizeof *append->actions);
    if (!append->places || !append->actions) return slab_fail_memory(err);
    for (size_t step = 0; step < count; step++) append->places[step] = (int64_t)step;
    SLAB_TRY(slab_append_list_sources(append, writer, err));
    SLAB_TRY(
        slab_append_open_target(&writer->engine, &writer->io, append->target, &append->store, err));
    return append->store ? prepare_outputs(append, writer, err) : SLAB_OK;
}

bool slab_append_only_adds(const slab_append *append)
{
    return append->new_length - append->length == append->labels.count;
}

/* Another append may have ended between reading the target and locking it. */
static slab_status check_unchanged(const slab_append *append, const slab_writer *writer,
                                   slab_error *err)
{
    slab_manifest *now;
    slab_hash digests[2] = {{0}, {1, 1}};
    SLAB_TRY(slab_append_open_target(&writer->engine, &writer->io, append->target, &now, err));
    slab_status rc = slab_manifest_digest(append->store, &digests[0], err);
    if (rc == SLAB_OK && now) rc = slab_manifest_digest(now, &digests[1], err);
    slab_manifest_release(now);
    if (rc != SLAB_OK || slab_hash_equal(digests[0], digests[1])) return rc;
    return slab_fail(err, SLAB_ERR_CHANGED, "%s has just been changed; run the append again",
                     append->target);
}

slab_status slab_append_begin(slab_append *append, slab_writer *writer, slab_error *err)
{
    /* There is no store to lose, but perhaps what a first run left when the pile was smaller. */
    writer->options.overwrite = !append->store;
    if (!append->store) return slab_writer_begin(writer, err);
    const char *work = slab_arena_sprintf(&writer->arena, "%s/" SLAB_WORK_NAME, append->target);
    if (!work) return slab_fail_memory(err);
    slab_status rc = slab_lock_take(&writer->io, work, writer->options.lease,
                                    &writer->engine.warner, &append->lock, err);
    if (rc == SLAB_ERR_EXISTS) slab_error_prefix(err, "%s", append->target);
    SLAB_TRY(rc);
    SLAB_TRY(check_unchanged(append, writer, err));
    SLAB_TRY(slab_append_compare(append, writer, err));
    rc = slab_writer_begin(writer, err);
    if (rc != SLAB_ERR_EXISTS) return rc;
    SLAB_TRY(slab_store_remove_tree(&writer->io, writer->target, err));
    return slab_writer_begin(writer, err);
}

/* A source whose steps were rewritten stays on record, so that it is not taken again. */
static slab_status record(slab_append *append, slab_writer *writer, slab_error *err)
{
    slab_manifest *before = append->store;
    slab_append_labels labels;
    slab_status rc = slab_format_open(&writer->io, writer->engine.pool, append->target, NULL,
                                      &append->store, err);
    if (rc == SLAB_OK) rc = read_old_labels(append, writer, &labels, err);
    for (size_t i = 0; rc == SLAB_OK && i < append->given.count; i++) {
        slab_appended_source source = append->given.items[i];
        int64_t first = append->places[source.first],
                last = append->places[source.first + source.count - 1];
        if (first > last || last >= labels.count || slab_url_is_in_process(source.url) ||
            !source.version.tag[0])
            continue;
        source.first = first;
        source.count = last - first + 1;
        source.labels = slab_appended_hash(&labels, source.first, source.count);
        rc = slab_appended_put(&append->recorded, source, err);
    }
    slab_manifest_release(append->store);
    append->store = before;
    return rc == SLAB_OK ? slab_appended_save(&writer->io, append->target, append->labels.var->name,
                                              &append->recorded, err)
                         : rc;
}

slab_status slab_append_commit(slab_append *append, slab_writer *writer, slab_error *err)
{
    if (append->store) {
        if (!append->lock) return SLAB_OK;
        SLAB_TRY(slab_append_publish_chunks(append, writer, err));
        SLAB_TRY(slab_append_resize(append, writer, err));
        SLAB_TRY(slab_append_update_journal(append, writer, err));
        SLAB_TRY(slab_store_remove_tree(&writer->io, writer->target, err));
    }
    SLAB_TRY(record(append, writer, err));
    slab_lock_release(append->lock);
    append->lock = NULL;
    return SLAB_OK;
}

void slab_append_release(slab_append *append)
{
    slab_lock_release(append->lock);
    slab_manifest_release(append->store);
    slab_appended_release(&append->recorded);
    slab_appended_release(&append->given);
}
