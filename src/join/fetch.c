/* Reading what the join needs from one source. */
#include "join/internal.h"

#include "base/checked.h"
#include "base/mem.h"

/* Bytes of a source's shared variables that are read along with its coordinate. Any more wait until
 * it is known that another source has them too. */
#define EARLY_BYTES (128 * SLAB_KIB)

slab_hash slab_join_digest_start(const slab_join_input_var *copy)
{
    const slab_var *var = copy->var;
    slab_unpack none = {0};
    const slab_unpack *unpack = var->decode ? var->decode : &none;
    slab_time_frame frame = copy->timed ? copy->frame : (slab_time_frame){0};
    double facts[] = {var->type.kind,     var->type.size,     unpack->view,
                      unpack->type.size,  unpack->scaled,     unpack->scale,
                      unpack->shifted,    unpack->offset,     (double)unpack->multiply,
                      (double)frame.unit, frame.calendar.kind};
    slab_hash digest = slab_hash_of(facts, sizeof(facts));
    digest = slab_hash_more(digest, &frame.epoch, sizeof(frame.epoch));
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
        digest = slab_hash_more(digest, &string->size, sizeof(string->size));
        digest = slab_hash_more(digest, string->data, string->size);
    }
    return digest;
}

/* The bounds of a time may have to be rebased, and xarray reads them as it opens. Where that would
 * take another round trip, one more request now is cheaper. */
static bool is_cheap_bounds(const slab_join_state *plan, const slab_join_input_var *copy,
                            size_t bytes)
{
    const slab_layout *layout = copy->var->parts[0].layout;
    int64_t chunk = 0;
    return plan->remote && copy->timed && copy->parent && copy->parent->wanted &&
           bytes <= EARLY_BYTES && copy->var->part_count == 1 && !layout->unreadable &&
           slab_product(slab_layout_chunk(layout), layout->rank, 1, &chunk) &&
           chunk >= slab_var_count(copy->var);
}

static bool is_due(const slab_join_state *plan, slab_join_input_var *copy, size_t bytes,
                   size_t *allowance)
{
    if (copy->values) return false;
    copy->wanted = copy->wanted || is_cheap_bounds(plan, copy, bytes);
    if (copy->wanted) return true;
    bool compared = copy->role == SLAB_ROLE_UNDECIDED ||
                    (copy->role == SLAB_ROLE_SHARED && slab_join_compares(plan, copy->var));
    if (!compared || copy->digested || bytes > *allowance) return false;
    if (copy->var->parts[0].layout->unreadable) return false;
    *allowance -= bytes;
    return true;
}

static slab_status wish_for(const slab_join_state *plan, slab_join_input *member,
                            slab_var_request *requests, slab_join_input_var **copies, size_t *count,
                            slab_error *err)
{
    size_t allowance = EARLY_BYTES;
    /* Scalars and coordinates come first, so that a field cannot use up their allowance. */
    for (int fields = 0; fields < 2; fields++) {
        for (size_t i = 0; i < member->manifest->var_count; i++) {
            slab_join_input_var *copy = &member->copies[i];
            int64_t bytes = slab_var_count(copy->var) * copy->var->type.size;
            if ((copy->var->rank > 1) != fields) continue;
            if (!is_due(plan, copy, (size_t)bytes, &allowance)) continue;
            SLAB_TRY(slab_var_check_size(member->manifest, copy->var, err));
            slab_var_request *wish = &requests[*count];
            *wish = (slab_var_request){member->manifest, copy->var, SLAB_REQUEST_INIT};
            wish->request.out_size = (size_t)bytes;
            if (!(wish->request.out = slab_malloc((size_t)bytes))) return slab_fail_memory(err);
            copies[(*count)++] = copy;
        }
    }
    return SLAB_OK;
}

slab_status slab_join_fetch(const slab_join_state *plan, slab_join_input *member, slab_error *err)
{
    size_t count = 0;
    slab_var_request *requests = slab_calloc(member->manifest->var_count, sizeof(*requests));
    slab_join_input_var **copies = slab_calloc(member->manifest->var_count, sizeof(*copies));
    slab_status rc = requests && copies ? wish_for(plan, member, requests, copies, &count, err)
                                        : slab_fail_memory(err);
    if (rc == SLAB_OK && count > 0) rc = slab_engine_read(&plan->engine, requests, count, err);
    for (size_t i = 0; i < count; i++) {
        slab_join_input_var *copy = copies[i];
        void *values = requests[i].request.out;
        if (rc != SLAB_OK) {
            slab_free(values);
            continue;
        }
        copy->digest = slab_join_digest_more(slab_join_digest_start(copy), copy->var->type, values,
                                             (size_t)slab_var_count(copy->var));
        copy->digested = true;
        /* One source's grid is kept, to spare whoever uses the result from reading it again. */
        if (copy->wanted || member->index == 0) {
            copy->values = values;
        } else {
            slab_values_free(copy->var, values);
        }
    }
    slab_free(copies);
    slab_free(requests);
    return rc;
}
