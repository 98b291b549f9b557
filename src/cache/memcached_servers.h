/* Connections to memcached servers.
 *
 * Each key ranks the servers in an order of its own and goes to the first that is up, so all
 * processes agree, and a server that fails moves only its own keys. */
#ifndef SLAB_CACHE_MEMCACHED_SERVERS_H
#define SLAB_CACHE_MEMCACHED_SERVERS_H

#include "cache/cache.h"

#include <libmemcached/memcached.h>

typedef struct slab_servers slab_servers;

/* The use of one connection by one thread. */
typedef struct slab_call {
    memcached_st *client;
    struct slab_server *server;
    double began;
    memcached_return_t failure;
} slab_call;

/* Parses "host:port,host:port", and connects to nothing. */
SLAB_CHECK slab_status slab_servers_new(const char *list, const slab_warner *warner,
                                        slab_servers **out, slab_error *err);
void slab_servers_free(slab_servers *servers);

/* False if no server is up. Otherwise the thread counts as blocked until slab_call_end. */
bool slab_call_begin(slab_servers *servers, slab_hash key, slab_call *call);
/* Notes what libmemcached returned, and tells whether that was success. */
bool slab_call_ok(slab_call *call, memcached_return_t result);
/* Sets the server aside if it failed or was slow. */
void slab_call_end(slab_servers *servers, slab_call *call);

#endif
