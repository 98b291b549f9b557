/* Reading what the join needs from one source. */
#include "join/internal.h"

#include "base/checked.h"
#include "base/mem.h"

/* Bytes of a source's shared variables that are read along with its coordinate. Any more wait until
 * it is known that another source has them too. */
#define EARLY_BYTES (128 * SLAB_KIB)

slab_hash slab_join_digest_start(const slab_join_input_var *input_var)
{
    const slab_var *var = input_var->var;
    slab_unpack none = {0};
    const slab_unpack *unpack = var->decode ? var->decode : &none;
    slab_time_frame frame = input_var->timed ? input_var->frame : (slab_time_frame){0};
    double facts[] = {var->type.kind,     var->type.size,     unpack->view,
                      unpack->type.size,  unpack->scaled,     unpack->scale,
                      unpack->shifted,    unpack->offset,     (double)unpack->multiply,
                      (double)frame.unit, frame.calendar.kind};
    slab_hash digest = slab_hash_of(facts, sizeof facts);
    digest = slab_hash_more(digest, &frame.epoch, sizeof frame.epoch);
    digest = slab_hash_more(digest, unpack->masks, (size_t)unpack->mask_count * sizeof(double));
    digest = slab_hash_more(digest, var->type.unit, strlen(var->type.unit));
    return var->rank ? slab_hash_more(digest, var->shape, (size_t)var->rank * sizeof(int64_t))
                     : digest;
}

slab_hash slab_join_digest_more(slab_hash digest, slab_dtype type, const void *values, size_t count)
{
    if (!slab_dtype_is_variable(type)) return slab_hash_more(digest, values, count * type.size);
    for (size_t i = 0; i < count; i++) {
        const slab_string *string = (const slab_string *)values + i;
        digest = slab_hash_more(digest, &string->size, sizeof string->size);
        digest = slab_hash_more(digest, string->data, string->size);
    }
    return digest;
}

/* The bounds of a time may have to be rebased, and xarray reads them as it opens. Where that would
 * take another round trip, one more request now is cheaper. */
static bool is_cheap_bounds(const slab_join_state *state, const slab_join_input_var *input_var,
                            size_t bytes)
{
    const slab_layout *layout = input_var->var->parts[0].layout;
    int64_t chunk = 0;
    return state->remote && input_var->timed && input_var->parent && input_var->parent->wanted &&
           bytes <= EARLY_BYTES && input_var->var->part_count == 1 && !layout->unreadable &&
           slab_product(slab_layout_chunk(layout), layout->rank, 1, &chunk) &&
           chunk >= slab_var_count(input_var->var);
}

static bool is_due(const slab_join_state *state, slab_join_input_var *input_var, size_t bytes,
                   size_t *allowance)
{
    if (input_var->values) return false;
    input_var->wanted = input_var->wanted || is_cheap_bounds(state, input_var, bytes);
    if (input_var->wanted) return true;
    bool compared =
        input_var->role == SLAB_ROLE_UNDECIDED ||
        (input_var->role == SLAB_ROLE_SHARED && slab_join_compares(state, input_var->var));
    if (!compared || input_var->digested || bytes > *allowance) return false;
    if (input_var->var->parts[0].layout->unreadable) return false;
    *allowance -= bytes;
    return true;
}

static slab_status make_requests(const slab_join_state *state, slab_join_input *input,
                                 slab_var_request *requests, slab_join_input_var **input_vars,
                                 size_t *count, slab_error *err)
{
    size_t allowance = EARLY_BYTES;
    /* Scalars and coordinates come first, so that a field cannot use up their allowance. */
    for (int fields = 0; fields < 2; fields++) {
        for (size_t i = 0; i < input->manifest->var_count; i++) {
            slab_join_input_var *input_var = &input->vars[i];
            int64_t bytes = slab_var_count(input_var->var) * input_var->var->type.size;
            if ((input_var->var->rank > 1) != fields) continue;
            if (!is_due(state, input_var, (size_t)bytes, &allowance)) continue;
            SLAB_TRY(slab_var_check_size(input->manifest, input_var->var, err));
            slab_var_request *request = &requests[*count];
            *request = (slab_var_request){input->manifest, input_var->var, SLAB_REQUEST_INIT, NULL};
            request->request.out_size = (size_t)bytes;
            if (!(request->request.out = slab_malloc((size_t)bytes))) return slab_fail_memory(err);
            input_vars[(*count)++] = input_var;
        }
    }
    return SLAB_OK;
}

slab_status slab_join_fetch(const slab_join_state *state, slab_join_input *input, slab_error *err)
{
    size_t count = 0;
    slab_var_request *requests = slab_calloc(input->manifest->var_count, sizeof *requests);
    slab_join_input_var **input_vars = slab_calloc(input->manifest->var_count, sizeof *input_vars);
    slab_status rc = requests && input_vars
                         ? make_requests(state, input, requests, input_vars, &count, err)
                         : slab_fail_memory(err);
    if (rc == SLAB_OK && count > 0) rc = slab_engine_read(&state->engine, requests, count, err);
    for (size_t i = 0; i < count; i++) {
        slab_join_input_var *input_var = input_vars[i];
        void *values = requests[i].request.out;
        if (rc != SLAB_OK) {
            slab_free(values);
            continue;
        }
        input_var->digest =
            slab_join_digest_more(slab_join_digest_start(input_var), input_var->var->type, values,
                                  (size_t)slab_var_count(input_var->var));
        input_var->digested = true;
        /* One source's grid is kept, to spare whoever uses the result from reading it again. */
        if (input_var->wanted || input->keeps_grid) {
            input_var->values = values;
        } else {
            slab_values_free(input_var->var, values);
        }
    }
    slab_free(input_vars);
    slab_free(requests);
    return rc;
}

static slab_status fetch_input(void *arg, size_t index, slab_error *err)
{
    slab_join_state *state = arg;
    return slab_join_fetch(state, &state->inputs[index], err);
}

slab_status slab_join_fetch_all(slab_join_state *state, slab_error *err)
{
    for (const slab_join_input *input = state->inputs; input < state->inputs + state->input_count;
         input++)
        for (size_t i = 0; i < input->manifest->var_count; i++)
            if (input->vars[i].wanted && !input->vars[i].values)
                return slab_parallel_bounded(state->engine.pool, state->input_count, state->width,
                                             fetch_input, state, err);
    return SLAB_OK;
}
