#include "slabs.h"

#include "values.h"

#include <stdlib.h>
#include <string.h>

#define MIB ((int64_t)1 << 20)
#define STRING_GUESS 256 /* bytes that a variable-length element is taken to need */

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t at_least_one(int64_t count)
{
    return count > 1 ? count : 1;
}

cli_selection cli_select_all(const slab_array *array, bool decode)
{
    const slab_array_info *info = slab_array_describe(array);
    cli_selection all = {.array = array,
                         .info = info,
                         .decode = decode,
                         .type = decode ? info->decoded_dtype : info->dtype};
    for (int axis = 0; axis < info->rank; axis++)
        all.index[axis] = (slab_index){.step = 1, .count = info->shape[axis]};
    return all;
}

slab_status cli_find(cli_session *session, const char *name, const slab_array **out)
{
    if (name) return slab_dataset_find(session->dataset, name, out, &session->err);
    size_t count = slab_dataset_describe(session->dataset)->array_count;
    *out = slab_dataset_array(session->dataset, 0);
    if (count == 1) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_ARGUMENT,
                    "--var must name one of the %zu variables that 'hyperslab info' lists", count);
}

slab_status cli_slab_read(cli_session *session, const cli_selection *selection, cli_slab *slab)
{
    slab_index index[SLAB_MAX_RANK];
    slab->elements = 1;
    slab->data = NULL;
    for (int axis = 0; axis < selection->info->rank; axis++) {
        index[axis] = selection->index[axis];
        if (index[axis].list)
            index[axis].list += slab->start[axis];
        else
            index[axis].start += slab->start[axis] * index[axis].step;
        index[axis].count = slab->count[axis];
        slab->elements *= (size_t)slab->count[axis];
    }
    slab_request request = SLAB_REQUEST_INIT;
    request.array = selection->array;
    request.index = index;
    request.decode = selection->decode;
    request.out_size = slab->elements * selection->type.size;
    CLI_TRY(slab_result_new(session->context, request.out_size, &request.out, &session->err));
    slab_status rc = slab_read(&request, 1, &session->err);
    if (rc == SLAB_OK)
        slab->data = request.out;
    else
        slab_result_free(session->context, request.out, request.out_size);
    return rc;
}

void cli_slab_release(cli_session *session, const cli_selection *selection, cli_slab *slab)
{
    if (!slab->data) return;
    if (cli_is_variable(selection->type)) slab_strings_free(slab->data, slab->elements);
    slab_result_free(session->context, slab->data, slab->elements * selection->type.size);
    slab->data = NULL;
}

/* A slab has at most a quarter of the budget: 32 MiB, or one compressed chunk of up to 256 MiB. */
static void choose_shape(cli_session *session, const cli_selection *s, bool in_order,
                         int64_t *shape)
{
    int rank = s->info->rank;
    int64_t elements = 1;
    for (int axis = 0; axis < rank; axis++) {
        const slab_index *index = &s->index[axis];
        int64_t step = index->list ? 1 : at_least_one(llabs(index->step));
        int64_t chunk = in_order || !s->info->compressed ? 1 : s->info->chunks[axis] / step;
        shape[axis] = smaller(at_least_one(chunk), index->count);
        if (__builtin_mul_overflow(elements, shape[axis], &elements)) elements = INT64_MAX;
    }
    slab_stats stats = {.struct_size = sizeof stats};
    slab_context_stats(session->context, &stats);
    int64_t item = cli_is_variable(s->type) ? STRING_GUESS : s->type.size;
    int64_t quarter = (int64_t)(stats.memory_limit / 4);
    int64_t most = at_least_one(smaller(quarter, 256 * MIB) / item);
    int64_t usual = smaller(most, 32 * MIB / item);
    if (elements > most) { /* cut the chunk along its slowest axes */
        for (int axis = rank; axis--; most /= shape[axis]) shape[axis] = smaller(shape[axis], most);
        return;
    }
    /* Take in whole chunks, along the fastest axes first. */
    for (int axis = rank; axis--;) {
        int64_t grown = smaller(shape[axis] * at_least_one(usual / elements), s->index[axis].count);
        elements = elements / shape[axis] * grown;
        shape[axis] = grown;
        if (grown < s->index[axis].count) break;
    }
}

/* How far a slab that starts at `start` goes. Ranges break where the chunks do. */
static int64_t extent(const slab_index *index, int64_t start, int64_t length)
{
    if (length < index->count && !index->list && index->step == 1 && index->start >= 0)
        length -= (index->start + start) % length;
    return smaller(length, index->count - start);
}

slab_status cli_slabs(cli_session *session, const cli_selection *selection, bool in_order,
                      cli_slab_fn visit, void *arg)
{
    int rank = selection->info->rank;
    for (int axis = 0; axis < rank; axis++) {
        if (selection->index[axis].count == 0) return SLAB_OK;
    }
    int64_t shape[SLAB_MAX_RANK];
    choose_shape(session, selection, in_order, shape);
    for (cli_slab slab = {0};;) {
        if (cli_interrupted()) return SLAB_ERR_CANCELLED;
        for (int axis = 0; axis < rank; axis++)
            slab.count[axis] = extent(&selection->index[axis], slab.start[axis], shape[axis]);
        slab_status rc = cli_slab_read(session, selection, &slab);
        if (rc == SLAB_OK && visit) rc = visit(session, &slab, arg);
        cli_slab_release(session, selection, &slab);
        CLI_TRY(rc);
        int axis = rank - 1;
        for (; axis >= 0 && (slab.start[axis] += slab.count[axis]) == selection->index[axis].count;
             axis--)
            slab.start[axis] = 0;
        if (axis < 0) return SLAB_OK;
    }
}
