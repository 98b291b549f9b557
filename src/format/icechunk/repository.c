#include "format/icechunk/repository.h"

#include "base/checked.h"
#include "base/json_read.h"
#include "base/mem.h"
#include "format/icechunk/config.h"
#include "format/icechunk/flatbuffer.h"
#include "store/url.h"

#include <string.h>

enum { TAGS = 1, BRANCHES = 2, SNAPSHOTS = 4, STATUS = 5, CONFIG = 9 };
enum { OFFLINE = 2 };

static const char *name_of(const slab_format_options *options)
{
    return options->tag ? options->tag : options->branch ? options->branch : "main";
}

static slab_status no_such_name(const slab_format_options *options, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_ARGUMENT, "the repository has no %s \"%s\"",
                     options->tag ? "tag" : "branch", name_of(options));
}

static slab_status resolve_2(const slab_format_options *options, slab_cursor bytes, slab_buf *id,
                             slab_buf *rules, slab_error *err)
{
    slab_flat repo = slab_flat_root(&bytes);
    if (slab_flat_number(slab_flat_field(repo, STATUS), 0, 1) == OFFLINE)
        return slab_fail(err, SLAB_ERR_DENIED, "the repository is marked as offline");
    slab_icechunk_containers_2(slab_flat_items(slab_flat_field(repo, CONFIG), 1), rules);
    slab_flat refs = slab_flat_field(repo, options->tag ? TAGS : BRANCHES);
    const char *wanted = name_of(options);
    for (size_t i = 0, count = slab_flat_count(refs); i < count && !id->size; i++) {
        slab_flat ref = slab_flat_item(refs, i);
        slab_cursor name = slab_flat_items(slab_flat_field(ref, 0), 1);
        if (!name.at || slab_cursor_left(&name) != strlen(wanted) ||
            memcmp(name.at, wanted, strlen(wanted)) != 0)
            continue;
        slab_flat snapshot =
            slab_flat_item(slab_flat_field(repo, SNAPSHOTS), slab_flat_number(ref, 1, 4));
        const uint8_t *found = slab_flat_struct(snapshot, 0, SLAB_ICECHUNK_ID);
        if (found) slab_icechunk_put_id(id, found);
    }
    if (bytes.failed) return slab_fail(err, SLAB_ERR_FORMAT, "its file \"repo\" is corrupt");
    return id->size || id->failed ? SLAB_OK : no_such_name(options, err);
}

static slab_status get_ref(const slab_format_request *request, const char *kind, const char *name,
                           const char *end, slab_buf *text, slab_error *err)
{
    char *url =
        slab_sprintf("%s/refs/%s.%s/ref.json%s", request->manifest->source, kind, name, end);
    slab_buf_truncate(text, 0);
    slab_status rc =
        url ? slab_store_get(&request->io, url, SLAB_MIB, text, NULL, err) : slab_fail_memory(err);
    slab_free(url);
    return rc;
}

static slab_status resolve_1(const slab_format_request *request, slab_buf *text, slab_buf *id,
                             slab_error *err)
{
    const slab_format_options *options = &request->options;
    const char *name = name_of(options);
    SLAB_TRY(get_ref(request, "branch", "main", "", text, err));
    if (options->snapshot) return SLAB_OK;
    if (strchr(name, '/')) return no_such_name(options, err);
    slab_status rc = SLAB_OK;
    if (options->tag) {
        rc = get_ref(request, "tag", name, ".deleted", text, err);
        if (rc == SLAB_OK) return no_such_name(options, err);
        if (rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED)
            rc = get_ref(request, "tag", name, "", text, err);
    } else if (strcmp(name, "main") != 0) {
        rc = get_ref(request, "branch", name, "", text, err);
    }
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND ? no_such_name(options, err) : rc;
    slab_json_token ref;
    SLAB_TRY(slab_json_token_parse(text->data, text->size, &ref, err));
    slab_buf_text(id, slab_json_token_word(slab_json_token_get(ref, "snapshot")).text);
    return SLAB_OK;
}

/* Containers only matter where virtual chunks may be followed. */
static slab_status add_containers_1(const slab_format_request *request, slab_buf *text,
                                    slab_buf *rules, slab_error *err)
{
    if (!request->options.virtual_count) return SLAB_OK;
    char *url = slab_sprintf("%s/config.yaml", request->manifest->source);
    slab_buf_truncate(text, 0);
    slab_status rc =
        url ? slab_store_get(&request->io, url, SLAB_MIB, text, NULL, err) : slab_fail_memory(err);
    slab_free(url);
    if (rc == SLAB_OK && text->size) slab_icechunk_containers_1(text->data, rules);
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
}
slab_status slab_icechunk_resolve(const slab_format_request *request, slab_buf *id, slab_buf *rules,
                                  slab_error *err)
{
    const slab_format_options *options = &request->options;
    if (!!options->branch + !!options->tag + !!options->snapshot > 1)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "give only one of branch, tag and snapshot");
    if (options->snapshot) slab_buf_text(id, options->snapshot);
    slab_buf file = {0};
    slab_status rc = slab_icechunk_fetch(&request->io, request->manifest->source, "repo", NULL,
                                         SLAB_ICECHUNK_REPO, &file, err);
    if (rc == SLAB_OK)
        rc = resolve_2(options, slab_cursor_over(file.data, file.size), id, rules, err);
    else if ((rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED) &&
             (rc = resolve_1(request, &file, id, err)) == SLAB_OK)
        rc = add_containers_1(request, &file, rules, err);
    slab_buf_release(&file);
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND ? slab_format_other(err) : rc;
    SLAB_TRY(slab_buf_status(id, err));
    if (id->size == 20 && strspn(id->data, SLAB_URL_DIGITS "ABCDEFGHJKMNPQRSTVWXYZ") == 20)
        return slab_buf_status(rules, err);
    return slab_fail(err, SLAB_ERR_ARGUMENT, "a snapshot's ID is 20 capitals and digits");
}
