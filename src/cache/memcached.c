/* The memcached tier.
 *
 * A unit is a head item and as many parts as it needs, all on one server. The names of the parts
 * include the record's seed, and the head is stored last. A claim is a lease: an item that only one
 * `add` can create, and that expires if its process dies. */
#include "cache/memcached.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cache/memcached_servers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Well within the default limit of 1 MiB for an item. */
#define PART (8 * SLAB_RECORD_PIECE)
/* Parts asked for or stored in one call. */
#define BATCH 16
/* A longer expiry would be read as a date. */
#define LONGEST_LEASE 2592000.0

typedef struct memcached_tier {
    slab_shared shared;
    slab_memcached_servers *servers;
    double lease_timeout;
} memcached_tier;

typedef struct item_name {
    char text[96];
    size_t length;
} item_name;

static item_name name_of(slab_hash key, const char *suffix)
{
    char hex[33];
    slab_hash_hex(key, hex);
    item_name name;
    name.length = (size_t)snprintf(name.text, sizeof name.text, "slab%d:%s:%s", SLAB_RECORD_FORMAT,
                                   hex, suffix);
    return name;
}

static item_name name_of_part(const slab_record *record, size_t at)
{
    char suffix[40];
    snprintf(suffix, sizeof suffix, "%016" PRIx64 ":%zu", slab_record_seed(record), at / PART);
    return name_of(record->key, suffix);
}

/* An item to get, and the place for exactly its bytes. */
typedef struct wanted_item {
    item_name name;
    void *out;
    size_t size;
} wanted_item;

/* True if each of at most BATCH items is there, with the size expected. */
static bool get_items(memcached_tier *self, slab_hash key, const wanted_item *items, size_t count)
{
    const char *names[BATCH];
    size_t lengths[BATCH], found = 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = items[i].name.text;
        lengths[i] = items[i].name.length;
    }
    slab_memcached_call call;
    if (!slab_memcached_call_begin(self->servers, key, &call)) return false;
    memcached_result_st result;
    memcached_result_create(call.client, &result);
    memcached_return_t rc = memcached_mget(call.client, names, lengths, count);
    /* Items come in the order asked, and the reply is read to its end whatever it lacks. */
    while (rc == MEMCACHED_SUCCESS && memcached_fetch_result(call.client, &result, &rc)) {
        const wanted_item *item = &items[found];
        if (found < count && memcached_result_length(&result) == item->size &&
            memcached_result_key_length(&result) == item->name.length &&
            memcmp(memcached_result_key_value(&result), item->name.text, item->name.length) == 0) {
            memcpy(item->out, memcached_result_value(&result), item->size);
            found++;
        }
    }
    slab_memcached_call_ok(&call, rc);
    memcached_result_free(&result);
    slab_memcached_call_end(self->servers, &call);
    return found == count;
}

static bool read_parts(memcached_tier *self, const slab_record *record, slab_record_range span,
                       uint8_t *out)
{
    for (size_t at = span.begin; at < span.end;) {
        wanted_item items[BATCH];
        size_t count = 0;
        for (; count < BATCH && at < span.end; at += PART) {
            items[count++] = (wanted_item){name_of_part(record, at), out + (at - span.begin),
                                           SLAB_MIN(PART, span.end - at)};
        }
        if (!get_items(self, record->key, items, count)) return false;
    }
    return slab_record_verify(record, out, span);
}

static const uint8_t *tier_read(slab_shared *shared, const slab_cache_key *unit, uint8_t *out,
                                slab_cache_stamp *stamp)
{
    memcached_tier *self = (memcached_tier *)shared;
    slab_record *record = slab_malloc(slab_record_size(unit->size));
    if (!record) return NULL;
    wanted_item head = {name_of(unit->key, "head"), record, slab_record_size(unit->size)};
    bool hit = get_items(self, unit->key, &head, 1) && slab_record_matches(record, unit) &&
               read_parts(self, record, slab_record_span(unit, PART), out);
    if (hit)
        *stamp = (slab_cache_stamp){record->stamp.version,
                                    0}; /* another machine's clock proves nothing */
    slab_free(record);
    return hit ? out + unit->need_offset % PART : NULL;
}

