#include "rechunk/target/checksum.h"

#include "base/checked.h"
#include "base/pool.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

static uint64_t salted(const XXH3_state_t *state, uint64_t salt)
{
    uint64_t pair[] = {XXH3_64bits_digest(state), salt};
    return XXH3_64bits(pair, sizeof pair);
}

uint64_t slab_task_checksum(const struct slab_piece *pieces, size_t count, uint64_t salt)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < count; i++) XXH3_64bits_update(&state, pieces[i].data, pieces[i].size);
    return salted(&state, salt);
}

slab_status slab_task_checksum_stored(slab_object *object, uint64_t offset, uint64_t size,
                                      uint64_t salt, const slab_workbuf *buffer, uint64_t *sum,
                                      slab_error *err)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (uint64_t done = 0; done < size; done += buffer->size) {
        size_t length = SLAB_MIN(buffer->size, size - done);
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(slab_object_read(object, offset + done, length, buffer->data, err));
        XXH3_64bits_update(&state, buffer->data, length);
    }
    *sum += salted(&state, salt);
    return SLAB_OK;
}
