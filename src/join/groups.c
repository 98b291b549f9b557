/* The result's groups, and the lengths of their dimensions. */
#include "join/internal.h"

#include "base/mem.h"

typedef struct directory {
    slab_join_state *state;
    slab_dict groups; /* name to index in the result */
    slab_dict
        users; /* group and dimension to the first target that has it, times 32 plus its axis */
    slab_dict listed; /* group and dimension, once the group lists it */
    slab_buf key;
} directory;

static slab_status make_key(directory *self, const char *group, size_t size, const char *dim,
                            slab_error *err)
{
    slab_buf_truncate(&self->key, 0);
    slab_buf_add(&self->key, group, size);
    slab_buf_add(&self->key, "", 1);
    slab_buf_text(&self->key, dim);
    return slab_buf_status(&self->key, err);
}

static size_t parent_size(const char *name, size_t size)
{
    const char *slash = memrchr(name, '/', size);
    return slash ? (size_t)(slash - name) : 0;
}

/* Notes a variable's dimensions in its own group, where lengths must agree, or else in those above,
 * for which the first length will do. */
static slab_status note_dims(directory *self, size_t index, bool above, slab_error *err)
{
    slab_join_var *const *targets = self->state->targets;
    const slab_join_input_var *input_var = targets[index]->model;
    const slab_var *var = input_var->var;
    for (int axis = 0; var->dims && axis < var->rank; axis++) {
        size_t size = strlen(var->name);
        do {
            size = parent_size(var->name, size);
            SLAB_TRY(make_key(self, var->name, size, var->dims[axis], err));
            uint64_t user = index * SLAB_MAX_RANK + (uint64_t)axis;
            if (!slab_dict_get(&self->users, self->key.data, self->key.size, &user)) {
                SLAB_TRY(slab_dict_put(&self->users, self->key.data, self->key.size, user, err));
                continue;
            }
            const slab_join_input_var *other = targets[user / SLAB_MAX_RANK]->model;
            int64_t length = other->var->shape[user % SLAB_MAX_RANK];
            if (above || length == var->shape[axis] || other->input == input_var->input) continue;
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "dimension '%s' has length %lld in variable '%s' of %s but %lld in "
                             "variable '%s' of %s",
                             var->dims[axis], (long long)length, other->var->name,
                             slab_join_source_of(other), (long long)var->shape[axis], var->name,
                             slab_join_source_of(input_var));
        } while (above && size > 0);
    }
    return SLAB_OK;
}

/* Lists a dimension once. The joining one, and one that was `made`, need a variable to tell their
 * length. */
static slab_status list_dim(directory *self, slab_group *group, slab_dim dim, bool made,
                            slab_error *err)
{
    const char *joining = self->state->dim;
    uint64_t user;
    SLAB_TRY(make_key(self, group->name, strlen(group->name), dim.name, err));
    if (slab_dict_get(&self->listed, self->key.data, self->key.size, &user)) return SLAB_OK;
    if (slab_dict_get(&self->users, self->key.data, self->key.size, &user))
        dim.length =
            self->state->targets[user / SLAB_MAX_RANK]->model->var->shape[user % SLAB_MAX_RANK];
    else if (made || (joining && strcmp(dim.name, joining) == 0))
        return SLAB_OK;
    SLAB_TRY(slab_dict_put(&self->listed, self->key.data, self->key.size, 0, err));
    /* The list doubles whenever its length is a power of two. */
    size_t count = group->dim_count;
    slab_dim *dims = (slab_dim *)group->dims;
    if ((count & (count - 1)) == 0) {
        dims = slab_arena_alloc(&self->state->result->arena, 2 * count + 1, sizeof *dims);
        if (!dims) return slab_fail_memory(err);
        for (size_t i = 0; i < count; i++) dims[i] = group->dims[i];
    }
    dims[group->dim_count++] = dim;
    group->dims = dims;
    return SLAB_OK;
}

static slab_status add_groups(directory *self, const slab_manifest *from, slab_error *err)
{
    slab_manifest *result = self->state->result;
    for (size_t g = 0; g < from->group_count; g++) {
        const slab_group *group = &from->groups[g];
        uint64_t index = result->group_count;
        if (!slab_dict_get(&self->groups, group->name, strlen(group->name), &index)) {
            slab_group empty = {.name = group->name, .attrs = group->attrs};
            SLAB_TRY(slab_dict_put(&self->groups, group->name, strlen(group->name), index, err));
            SLAB_TRY(slab_manifest_add_group(result, &empty, err));
        }
        for (size_t d = 0; d < group->dim_count; d++)
            SLAB_TRY(list_dim(self, &result->groups[index], group->dims[d], false, err));
    }
    return SLAB_OK;
}

static slab_status fill_directory(directory *self, slab_error *err)
{
    slab_join_state *state = self->state;
    for (int above = 0; above < 2; above++) {
        for (size_t c = 0; c < state->target_count; c++) SLAB_TRY(note_dims(self, c, above, err));
    }
    const slab_join_input *last = state->first;
    SLAB_TRY(add_groups(self, last->manifest, err));
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_input *input = state->targets[c]->model->input;
        if (input != last) SLAB_TRY(add_groups(self, input->manifest, err));
        last = input;
    }
    /* Where the sources list dimensions, so does the result those that stacking or widening made.
     */
    slab_group *root = &state->result->groups[0];
    for (size_t c = 0; c < state->target_count && root->dim_count > 0; c++) {
        const slab_var *var = state->targets[c]->model->var;
        for (int axis = 0; var->dims && axis < var->rank && !strchr(var->name, '/'); axis++) {
            SLAB_TRY(list_dim(self, root, (slab_dim){.name = var->dims[axis]}, true, err));
        }
    }
    return SLAB_OK;
}

slab_status slab_join_add_groups(slab_join_state *state, slab_error *err)
{
    directory self = {.state = state};
    slab_status rc = fill_directory(&self, err);
    for (size_t g = 0; g < state->result->group_count && rc == SLAB_OK; g++)
        rc = slab_join_group_attrs(state, g, err);
    slab_dict_release(&self.groups);
    slab_dict_release(&self.users);
    slab_dict_release(&self.listed);
    slab_buf_release(&self.key);
    return rc;
}
