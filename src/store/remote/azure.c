#include "store/remote/azure.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/remote/address.h"
#include "store/remote/azure_settings.h"
#include "store/remote/page.h"
#include "store/remote/request.h"
#include "store/remote/sign.h"
#include "store/remote/upload.h"
#include "store/remote/xml.h"
#include "store/url.h"

#include <unistd.h>

#define API_VERSION "2023-11-03"
#define COPY_POLL_INTERVAL 0.2 /* seconds */

/* ---- Addresses ---- */

static const char *host_of(const char *url)
{
    const char *mark = strstr(url, "://");
    return mark ? mark + 3 : url;
}

/* For "account.blob.<a cloud's suffix>" or "account.dfs.<the same>", the suffix; else NULL. */
static const char *cloud_of(const char *host)
{
    static const char *const suffixes[] = {SLAB_AZURE_SUFFIX, "core.chinacloudapi.cn",
                                           "core.usgovcloudapi.net"};
    const char *rest = host + strcspn(host, "./");
    if (!slab_starts_with(rest, ".blob.") && !slab_starts_with(rest, ".dfs.")) return NULL;
    rest = strchr(rest + 1, '.') + 1;
    for (size_t i = 0; i < SLAB_COUNT(suffixes); i++) {
        if (slab_starts_with(rest, suffixes[i]) && strchr("/", rest[strlen(suffixes[i])]))
            return suffixes[i];
    }
    return NULL;
}

/* Emulators, known by an address or a name without dots, have the account in the path. */
static bool has_account_in_path(const char *host)
{
    size_t size = strcspn(host, ":/");
    return *host == '[' || !memchr(host, '.', size) || strspn(host, "0123456789.") == size;
}

static bool is_loopback(const char *host)
{
    return slab_starts_with(host, "127.0.0.1:") || slab_starts_with(host, "localhost:") ||
           slab_starts_with(host, "[::1]:");
}

static bool step_is(const char *text, size_t size, const char *name)
{
    return name && strlen(name) == size && strncmp(text, name, size) == 0;
}

static bool is_under(const char *url, const char *endpoint)
{
    if (!endpoint) return false;
    size_t size = strlen(endpoint);
    while (size && endpoint[size - 1] == '/') size--;
    if (!strstr(endpoint, "://") && slab_starts_with(url, "https:")) url = host_of(url);
    return strncmp(url, endpoint, size) == 0 && url[size] == '/';
}

/* This decides where Azure's credentials may go, so a mere look-alike does not count. */
static bool claims(const slab_settings *settings, const char *url, const char *query, bool allowed)
{
    const char *host = host_of(url), *path = slab_url_path(url);
    if (cloud_of(host)) return true;
    /* A bare endpoint_url may be meant for another service. */
    if ((settings->account || settings->sas || settings->token) &&
        is_under(url, settings->endpoint))
        return true;
    if (!is_loopback(host) || !*path) return false;
    /* Any program may listen on loopback, so a token goes there only at the caller's word. */
    if (!allowed && (settings->sas || settings->token)) return false;
    size_t size = strcspn(path + 1, "/");
    return step_is(path + 1, size, SLAB_AZURE_EMULATOR_ACCOUNT) ||
           step_is(path + 1, size, settings->account) || (settings->sas && !settings->account) ||
           (slab_azure_is_sas(query) && strstr(query, "sv="));
}

/* What follows the account in an http(s) url: "/container/key". */
static const char *path_of(const char *url)
{
    const char *path = slab_url_path(url);
    return *path && has_account_in_path(host_of(url)) ? strchrnul(path + 1, '/') : path;
}

