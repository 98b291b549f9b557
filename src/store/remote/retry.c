#include "store/remote/retry.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/system.h"
#include "store/remote/errors.h"
#include "store/remote/xml.h"
#include "store/url.h"

#include <math.h>
#include <strings.h>

#define MAX_REDIRECTS 10
#define FIRST_PAUSE 0.05 /* seconds; it doubles with each failure */
#define LONGEST_PAUSE 4.0
/* Lookups of a name before it counts as mistyped, unless some server has been reached. */
#define MAX_COPY_ATTEMPTS 4
#define MAX_FIRST_LOOKUPS 4

static bool code_is(const slab_remote_call *call, const char *code)
{
    return strcmp(call->code, code) == 0;
}

/* Only the code is kept. The message beside it may quote a key or a signature. */
static slab_status read_code(slab_remote_call *call, slab_error *err)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (!call->reply.size || !strstr(call->reply.data, "<Error")) return SLAB_OK;
    slab_xml xml = {0};
    slab_status rc = slab_xml_parse(&call->reply, "Error", &xml, NULL);
    if (rc == SLAB_OK) {
        const char *code = slab_xml_get(&xml, "Code"), *region = slab_xml_get(&xml, "Region");
        slab_http_reply *reply = &call->transfer.reply;
        snprintf(call->code, sizeof call->code, "%.*s", (int)strspn(code, letters), code);
        if (!*reply->region) snprintf(reply->region, sizeof reply->region, "%s", region);
        /* S3 reports the failure of a slow request inside a 200. */
        if (reply->status == 200)
            reply->status = code_is(call, "PreconditionFailed")                           ? 412
                            : code_is(call, "InternalError") || code_is(call, "SlowDown") ? 500
                                                                                          : 400;
    }
    slab_xml_release(&xml);
    return rc == SLAB_ERR_MEMORY ? slab_fail_memory(err) : SLAB_OK;
}

static slab_status send_again(slab_remote_call *call, double pause)
{
    call->stage = SLAB_CALL_DUE;
    call->due = pause > 0 ? slab_clock() + pause : 0;
    return SLAB_OK;
}

static void describe_fault(const slab_remote_call *call, char *text, size_t size)
{
    const slab_transfer *transfer = &call->transfer;
    char room[128];
    if (transfer->tunnel_status >= 400) {
        snprintf(text, size, "HTTP %ld from the proxy", transfer->tunnel_status);
    } else if (transfer->reply.status >= 400) {
        snprintf(text, size, "HTTP %d%s%s", transfer->reply.status, *call->code ? " " : "",
                 call->code);
    } else if (transfer->result == CURLE_OPERATION_TIMEDOUT) {
        snprintf(text, size, "the server stopped answering");
    } else if (transfer->result == CURLE_OK || transfer->result == CURLE_PARTIAL_FILE) {
        snprintf(text, size, "the reply was cut short");
    } else if (transfer->result == CURLE_COULDNT_CONNECT && slab_transfer_dialled_proxy(transfer)) {
        snprintf(text, size, "cannot connect to the proxy on port %d; see %s_proxy and no_proxy",
                 transfer->dialled_port,
                 slab_starts_with(transfer->request.url.data, "https:") ? "https" : "http");
    } else if (transfer->result == CURLE_COULDNT_CONNECT && transfer->os_error) {
        snprintf(text, size, "cannot connect: %s",
                 strerror_r(transfer->os_error, room, sizeof room));
    } else {
        snprintf(text, size, "%s", curl_easy_strerror(transfer->result));
    }
}

