/* Reading a reference file through a window that holds a few of its members at a time. */
#include "base/checked.h"
#include "format/references/refs.h"

#define BASE64 "base64:"

typedef struct stream {
    slab_refs *refs;
    slab_object *file;
    uint64_t taken; /* bytes of the file that the window has held */
    uint64_t size;
    slab_buf window;   /* unused while the head will do */
    const char *start; /* of the text in view */
    uint64_t lines;    /* before `start` */
    slab_json_scanner scan;
} stream;

/* Drops the text before the scan's position and reads on. */
static slab_status refill(stream *s, slab_error *err)
{
    size_t kept = (size_t)(s->scan.end - s->scan.at);
    if (kept >= SLAB_MAX_METADATA)
        return slab_fail(err, SLAB_ERR_FORMAT, "a value is larger than the limit of %zu MiB",
                         SLAB_MAX_METADATA >> 20);
    SLAB_TRY(slab_check_cancel(err));
    s->lines += slab_json_count_lines(s->start, s->scan.at);
    if (s->window.data) {
        memmove(s->window.data, s->scan.at, kept);
        slab_buf_truncate(&s->window, kept);
    } else {
        slab_buf_add(&s->window, s->scan.at, kept);
    }
    size_t step = slab_url_is_local(slab_object_url(s->file)) ? 256 * SLAB_KIB : 16 * SLAB_MIB;
    size_t more = SLAB_MIN(SLAB_MAX(step, kept), SLAB_MAX_METADATA - kept);
    more = SLAB_MIN(more, s->size - s->taken);
    void *room = slab_buf_extend(&s->window, more);
    if (!room) return slab_fail_memory(err);
    SLAB_TRY(slab_object_read(s->file, s->taken, more, room, err));
    s->taken += more;
    s->start = s->window.data;
    s->scan = (slab_json_scanner){s->start, s->start + s->window.size, NULL};
    return SLAB_OK;
}

/* Takes the next member whole; `*name` is absent after the last. At the top, the object "refs" is
 * entered instead, and `*value` is absent. */
static slab_status next_member(stream *s, size_t seen, bool top, slab_json_token *name,
                               slab_json_token *value, slab_error *err)
{
    for (;;) {
        slab_json_scanner scan = s->scan;
        *value = (slab_json_token){0};
        if (!slab_json_next_name(&scan, seen, name))
            *name = (slab_json_token){0};
        else if (top && slab_json_token_is(*name, "refs") && slab_json_peek(&scan) == '{')
            scan.at++;
        else
            *value = slab_json_next_value(&scan);
        if (scan.at < scan.end || s->taken == s->size) {
            s->scan = scan;
            return scan.problem ? slab_json_fail(&scan, s->start, s->lines, err) : SLAB_OK;
        }
        SLAB_TRY(refill(s, err));
    }
}

/* Appends the bytes that a string or an object stands for. False if its base64 is not. */
static bool add_inline(slab_refs *refs, slab_json_token value, slab_buf *out)
{
    if (slab_json_token_type(value) == '{') {
        slab_buf_add(out, value.data, value.size);
        return true;
    }
    slab_buf *text = &refs->text;
    slab_buf_truncate(text, 0);
    slab_json_token_unquote(value, text);
    out->failed |= text->failed;
    if (out->failed) return true;
    if (strncmp(text->data, BASE64, strlen(BASE64)) == 0)
        return slab_buf_unbase64(out, text->data + strlen(BASE64), text->size - strlen(BASE64));
    slab_buf_add(out, text->data, text->size);
    return true;
}

static slab_status add_document(slab_refs *refs, slab_json_token value, slab_error *err)
{
    slab_buf text = {0};
    slab_status rc = add_inline(refs, value, &text) || text.failed
                         ? slab_zarr_tree_put_key(&refs->tree, refs->key.data, &text, err)
                         : slab_fail(err, SLAB_ERR_FORMAT, "%s: invalid base64", refs->key.data);
    slab_buf_release(&text);
    return rc;
}

