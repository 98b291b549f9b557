/* What the stores parse: URLs, storage options, listings, and replies to a range. Nothing is sent.
 */
#include "base/mem.h"
#include "base/redact.h"
#include "fuzz.h"
#include "store/listing.h"
#include "store/remote/address.h"
#include "store/remote/azure.h"
#include "store/remote/gcs.h"
#include "store/remote/netrc.h"
#include "store/remote/s3.h"

#include <stdlib.h>

static void as_url(const char *text)
{
    slab_url_secrets queries = {0};
    char *url;
    if (*text != '~' &&
        slab_url_resolve(text, "s3://bucket/folder", &queries, &url, NULL) == SLAB_OK) {
        if (!slab_url_is_path(url)) slab_remote_place_of(&slab_azure_service, url);
        slab_free(url);
    }
    slab_url_secrets_release(&queries);
}

static void as_listing(const slab_service *service, const slab_buf *text)
{
    slab_listing names = {0};
    slab_remote_page page = {.prefix = "d/", .skip = 2, .out = &names};
    if (service->read_page(text, &page, NULL) == SLAB_OK) slab_listing_sort(&names, 0);
    slab_buf_release(&page.token);
    slab_listing_release(&names);
}

/* The lines are a reply's head, and its body is the text again. */
static void as_reply(const slab_buf *text, int want)
{
    slab_transfer transfer = {0};
    slab_http_reply_line(&transfer.reply, "HTTP/1.1 206", 12);
    for (const char *line = text->data; *line;) {
        size_t size = strcspn(line, "\n");
        slab_http_reply_line(&transfer.reply, line, size);
        line += size + (line[size] != '\0');
    }
    slab_object *object;
    if (slab_object_from_memory("url", "", 0, &object, NULL) != SLAB_OK) return;
    object->pinned = false;
    char out[20];
    slab_download download = {object, want,
                              .span = {want == SLAB_WANT_EXACT ? 30 : 0, sizeof out, out}};
    for (size_t at = 0; at + 7 <= text->size; at += 7) {
        if (!slab_download_take(&download, &transfer, text->data + at, 7)) break;
    }
    slab_download_end(&download, &transfer);
    if (download.state == SLAB_DOWNLOAD_COMPLETE && !object->pinned) abort();
    slab_object_close(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slab_buf text = {0};
    slab_buf_add(&text, data, size);
    if (text.failed) return 0;
    as_url(text.data);
    as_listing(&slab_s3_service, &text);
    as_listing(&slab_azure_service, &text);
    as_listing(&slab_gcs_service, &text);
    for (int want = SLAB_WANT_EXACT; want <= SLAB_WANT_TAIL; want++) as_reply(&text, want);
    slab_storage_options options = {0};
    if (slab_storage_options_parse(&options, text.data, SLAB_SERVICE_COUNT, NULL) == SLAB_OK &&
        slab_azure_service.configure(&options.of[SLAB_SERVICE_AZURE], &options.arena, NULL) !=
            SLAB_OK)
        abort();
    slab_storage_options_release(&options);
    slab_buf login = {0};
    slab_netrc_find(text.data, "h", &login);
    slab_buf_release(&login);
    slab_redact(text.data);
    slab_buf_release(&text);
    return 0;
}