static slab_status retry(slab_remote_call *call, slab_error *err)
{
    const slab_remote *remote = call->io->stores->remote;
    const slab_transfer *transfer = &call->transfer;
    call->wasted += transfer->silence;
    call->stalled = transfer->result == CURLE_OPERATION_TIMEDOUT;
    call->repeated = true;
    call->failures++;
    call->redirects = 0;
    slab_free(call->location); /* it may have expired */
    call->location = NULL;

    double now = slab_clock(), left = remote->given.retry_timeout - call->wasted;
    double jitter = (double)(slab_hash_of(&now, sizeof now).low >> 11) * 0x1p-53;
    double pause = fmin(ldexp(FIRST_PAUSE, call->failures - 1), LONGEST_PAUSE) * (1 + jitter) / 2;
    bool wait_too_long = transfer->retry_after > left;
    bool mistyped = transfer->result == CURLE_COULDNT_RESOLVE_HOST && !remote->ever_answered &&
                    call->failures >= MAX_FIRST_LOOKUPS;
    char fault[256];
    describe_fault(call, fault, sizeof fault);
    /* Whoever asked for a copy can also make it through this process. */
    if (call->copy_from && call->failures >= MAX_COPY_ATTEMPTS)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: %s", call->url, fault);
    if (left > 0 && !wait_too_long && !mistyped && !call->is_cleanup) {
        pause = fmin(pause + fmax(transfer->retry_after, 0), left);
        call->wasted += pause + 1e-9;
        slab_count(call->io->stores->counters, SLAB_COUNT_RETRIES, 1);
        slab_log(SLAB_LOG_WARNING, "%s: %s; trying again in %.2f s", call->url, fault, pause);
        return send_again(call, pause);
    }
    if (left > 0 && wait_too_long)
        return slab_fail(err, SLAB_ERR_STORE,
                         "%s: %s, and the server asks for a wait of %.0f s, which retry_timeout "
                         "does not allow",
                         call->url, fault, transfer->retry_after);
    return slab_fail(err, SLAB_ERR_STORE, "%s: %s (gave up after %d attempt%s in %.1f s)",
                     call->url, fault, call->failures, call->failures == 1 ? "" : "s",
                     call->wasted);
}

static slab_status after_broken_transfer(slab_remote_call *call, slab_error *err)
{
    const char *advice = "";
    if (call->transfer.metadata_address)
        return slab_fail(err, SLAB_ERR_DENIED,
                         "%s leads to an instance-metadata address, which is never contacted",
                         call->url);
    switch (call->transfer.result) {
    case CURLE_AGAIN: return send_again(call, 0);
    case CURLE_OUT_OF_MEMORY: return slab_fail_memory(err);
    case CURLE_WRITE_ERROR:
        return slab_fail(err, SLAB_ERR_STORE,
                         "%s: the server's reply is longer than the limit of %d MiB", call->url,
                         (int)(SLAB_MAX_REPLY >> 20));
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        advice = "; name the certificates to trust in the storage option \"verify\" or in "
                 "SSL_CERT_FILE";
        break;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_BAD_CONTENT_ENCODING:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_UNKNOWN_OPTION:
    case CURLE_NOT_BUILT_IN: break;
    default: return retry(call, err);
    }
    return slab_fail(err, SLAB_ERR_STORE, "%s: %s%s", call->url,
                     curl_easy_strerror(call->transfer.result), advice);
}

/* Web servers answer for a folder by adding a slash. What lies there is a page about it. */
static bool leads_to_folder(const slab_transfer *transfer)
{
    slab_buf from = {0}, to = {0};
    const char *old = slab_url_path(transfer->request.url.data),
               *new = slab_url_path(transfer->location);
    slab_url_unescape(&from, old, strcspn(old, "?"));
    slab_buf_text(&from, "/");
    slab_url_unescape(&to, new, strcspn(new, "?"));
    bool same = !from.failed && !to.failed && strcmp(from.data, to.data) == 0;
    slab_buf_release(&from);
    slab_buf_release(&to);
    return same;
}

