/* An HTTP server on loopback whose every reply is a test's choice. */
#ifndef TESTS_MOCK_SERVER_H
#define TESTS_MOCK_SERVER_H

#include "store/store.h"

#include <pthread.h>

#define MOCK_DATA_SIZE (9 << 20)

typedef struct mock_request {
    int fd;
    int number; /* of this request, from 0 */
    char head[8192];
    size_t body_size;
    bool hang_up; /* set it to close the connection after the reply */
} mock_request;

/* Runs on a thread of the server, so it must not use cmocka. */
typedef void (*mock_handler)(mock_request *request);

typedef struct mock_server {
    char url[32];
    int listener;
    pthread_t thread;
    _Atomic mock_handler handler;
    atomic_int requests;
    atomic_int connections;
    atomic_int open_connections;
    pthread_mutex_t lock;
    char last_head[8192];
} mock_server;

void mock_start(mock_server *server, mock_handler handler);
/* The clients must have closed their connections. */
void mock_stop(mock_server *server);
/* Whether the head of the latest request holds `text`, in any case. */
bool mock_saw(mock_server *server, const char *text);

/* MOCK_DATA_SIZE arbitrary bytes: the object that the helpers below serve. */
const char *mock_data(void);

void mock_send(mock_request *request, const void *data, size_t size);
void mock_printf(mock_request *request, const char *format, ...) SLAB_PRINTF(2, 3);
/* `headers` is empty or ends in CRLF. */
void mock_reply(mock_request *request, int status, const char *headers, const char *body);
/* Serves the range asked for, but hangs up after `limit` bytes of it. */
void mock_serve_as(mock_request *request, const char *headers, size_t limit);
/* A well-behaved handler. */
void mock_serve(mock_request *request);
/* Says nothing until the client gives up. */
void mock_stall(mock_request *request);

/* Stores whose requests are counted, and what a test needs beside them. */
typedef struct mock_client {
    mock_server server;
    slab_counters counters;
    slab_url_secrets queries;
    slab_io io;
    int warnings;
    char url[96]; /* of an object on the server */
} mock_client;

/* Each "%s" in `options`, a format or NULL, becomes the server's URL. There may be two. */
mock_client *mock_client_new(mock_handler handler, const char *options, double retry_timeout,
                             slab_credentials_fn credentials);
void mock_client_free(mock_client *client);
/* Reads a range of `url` and, on success, checks it against mock_data. */
slab_status mock_read(mock_client *client, const char *url, uint64_t offset, size_t size,
                      slab_error *err);

/* Keeps the user's own credentials, endpoints and proxies out of a test. */
void mock_clear_environment(void);

#endif
