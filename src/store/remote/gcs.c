#include "store/remote/gcs.h"

#include "base/json_read.h"
#include "base/system.h"
#include "store/remote/address.h"
#include "store/remote/page.h"
#include "store/remote/request.h"
#include "store/url.h"

#define GOOGLE_ENDPOINT "https://storage.googleapis.com"

/* gcsfs takes these for `token` too. They need Google's own library. */
static bool names_a_method(const char *token)
{
    return strcmp(token, "google_default") == 0 || strcmp(token, "cache") == 0 ||
           strcmp(token, "cloud") == 0 || strcmp(token, "browser") == 0 || strchr("/~.{", *token) ||
           strstr(token, ".json");
}

static slab_status configure(slab_settings *settings, slab_arena *arena, slab_error *err)
{
    if (!settings->endpoint) {
        SLAB_TRY(slab_setting_from_env(arena, "STORAGE_EMULATOR_HOST", &settings->endpoint, err));
        settings->use_ssl = "false";
    }
    if (!settings->endpoint) settings->endpoint = GOOGLE_ENDPOINT;
    SLAB_TRY(slab_setting_from_env(arena, "GOOGLE_OAUTH_ACCESS_TOKEN CLOUDSDK_AUTH_ACCESS_TOKEN",
                                   &settings->token, err));
    if (slab_setting_on(settings->anon) ||
        (settings->token && strcmp(settings->token, "anon") == 0))
        settings->token = NULL;
    if (settings->token && names_a_method(settings->token))
        return slab_fail(
            err, SLAB_ERR_ARGUMENT,
            "the storage option \"token\" must be \"anon\" or an access token: for other "
            "sign-ins pass hyperslab.credentials.GoogleAuth() as `credentials`");

    /* From here on `project` is the one to bill, if any. */
    if (!settings->requester_pays || slab_setting_off(settings->requester_pays)) {
        settings->project = NULL;
    } else if (!slab_setting_on(settings->requester_pays)) {
        settings->project = settings->requester_pays;
    } else if (!settings->project) {
        return slab_fail(err, SLAB_ERR_ARGUMENT, "requester_pays needs the project to bill");
    }
    return SLAB_OK;
}

static slab_status address(slab_remote_call *call, slab_error *err)
{
    (void)err;
    const slab_settings *settings = call->credentials->settings;
    slab_http_request *request = &call->transfer.request;
    bool upload = *call->method == 'P' && !call->copy_from, download = call->download.object;
    slab_remote_call_add_endpoint(call, settings->endpoint);
    slab_buf_printf(&request->url, "%s/storage/v1/b",
                    upload     ? "/upload"
                    : download ? "/download"
                               : "");
    slab_remote_call_add_bucket(call);
    slab_buf_text(&request->url, call->on_bucket ? "/o"
                                 : upload        ? "/o?uploadType=media&name="
                                                 : "/o/");
    if (call->copy_from) {
        slab_url_escape(&request->url, slab_remote_place_of(call->service, call->copy_from).key,
                        "");
        slab_buf_text(&request->url, "/rewriteTo/b");
        slab_remote_call_add_bucket(call);
        slab_buf_text(&request->url, "/o/");
    }
    if (!call->on_bucket) slab_remote_call_add_key(call, "");
    if (download) slab_http_add_query(request, "alt=media");
    /* Public objects are served from a cache for an hour, by their whole URL. A writer must
     * not be given what it has replaced. */
    if (download && (call->io->stores->remote->has_written || strstr(call->url, "/.hyperslab-")))
        slab_buf_printf(&request->url, "&ignoreCache=%.0f", slab_wall_clock() * 1e6);
    const slab_put *put = call->condition;
    const char *token = slab_remote_call_may_send_token(call) ? settings->token : NULL;
    if (put && (put->if_absent || put->if_match))
        slab_http_query_append(&request->url, "ifGenerationMatch",
                               put->if_absent ? "0" : put->if_match->tag);
    call->anonymous = !slab_remote_call_add_queries(call) && !token;
    if (token) slab_http_add_header(request, "authorization", "Bearer %s", token);
    if (settings->project)
        slab_http_add_header(request, "x-goog-user-project", "%s", settings->project);
    return SLAB_OK;
}