static slab_status follow(slab_remote_call *call, slab_error *err)
{
    char *location = call->transfer.location;
    if (strncasecmp(location, "http://", 7) != 0 && strncasecmp(location, "https://", 8) != 0)
        return slab_fail(err, SLAB_ERR_STORE, "%s is redirected away from HTTP", call->url);
    if (call->transfer.reply.status == 301 && leads_to_folder(&call->transfer))
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s is a folder, not a file", call->url);
    if (++call->redirects > MAX_REDIRECTS)
        return slab_fail(err, SLAB_ERR_STORE, "%s is redirected more than %d times", call->url,
                         MAX_REDIRECTS);
    slab_free(call->location);
    slab_log(SLAB_LOG_INFO, "%s is redirected to %.*s", call->url, (int)strcspn(location, "?#"),
             location);
    call->location = location;
    call->transfer.location = NULL;
    return send_again(call, 0);
}

static bool is_transient_status(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

static slab_status check_proxy(const slab_remote_call *call, slab_error *err)
{
    const slab_transfer *transfer = &call->transfer;
    long status = transfer->reply.status == 407 ? 407 : transfer->tunnel_status;
    if (status < 300 || is_transient_status(status)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE,
                     "%s: the proxy refused the request (HTTP %ld); see %s_proxy and no_proxy",
                     call->url, status, transfer->tunnel_status ? "https" : "http");
}

static bool is_transient(const slab_remote_call *call)
{
    return is_transient_status(call->transfer.reply.status) || code_is(call, "RequestTimeout") ||
           code_is(call, "ConditionalRequestConflict") || code_is(call, "OperationAborted");
}

/* Credentials can be revoked, or expire with no notice. AccessDenied is also how S3 reports a
 * missing key, so it does not renew those that are new. */
static bool may_need_renewal(const slab_remote_call *call)
{
    int status = call->transfer.reply.status;
    if (call->was_renewed || call->anonymous || !call->service->bucket_noun) return false;
    if (status != 401 && status != 403 && !strstr(call->code, "Token")) return false;
    if (slab_wall_clock() - call->credentials->made > 10) return true;
    return call->io->stores->remote->given.credentials && !code_is(call, "AccessDenied");
}

static slab_status after_http_error(slab_remote_call *call, slab_error *err)
{
    if (call->service->reroute && call->redirects < MAX_REDIRECTS && call->service->reroute(call)) {
        call->redirects++;
        return send_again(call, 0);
    }
    if (call->transfer.location && *call->method == 'G') return follow(call, err);
    if (is_transient(call)) return retry(call, err);
    if (may_need_renewal(call)) {
        call->refused = call->was_renewed = true;
        return send_again(call, 0);
    }
    return slab_remote_error(call, err);
}

slab_status slab_remote_classify_reply(slab_remote_call *call, slab_error *err)
{
    slab_transfer *transfer = &call->transfer;
    slab_download *download = &call->download;
    if (call->reply.failed || transfer->result == CURLE_OUT_OF_MEMORY) return slab_fail_memory(err);
    SLAB_TRY(check_proxy(call, err));
    if (transfer->reply.status) call->io->stores->remote->ever_answered = true;
    if (download->object) {
        slab_download_end(download, transfer);
        SLAB_TRY(slab_download_status(download, err));
        if (download->state == SLAB_DOWNLOAD_COMPLETE || download->state == SLAB_DOWNLOAD_DECLINED)
            return SLAB_OK;
        if (download->done > call->furthest) {
            call->furthest = download->done;
            call->wasted = call->failures = 0;
        }
        if (download->state == SLAB_DOWNLOAD_ASK_AGAIN) return send_again(call, 0);
    }
    /* A refusal is known by its body too, so one that was cut short is asked for again. */
    bool too_long = transfer->result == CURLE_WRITE_ERROR && transfer->reply.status >= 300;
    if (transfer->result != CURLE_OK && !too_long) return after_broken_transfer(call, err);
    if (transfer->reply.status >= 300 || *call->method == 'P') SLAB_TRY(read_code(call, err));
    if (transfer->reply.status / 100 != 2) return after_http_error(call, err);
    return download->object ? retry(call, err) : SLAB_OK;
}
