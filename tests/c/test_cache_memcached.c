#include "cache_rig.h"

#include "cache/memcached_servers.h"
#include "cache/record.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNIT ((size_t)300000)

typedef struct server {
    pid_t pid;
    int port;
    char address[32];
} server;

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int free_port(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    close(fd);
    return ntohs(address.sin_port);
}

/* Starts memcached with its default limits, on a free port if `port` is 0. */
static server start_server(int port)
{
    server started = {.port = port ? port : free_port()};
    snprintf(started.address, sizeof started.address, "127.0.0.1:%d", started.port);
    started.pid = fork();
    if (started.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("memcached", "memcached", "-u", "root", "-t", "1", "-l", started.address, NULL);
        _exit(127);
    }
    for (bool listening = false; !listening; usleep(2000)) {
        assert_int_equal(waitpid(started.pid, NULL, WNOHANG), 0);
        struct sockaddr_in address = loopback(started.port);
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        listening = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
        close(fd);
    }
    return started;
}

static void stop_server(server running)
{
    kill(running.pid, SIGKILL);
    waitpid(running.pid, NULL, 0);
}

static cache_rig *memcached_rig(const char *servers)
{
    return rig_new(SLAB_MIB, (slab_cache_options){.memcached = servers});
}

static void units_of_any_size_are_shared_and_fill_the_tiers_above(void **state)
{
    server one = start_server(0);
    cache_rig *writer = memcached_rig(one.address), *part_reader = memcached_rig(one.address);
    cache_rig *reader = rig_new(
        64 * SLAB_MIB,
        (slab_cache_options){.memory = 32 * SLAB_MIB, .dir = *state, .memcached = one.address});
    cache_rig *neighbour = rig_new(SLAB_MIB, (slab_cache_options){.dir = *state});
    const size_t sizes[] = {1, UNIT, SLAB_MIB, 4 * SLAB_MIB, 8 * SLAB_MIB + 1};
    for (size_t i = 0; i < SLAB_COUNT(sizes); i++) {
        slab_cache_key unit = rig_unit(i, sizes[i]), part = unit;
        part.need_offset = sizes[i] / 2;
        part.need_size = sizes[i] / 4 + 1;
        assert_int_equal(rig_read(writer, unit), SLAB_CACHE_CLAIMED);
        assert_int_equal(rig_read(part_reader, part), SLAB_CACHE_HIT);
        assert_int_equal(rig_read(reader, part), SLAB_CACHE_HIT);
        assert_int_equal(rig_read(reader, unit), SLAB_CACHE_HIT);
        assert_int_equal(rig_read(neighbour, unit), SLAB_CACHE_HIT);
        unit.version = rig_edition(1);
        assert_int_equal(rig_read(reader, unit), SLAB_CACHE_CLAIMED);
        assert_int_equal(rig_read(writer, unit), SLAB_CACHE_HIT);
    }
    assert_int_equal(slab_counted(&reader->counters, SLAB_COUNT_TIER_HITS + SLAB_TIER_MEMCACHED),
                     5);
    assert_int_equal(writer->warnings + reader->warnings, 0);
    rig_free(writer);
    rig_free(part_reader);
    rig_free(reader);
    rig_free(neighbour);
    stop_server(one);
}

static void a_lost_or_garbled_part_is_a_miss(void **state)
{
    (void)state;
    server one = start_server(0);
    cache_rig *rig = memcached_rig(one.address);
    slab_cache_key unit = rig_unit(1, UNIT);
    static uint8_t zeros[UNIT];
    slab_record *record =
        slab_record_new(unit.key, &(slab_cache_stamp){*unit.version, 0}, zeros, UNIT);
    char hex[33], name[96];
    slab_hash_hex(unit.key, hex);
    size_t length = (size_t)snprintf(name, sizeof name, "slab1:%s:%016llx:0", hex,
                                     (unsigned long long)slab_record_seed(record));
    slab_free(record);
    memcached_st *client = memcached_create(NULL);
    memcached_server_add(client, "127.0.0.1", (in_port_t)one.port);
    rig_read(rig, unit);
    assert_int_equal(memcached_delete(client, name, length, 0), MEMCACHED_SUCCESS);
    assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
    for (size_t size = 256 * SLAB_KIB - 1; size <= 256 * SLAB_KIB + 1; size++) {
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_HIT);
        assert_int_equal(memcached_replace(client, name, length, (char *)zeros, size, 0, 0),
                         MEMCACHED_SUCCESS);
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
    }
    assert_int_equal(rig->warnings, 0);
    memcached_free(client);
    rig_free(rig);
    stop_server(one);
}