static slab_status parse(const slab_buf *reply, slab_json_token *root, slab_error *err)
{
    if (reply->size && slab_json_token_parse(reply->data, reply->size, root, NULL) == SLAB_OK)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE, "the server's reply is not the JSON expected");
}

/* Replaces `out` with the characters of `string`, or with nothing if it is another kind of value.
 */
static slab_status take_text(slab_json_token string, slab_buf *out, slab_error *err)
{
    slab_buf_truncate(out, 0);
    if (slab_json_token_type(string) == '"') slab_json_token_unquote(string, out);
    return slab_buf_status(out, err);
}

static void ask_page(const slab_remote_page *page, slab_buf *query)
{
    slab_http_query_append(query, "fields", "items(name),prefixes,nextPageToken");
    if (page->token.size) slab_http_query_append(query, "pageToken", page->token.data);
    if (*page->most) slab_http_query_append(query, "maxResults", page->most);
    if (!page->recursive) slab_http_query_append(query, "delimiter", "/");
    if (*page->prefix) slab_http_query_append(query, "prefix", page->prefix);
}

/* `list` holds keys, or objects with the key in `member`. */
static slab_status add_keys(slab_remote_page *page, slab_json_token list, const char *member,
                            slab_error *err)
{
    slab_buf key = {0};
    slab_status rc = SLAB_OK;
    for (slab_json_items items = slab_json_token_items(list);
         rc == SLAB_OK && slab_json_items_next(&items);) {
        rc = take_text(member ? slab_json_token_get(items.value, member) : items.value, &key, err);
        if (rc == SLAB_OK && !key.size)
            rc = slab_fail(err, SLAB_ERR_STORE, "the server listed an object with no name");
        if (rc == SLAB_OK) rc = slab_remote_page_add(page, key.data, err);
    }
    slab_buf_release(&key);
    return rc;
}

static slab_status read_page(const slab_buf *reply, slab_remote_page *page, slab_error *err)
{
    slab_json_token root;
    SLAB_TRY(parse(reply, &root, err));
    SLAB_TRY(add_keys(page, slab_json_token_get(root, "items"), "name", err));
    SLAB_TRY(add_keys(page, slab_json_token_get(root, "prefixes"), NULL, err));
    return take_text(slab_json_token_get(root, "nextPageToken"), &page->token, err);
}

/* One request takes an object of any size. */
static slab_status put(slab_remote_call *call, slab_error *err)
{
    call->method = "POST";
    SLAB_TRY(slab_remote_call_run(call, err));
    slab_json_token root;
    slab_status rc = parse(&call->reply, &root, err);
    if (rc != SLAB_OK) {
        slab_error_prefix(err, "%s", call->url);
        return rc;
    }
    slab_json_word generation = slab_json_token_word(slab_json_token_get(root, "generation"));
    slab_http_reply *reply = &call->transfer.reply;
    if (*generation.text)
        snprintf(reply->generation, sizeof reply->generation, "%.23s", generation.text);
    return SLAB_OK;
}

/* Within one bucket and storage class a rewrite takes one request. */
static slab_status copy(slab_remote_call *call, slab_error *err)
{
    call->method = "POST";
    SLAB_TRY(slab_remote_call_run(call, err));
    slab_json_token root;
    if (parse(&call->reply, &root, NULL) == SLAB_OK &&
        slab_json_token_type(slab_json_token_get(root, "done")) == 't')
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: the server does not copy at once", call->url);
}

static slab_hash identify(const slab_settings *settings, slab_hash url)
{
    bool google = strcmp(settings->endpoint, GOOGLE_ENDPOINT) == 0;
    return google ? url : slab_url_identity_add(url, settings->endpoint);
}

const slab_service slab_gcs_service = {.id = SLAB_SERVICE_GCS,
                                       .name = "gs",
                                       .bucket_noun = "bucket",
                                       .configure = configure,
                                       .address = address,
                                       .ask_page = ask_page,
                                       .read_page = read_page,
                                       .put = put,
                                       .copy = copy,
                                       .identify = identify};
