/* Servers that misbehave give the right bytes or an error. */
#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "check.h"
#include "mock_server.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENT 60.0
#define ETAG "ETag: \"1\"\r\n"

static slab_error err;

static uint64_t counted(mock_client *client, int counter)
{
    return slab_counted(&client->counters, counter);
}

/* Reads 1,000 bytes from a fresh server and returns how many requests it saw. */
static int check_read(mock_handler handler, double patience, slab_status wanted,
                      const char *mention)
{
    mock_client *client = mock_client_new(handler, NULL, patience, NULL);
    assert_fails(mock_read(client, client->url, 5000, 1000, &err), wanted, mention);
    if (wanted != SLAB_OK) assert_non_null(strstr(err.message, client->url));
    int requests = client->server.requests;
    mock_client_free(client);
    return requests;
}

static void each_passing_fault(mock_request *request)
{
    switch (request->number) {
    case 0: request->hang_up = true; break;
    case 1: mock_reply(request, 408, "", ""); break;
    case 2: mock_serve_as(request, ETAG, 100); break;
    case 3: mock_reply(request, 429, "Retry-After: -5\r\n", ""); break;
    case 4: mock_serve_as(request, "ETag: W/\"1\"\r\n", 100); break;
    case 5: mock_reply(request, 503, "", "<Error><Code>SlowDown</Code></Error>"); break;
    default: mock_serve(request);
    }
}

static void passing_faults_are_retried_and_bodies_resumed(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(each_passing_fault, NULL, PATIENT, NULL);
    assert_ok(mock_read(client, client->url, 5000, 1000, &err));
    assert_true(mock_saw(&client->server, "range: bytes=5200-5999"));
    assert_true(mock_saw(&client->server, "accept-encoding: identity"));
    assert_int_equal(counted(client, SLAB_COUNT_RETRIES), 6);
    assert_int_equal(counted(client, SLAB_COUNT_BYTES_FETCHED), 1000);
    mock_client_free(client);
}

static void always_busy(mock_request *request)
{
    mock_reply(request, 503, "", "");
}

static void busy_for_a_day(mock_request *request)
{
    mock_reply(request, 503, "Retry-After: 86400\r\n", "");
}

static void always_cut(mock_request *request)
{
    mock_serve_as(request, "", 10);
}

static void stalls_once(mock_request *request)
{
    (request->number ? mock_serve : mock_stall)(request);
}

static void lasting_faults_end_in_an_error(void **state)
{
    (void)state;
    assert_true(check_read(always_busy, 0.2, SLAB_ERR_STORE, "HTTP 503") > 1);
    assert_int_equal(check_read(always_busy, 0, SLAB_ERR_STORE, "HTTP 503"), 1);
    assert_int_equal(check_read(busy_for_a_day, PATIENT, SLAB_ERR_STORE, "86400 s"), 1);
    check_read(always_cut, 0.2, SLAB_ERR_STORE, "gave up");
    check_read(mock_stall, 0.2, SLAB_ERR_STORE, "stopped answering");
    check_read(stalls_once, 3, SLAB_OK, "");

    mock_client *client = mock_client_new(mock_serve, NULL, 0.2, NULL);
    mock_stop(&client->server);
    assert_fails(mock_read(client, client->url, 0, 1, &err), SLAB_ERR_STORE, "gave up");
    mock_client_free(client);
}

static void busy_for_a_second(mock_request *request)
{
    static _Atomic double refused_at;
    if (!request->number) refused_at = slab_clock();
    if (slab_clock() - refused_at < 1) {
        mock_reply(request, 429, "Retry-After: 1\r\n", "");
    } else {
        mock_serve(request);
    }
}

static void retry_after_is_obeyed(void **state)
{
    (void)state;
    assert_int_equal(check_read(busy_for_a_second, PATIENT, SLAB_OK, ""), 2);
}

static void changes_midway(mock_request *request)
{
    mock_serve_as(request, request->number ? "ETag: \"2\"\r\n" : ETAG, 600);
}

static void new_generation_midway(mock_request *request)
{
    mock_serve_as(
        request,
        request->number ? ETAG "x-goog-generation: 2\r\n" : ETAG "x-goog-generation: 1\r\n", 600);
}

static void vanishes_midway(mock_request *request)
{
    if (request->number) mock_reply(request, 404, "", "");
    if (!request->number) mock_serve_as(request, ETAG, 600);
}

static void two_versions_are_never_joined(void **state)
{
    (void)state;
    check_read(changes_midway, PATIENT, SLAB_ERR_CHANGED, "changed");
    check_read(new_generation_midway, PATIENT, SLAB_ERR_CHANGED, "changed");
    check_read(vanishes_midway, PATIENT, SLAB_ERR_CHANGED, "removed");
}

static void ignores_range(mock_request *request)
{
    request->head[0] = '\0';
    mock_serve(request);
}

