/* The choice of a service, what all share in addressing a call, and plain HTTP. */
#include "base/mem.h"
#include "store/remote/azure.h"
#include "store/remote/remote.h"
#include "store/url.h"

slab_status slab_service_of(const slab_io *io, const char *url, const slab_service **out,
                            slab_error *err)
{
    *out = slab_starts_with(url, "s3://")   ? &slab_s3_service
           : slab_starts_with(url, "gs://") ? &slab_gcs_service
           : slab_url_is_http(url)          ? &slab_http_service
                                            : &slab_azure_service;
    if (*out == &slab_azure_service && !slab_starts_with(url, "az://") &&
        !slab_starts_with(url, "abfs://") && !slab_starts_with(url, "abfss://"))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "%.*s is not an absolute path or a known URL",
                         (int)strcspn(url, "?"), url);
    if (*out != &slab_http_service) return SLAB_OK;
    const slab_settings *settings;
    SLAB_TRY(slab_azure_settings(io->stores->remote, &settings, err));
    if (slab_azure_claims(settings, url, slab_remote_secret_of(io, url)))
        *out = &slab_azure_service;
    return SLAB_OK;
}

slab_remote_place slab_remote_place_of(const slab_service *service, const char *url)
{
    const char *bucket = strstr(url, "://") + 3;
    if (service == &slab_azure_service && slab_url_is_http(url)) {
        bucket = slab_azure_path(url);
        bucket += *bucket == '/';
    }
    const char *end = strchrnul(bucket, '/');
    return (slab_remote_place){bucket, (int)strcspn(bucket, "/@"), end + (*end == '/')};
}

void slab_remote_call_add_endpoint(slab_remote_call *call, const char *endpoint)
{
    slab_buf *url = &call->transfer.request.url;
    size_t size = strlen(endpoint);
    while (size && endpoint[size - 1] == '/') size--;
    if (!strstr(endpoint, "://"))
        slab_buf_text(url, slab_setting_off(call->credentials->settings->use_ssl) ? "http://"
                                                                                  : "https://");
    slab_buf_add(url, endpoint, size);
}

void slab_remote_call_add_bucket(slab_remote_call *call)
{
    slab_buf *url = &call->transfer.request.url;
    slab_remote_place place = slab_remote_place_of(call->service, call->url);
    char *bucket = slab_memdup(place.bucket, (size_t)place.bucket_size);
    url->failed |= !bucket;
    slab_buf_text(url, "/");
    if (bucket) slab_url_escape(url, bucket, "");
    slab_free(bucket);
}

void slab_remote_call_add_key(slab_remote_call *call, const char *keep)
{
    slab_buf *url = &call->transfer.request.url;
    const char *key = slab_remote_place_of(call->service, call->url).key;
    slab_url_escape(url, key, keep);
    if (*key && call->key.size) slab_url_escape(url, "/", keep);
    if (call->key.size) slab_url_escape(url, call->key.data, keep);
}

bool slab_remote_call_add_queries(slab_remote_call *call)
{
    slab_http_request *request = &call->transfer.request;
    slab_http_add_query(request, call->query.data);
    const char *secret = slab_remote_secret_of(call->io, call->url);
    if (!secret || *secret == '#') secret = call->credentials->settings->query;
    if (!secret) return false;
    secret += *secret == '?';
    char *query = slab_memdup(secret, strcspn(secret, "#"));
    request->url.failed |= !query;
    slab_http_add_query(request, query);
    slab_free(query);
    return true;
}

void slab_remote_call_add_conditions(slab_remote_call *call)
{
    const slab_put *put = call->condition;
    slab_http_request *request = &call->transfer.request;
    if (put && put->if_absent) slab_http_add_header(request, "if-none-match", "*");
    if (put && put->if_match) slab_http_add_header(request, "if-match", "%s", put->if_match->tag);
}

static void add_password(slab_http_request *request, const char *escaped)
{
    slab_buf plain = {0}, encoded = {0};
    slab_url_unescape(&plain, escaped, strlen(escaped));
    if (!strchr(escaped, ':')) slab_buf_text(&plain, ":");
    slab_buf_base64(&encoded, plain.data, plain.size);
    request->url.failed |= plain.failed || encoded.failed;
    if (!request->url.failed)
        slab_http_add_header(request, "authorization", "Basic %s", encoded.data);
    slab_buf_release(&encoded);
    slab_buf_release(&plain);
}

static slab_status http_address(slab_remote_call *call, slab_error *err)
{
    (void)err;
    slab_http_request *request = &call->transfer.request;
    const char *path = slab_url_path(call->url), *headers = call->credentials->settings->headers;
    slab_buf_add(&request->url, call->url, (size_t)(path - call->url));
    /* "+" is escaped because S3 would take it for a space. */
    slab_url_escape(&request->url, *path ? path : "/", "/!$&'()*,:;=@");
    call->anonymous = !slab_remote_call_add_queries(call) && !headers;

    const char *secret = slab_remote_secret_of(call->io, call->url);
    const char *password = secret ? strchr(secret, '#') : NULL;
    if (password) add_password(request, password + 1);
    if (password) call->anonymous = false;
    while (headers && *headers) {
        const char *value = headers + strlen(headers) + 1;
        slab_http_add_header(request, headers, "%s", value);
        headers = value + strlen(value) + 1;
    }
    return SLAB_OK;
}

const slab_service slab_http_service = {SLAB_SERVICE_HTTP, "http", .address = http_address};
