#include "store/remote/request.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/remote/address.h"
#include "store/remote/credentials.h"
#include "store/remote/retry.h"
#include "store/remote/web.h"
#include "store/url.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

/* How many calls of one batch are in flight. The transport serves batches first come, first
 * served, so this also bounds how long a large one holds up a small one. */
#define WINDOW 64
#define MAX_ERROR_BODY (64 * SLAB_KIB)

static bool receive(slab_transfer *transfer, const char *data, size_t size)
{
    slab_remote_call *call = (slab_remote_call *)transfer;
    bool success = transfer->reply.status / 100 == 2;
    if (success) call->received += size;
    if (success && call->download.object)
        return slab_download_take(&call->download, transfer, data, size);
    if (call->reply.size + size > (success ? SLAB_MAX_REPLY : MAX_ERROR_BODY)) return false;
    slab_buf_add(&call->reply, data, size);
    return !call->reply.failed;
}

static void clear_attempt(slab_remote_call *call)
{
    slab_http_request_release(&call->transfer.request);
    slab_free(call->transfer.location);
    call->transfer = (slab_transfer){.receive = receive};
    slab_buf_release(&call->reply);
    call->code[0] = '\0';
    call->received = 0;
}

void slab_remote_call_release(slab_remote_call *call)
{
    clear_attempt(call);
    slab_credentials_release(call->credentials);
    slab_free(call->location);
    slab_buf_release(&call->query);
    slab_buf_release(&call->key);
    *call = (slab_remote_call){0};
}

static bool same_origin(const char *a, const char *b)
{
    size_t size = (size_t)(slab_url_path(a) - a);
    return strncasecmp(a, b, size) == 0 && (b[size] == '/' || !b[size]);
}

/* Only plain HTTP's credentials follow a redirect, and only within one scheme, host and port. */
static slab_status address(slab_remote_call *call, slab_error *err)
{
    slab_http_request *request = &call->transfer.request;
    if (!call->location) return call->service->address(call, err);
    bool trusted = slab_url_is_http(call->url) && same_origin(call->url, call->location);
    if (trusted && call->service == &slab_web_service) SLAB_TRY(call->service->address(call, err));
    slab_buf_truncate(&request->url, 0);
    slab_buf_text(&request->url, call->location);
    if (trusted && !strchr(call->location, '?')) slab_remote_call_add_queries(call);
    return SLAB_OK;
}

/* A first silence is given a third of the time, in case only its connection is at fault. */
static double stall_limit(const slab_remote_call *call, double timeout)
{
    if (call->is_cleanup) return 1;
    if (timeout == 0) return 30;
    return call->stalled ? fmax(timeout - call->wasted, timeout / 3) : timeout / 3;
}

static slab_status prepare_attempt(slab_remote_call *call, slab_error *err)
{
    slab_remote *remote = call->io->stores->remote;
    slab_credentials *credentials;
    if (call->key.failed || call->query.failed) return slab_fail_memory(err);
    SLAB_TRY(slab_credentials_get(remote, call->service, call->refused ? call->credentials : NULL,
                                  &credentials, err));
    slab_credentials_release(call->credentials);
    call->credentials = credentials;
    call->refused = false;

    clear_attempt(call);
    slab_transfer *transfer = &call->transfer;
    slab_http_request *request = &transfer->request;
    request->method = call->method;
    transfer->body = call->body;
    transfer->insecure = slab_setting_off(credentials->settings->verify);
    transfer->trust = transfer->insecure ? NULL : credentials->settings->verify;
    transfer->trust_is_folder = credentials->trust_is_folder;
    transfer->new_connection = call->stalled;
    transfer->stall_limit = stall_limit(call, remote->given.retry_timeout);
    if (call->download.object) slab_download_ask(&call->download, transfer);
    if (*call->method == 'P') {
        slab_http_add_header(request, "content-length", "%" PRIu64, call->body.size);
        if (!call->copy_from)
            slab_http_add_header(request, "content-type", "application/octet-stream");
    }
    SLAB_TRY(address(call, err));
    if (call->service == &slab_web_service) slab_web_add_session(call);
    /* Proxies may alter these, so they are added after signing. */
    slab_http_add_header(request, "accept-encoding", "identity");
    if (*call->method == 'P') slab_http_add_header(request, "expect", "%s", "");
    return slab_buf_status(&request->url, err);
}

typedef struct runner {
    const slab_remote_batch *batch;
    slab_remote_call *calls;
    size_t window;
    size_t prepared;
    size_t unfinished;
    size_t in_flight;
    slab_transport *transport;
    slab_transport_waiter waiter;
} runner;