static void sends_chunks(mock_request *request)
{
    mock_printf(request, "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n",
                MOCK_DATA_SIZE);
    mock_send(request, mock_data(), request->number == 0 ? 5500 : MOCK_DATA_SIZE);
    if (request->number) mock_printf(request, "\r\n0\r\n\r\n");
    request->hang_up |= !request->number;
}

static void send_range(mock_request *request, int status, long first, long size, const char *total)
{
    mock_printf(request,
                "HTTP/1.1 %d X\r\n" ETAG "Content-Length: %ld\r\n"
                "Content-Range: bytes %ld-%ld/%s\r\n\r\n",
                status, size, first, first + size - 1, total);
    mock_send(request, mock_data() + first, (size_t)size);
}

static long first_asked(const mock_request *request)
{
    const char *range = strstr(request->head, "bytes=");
    return range ? strtol(range + 6, NULL, 10) : -1;
}

static void sends_another_range(mock_request *request)
{
    send_range(request, 206, 5001, 1000, "9437184");
}

static void caps_ranges(mock_request *request)
{
    send_range(request, 206, first_asked(request) - 10, 410, "9437184");
}

static void calls_a_range_whole(mock_request *request)
{
    send_range(request, 200, first_asked(request), 7000, "9437184");
}

static void hides_the_size(mock_request *request)
{
    if (first_asked(request) < 0) mock_serve(request);
    if (first_asked(request) >= 0) send_range(request, 206, first_asked(request), 1000, "*");
}

static void sends_no_content(mock_request *request)
{
    mock_printf(request, "HTTP/1.1 204 X\r\n\r\n");
}

static void odd_replies_to_a_range(void **state)
{
    (void)state;
    assert_int_equal(check_read(ignores_range, PATIENT, SLAB_OK, ""), 1);
    assert_int_equal(check_read(sends_chunks, PATIENT, SLAB_OK, ""), 2);
    assert_int_equal(check_read(caps_ranges, PATIENT, SLAB_OK, ""), 3);
    assert_int_equal(check_read(calls_a_range_whole, PATIENT, SLAB_OK, ""), 1);
    assert_int_equal(check_read(hides_the_size, PATIENT, SLAB_OK, ""), 2);
    check_read(sends_another_range, PATIENT, SLAB_ERR_STORE, "not what was asked");
    check_read(sends_no_content, PATIENT, SLAB_ERR_STORE, "not what was asked");
}

static void without_ranges_one_pass_serves_all(void **state)
{
    (void)state;
    const mock_handler handlers[] = {ignores_range, sends_chunks};
    for (size_t h = 0; h < SLAB_COUNT(handlers); h++) {
        mock_client *client = mock_client_new(handlers[h], NULL, PATIENT, NULL);
        static char out[20][40000];
        slab_range ranges[20];
        uint64_t seed = 7;
        slab_object *object;
        size_t got;
        assert_ok(slab_object_open(&client->io, client->url, NULL, &object, &err));
        for (int round = 0; round < 2; round++) {
            for (size_t i = 0; i < 20; i++)
                ranges[i] =
                    (slab_range){next_random(&seed) % 300000, next_random(&seed) % 40000, out[i]};
            uint64_t before = counted(client, SLAB_COUNT_REQUESTS);
            assert_ok(slab_object_read_ranges(object, ranges, 20, &err));
            for (size_t i = 0; i < 20; i++)
                assert_memory_equal(out[i], mock_data() + ranges[i].offset, ranges[i].size);
            if (round) assert_int_equal(counted(client, SLAB_COUNT_REQUESTS) - before, 1);
        }
        slab_object_close(object);
        assert_ok(slab_object_open(&client->io, client->url, NULL, &object, &err));
        assert_ok(slab_object_read_tail(object, 100, out[0], &got, &err));
        assert_memory_equal(out[0], mock_data() + MOCK_DATA_SIZE - 100, 100);
        assert_int_equal(client->warnings, 1);
        slab_object_close(object);
        mock_client_free(client);
    }
}

/* "hello" in a stored deflate block, whatever was asked for. */
static void compresses(mock_request *request)
{
    static const char body[] =
        "\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x05\0\xfa\xffhello\x86\xa6\x10\x36\x05\0\0";
    mock_printf(request,
                "HTTP/1.1 200 X\r\n" ETAG "Content-Encoding: gzip\r\nContent-Length: %zu\r\n\r\n",
                sizeof body);
    mock_send(request, body, sizeof body);
}

static void content_encoding_is_undone(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(compresses, NULL, PATIENT, NULL);
    slab_object *object;
    slab_version version;
    char out[3];
    assert_ok(slab_object_open(&client->io, client->url, NULL, &object, &err));
    for (int i = 0; i < 2; i++) {
        assert_ok(slab_object_read(object, 1 + i, 3, out, &err));
        assert_memory_equal(out, &"ello"[i], 3);
    }
    assert_true(slab_object_pinned(object, &version));
    assert_int_equal(version.size, 5);
    slab_object_close(object);
    mock_client_free(client);
}

