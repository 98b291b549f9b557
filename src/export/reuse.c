#include "export/reuse.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "export/summary.h"
#include "format/open.h"

#include <sys/stat.h>

/* Whatever goes wrong is left for the opening of the file to report. */
static slab_status check_version(void *arg, size_t index, slab_error *err)
{
    slab_reuse *reuse = arg;
    const char *url = reuse->urls[index];
    const slab_file_record *record = slab_file_records_find(&reuse->records, url);
    if (!record) return SLAB_OK;
    slab_version now, portable = slab_version_portable(&record->version);
    if (!*portable.tag || strcmp(portable.tag, SLAB_ANY_TAG) == 0 ||
        slab_version_has_nonce(&record->version))
        return SLAB_OK;
    if (slab_url_is_path(url)) {
        struct stat about;
        if (stat(url, &about) != 0) return SLAB_OK;
        now = slab_version_of_file(&about);
    } else {
        slab_object *file = NULL;
        slab_status rc = slab_object_open(reuse->io, url, NULL, &file, err);
        if (rc == SLAB_OK) rc = slab_object_stat(file, &now, err);
        slab_object_close(file);
        if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
    }
    if (slab_version_matches(&record->version, &now)) reuse->current[index] = record;
    return SLAB_OK;
}

static slab_status decode_sealed(const slab_reuse *reuse, const slab_file_record *record,
                                 slab_manifest **out, slab_error *err)
{
    SLAB_TRY(slab_file_record_decode(&reuse->records, record, reuse->io, out, err));
    return slab_manifest_seal(*out, err);
}

/* Makes the file the holder of those of its static variables that have none. */
static slab_status note_statics(slab_reuse *reuse, const slab_file_record *record, slab_error *err)
{
    bool kept = false;
    for (size_t i = 0; i < record->static_count; i++) {
        const slab_static_var *item = &record->statics[i];
        if (slab_dict_get(&reuse->holders, &item->hash, sizeof item->hash, NULL)) continue;
        if (!kept) {
            slab_manifest *file = NULL;
            slab_status rc = decode_sealed(reuse, record, &file, err);
            if (rc == SLAB_OK) rc = slab_manifest_keep(reuse->kept, file, err);
            slab_manifest_release(file);
            SLAB_TRY(rc);
            kept = true;
        }
        SLAB_TRY(slab_dict_put(&reuse->holders, &item->hash, sizeof item->hash,
                               reuse->kept->kept_count - 1, err));
        SLAB_TRY(slab_dict_put(&reuse->static_names, item->name, strlen(item->name), 0, err));
    }
    return SLAB_OK;
}

slab_status slab_reuse_begin(slab_reuse *reuse, const slab_engine *engine, const slab_io *io,
                             const char *index, const char *const *urls, size_t count,
                             slab_error *err)
{
    *reuse = (slab_reuse){.engine = engine, .io = io, .urls = urls};
    reuse->current = (const slab_file_record **)slab_calloc(count, sizeof *reuse->current);
    if (!reuse->current) return slab_fail_memory(err);
    SLAB_TRY(slab_manifest_new("", "", &reuse->kept, err));
    SLAB_TRY(slab_file_records_load(&reuse->records, io, index, err));
    bool slow = false;
    for (size_t i = 0; i < count; i++) slow |= slab_url_is_slow(urls[i]);
    SLAB_TRY(slab_parallel_bounded(engine->pool, count, slab_parallel_width(slow), check_version,
                                   reuse, err));
    for (size_t i = 0; i < count; i++)
        if (reuse->current[i]) SLAB_TRY(note_statics(reuse, reuse->current[i], err));
    return SLAB_OK;
}

/* The hash of `var` if it may be static, else 0. `record` is NULL for a file that was opened. */
static slab_status static_hash(const slab_reuse *reuse, const slab_file_record *record,
                               const slab_manifest *file, const slab_var *var, uint64_t *hash,
                               slab_error *err)
{
    int64_t size;
    *hash = 0;
    if (!slab_dict_get(&reuse->static_names, var->name, strlen(var->name), NULL)) return SLAB_OK;
    for (size_t i = 0; record && i < record->static_count; i++)
        if (strcmp(record->statics[i].name, var->name) == 0) *hash = record->statics[i].hash;
    if (record || var->parts->layout->unreadable ||
        !slab_product(var->shape, var->rank, var->type.size, &size) ||
        size > (int64_t)SLAB_FILE_RECORD_MAX_STATIC)
        return SLAB_OK;
    return slab_summary_of_var(reuse->engine, file, var, hash, err);
}

/* Fills `out` with `file`, in which each static variable is its holder's. */
static slab_status share_statics(const slab_reuse *reuse, const slab_file_record *record,
                                 const slab_manifest *file, slab_manifest *out, slab_error *err)
{
    SLAB_TRY(slab_manifest_keep(out, file, err));
    out->source_count = file->source_count;
    out->concat_dim = file->concat_dim;
    out->opened_at = file->opened_at;
    for (size_t i = 0; i < file->group_count; i++)
        SLAB_TRY(slab_manifest_add_group(out, &file->groups[i], err));
    for (size_t i = 0; i < file->var_count; i++) {
        const slab_var *var = &file->vars[i], *shared = NULL;
        uint64_t hash, place;
        SLAB_TRY(static_hash(reuse, record, file, var, &hash, err));
        if (hash && slab_dict_get(&reuse->holders, &hash, sizeof hash, &place)) {
            shared = slab_manifest_find(reuse->kept->kept[place], var->name);
            SLAB_TRY(slab_manifest_keep(out, reuse->kept->kept[place], err));
        }
        SLAB_TRY(slab_manifest_add_var(out, shared ? shared : var, err));
    }
    return slab_manifest_seal(out, err);
}

slab_status slab_reuse_open(const slab_reuse *reuse, size_t index,
                            const slab_format_options *options, slab_manifest **out,
                            slab_error *err)
{
    const slab_file_record *record = reuse->current[index];
    slab_manifest *file = NULL, *shared = NULL;
    slab_status rc = record ? decode_sealed(reuse, record, &file, err)
                            : slab_format_open(reuse->io, reuse->engine->pool, reuse->urls[index],
                                               options, &file, err);
    if (rc == SLAB_OK && reuse->holders.count) {
        rc = slab_manifest_new(file->format, file->source, &shared, err);
        if (rc == SLAB_OK) rc = share_statics(reuse, record, file, shared, err);
        slab_manifest_release(file);
        file = shared;
    }
    if (rc != SLAB_OK) slab_manifest_release(file);
    *out = rc == SLAB_OK ? file : NULL;
    return rc;
}

void slab_reuse_release(slab_reuse *reuse)
{
    slab_free((void *)reuse->current);
    slab_dict_release(&reuse->static_names);
    slab_dict_release(&reuse->holders);
    slab_manifest_release(reuse->kept);
    slab_file_records_release(&reuse->records);
    *reuse = (slab_reuse){0};
}
