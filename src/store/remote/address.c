#include "store/remote/address.h"

#include "base/mem.h"
#include "store/url.h"

slab_remote_place slab_remote_place_of(const slab_service *service, const char *url)
{
    const char *bucket = strstr(url, "://") + 3;
    if (service->path_of && slab_url_is_http(url)) {
        bucket = service->path_of(url);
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
    const char *secret = slab_remote_query_of(call->io, call->credentials->settings, call->url);
    if (!secret) return false;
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

bool slab_remote_call_may_send_token(const slab_remote_call *call)
{
    const slab_storage_options *options = &call->io->stores->remote->options;
    const char *endpoint = call->credentials->settings->endpoint;
    if (!endpoint || endpoint != options->shared_endpoint) return true;
    bool in_options = options->of[call->service->id].token || options->of[call->service->id].sas;
    return in_options || (options->endpoint_is_for & 1U << call->service->id &&
                          slab_remote_is_allowed(call->io, call->url));
}