/* Reads [url] or [url, offset, length], and leaves the entry as it is for anything else. */
static slab_status read_address(slab_refs *refs, slab_json_token list, slab_entry *entry,
                                slab_error *err)
{
    slab_json_token parts[4] = {0};
    slab_json_items items = slab_json_token_items(list);
    while (items.count < SLAB_COUNT(parts) && slab_json_items_next(&items))
        parts[items.count - 1] = items.value;
    char type = slab_json_token_type(parts[0]);
    entry->length = SLAB_WHOLE_OBJECT;
    if (items.count != 1) {
        int64_t offset, length, end;
        if (items.count != 3 || !slab_json_token_int(parts[1], &offset) || offset < 0 ||
            !slab_json_token_int(parts[2], &length) || length < 0 ||
            !slab_add(offset, length, &end))
            return SLAB_OK;
        entry->offset = (uint64_t)offset;
        entry->length = (uint64_t)length;
    }
    if (type != '"')
        return type ? SLAB_OK : slab_refs_target(refs, NULL, true, &entry->target, err);
    slab_buf_truncate(&refs->text, 0);
    slab_json_token_unquote(parts[0], &refs->text);
    SLAB_TRY(slab_buf_status(&refs->text, err));
    if (strlen(refs->text.data) != refs->text.size) return SLAB_OK;
    return slab_refs_target(refs, refs->text.data, false, &entry->target, err);
}

static slab_status add_reference(slab_refs *refs, slab_json_token name, slab_json_token value,
                                 slab_error *err)
{
    slab_buf *key = &refs->key;
    slab_buf_truncate(key, 0);
    slab_json_token_unquote(name, key);
    SLAB_TRY(slab_buf_status(key, err));
    if (strlen(key->data) != key->size) return SLAB_OK; /* no chunk or document has such a key */
    slab_entry entry = {.target = SLAB_REF_MALFORMED};
    char type = slab_json_token_type(value);
    if (type == '[') {
        SLAB_TRY(read_address(refs, value, &entry, err));
    } else if (type == '"' || type == '{') {
        if (slab_zarr_doc_of(key->data, key->size) != SLAB_ZARR_DOC_COUNT)
            return add_document(refs, value, err);
        entry.offset = refs->blob.size;
        if (add_inline(refs, value, &refs->blob)) entry.target = SLAB_IN_BLOB;
        entry.length = refs->blob.size - entry.offset;
        SLAB_TRY(slab_buf_status(&refs->blob, err));
    }
    return slab_refs_add(refs, key, entry, err);
}

/* Where a member of the top object is kept for later, unless it is a reference. */
static bool section_of(slab_refs *refs, slab_json_token name, slab_json_token **section)
{
    if (slab_json_token_is(name, "version"))
        *section = &refs->version;
    else if (slab_json_token_is(name, "templates"))
        *section = &refs->templates;
    else if (slab_json_token_is(name, "gen"))
        *section = &refs->gen;
    else
        return false;
    return true;
}

/* From after the opening brace. */
static slab_status read_object(stream *s, bool top, slab_error *err)
{
    for (size_t seen = 0;; seen++) {
        slab_json_token name, value;
        SLAB_TRY(next_member(s, seen, top, &name, &value, err));
        if (!name.data) return SLAB_OK;
        slab_json_token *section;
        if (top && section_of(s->refs, name, &section)) {
            *section = (slab_json_token){slab_arena_dup(&s->refs->arena, value.data, value.size),
                                         value.size};
            if (!section->data) return slab_fail_memory(err);
        } else {
            SLAB_TRY(value.data ? add_reference(s->refs, name, value, err)
                                : read_object(s, false, err));
        }
        if (seen % 4096 == 4095) SLAB_TRY(slab_check_cancel(err));
    }
}

static slab_status read_all(stream *s, slab_error *err)
{
    if (slab_json_peek(&s->scan) != '{')
        return slab_fail(err, SLAB_ERR_FORMAT, "references must be a JSON object");
    s->scan.at++;
    SLAB_TRY(read_object(s, true, err));
    for (;;) {
        slab_json_peek(&s->scan);
        if (s->scan.at < s->scan.end) {
            s->scan.problem = "more text follows the value";
            return slab_json_fail(&s->scan, s->start, s->lines, err);
        }
        if (s->taken == s->size) return SLAB_OK;
        SLAB_TRY(refill(s, err));
    }
}

slab_status slab_refs_read(slab_refs *refs, slab_error *err)
{
    const slab_format_request *request = refs->request;
    stream s = {
        .refs = refs,
        .file = request->file,
        .taken = request->head_size,
        .size = request->file ? request->source->version->size : request->head_size,
        .start = (const char *)request->head,
        .scan = slab_json_scanner_over((const char *)request->head, request->head_size),
    };
    slab_status rc = read_all(&s, err);
    slab_buf_release(&s.window);
    return rc;
}