/* Appends the endpoint of the call's account, and gives that account if the url names one. */
static slab_status add_endpoint(slab_remote_call *call, char account[64], slab_error *err)
{
    const slab_settings *settings = call->credentials->settings;
    slab_buf *url = &call->transfer.request.url;
    const char *host = host_of(call->url), *name = "";
    bool http = slab_url_is_http(call->url);
    if (!http) host = host[strcspn(host, "@/")] == '@' ? strchr(host, '@') + 1 : NULL;
    const char *cloud = host ? cloud_of(host) : NULL;
    if (cloud || (host && !http)) name = host;
    if (http && has_account_in_path(host) && strchr(host, '/')) name = strchr(host, '/') + 1;
    snprintf(account, 64, "%.*s", (int)strcspn(name, "./"), name);
    bool is_ours = !*account || !settings->account || strcmp(account, settings->account) == 0;

    if (http && !cloud) {
        const char *path = slab_url_path(call->url);
        slab_buf_add(url, call->url, (size_t)(path - call->url));
        char *step = slab_memdup(path, (size_t)(path_of(call->url) - path));
        if (!step) return slab_fail_memory(err);
        slab_url_escape(url, step, "/");
        slab_free(step);
    } else if (!http && settings->endpoint && is_ours) {
        slab_remote_call_add_endpoint(call, settings->endpoint);
    } else {
        name = *account ? account : settings->account;
        if (!name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] ||
            (host && !cloud && host[strcspn(host, "./")] == '.'))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "no Azure account is known: set account_name, connection_string or "
                             "account_host in storage_options");
        slab_buf_printf(url, "https://%s.blob.%s", name, cloud ? cloud : SLAB_AZURE_SUFFIX);
    }
    return SLAB_OK;
}

/* The request's own URL, query included, with the source's key after its first `container` bytes.
 */
static void add_copy_source(slab_remote_call *call, size_t container)
{
    slab_http_request *request = &call->transfer.request;
    if (request->url.failed) return;
    slab_buf source = {0};
    slab_buf_printf(&source, "%.*s/", (int)container, request->url.data);
    slab_url_escape(&source, slab_remote_place_of(call->service, call->copy_from).key, "/");
    slab_buf_text(&source, strchrnul(request->url.data, '?'));
    request->url.failed |= source.failed;
    if (!source.failed) slab_http_add_header(request, "x-ms-copy-source", "%s", source.data);
    slab_buf_release(&source);
}

static slab_status address(slab_remote_call *call, slab_error *err)
{
    const slab_settings *settings = call->credentials->settings;
    slab_http_request *request = &call->transfer.request;
    char named[64];
    SLAB_TRY(add_endpoint(call, named, err));
    slab_remote_place place = slab_remote_place_of(call->service, call->url);
    if (place.bucket_size) slab_remote_call_add_bucket(call);
    size_t container = request->url.size;
    if (!call->on_bucket && (*place.key || call->key.size)) {
        slab_buf_text(&request->url, "/");
        slab_remote_call_add_key(call, "/");
    }
    bool has_sas = slab_remote_call_add_queries(call) && !request->url.failed &&
                   strstr(request->url.data, "sig=");
    slab_http_add_header(request, "x-ms-version", API_VERSION);
    if (*call->method == 'P' && !call->query.size && !call->copy_from)
        slab_http_add_header(request, "x-ms-blob-type", "BlockBlob");
    slab_remote_call_add_conditions(call);

    /* A key or a SAS is good for one account, and a bearer token for any. */
    const char *account = *named ? named : settings->account;
    bool is_ours = !settings->account || strcmp(account, settings->account) == 0;
    bool has_bearer = settings->token && slab_remote_call_may_send_token(call);
    bool has_our_sas = settings->sas && is_ours && slab_remote_call_may_send_token(call);
    /* Without an account's name, the SAS is for the account that the caller named. */
    if (*named && !settings->account && !settings->endpoint)
        has_our_sas &= slab_remote_is_allowed(call->io, call->url);
    if (!has_sas && !has_bearer && has_our_sas) slab_http_add_query(request, settings->sas);
    if (call->copy_from) add_copy_source(call, container);
    call->anonymous = false;
    if (has_sas || (has_our_sas && !has_bearer)) return SLAB_OK;
    if (has_bearer) {
        slab_http_add_header(request, "authorization", "Bearer %s", settings->token);
    } else if (settings->key && is_ours) {
        if (!account) return slab_fail(err, SLAB_ERR_ARGUMENT, "account_key needs account_name");
        return slab_sign_azure(request, account, settings->key, time(NULL), err);
    } else {
        call->anonymous = true;
    }
    return SLAB_OK;
}

/* ---- Listing and writing ---- */

static void ask_page(const slab_remote_page *page, slab_buf *query)
{
    slab_buf_text(query, "restype=container&comp=list");
    if (page->token.size) slab_http_query_append(query, "marker", page->token.data);
    if (*page->most) slab_http_query_append(query, "maxresults", page->most);
    if (!page->recursive) slab_http_query_append(query, "delimiter", "/");
    if (*page->prefix) slab_http_query_append(query, "prefix", page->prefix);
}

