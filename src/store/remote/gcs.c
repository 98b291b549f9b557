/* Google Cloud Storage, through the JSON API, which gcsfs and the emulators speak too. */
#include "base/json.h"
#include "store/remote/remote.h"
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
    bool upload = *call->method == 'P', download = call->download.object;
    slab_remote_call_add_endpoint(call, settings->endpoint);
    slab_buf_printf(&request->url, "%s/storage/v1/b",
                    upload     ? "/upload"
                    : download ? "/download"
                               : "");
    slab_remote_call_add_bucket(call);
    slab_buf_text(&request->url, call->on_bucket ? "/o"
                                 : upload        ? "/o?uploadType=media&name="
                                                 : "/o/");
    if (!call->on_bucket) slab_remote_call_add_key(call, "");
    if (download) slab_http_add_query(request, "alt=media");
    const slab_put *put = call->condition;
    if (put && (put->if_absent || put->if_match))
        slab_http_query_append(&request->url, "ifGenerationMatch",
                               put->if_absent ? "0" : put->if_match->tag);
    call->anonymous = !slab_remote_call_add_queries(call) && !settings->token;
    if (settings->token)
        slab_http_add_header(request, "authorization", "Bearer %s", settings->token);
    if (settings->project)
        slab_http_add_header(request, "x-goog-user-project", "%s", settings->project);
    return SLAB_OK;
}

static slab_status parse(const slab_buf *reply, json_object **root, slab_error *err)
{
    *root = NULL;
    slab_status rc = reply->size ? slab_json_parse(reply->data, reply->size, root, NULL) : SLAB_OK;
    if (rc == SLAB_ERR_MEMORY) return slab_fail_memory(err);
    if (rc == SLAB_OK && json_object_is_type(*root, json_type_object)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE, "the server's reply is not the JSON expected");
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
static slab_status add_keys(slab_remote_page *page, json_object *list, const char *member,
                            slab_error *err)
{
    size_t count = json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
    for (size_t i = 0; i < count; i++) {
        json_object *item = json_object_array_get_idx(list, i);
        const char *key = slab_json_string(member ? slab_json_get(item, member) : item);
        if (!key) return slab_fail(err, SLAB_ERR_STORE, "the server listed an object with no name");
        SLAB_TRY(slab_remote_page_add(page, key, err));
    }
    return SLAB_OK;
}

static slab_status read_page(const slab_buf *reply, slab_remote_page *page, slab_error *err)
{
    json_object *root;
    slab_status rc = parse(reply, &root, err);
    if (rc == SLAB_OK) rc = add_keys(page, slab_json_get(root, "items"), "name", err);
    if (rc == SLAB_OK) rc = add_keys(page, slab_json_get(root, "prefixes"), NULL, err);
    const char *token = slab_json_string(slab_json_get(root, "nextPageToken"));
    if (token) slab_buf_text(&page->token, token);
    json_object_put(root);
    return rc;
}

/* One request takes an object of any size. */
static slab_status put(slab_remote_call *call, slab_error *err)
{
    call->method = "POST";
    SLAB_TRY(slab_remote_call_run(call, err));
    json_object *root;
    slab_status rc = parse(&call->reply, &root, err);
    if (rc != SLAB_OK) slab_error_prefix(err, "%s", call->url);
    const char *generation = slab_json_string(slab_json_get(root, "generation"));
    slab_http_reply *reply = &call->transfer.reply;
    if (generation) snprintf(reply->generation, sizeof reply->generation, "%s", generation);
    json_object_put(root);
    return rc;
}

static slab_hash identify(const slab_settings *settings, slab_hash url)
{
    bool google = strcmp(settings->endpoint, GOOGLE_ENDPOINT) == 0;
    return google ? url : slab_url_identity_add(url, settings->endpoint);
}

const slab_service slab_gcs_service = {.id = SLAB_SERVICE_GCS,
                                       .name = "gs",
                                       .configure = configure,
                                       .address = address,
                                       .ask_page = ask_page,
                                       .read_page = read_page,
                                       .put = put,
                                       .identify = identify};