static void dates_its_reply(mock_request *request)
{
    mock_serve_as(request,
                  request->number ? "Last-Modified: Fri, 24 May 2013 00:00:00 GMT\r\nDate: Fri, 24 "
                                    "May 2013 00:00:01 GMT\r\n"
                                  : "Last-Modified: Fri, 24 May 2013 00:00:00 GMT\r\nDate: Fri, 24 "
                                    "May 2013 00:00:00 GMT\r\n",
                  SIZE_MAX);
}

static void a_date_is_a_version_once_its_second_is_over(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(dates_its_reply, NULL, PATIENT, NULL);
    for (int later = 0; later < 2; later++) {
        slab_object *object;
        slab_version version;
        assert_ok(slab_object_open(&client->io, client->url, NULL, &object, &err));
        assert_ok(slab_object_stat(object, &version, &err));
        assert_int_equal(slab_object_cache_version(object, &version), later);
        slab_object_close(object);
    }
    mock_client_free(client);
}

static bool once_asked(void *server)
{
    return ((mock_server *)server)->requests > 0;
}

static void a_stalled_read_can_be_cancelled(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(mock_stall, NULL, 1e6, NULL);
    slab_set_interrupt(once_asked, &client->server);
    assert_fails(mock_read(client, client->url, 0, MOCK_DATA_SIZE, &err), SLAB_ERR_CANCELLED, "");
    slab_set_interrupt(NULL, NULL);
    client->server.handler = mock_serve;
    assert_ok(mock_read(client, client->url, 0, MOCK_DATA_SIZE, &err));
    mock_client_free(client);
}

static void *read_some(void *arg)
{
    mock_client *client = arg;
    slab_status rc = SLAB_OK;
    for (int i = 0; rc == SLAB_OK && i < 10; i++)
        rc = mock_read(client, client->url, 999 * i, 30000, NULL);
    return (void *)(intptr_t)rc;
}

static void many_threads_share_few_connections(void **state)
{
    (void)state;
    struct rlimit usual, low;
    getrlimit(RLIMIT_NOFILE, &usual);
    low = (struct rlimit){48, usual.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &low), 0);
    mock_client *client = mock_client_new(mock_serve, NULL, PATIENT, NULL);
    pthread_t threads[128];
    for (size_t i = 0; i < SLAB_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_some, client), 0);
    for (size_t i = 0; i < SLAB_COUNT(threads); i++) {
        void *rc;
        pthread_join(threads[i], &rc);
        assert_null(rc);
    }
    assert_int_equal(counted(client, SLAB_COUNT_REQUESTS), 1280);
    assert_in_range(client->server.connections, 1, 12);
    mock_client_free(client);
    setrlimit(RLIMIT_NOFILE, &usual);
}

static void a_child_keeps_no_connection_open(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(mock_serve, NULL, PATIENT, NULL);
    assert_ok(mock_read(client, client->url, 0, 10, &err));
    int leash[2];
    assert_int_equal(pipe(leash), 0);
    pid_t child = fork();
    if (child == 0) {
        close(leash[1]);
        _exit((int)read(leash[0], &(char){0}, 1));
    }
    assert_ok(mock_read(client, client->url, 0, 10, &err));
    assert_int_equal(client->server.connections, 1);
    mock_client_free(client); /* waits until the server has seen the connection close */
    close(leash[0]);
    close(leash[1]);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void a_child_keeps_files_that_took_a_sockets_number(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(always_cut, NULL, 0, NULL);
    assert_fails(mock_read(client, client->url, 0, 99, &err), SLAB_ERR_STORE, "cut short");
    mock_stop(&client->server);
    assert_fails(mock_read(client, client->url, 0, 99, &err), SLAB_ERR_STORE, "cannot connect");
    mock_client_free(client);
    int files[16], status;
    for (size_t i = 0; i < SLAB_COUNT(files); i++) files[i] = dup(2);
    pid_t child = fork();
    int lost = 0;
    for (size_t i = 0; i < SLAB_COUNT(files); i++) lost += close(files[i]) != 0;
    if (child == 0) _exit(lost);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passing_faults_are_retried_and_bodies_resumed),
        cmocka_unit_test(lasting_faults_end_in_an_error),
        cmocka_unit_test(retry_after_is_obeyed),
        cmocka_unit_test(two_versions_are_never_joined),
        cmocka_unit_test(odd_replies_to_a_range),
        cmocka_unit_test(without_ranges_one_pass_serves_all),
        cmocka_unit_test(content_encoding_is_undone),
        cmocka_unit_test(a_date_is_a_version_once_its_second_is_over),
        cmocka_unit_test(a_stalled_read_can_be_cancelled),
        cmocka_unit_test(many_threads_share_few_connections),
        cmocka_unit_test(a_child_keeps_no_connection_open),
        cmocka_unit_test(a_child_keeps_files_that_took_a_sockets_number)};
    mock_clear_environment();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
