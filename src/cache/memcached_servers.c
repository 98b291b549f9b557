#include "cache/memcached_servers.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"

#include <stdlib.h>

#define SEPARATORS ", \t\r\n"
/* Each keeps a buffer of one piece, which is outside the budget. */
#define MOST_CONNECTIONS 8
#define TIMEOUT_MS 1000
/* Seconds after which a call that still makes progress shows its server to be slow. */
#define SLOW_CALL 2.0
/* Seconds for which a server is set aside, doubling while it keeps failing. */
#define SHORTEST_REST 1.0
#define LONGEST_REST 30.0

typedef struct slab_memcached_server {
    char host[256];
    in_port_t port;
    slab_hash identity;
    /* The rest is under the servers' lock. */
    memcached_st *idle[MOST_CONNECTIONS];
    int idle_count;
    int busy_count;
    double rest; /* 0 while it is well */
    double retry_at;
    bool warned;
} slab_memcached_server;

struct slab_memcached_servers {
    slab_warner warner;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    size_t count;
    slab_memcached_server items[];
};

/* Takes "host", "host:port" or "[IPv6 address]:port". */
static bool parse_server(const char *text, size_t length, slab_memcached_server *server)
{
    const char *end = text + length;
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    const char *host_end = memchr(host, bracketed ? ']' : ':', (size_t)(end - host));
    if (!host_end && bracketed) return false;
    if (!host_end) host_end = end;
    size_t host_length = (size_t)(host_end - host);
    if (host_length == 0 || host_length >= sizeof server->host) return false;
    if (memchr(host, '/', host_length)) return false;
    memcpy(server->host, host, host_length);

    unsigned long port = MEMCACHED_DEFAULT_PORT;
    const char *colon = host_end + bracketed;
    if (colon < end) {
        if (*colon != ':' || colon + 1 + strspn(colon + 1, "0123456789") != end) return false;
        port = colon + 1 < end ? strtoul(colon + 1, NULL, 10) : 0;
    }
    server->port = (in_port_t)port;
    server->identity = slab_hash_more(slab_hash_of(host, host_length), &port, sizeof port);
    return port > 0 && port <= UINT16_MAX;
}

static const char *skip_separators(const char *text)
{
    return text + strspn(text, SEPARATORS);
}

slab_status slab_memcached_servers_new(const char *list, const slab_warner *warner,
                                       slab_memcached_servers **out, slab_error *err)
{
    size_t count = 0;
    for (const char *at = list; *(at = skip_separators(at)); at += strcspn(at, SEPARATORS)) count++;
    if (count == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "memcached names no server");
    slab_memcached_servers *servers =
        slab_calloc(1, sizeof *servers + count * sizeof(slab_memcached_server));
    if (!servers) return slab_fail_memory(err);
    for (const char *at = list; *(at = skip_separators(at)); at += strcspn(at, SEPARATORS)) {
        size_t length = strcspn(at, SEPARATORS);
        if (!parse_server(at, length, &servers->items[servers->count++])) {
            slab_free(servers);
            return slab_fail(err, SLAB_ERR_ARGUMENT, "memcached: \"%.*s\" is not host:port",
                             (int)SLAB_MIN(length, 300), at);
        }
    }
    servers->warner = *warner;
    pthread_mutex_init(&servers->lock, NULL);
    pthread_cond_init(&servers->returned, NULL);
    *out = servers;
    return SLAB_OK;
}

static memcached_st *new_client(const slab_memcached_server *server)
{
    memcached_st *client = memcached_create(NULL);
    if (!client) return NULL;
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_CONNECT_TIMEOUT, TIMEOUT_MS);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, TIMEOUT_MS);
    if (memcached_server_add(client, server->host, server->port) == MEMCACHED_SUCCESS)
        return client;
    memcached_free(client);
    return NULL;
}

static void free_client(memcached_st *client)
{
    if (!client) return;
    /* Closing waits for the server's goodbye, which one that hangs never says. */
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, 1);
    memcached_free(client);
}

static void close_idle(slab_memcached_server *server)
{
    while (server->idle_count > 0) free_client(server->idle[--server->idle_count]);
}

void slab_memcached_servers_free(slab_memcached_servers *servers)
{
    if (!servers) return;
    for (size_t i = 0; i < servers->count; i++) close_idle(&servers->items[i]);
    pthread_mutex_destroy(&servers->lock);
    pthread_cond_destroy(&servers->returned);
    slab_free(servers);
}

/* A server that has rested gets one call at a time until it has answered. */
static slab_memcached_server *choose(slab_memcached_servers *servers, slab_hash key)
{
    double now = slab_clock();
    slab_memcached_server *best = NULL;
    uint64_t best_rank = 0;
    for (slab_memcached_server *server = servers->items; server < servers->items + servers->count;
         server++) {
        if (server->rest > 0 && (now < server->retry_at || server->busy_count > 0)) continue;
        uint64_t rank = slab_hash_more(server->identity, &key, sizeof key).low;
        if (rank >= best_rank) {
            best = server;
            best_rank = rank;
        }
    }
    return best;
}

bool slab_memcached_call_begin(slab_memcached_servers *servers, slab_hash key,
                               slab_memcached_call *call)
{
    *call = (slab_memcached_call){.failure = MEMCACHED_SUCCESS};
    slab_blocking_begin();
    pthread_mutex_lock(&servers->lock);
    slab_memcached_server *server;
    /* The calls that this waits for end within their timeouts. */
    while ((server = choose(servers, key)) && server->busy_count == MOST_CONNECTIONS) {
        pthread_cond_wait(&servers->returned, &servers->lock);
    }
    if (server) {
        call->client = server->idle_count ? server->idle[--server->idle_count] : new_client(server);
        server->busy_count += call->client != NULL;
    }
    pthread_mutex_unlock(&servers->lock);
    call->server = server;
    call->began = slab_clock();
    if (!call->client) slab_blocking_end();
    return call->client != NULL;
}

bool slab_memcached_call_ok(slab_memcached_call *call, memcached_return_t result)
{
    switch (result) {
    case MEMCACHED_SUCCESS: return true;
    case MEMCACHED_END:
    case MEMCACHED_NOTFOUND:
    case MEMCACHED_NOTSTORED:
    case MEMCACHED_DATA_EXISTS: return false;
    default: call->failure = result; return false;
    }
}

void slab_memcached_call_end(slab_memcached_servers *servers, slab_memcached_call *call)
{
    slab_memcached_server *server = call->server;
    double now = slab_clock();
    bool answered = call->failure == MEMCACHED_SUCCESS;
    bool well = answered && now - call->began < SLOW_CALL, warn = false;
    if (!well) free_client(call->client);

    pthread_mutex_lock(&servers->lock);
    server->busy_count--;
    bool is_news = call->began >= server->retry_at; /* it began after the last failure's rest */
    if (well) {
        server->idle[server->idle_count++] = call->client;
        if (is_news) server->rest = 0;
    } else if (is_news) {
        server->rest = SLAB_MIN(SLAB_MAX(2 * server->rest, SHORTEST_REST), LONGEST_REST);
        server->retry_at = now + server->rest;
        close_idle(server);
        warn = !server->warned;
        server->warned = true;
    }
    pthread_cond_broadcast(&servers->returned);
    pthread_mutex_unlock(&servers->lock);

    if (warn) {
        slab_warn(&servers->warner, "memcached at %s:%u is passed over until it answers again: %s",
                  server->host, (unsigned)server->port,
                  answered ? "too slow" : memcached_strerror(NULL, call->failure));
    }
    slab_blocking_end();
}