static void caches_on_two_servers_decode_each_unit_once(void **state)
{
    (void)state;
    server one = start_server(0), two = start_server(0);
    char lists[2][80];
    snprintf(lists[0], sizeof lists[0], "%s,%s", one.address, two.address);
    snprintf(lists[1], sizeof lists[1], " %s, %s,", two.address, one.address);
    cache_rig *rigs[] = {memcached_rig(lists[0]), memcached_rig(lists[1])};
    rig_race(rigs, 2, rig_unit(0, UNIT), 40, 1);
    assert_int_equal(rigs[0]->decodes + rigs[1]->decodes, 40);

    stop_server(two);
    assert_in_range(rig_read_many(rigs[0], rig_unit(0, UNIT), 0, 40), 5, 35);
    assert_in_range(rig_read_many(rigs[0], rig_unit(0, UNIT), 0, 40), 36, 40);
    assert_int_equal(rigs[0]->warnings, 1);
    rig_free(rigs[0]);
    rig_free(rigs[1]);
    stop_server(one);
}

static void a_lease_is_passed_on_or_outwaited(void **state)
{
    (void)state;
    server one = start_server(0);
    cache_rig *holder = memcached_rig(one.address);
    cache_rig *hasty =
        rig_new(SLAB_MIB, (slab_cache_options){.memcached = one.address, .lease_timeout = 0.01});
    slab_cache_key unit = rig_unit(1, 100);
    uint8_t spare[100];
    slab_cache_ref ref;
    assert_int_equal(rig_probe(holder, unit), SLAB_CACHE_CLAIMED);
    slab_cache_claim(holder->cache, &unit, spare, &ref);
    assert_int_equal(ref.outcome, SLAB_CACHE_CLAIMED);
    assert_int_equal(rig_probe(hasty, unit), SLAB_CACHE_BUSY);
    assert_int_equal(rig_read(hasty, unit), SLAB_CACHE_CLAIMED);
    rig_finish(holder, &unit, spare, &ref);
    rig_free(holder);
    rig_free(hasty);
    stop_server(one);
}

static void a_hung_server_is_passed_over_and_tried_again(void **state)
{
    (void)state;
    server one = start_server(0);
    cache_rig *rig = memcached_rig(one.address);
    rig_read(rig, rig_unit(1, UNIT));
    kill(one.pid, SIGSTOP);
    waitpid(one.pid, NULL, WUNTRACED);
    assert_int_equal(rig_read_many(rig, rig_unit(0, UNIT), 0, 100), 0);
    stop_server(one);
    one = start_server(one.port);
    for (int tries = 0; rig_read(rig, rig_unit(1, UNIT)) != SLAB_CACHE_HIT; usleep(20000)) {
        assert_true(++tries < 3000);
    }
    assert_int_equal(rig->warnings, 1);
    rig_free(rig);
    stop_server(one);
}

static void server_lists_are_checked(void **state)
{
    (void)state;
    slab_error err;
    slab_memcached_servers *servers;
    const char *bad[] = {"a:",   ":1",     "a:0", "a:65536",  "a:1x",
                         "[::1", "[::1]1", "::1", "tcp://a:1"};
    for (size_t i = 0; i < SLAB_COUNT(bad); i++) {
        assert_fails(slab_memcached_servers_new(bad[i], &(slab_warner){0}, &servers, &err),
                     SLAB_ERR_ARGUMENT, bad[i]);
    }
    assert_fails(slab_memcached_servers_new(" ,", &(slab_warner){0}, &servers, &err),
                 SLAB_ERR_ARGUMENT, "no server");
    assert_ok(
        slab_memcached_servers_new("a, b:1,[::1]:2,[::1]\n", &(slab_warner){0}, &servers, &err));
    slab_memcached_servers_free(servers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(units_of_any_size_are_shared_and_fill_the_tiers_above,
                                        temp_dir_setup, temp_dir_teardown),
        cmocka_unit_test(a_lost_or_garbled_part_is_a_miss),
        cmocka_unit_test(caches_on_two_servers_decode_each_unit_once),
        cmocka_unit_test(a_lease_is_passed_on_or_outwaited),
        cmocka_unit_test(a_hung_server_is_passed_over_and_tried_again),
        cmocka_unit_test(server_lists_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
