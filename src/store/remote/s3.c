#include "store/remote/s3.h"

#include "base/checked.h"
#include "base/mem.h"
#include "store/remote/address.h"
#include "store/remote/aws_profile.h"
#include "store/remote/page.h"
#include "store/remote/request.h"
#include "store/remote/sign.h"
#include "store/remote/upload.h"
#include "store/remote/xml.h"
#include "store/url.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool is_region(const char *name)
{
    size_t size = strspn(name, HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    return size && !name[size] && size < sizeof((slab_remote_call *)0)->region;
}

/* Keys come from the first of: options, a profile named there, variables, the usual profile. */
static slab_status configure(slab_settings *settings, slab_arena *arena, slab_error *err)
{
    bool anon = slab_setting_on(settings->anon);
    if (!settings->key && !settings->secret && !settings->profile) {
        settings->token = NULL;
        SLAB_TRY(slab_setting_from_env(arena, "AWS_ACCESS_KEY_ID", &settings->key, err));
        SLAB_TRY(slab_setting_from_env(arena, "AWS_SECRET_ACCESS_KEY", &settings->secret, err));
        SLAB_TRY(slab_setting_from_env(arena, "AWS_SESSION_TOKEN", &settings->token, err));
    }
    if (!anon && !settings->key != !settings->secret)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an AWS key needs both its id and its secret");
    SLAB_TRY(slab_setting_from_env(arena, "AWS_PROFILE", &settings->profile, err));
    SLAB_TRY(slab_setting_from_env(arena, "AWS_REGION AWS_DEFAULT_REGION", &settings->region, err));
    SLAB_TRY(slab_setting_from_env(arena,
                                   "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL FSSPEC_S3_ENDPOINT_URL",
                                   &settings->endpoint, err));
    SLAB_TRY(slab_setting_from_env(arena, "AWS_CA_BUNDLE", &settings->verify, err));
    SLAB_TRY(slab_aws_profile(arena, settings->profile, !anon && !settings->key, settings, err));
    if (anon || !settings->secret) settings->key = NULL;
    if (!settings->region) settings->region = "us-east-1";
    if (!is_region(settings->region))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the AWS region is not a region's name");
    return SLAB_OK;
}

static void choose_region(slab_remote_call *call, slab_remote_place place)
{
    slab_remote *remote = call->io->stores->remote;
    uint64_t known = (uintptr_t)call->credentials->settings->region;
    pthread_mutex_lock(&remote->lock);
    slab_dict_get(&remote->regions, place.bucket, (size_t)place.bucket_size, &known);
    pthread_mutex_unlock(&remote->lock);
    snprintf(call->region, sizeof call->region, "%s", (const char *)(uintptr_t)known);
}

/* Failing to remember costs only another redirect. */
static void remember_region(slab_remote_call *call, const char *region)
{
    slab_remote *remote = call->io->stores->remote;
    slab_remote_place place = slab_remote_place_of(call->service, call->url);
    pthread_mutex_lock(&remote->lock);
    const char *copy = slab_arena_strdup(&remote->options.arena, region);
    slab_status rc = copy ? slab_dict_put(&remote->regions, place.bucket, (size_t)place.bucket_size,
                                          (uintptr_t)copy, NULL)
                          : SLAB_ERR_MEMORY;
    (void)rc;
    pthread_mutex_unlock(&remote->lock);
}

/* Learns the bucket's region from an error reply. */
static bool reroute(slab_remote_call *call)
{
    slab_http_reply *reply = &call->transfer.reply;
    if (call->location || *call->method == 'H') return false;
    bool misplaced = (reply->status == 301 && !call->transfer.location) ||
                     strcmp(call->code, "AuthorizationHeaderMalformed") == 0 ||
                     strcmp(call->code, "IllegalLocationConstraintException") == 0;
    if (misplaced && !*reply->region) {
        /* HeadBucket names the region even as it refuses. */
        slab_remote_call ask = {.io = call->io,
                                .service = call->service,
                                .method = "HEAD",
                                .url = call->url,
                                .on_bucket = true};
        if (slab_remote_call_run(&ask, NULL) != SLAB_ERR_CANCELLED)
            memcpy(reply->region, ask.transfer.reply.region, sizeof reply->region);
        slab_remote_call_release(&ask);
    }
    if (!is_region(reply->region) || strcmp(reply->region, call->region) == 0) return false;
    remember_region(call, reply->region);
    return true;
}

/* Appends the scheme and host, and the bucket either before the host or after it. */
static void add_bucket_url(slab_remote_call *call, slab_remote_place place)
{
    const slab_settings *settings = call->credentials->settings;
    slab_buf *url = &call->transfer.request.url;
    char amazon[96];
    snprintf(amazon, sizeof amazon, "s3.%s.amazonaws.com%s", call->region,
             slab_starts_with(call->region, "cn-") ? ".cn" : "");
    slab_remote_call_add_endpoint(call, settings->endpoint ? settings->endpoint : amazon);

    const char *style = settings->addressing ? settings->addressing : "auto";
    bool in_host = settings->endpoint ? strcmp(style, "virtual") == 0 : strcmp(style, "path") != 0;
    /* A name with dots would not match the certificate. */
    if (!in_host || (int)strspn(place.bucket, HOST_CHARACTERS) != place.bucket_size) {
        slab_remote_call_add_bucket(call);
        if (!call->on_bucket) slab_buf_text(url, "/");
        return;
    }
    size_t added = (size_t)place.bucket_size + 1;
    if (!slab_buf_extend(url, added)) return;
    char *host = strstr(url->data, "://") + 3;
    memmove(host + added, host, url->size - added - (size_t)(host - url->data));
    memcpy(host, place.bucket, added - 1);
    host[added - 1] = '.';
    slab_buf_text(url, "/");
}

static void add_copy_source(slab_remote_call *call, slab_remote_place place)
{
    slab_buf key = {0};
    slab_url_escape(&key, slab_remote_place_of(call->service, call->copy_from).key, "/");
    call->transfer.request.url.failed |= key.failed;
    if (!key.failed)
        slab_http_add_header(&call->transfer.request, "x-amz-copy-source", "/%.*s/%s",
                             place.bucket_size, place.bucket, key.data);
    slab_buf_release(&key);
}

static slab_status address(slab_remote_call *call, slab_error *err)
{
    const slab_settings *settings = call->credentials->settings;
    slab_http_request *request = &call->transfer.request;
    slab_remote_place place = slab_remote_place_of(call->service, call->url);
    choose_region(call, place);
    add_bucket_url(call, place);
    if (!call->on_bucket) slab_remote_call_add_key(call, "/");
    bool presigned = slab_remote_call_add_queries(call);
    slab_remote_call_add_conditions(call);
    if (call->copy_from) add_copy_source(call, place);
    SLAB_TRY(slab_buf_status(&request->url, err));
    presigned = presigned && strstr(request->url.data, "Signature=");
    call->anonymous = !settings->key && !presigned;
    if (!settings->key || presigned) return SLAB_OK;

    if (settings->token)
        slab_http_add_header(request, "x-amz-security-token", "%s", settings->token);
    if (slab_setting_on(settings->requester_pays))
        slab_http_add_header(request, "x-amz-request-payer", "requester");
    bool over_tls = call->body.size && slab_starts_with(request->url.data, "https:");
    return slab_sign_s3(request, over_tls ? NULL : &call->body, settings->key, settings->secret,
                        call->region, time(NULL), err);
}

static void ask_page(const slab_remote_page *page, slab_buf *query)
{
    if (page->token.size) slab_http_query_append(query, "continuation-token", page->token.data);
    if (!page->recursive) slab_http_query_append(query, "delimiter", "/");
    slab_http_query_append(query, "encoding-type", "url");
    slab_http_query_append(query, "list-type", "2");
    if (*page->most) slab_http_query_append(query, "max-keys", page->most);
    slab_http_query_append(query, "prefix", page->prefix);
}

static slab_status add_key(slab_remote_page *page, char *key, bool escaped, slab_error *err)
{
    if (!escaped) return slab_remote_page_add(page, key, err);
    for (char *plus = key; (plus = strchr(plus, '+'));) *plus = ' ';
    slab_buf plain = {0};
    slab_url_unescape(&plain, key, strlen(key));
    slab_status rc = slab_buf_status(&plain, err);
    if (rc == SLAB_OK) rc = slab_remote_page_add(page, plain.data, err);
    slab_buf_release(&plain);
    return rc;
}

static slab_status read_page(const slab_buf *reply, slab_remote_page *page, slab_error *err)
{
    slab_xml xml = {0};
    slab_status rc = slab_xml_parse(reply, "ListBucketResult", &xml, err);
    bool escaped = rc == SLAB_OK && strcmp(slab_xml_get(&xml, "EncodingType"), "url") == 0;
    for (size_t i = 0; rc == SLAB_OK && i < xml.count; i++) {
        const struct slab_xml_leaf *leaf = &xml.leaves[i];
        if (slab_xml_is(leaf, "Contents", "Key") || slab_xml_is(leaf, "CommonPrefixes", "Prefix"))
            rc = add_key(page, leaf->text, escaped, err);
    }
    if (rc == SLAB_OK && slab_setting_on(slab_xml_get(&xml, "IsTruncated"))) {
        const char *token = slab_xml_get(&xml, "NextContinuationToken");
        slab_buf_text(&page->token, token);
        if (!*token)
            rc = slab_fail(err, SLAB_ERR_STORE, "the server cut its listing short with no way on");
    }
    slab_xml_release(&xml);
    return rc;
}

typedef struct upload {
    const char *id;
    char (*etags)[sizeof((slab_http_reply *)0)->etag];
} upload;

static void name_part(void *arg, slab_remote_call *part)
{
    slab_buf_printf(&part->query, "partNumber=%zu", part->index + 1);
    slab_http_query_append(&part->query, "uploadId", ((const upload *)arg)->id);
}

static slab_status keep_etag(void *arg, slab_remote_call *part, slab_error *err)
{
    (void)err;
    upload *state = arg;
    memcpy(state->etags[part->index], part->transfer.reply.etag, sizeof *state->etags);
    return SLAB_OK;
}

/* Runs a POST and parses its reply. */
static slab_status post(slab_remote_call *call, const char *root, slab_xml *xml, slab_error *err)
{
    call->method = "POST";
    SLAB_TRY(slab_remote_call_run(call, err));
    slab_status rc = slab_xml_parse(&call->reply, root, xml, err);
    if (rc != SLAB_OK) slab_error_prefix(err, "%s", call->url);
    return rc;
}

static slab_status complete(slab_remote_call *call, const upload *state, size_t count,
                            slab_error *err)
{
    slab_buf list = {0};
    slab_xml xml = {0};
    slab_buf_text(&list, "<CompleteMultipartUpload>");
    for (size_t i = 0; i < count; i++)
        slab_buf_printf(&list, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", i + 1,
                        state->etags[i]);
    slab_buf_text(&list, "</CompleteMultipartUpload>");
    struct slab_piece piece = {list.data, list.size};
    call->body = (slab_http_body){&piece, 0, piece.size};
    slab_http_query_append(&call->query, "uploadId", state->id);
    slab_status rc = slab_buf_status(&list, err);
    if (rc == SLAB_OK) rc = post(call, "CompleteMultipartUploadResult", &xml, err);
    slab_http_reply *reply = &call->transfer.reply;
    if (rc == SLAB_OK) snprintf(reply->etag, sizeof reply->etag, "%s", slab_xml_get(&xml, "ETag"));
    call->body = (slab_http_body){0};
    slab_xml_release(&xml);
    slab_buf_release(&list);
    return rc;
}

/* Parts that are left behind are billed. A server that has just failed is not waited for again. */
static void abandon(const slab_remote_call *whole, const char *id)
{
    slab_remote_call call = {.io = whole->io,
                             .service = whole->service,
                             .method = "DELETE",
                             .url = whole->url,
                             .is_cleanup = true};
    slab_http_query_append(&call.query, "uploadId", id);
    slab_status rc = slab_remote_call_run(&call, NULL);
    (void)rc;
    slab_remote_call_release(&call);
}

static slab_status put(slab_remote_call *call, slab_error *err)
{
    call->method = "PUT";
    if (call->body.size <= SLAB_MULTIPART_THRESHOLD) return slab_remote_call_run(call, err);

    size_t count = slab_remote_upload_part_count(call);
    upload state = {.etags = slab_calloc(count, sizeof *state.etags)};
    if (!state.etags) return slab_fail_memory(err);
    slab_remote_call start = {.io = call->io, .service = call->service, .url = call->url};
    slab_xml xml = {0};
    slab_http_query_append(&start.query, "uploads", "");
    slab_status rc = post(&start, "InitiateMultipartUploadResult", &xml, err);
    if (rc == SLAB_OK && !*(state.id = slab_xml_get(&xml, "UploadId")))
        rc = slab_fail(err, SLAB_ERR_STORE, "%s: the server gave the upload no id", call->url);
    if (rc == SLAB_OK) {
        rc = slab_remote_upload_parts(call, name_part, keep_etag, &state, err);
        if (rc == SLAB_OK) rc = complete(call, &state, count, err);
        if (rc != SLAB_OK) abandon(call, state.id);
    }
    slab_xml_release(&xml);
    slab_remote_call_release(&start);
    slab_free(state.etags);
    return rc;
}

static slab_status copy(slab_remote_call *call, slab_error *err)
{
    call->method = "PUT";
    SLAB_TRY(slab_remote_call_run(call, err));
    if (call->reply.size && strstr(call->reply.data, "<CopyObjectResult")) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: the server does not copy", call->url);
}

/* A bucket's name is unique within one of Amazon's partitions. Other servers may give each tenant,
 * known by its key, names of its own. */
static slab_hash identify(const slab_settings *settings, slab_hash url)
{
    if (settings->endpoint)
        return slab_url_identity_add(slab_url_identity_add(url, settings->endpoint),
                                     settings->token ? settings->profile : settings->key);
    bool apart =
        slab_starts_with(settings->region, "cn-") || slab_starts_with(settings->region, "us-gov-");
    return apart ? slab_url_identity_add(url, settings->region) : url;
}

const slab_service slab_s3_service = {.id = SLAB_SERVICE_S3,
                                      .name = "s3",
                                      .bucket_noun = "bucket",
                                      .configure = configure,
                                      .address = address,
                                      .ask_page = ask_page,
                                      .read_page = read_page,
                                      .put = put,
                                      .copy = copy,
                                      .reroute = reroute,
                                      .identify = identify};
