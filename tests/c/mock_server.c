#include "mock_server.h"

#include "check.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static char data[MOCK_DATA_SIZE];

static void fill_data(void)
{
    uint64_t seed = 1;
    for (size_t at = 0; at < sizeof data; at += 8)
        memcpy(data + at, &(uint64_t){next_random(&seed)}, 8);
}

const char *mock_data(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_data);
    return data;
}

void mock_send(mock_request *request, const void *bytes, size_t size)
{
    if (send(request->fd, bytes, size, MSG_NOSIGNAL) != (ssize_t)size) request->hang_up = true;
}

void mock_printf(mock_request *request, const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    mock_send(request, text, strlen(text));
}

void mock_reply(mock_request *request, int status, const char *headers, const char *body)
{
    mock_printf(request, "HTTP/1.1 %d X\r\nContent-Length: %zu\r\n%s\r\n%s", status, strlen(body),
                headers, body);
}

void mock_serve_as(mock_request *request, const char *headers, size_t limit)
{
    const char *range = strcasestr(request->head, "range: bytes=");
    long first = 0, last = MOCK_DATA_SIZE - 1;
    if (range) {
        char *end;
        first = strtol(range + 13, &end, 10);
        long asked = first < 0 ? last : strtol(end + 1, NULL, 10);
        if (first < 0) first = first < -last ? 0 : first + MOCK_DATA_SIZE;
        if (asked < last) last = asked;
        if (first > last) {
            mock_reply(request, 416, "", "");
            return;
        }
        mock_printf(request, "HTTP/1.1 206 X\r\nContent-Range: bytes %ld-%ld/%d\r\n", first, last,
                    MOCK_DATA_SIZE);
    }
    size_t size = (size_t)(last - first + 1);
    mock_printf(request, "%sContent-Length: %zu\r\n%s\r\n", range ? "" : "HTTP/1.1 200 X\r\n", size,
                headers);
    mock_send(request, mock_data() + first, size < limit ? size : limit);
    request->hang_up |= size > limit;
}

void mock_serve(mock_request *request)
{
    mock_serve_as(request, "ETag: \"1\"\r\n", SIZE_MAX);
}

void mock_stall(mock_request *request)
{
    char byte;
    request->hang_up = recv(request->fd, &byte, 1, 0) <= 1;
}

static bool read_request(mock_request *request)
{
    ssize_t size = 0;
    request->head[0] = '\0';
    const char *end;
    while (!(end = strstr(request->head, "\r\n\r\n"))) {
        ssize_t got = recv(request->fd, request->head + size, sizeof request->head - 1 - size, 0);
        if (got <= 0) return false;
        request->head[size += got] = '\0';
    }
    const char *length = strcasestr(request->head, "content-length:");
    request->body_size = length ? strtoul(length + 15, NULL, 10) : 0;
    ssize_t left = (ssize_t)request->body_size - (request->head + size - end - 4);
    for (char sink[16384]; left > 0; left -= size) {
        if ((size = recv(request->fd, sink, sizeof sink, 0)) <= 0) return false;
    }
    return true;
}

typedef struct connection {
    mock_server *server;
    mock_request request;
} connection;

static void *converse(void *arg)
{
    mock_server *server = ((connection *)arg)->server;
    mock_request *request = &((connection *)arg)->request;
    while (!request->hang_up && read_request(request)) {
        pthread_mutex_lock(&server->lock);
        memcpy(server->last_head, request->head, sizeof request->head);
        pthread_mutex_unlock(&server->lock);
        request->number = server->requests++;
        mock_handler handler = atomic_load(&server->handler);
        handler(request);
    }
    close(request->fd);
    free(arg);
    server->open_connections--;
    return NULL;
}

static void *listen_for_clients(void *arg)
{
    mock_server *server = arg;
    for (int fd; (fd = accept(server->listener, NULL, NULL)) >= 0;) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        connection *talk = calloc(1, sizeof *talk);
        if (!talk) abort();
        *talk = (connection){server, {.fd = fd}};
        server->connections++;
        server->open_connections++;
        pthread_t thread;
        if (pthread_create(&thread, NULL, converse, talk) != 0) abort();
        pthread_detach(thread);
    }
    return NULL;
}

void mock_start(mock_server *server, mock_handler handler)
{
    *server = (mock_server){.handler = handler, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(server->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(server->listener, 1024), 0);
    assert_int_equal(getsockname(server->listener, (struct sockaddr *)&address, &size), 0);
    snprintf(server->url, sizeof server->url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    assert_int_equal(pthread_create(&server->thread, NULL, listen_for_clients, server), 0);
}

void mock_stop(mock_server *server)
{
    if (server->listener < 0) return;
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    server->listener = -1;
    while (server->open_connections) usleep(500);
}

bool mock_saw(mock_server *server, const char *text)
{
    pthread_mutex_lock(&server->lock);
    bool found = strcasestr(server->last_head, text);
    pthread_mutex_unlock(&server->lock);
    return found;
}

static void count_warning(void *arg, const char *message)
{
    (void)message;
    ((mock_client *)arg)->warnings++;
}

mock_client *mock_client_new(mock_handler handler, const char *options, double retry_timeout,
                             slab_credentials_fn credentials)
{
    slab_error err;
    mock_client *client = calloc(1, sizeof *client);
    if (!client) abort();
    mock_start(&client->server, handler);
    snprintf(client->url, sizeof client->url, "%s/store/chunk", client->server.url);
    char json[1024];
    snprintf(json, sizeof json, options ? options : "{}", client->server.url, client->server.url);
    slab_stores_options given = {
        json, retry_timeout, credentials, client, {count_warning, client}, &client->counters, 12};
    assert_ok(slab_stores_new(&given, &client->io.stores, &err));
    assert_ok(slab_url_secrets_allow(&client->queries, "*", &err));
    client->io.queries = &client->queries;
    return client;
}

void mock_client_free(mock_client *client)
{
    slab_stores_free(client->io.stores);
    slab_url_secrets_release(&client->queries);
    mock_stop(&client->server);
    free(client);
}

slab_status mock_read(mock_client *client, const char *url, uint64_t offset, size_t size,
                      slab_error *err)
{
    slab_object *object;
    SLAB_TRY(slab_object_open(&client->io, url, NULL, &object, err));
    char *out = malloc(size);
    slab_status rc = slab_object_read(object, offset, size, out, err);
    if (rc == SLAB_OK && memcmp(out, mock_data() + offset, size) != 0)
        rc = slab_fail(err, SLAB_ERR_INDEX, "wrong bytes");
    free(out);
    slab_object_close(object);
    return rc;
}

void mock_clear_environment(void)
{
    for (char **entry = environ; *entry;) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        bool ours = strstr(name, "AWS_") || strstr(name, "AZURE_") ||
                    strstr(name, "ACCESS_TOKEN") || strstr(name, "EMULATOR") ||
                    strstr(name, "FSSPEC_") || strcasestr(name, "_proxy");
        entry = ours && getenv(name) && unsetenv(name) == 0 ? environ : entry + 1;
    }
    setenv("HOME", "/nonexistent", 1);
}