static bool set_item(slab_memcached_call *call, item_name name, const void *data, size_t size)
{
    return slab_memcached_call_ok(
        call, memcached_set(call->client, name.text, name.length, data, size, 0, 0));
}

static void tier_write(slab_shared *shared, const slab_record *record, const uint8_t *data)
{
    memcached_tier *self = (memcached_tier *)shared;
    size_t size = record->size, at = 0;
    slab_memcached_call call;
    for (bool more = true; more && slab_memcached_call_begin(self->servers, record->key, &call);) {
        for (int count = 0; more && count < BATCH && at < size; count++, at += PART) {
            more = set_item(&call, name_of_part(record, at), data + at, SLAB_MIN(PART, size - at));
        }
        if (more && at >= size) {
            set_item(&call, name_of(record->key, "head"), record, slab_record_size(size));
            more = false;
        }
        slab_memcached_call_end(self->servers, &call);
    }
}

static slab_shared_claim tier_claim(slab_shared *shared, slab_hash key)
{
    memcached_tier *self = (memcached_tier *)shared;
    slab_memcached_call call;
    if (!slab_memcached_call_begin(self->servers, key, &call)) return SLAB_SHARED_UNAVAILABLE;
    /* The server counts whole seconds, so an item can expire a second early. */
    time_t expiry = (time_t)fmin(ceil(self->lease_timeout) + 1, LONGEST_LEASE);
    item_name name = name_of(key, "lease");
    bool added = slab_memcached_call_ok(
        &call, memcached_add(call.client, name.text, name.length, "1", 1, expiry, 0));
    slab_memcached_call_end(self->servers, &call);
    if (call.failure != MEMCACHED_SUCCESS) return SLAB_SHARED_UNAVAILABLE;
    return added ? SLAB_SHARED_GRANTED : SLAB_SHARED_TAKEN;
}

static void delete_item(memcached_tier *self, slab_hash key, const char *suffix)
{
    slab_memcached_call call;
    if (!slab_memcached_call_begin(self->servers, key, &call)) return;
    item_name name = name_of(key, suffix);
    slab_memcached_call_ok(&call, memcached_delete(call.client, name.text, name.length, 0));
    slab_memcached_call_end(self->servers, &call);
}

static void tier_forget(slab_shared *shared, const slab_cache_key *unit)
{
    delete_item((memcached_tier *)shared, unit->key, "head");
}

static void tier_unclaim(slab_shared *shared, slab_hash key, double held)
{
    memcached_tier *self = (memcached_tier *)shared;
    /* A lease that has run out may be another's by now. */
    if (held <= self->lease_timeout) delete_item(self, key, "lease");
}

static bool tier_is_taken(slab_shared *shared, slab_hash key)
{
    char value;
    wanted_item lease = {name_of(key, "lease"), &value, 1};
    return get_items((memcached_tier *)shared, key, &lease, 1);
}

static void tier_free(slab_shared *shared)
{
    slab_memcached_servers_free(((memcached_tier *)shared)->servers);
    slab_free(shared);
}

slab_status slab_memcached_new(const slab_cache_options *options, slab_shared **out,
                               slab_error *err)
{
    static const slab_shared_ops ops = {
        SLAB_TIER_MEMCACHED, tier_read,     tier_write, tier_forget, tier_claim,
        tier_unclaim,        tier_is_taken, tier_free,  NULL,        NULL};
    slab_memcached_servers *servers;
    SLAB_TRY(slab_memcached_servers_new(options->memcached, &options->warner, &servers, err));
    memcached_tier *self = slab_malloc(sizeof *self);
    if (!self) {
        slab_memcached_servers_free(servers);
        return slab_fail_memory(err);
    }
    *self = (memcached_tier){{&ops}, servers, options->lease_timeout};
    *out = &self->shared;
    return SLAB_OK;
}