static slab_status read_page(const slab_buf *reply, slab_remote_page *page, slab_error *err)
{
    slab_xml xml = {0};
    slab_buf name = {0};
    size_t before = page->out->count;
    slab_status rc = slab_xml_parse(reply, "EnumerationResults", &xml, err);
    for (size_t i = 0; rc == SLAB_OK && i < xml.count; i++) {
        const struct slab_xml_leaf *leaf = &xml.leaves[i];
        /* With a hierarchical namespace, folders are listed as blobs. */
        if (slab_xml_is(leaf, "Properties", "ResourceType") && page->out->count > before)
            page->out->items[before].is_folder |= strcmp(leaf->text, "directory") == 0;
        if (!slab_xml_is(leaf, "Blob", "Name") && !slab_xml_is(leaf, "BlobPrefix", "Name"))
            continue;
        slab_buf_truncate(&name, 0);
        if (leaf->encoded) slab_url_unescape(&name, leaf->text, strlen(leaf->text));
        before = page->out->count;
        rc = slab_buf_status(&name, err);
        if (rc == SLAB_OK)
            rc = slab_remote_page_add(page, leaf->encoded ? name.data : leaf->text, err);
    }
    if (rc == SLAB_OK) slab_buf_text(&page->token, slab_xml_get(&xml, "NextMarker"));
    slab_buf_release(&name);
    slab_xml_release(&xml);
    return rc;
}

/* Ids must be base64 of one length, which 32 hexadecimal digits are. Each upload has its own, so
 * that two writers of one blob cannot commit each other's blocks. */
static void block_id(const slab_hash *upload, size_t index, char id[33])
{
    slab_hash_hex(slab_hash_more(*upload, &index, sizeof index), id);
}

static void name_block(void *arg, slab_remote_call *part)
{
    char id[33];
    block_id(arg, part->index, id);
    slab_buf_printf(&part->query, "comp=block&blockid=%s", id);
}

static slab_status put(slab_remote_call *call, slab_error *err)
{
    call->method = "PUT";
    if (call->body.size <= SLAB_MULTIPART_THRESHOLD) return slab_remote_call_run(call, err);

    double unique[] = {slab_wall_clock(), slab_clock(), getpid(), (double)(uintptr_t)call};
    slab_hash upload = slab_hash_of(unique, sizeof unique);
    SLAB_TRY(slab_remote_upload_parts(call, name_block, NULL, &upload, err));
    slab_buf list = {0};
    slab_buf_text(&list, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (size_t i = 0; i < slab_remote_upload_part_count(call); i++) {
        char id[33];
        block_id(&upload, i, id);
        slab_buf_printf(&list, "<Latest>%s</Latest>", id);
    }
    slab_buf_text(&list, "</BlockList>");
    struct slab_piece piece = {list.data, list.size};
    call->body = (slab_http_body){&piece, 0, piece.size};
    slab_buf_text(&call->query, "comp=blocklist");
    slab_status rc = slab_buf_status(&list, err);
    if (rc == SLAB_OK) rc = slab_remote_call_run(call, err);
    call->body = (slab_http_body){0};
    slab_buf_release(&list);
    return rc;
}

/* Within one account a copy is seldom still pending when the reply comes. */
static slab_status copy(slab_remote_call *call, slab_error *err)
{
    const char *status = call->transfer.reply.copy_status;
    call->method = "PUT";
    SLAB_TRY(slab_remote_call_run(call, err));
    call->method = "HEAD";
    call->copy_from = NULL;
    while (strcmp(status, "pending") == 0) {
        SLAB_TRY(slab_sleep(COPY_POLL_INTERVAL, err));
        SLAB_TRY(slab_remote_call_run(call, err));
    }
    if (strcmp(status, "success") == 0) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: the server does not copy", call->url);
}

static slab_hash identify(const slab_settings *settings, slab_hash url)
{
    return slab_url_identity_add(slab_url_identity_add(url, settings->account), settings->endpoint);
}

const slab_service slab_azure_service = {.id = SLAB_SERVICE_AZURE,
                                         .name = "az",
                                         .bucket_noun = "container",
                                         .lacks_suffix_ranges = true,
                                         .has_real_folders = true,
                                         .configure = slab_azure_configure,
                                         .address = address,
                                         .ask_page = ask_page,
                                         .read_page = read_page,
                                         .put = put,
                                         .copy = copy,
                                         .claims = claims,
                                         .path_of = path_of,
                                         .identify = identify};
