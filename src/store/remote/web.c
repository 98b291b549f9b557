#include "store/remote/web.h"

#include "store/remote/address.h"
#include "store/remote/netrc.h"
#include "store/url.h"

static slab_status configure(slab_settings *settings, slab_arena *arena, slab_error *err)
{
    char *logins = NULL;
    if (!slab_setting_off(settings->trust_env))
        SLAB_TRY(slab_setting_from_file(arena, "NETRC", "~/.netrc", &logins, err));
    settings->logins = logins;
    return SLAB_OK;
}

static void add_password(slab_http_request *request, const char *escaped)
{
    slab_buf login = {0};
    slab_url_unescape(&login, escaped, strlen(escaped));
    if (!strchr(escaped, ':')) slab_buf_text(&login, ":");
    slab_http_add_login(request, &login);
    slab_buf_release(&login);
}

static slab_status address(slab_remote_call *call, slab_error *err)
{
    (void)err;
    slab_http_request *request = &call->transfer.request;
    const char *path = slab_url_path(call->url), *headers = call->credentials->settings->headers;
    if (headers && !slab_remote_is_allowed(call->io, call->url)) headers = NULL;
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

void slab_web_add_session(slab_remote_call *call)
{
    slab_http_request *request = &call->transfer.request;
    const char *logins = call->credentials->settings->logins;
    call->transfer.cookies = true;
    if (!logins || request->url.failed || slab_http_has_header(request, "authorization")) return;
    /* A redirect must not bring a password out from under TLS. */
    if (slab_starts_with(call->url, "https:") && !slab_starts_with(request->url.data, "https:"))
        return;
    /* libcurl says which host it will reach, whatever a redirect has put before it. */
    CURLU *url = curl_url();
    char *host = NULL;
    slab_buf login = {0};
    request->url.failed |= !url;
    if (url && curl_url_set(url, CURLUPART_URL, request->url.data, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
        slab_netrc_find(logins, host, &login)) {
        slab_http_add_login(request, &login);
        call->anonymous = false;
    }
    slab_buf_release(&login);
    curl_free(host);
    curl_url_cleanup(url);
}

const slab_service slab_web_service = {
    .id = SLAB_SERVICE_HTTP, .name = "http", .configure = configure, .address = address};
