/* The LZ4 decoder that this CPU uses, against liblz4. Buffers are exact, for the sanitizer. */
#include "check.h"

#include "codec/lz4.h"

#include <lz4.h>
#include <lz4hc.h>
#include <stdlib.h>
#include <string.h>

/* Literals and repeats whose lengths and distances are mostly below `scale`. */
static void make_data(uint8_t *data, size_t size, size_t scale, uint64_t *seed)
{
    size_t literal_odds = 1 + next_random(seed) % 20;
    for (size_t at = 0; at < size;) {
        size_t length = 1 + next_random(seed) % (next_random(seed) % 200 ? scale : 1000);
        size_t distance = 1 + next_random(seed) % (next_random(seed) % 2 ? 20 : 70000);
        bool literal = distance > at || next_random(seed) % literal_odds == 0;
        for (; length && at < size; length--, at++)
            data[at] = literal ? (uint8_t)next_random(seed) : data[at - distance];
    }
}

static void agrees_on_whole_and_damaged_blocks(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        int size = 1 + (int)(next_random(&seed) % (round % 3 ? 3000 : 90000));
        int room = LZ4_compressBound(size);
        char *data = malloc(size), *ours = malloc(size), *theirs = malloc(size), *in = malloc(room);
        make_data((uint8_t *)data, size, (size_t)4 << round % 8, &seed);
        int stored = round % 2 ? LZ4_compress_default(data, in, size, room)
                               : LZ4_compress_HC(data, in, size, room, 3);
        uint8_t *exact = memcpy(malloc(stored), in, stored);
        assert_true(slab_lz4_expand(exact, stored, (uint8_t *)ours, size));
        assert_memory_equal(ours, data, size);
        assert_false(slab_lz4_expand(exact, stored, (uint8_t *)ours + 1, size - 1));
        assert_false(slab_lz4_expand(exact, stored - 1, (uint8_t *)ours, size));
        for (int damage = 0; damage < 20; damage++) {
            size_t at = next_random(&seed) % stored;
            exact[at] = damage % 4 ? (uint8_t)next_random(&seed) : 255;
            bool valid = LZ4_decompress_safe((char *)exact, theirs, stored, size) == size;
            if (slab_lz4_expand(exact, stored, (uint8_t *)ours, size) && valid)
                assert_int_equal(memcmp(ours, theirs, size), 0);
            exact[at] = (uint8_t)in[at];
        }
        free(data), free(ours), free(theirs), free(in), free(exact);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_on_whole_and_damaged_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
