/* Connections to memcached servers.
 *
 * Each key ranks the servers in an order of its own and goes to the first that is up, so all
 * processes agree, and a server that fails moves only its own keys. */
#ifndef SLAB_CACHE_MEMCACHED_SERVERS_H
#define SLAB_CACHE_MEMCACHED_SERVERS_H

#include "cache/cache.h"

#include <libmemcached/memcached.h>

typedef struct slab_memcached_servers slab_memcached_servers;

/* The use of one connection by one thread. */
typedef struct slab_memcached_call {
    memcached_st *client;
    struct slab_memcached_server *server;
    double began;
    memcached_return_t failure;
} slab_memcached_call;

/* Parses "host:port,host:port", and connects to nothing. */
SLAB_CHECK slab_status slab_memcached_servers_new(const char *list, const slab_warner *warner,
                                                  slab_memcached_servers **out, slab_error *err);
void slab_memcached_servers_free(slab_memcached_servers *servers);

/* False if no server is up. Otherwise the thread counts as blocked until slab_memcached_call_end.
 */
bool slab_memcached_call_begin(slab_memcached_servers *servers, slab_hash key,
                               slab_memcached_call *call);
/* Notes what libmemcached returned, and tells whether that was success. */
bool slab_memcached_call_ok(slab_memcached_call *call, memcached_return_t result);
/* Sets the server aside if it failed or was slow. */
void slab_memcached_call_end(slab_memcached_servers *servers, slab_memcached_call *call);

#endif