/* Sends what is due, and lowers `*pause` to the time until the next call will be. */
static slab_status send_due(runner *run, double *pause, slab_error *err)
{
    double now = slab_clock();
    for (slab_remote_call *call = run->calls; call < run->calls + run->window; call++) {
        if (call->stage == SLAB_CALL_FREE && run->prepared < run->batch->count) {
            if (run->batch->prepare) {
                slab_remote_call_release(call);
                call->index = run->prepared;
                run->batch->prepare(run->batch->arg, call);
            }
            run->prepared++;
            call->stage = SLAB_CALL_DUE;
        }
        if (call->stage != SLAB_CALL_DUE) continue;
        if (call->due > now) {
            *pause = fmin(*pause, call->due - now);
            continue;
        }
        slab_status rc = SLAB_OK;
        if (!run->transport)
            rc = slab_remote_transport(call->io->stores->remote, &run->transport, err);
        if (rc == SLAB_OK) rc = prepare_attempt(call, err);
        if (rc != SLAB_OK) {
            slab_error_prefix(err, "%s", call->url);
            return rc;
        }
        call->stage = SLAB_CALL_SENT;
        run->in_flight++;
        slab_count(call->io->stores->counters, SLAB_COUNT_REQUESTS, 1);
        slab_transport_submit(run->transport, &call->transfer, &run->waiter);
    }
    return SLAB_OK;
}

/* The query is left out, and of the headers all but the range. */
static void trace(const slab_remote_call *call)
{
    const slab_transfer *transfer = &call->transfer;
    const char *url = transfer->request.url.data, *range = "";
    for (const struct curl_slist *header = transfer->request.headers; header; header = header->next)
        if (slab_starts_with(header->data, "range:")) range = header->data + strlen("range:");
    slab_log_line(SLAB_LOG_TRACE, "%s %.*s%s: HTTP %d, %" PRIu64 " bytes in %.1f ms", call->method,
                  (int)strcspn(url, "?#"), url, range, transfer->reply.status,
                  *call->method == 'P' ? call->body.size : call->received,
                  transfer->duration * 1e3);
}

static slab_remote_call *collect(runner *run, double pause)
{
    slab_remote_call *call =
        (slab_remote_call *)slab_transport_collect(run->transport, &run->waiter, pause);
    if (!call) return NULL;
    call->stage = SLAB_CALL_FREE;
    run->in_flight--;
    slab_count(call->io->stores->counters, SLAB_COUNT_BYTES_FETCHED, call->received);
    if (slab_log_enabled(SLAB_LOG_TRACE)) trace(call);
    return call;
}

static slab_status step(runner *run, slab_error *err)
{
    double pause = SLAB_POLL_INTERVAL;
    if (!run->calls->is_cleanup) SLAB_TRY(slab_check_cancel(err));
    SLAB_TRY(send_due(run, &pause, err));
    slab_io_wait_run();
    if (!run->in_flight) slab_clock_sleep(pause);
    for (slab_remote_call *call; run->in_flight && (call = collect(run, pause));) {
        pause = 0;
        SLAB_TRY(slab_remote_classify_reply(call, err));
        if (call->stage != SLAB_CALL_FREE) continue;
        run->unfinished--;
        if (run->batch->finish) SLAB_TRY(run->batch->finish(run->batch->arg, call, err));
    }
    return SLAB_OK;
}

static slab_status run_calls(const slab_remote_batch *batch, slab_remote_call *calls, size_t window,
                             slab_error *err)
{
    runner run = {.batch = batch,
                  .calls = calls,
                  .window = window,
                  .unfinished = batch->count,
                  .waiter.wake = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&run.waiter.finished);
    slab_blocking_begin();
    slab_status rc = SLAB_OK;
    while (rc == SLAB_OK && run.unfinished) rc = step(&run, err);

    /* Nothing may write to the caller's memory once this returns. */
    for (slab_remote_call *call = calls; call < calls + window; call++)
        if (call->stage == SLAB_CALL_SENT) slab_transport_cancel(run.transport, &call->transfer);
    while (run.in_flight) collect(&run, 1);
    slab_blocking_end();
    pthread_cond_destroy(&run.waiter.wake);
    return rc;
}

slab_status slab_remote_call_run(slab_remote_call *call, slab_error *err)
{
    return run_calls(&(slab_remote_batch){.count = 1}, call, 1, err);
}

slab_status slab_remote_batch_run(const slab_remote_batch *batch, slab_error *err)
{
    size_t window = SLAB_MIN(batch->count, WINDOW);
    slab_remote_call *calls = slab_calloc(window, sizeof *calls);
    if (!calls) return slab_fail_memory(err);
    slab_status rc = run_calls(batch, calls, window, err);
    for (size_t i = 0; i < window; i++) slab_remote_call_release(&calls[i]);
    slab_free(calls);
    return rc;
}
