#include "rechunk/append/appended.h"

#include "base/json_read.h"
#include "base/json_write.h"
#include "base/mem.h"
#include "store/url.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define VERSION 1
enum { URL, SIZE, TAG, CHANGED, FIRST, COUNT, LABELS, WHOLE, FIELD_COUNT };

slab_appended_source *slab_appended_find(const slab_appended *appended, const char *url)
{
    uint64_t place;
    return slab_dict_get(&appended->by_url, url, strlen(url), &place) ? &appended->items[place]
                                                                      : NULL;
}

slab_status slab_appended_put(slab_appended *appended, slab_appended_source source, slab_error *err)
{
    slab_appended_source *known = slab_appended_find(appended, source.url);
    if (!(source.url = slab_arena_strdup(&appended->arena, source.url)))
        return slab_fail_memory(err);
    if (!known) {
        SLAB_TRY(slab_grow(&appended->items, &appended->capacity, appended->count + 1,
                           sizeof source, err));
        SLAB_TRY(
            slab_dict_put(&appended->by_url, source.url, strlen(source.url), appended->count, err));
        known = &appended->items[appended->count++];
    }
    *known = source;
    return SLAB_OK;
}

void slab_appended_release(slab_appended *appended)
{
    slab_arena_release(&appended->arena);
    slab_dict_release(&appended->by_url);
    slab_free(appended->items);
    *appended = (slab_appended){0};
}

slab_status slab_appended_look(const slab_io *io, slab_appended_source *source, slab_error *err)
{
    slab_object *object = NULL;
    slab_version found = {0};
    struct stat about = {0};
    slab_status rc = slab_object_open(io, source->url, NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &found, err);
    slab_object_close(object);
    if (slab_url_is_path(source->url)) stat(source->url, &about);
    source->version = slab_version_portable(&found);
    source->changed = about.st_ctim.tv_sec * SLAB_SECOND + about.st_ctim.tv_nsec;
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

slab_appended_state slab_appended_compare(const slab_appended_source *then,
                                          const slab_appended_source *now)
{
    if (!then->version.tag[0] || !now->version.tag[0]) return SLAB_APPENDED_UNSURE;
    if (!slab_version_equal(&then->version, &now->version)) return SLAB_APPENDED_CHANGED;
    return then->changed == now->changed ? SLAB_APPENDED_SAME : SLAB_APPENDED_UNSURE;
}

uint64_t slab_appended_hash(const slab_append_labels *labels, int64_t first, int64_t count)
{
    slab_hash hash = {0};
    for (const slab_append_label *label = labels->items + first; count--; label++)
        hash = slab_hash_more(slab_hash_more(hash, &label->exact, sizeof label->exact),
                              &label->real, sizeof label->real);
    return hash.low;
}

static slab_status add_record(slab_json_token record, const slab_append_labels *labels,
                              slab_buf *texts, slab_appended *out, slab_error *err)
{
    slab_json_token fields[FIELD_COUNT] = {0};
    for (slab_json_items items = slab_json_token_items(record);
         items.count < FIELD_COUNT && slab_json_items_next(&items);)
        fields[items.count - 1] = items.value;
    slab_appended_source source = {.whole = slab_json_token_type(fields[WHOLE]) == 't'};
    if (slab_json_token_type(fields[URL]) != '"' ||
        !slab_json_token_uint(fields[SIZE], &source.version.size) ||
        !slab_json_token_int(fields[CHANGED], &source.changed) ||
        !slab_json_token_int(fields[FIRST], &source.first) ||
        !slab_json_token_int(fields[COUNT], &source.count) ||
        !slab_json_token_uint(fields[LABELS], &source.labels) || source.first < 0 ||
        source.count < 0 || source.count > labels->count - source.first ||
        source.labels != slab_appended_hash(labels, source.first, source.count))
        return SLAB_OK;
    snprintf(source.version.tag, sizeof source.version.tag, "%s",
             slab_json_token_word(fields[TAG]).text);
    slab_buf_truncate(&texts[0], 0);
    slab_buf_truncate(&texts[1], 0);
    slab_json_token_unquote(fields[URL], &texts[0]);
    slab_url_unescape(&texts[1], texts[0].data, texts[0].size);
    if (texts[0].failed || texts[1].failed) return slab_fail_memory(err);
    source.url = texts[1].data;
    return source.url ? slab_appended_put(out, source, err) : SLAB_OK;
}

static slab_status parse(const slab_engine *engine, const slab_buf *text,
                         const slab_manifest *store, slab_appended *out, slab_error *err)
{
    slab_json_token all;
    int64_t version = 0;
    SLAB_TRY(slab_json_token_parse(text->data, text->size, &all, err));
    if (!slab_json_token_int(slab_json_token_get(all, "version"), &version) || version != VERSION)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "it is of a later version");
    const slab_var *coordinate = store->vars, *end = coordinate + store->var_count;
    while (coordinate < end &&
           !slab_json_token_is(slab_json_token_get(all, "coordinate"), coordinate->name))
        coordinate++;
    if (coordinate == end) return SLAB_OK;
    slab_append_labels labels;
    slab_buf texts[2] = {0};
    slab_status rc =
        slab_append_labels_read(engine, store, coordinate, NULL, &out->arena, &labels, err);
    for (slab_json_items items = slab_json_token_items(slab_json_token_get(all, "sources"));
         rc == SLAB_OK && slab_json_items_next(&items);)
        rc = add_record(items.value, &labels, texts, out, err);
    slab_buf_release(&texts[0]);
    slab_buf_release(&texts[1]);
    return rc;
}

slab_status slab_appended_load(const slab_engine *engine, const slab_io *io, const char *target,
                               const slab_manifest *store, slab_appended *out, slab_error *err)
{
    const char *url = slab_arena_sprintf(&out->arena, "%s/" SLAB_APPENDED_NAME, target);
    slab_buf text = {0};
    slab_status rc =
        url ? slab_store_get(io, url, SLAB_GIB, &text, NULL, err) : slab_fail_memory(err);
    if (rc == SLAB_OK && (rc = parse(engine, &text, store, out, err)) != SLAB_OK)
        slab_error_prefix(err, "%s", url);
    slab_buf_release(&text);
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

slab_status slab_appended_save(const slab_io *io, const char *target, const char *coordinate,
                               const slab_appended *appended, slab_error *err)
{
    slab_buf text = {0};
    slab_buf_printf(&text, "{\"version\": %d, \"coordinate\": ", VERSION);
    slab_json_put_name(&text, coordinate);
    slab_buf_text(&text, ", \"sources\": [");
    for (const slab_appended_source *source = appended->items;
         source < appended->items + appended->count; source++) {
        slab_buf_text(&text, source == appended->items ? "\n[\"" : ",\n[\"");
        slab_url_escape(&text, source->url, "/:");
        slab_buf_printf(&text, "\", %" PRIu64 ", ", source->version.size);
        slab_json_put_name(&text, source->version.tag);
        slab_buf_printf(&text, ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRIu64 ", %s]",
                        source->changed, source->first, source->count, source->labels,
                        source->whole ? "true" : "false");
    }
    slab_buf_text(&text, "]}\n");
    char *url = slab_sprintf("%s/" SLAB_APPENDED_NAME, target);
    slab_put put = {.pieces = &(struct slab_piece){text.data, text.size}, .count = 1, .sync = true};
    slab_status rc =
        url && !text.failed ? slab_store_put(io, url, &put, err) : slab_fail_memory(err);
    slab_free(url);
    slab_buf_release(&text);
    return rc;
}
