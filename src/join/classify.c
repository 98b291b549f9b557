/* What each variable of one source is to the join. */
#include "join/internal.h"

#include "base/mem.h"

#include <strings.h>

static bool has_text(const slab_var *var, const char *attr, const char *value)
{
    const char *text = slab_attrs_text(var->attrs, attr);
    return text && strcmp(text, value) == 0;
}

/* How surely, from 0 to 3, its name and attributes call a variable the time. */
static int timeliness(const slab_var *var)
{
    return 2 * (strcasecmp(slab_var_base(var), "time") == 0) +
           (has_text(var, "axis", "T") || has_text(var, "standard_name", "time"));
}

static void propose(const char *dim, int score, const char **best, int *best_score)
{
    if (score <= *best_score) return;
    *best = dim;
    *best_score = score;
}

const char *slab_join_guess_dim(const slab_manifest *manifest, int *score)
{
    enum { DIMENSION = 4, DATED = 4, UNLIMITED = 16, JOINED = 32 };
    const char *best = NULL;
    *score = 0;
    if (manifest->concat_dim) propose(manifest->concat_dim, JOINED, &best, score);
    for (size_t g = 0; g < manifest->group_count; g++) {
        for (size_t d = 0; d < manifest->groups[g].dim_count; d++) {
            const slab_dim *dim = &manifest->groups[g].dims[d];
            if (!dim->unlimited) continue;
            const slab_var *var = slab_manifest_find(manifest, dim->name);
            int bonus = var ? DATED * slab_var_is_dated(var, NULL) + timeliness(var)
                            : 2 * (strcasecmp(dim->name, "time") == 0);
            if (var || dim->length > 0) propose(dim->name, UNLIMITED + bonus, &best, score);
        }
    }
    for (size_t i = 0; i < manifest->var_count && *score < UNLIMITED; i++) {
        const slab_var *var = &manifest->vars[i];
        if (slab_var_is_index(var)) {
            int bonus = DATED * slab_var_is_dated(var, NULL) + timeliness(var);
            if (bonus) propose(var->dims[0], DIMENSION + bonus, &best, score);
        } else if (var->rank == 0) {
            propose(slab_var_base(var), timeliness(var), &best, score);
        }
        for (int axis = 0; var->dims && axis < var->rank; axis++) {
            if (strcasecmp(var->dims[axis], "time") == 0) {
                propose(var->dims[axis], DIMENSION, &best, score);
            }
        }
    }
    return best;
}

static slab_status find_copy(slab_join_input *member, const char *from, const char *name,
                             size_t size, slab_join_input_var **out, slab_error *err)
{
    const slab_var *var = NULL;
    SLAB_TRY(slab_var_nearest(member->manifest, from, name, size, &var, err));
    *out = var ? &member->copies[var - member->manifest->vars] : NULL;
    return SLAB_OK;
}

static slab_status make_copies(slab_join_input *member, slab_error *err)
{
    static const char *const links[] = {"bounds", "climatology"};
    const slab_manifest *manifest = member->manifest;
    member->copies = slab_calloc(manifest->var_count, sizeof(*member->copies));
    member->tracks = slab_calloc(manifest->var_count, sizeof(*member->tracks));
    if (!member->copies || !member->tracks) return slab_fail_memory(err);
    for (size_t i = 0; i < manifest->var_count; i++) {
        member->copies[i] = (slab_join_input_var){.member = member, .var = &manifest->vars[i]};
    }
    for (size_t i = 0; i < manifest->var_count; i++) {
        const slab_var *var = &manifest->vars[i];
        if (var->window) {
            return slab_fail(err, SLAB_ERR_ARGUMENT, "an excerpt of '%s' cannot be joined",
                             var->name);
        }
        for (int link = 0; link < 2; link++) {
            const char *name = slab_attrs_text(var->attrs, links[link]);
            slab_join_input_var *bounds = NULL;
            if (name) SLAB_TRY(find_copy(member, var->name, name, strlen(name), &bounds, err));
            if (bounds && bounds->var->rank > var->rank) bounds->parent = &member->copies[i];
        }
    }
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_join_input_var *copy = &member->copies[i];
        copy->timed =
            slab_var_frame(copy->var, copy->parent ? copy->parent->var : NULL, &copy->frame);
    }
    return SLAB_OK;
}

static size_t group_size(const slab_var *var)
{
    return (size_t)(slab_var_base(var) - var->name);
}

/* The track of `owner`'s group, made with `length` if there is none. */
static slab_join_segment *track_of(slab_join_input *member, const char *owner, size_t size,
                                   int64_t length)
{
    for (size_t i = member->track_count; i-- > 0;) {
        slab_join_segment *track = &member->tracks[i];
        if (track->scope_size == size && memcmp(track->scope, owner, size) == 0) return track;
    }
    slab_join_segment *track = &member->tracks[member->track_count++];
    *track =
        (slab_join_segment){.member = member, .scope = owner, .scope_size = size, .length = length};
    return track;
}

static bool can_order(const slab_join_input_var *copy)
{
    return slab_type_is_numeric(copy->var->type) || slab_type_is_text(copy->var->type);
}

static slab_status classify_joined(slab_join_input *member, slab_join_input_var *copy,
                                   slab_join_input_var *coordinate, slab_error *err)
{
    const slab_var *var = copy->var;
    int64_t length = var->shape[copy->axis];
    if (coordinate &&
        (!slab_var_is_index(coordinate->var) || coordinate->var->shape[0] != length)) {
        coordinate = NULL;
    }
    /* A group without the coordinate shares the dimension of the root, if that fits. */
    const slab_var *owner = coordinate ? coordinate->var : var;
    bool rooted = !coordinate && member->track_count > 0 && member->tracks[0].scope_size == 0 &&
                  member->tracks[0].length == length;
    slab_join_segment *track =
        track_of(member, owner->name, rooted ? 0 : group_size(owner), length);
    for (int axis = copy->axis + 1; var->dims && axis < var->rank; axis++) {
        if (strcmp(var->dims[axis], member->dim) != 0) continue;
        return slab_fail(err, SLAB_ERR_COMBINE, "%s: variable '%s' has dimension '%s' twice",
                         slab_join_source_of(copy), var->name, member->dim);
    }
    if (track->length != length) {
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "%s: dimension '%s' has length %lld in variable '%s' but %lld in another",
                         slab_join_source_of(copy), member->dim, (long long)length, var->name,
                         (long long)track->length);
    }
    copy->role = SLAB_ROLE_JOINED;
    copy->track = track;
    if (copy == coordinate) {
        if (can_order(copy)) track->coordinate = copy;
    } else if (var->rank == 1 && copy->timed && copy->frame.dated &&
               group_size(var) == track->scope_size) {
        if (!track->auxiliary || timeliness(var) > timeliness(track->auxiliary->var)) {
            track->auxiliary = copy;
        }
    }
    return SLAB_OK;
}

/* Marks the variables that an attribute lists. `*lists_dim` tells if the joining one is there. */
static slab_status mark_listed(slab_join_input *member, const char *from, const char *list,
                               bool *lists_dim, slab_error *err)
{
    for (const char *at = list; at && *(at += strspn(at, " \t\n:,"));) {
        size_t size = strcspn(at, " \t\n:,");
        slab_join_input_var *listed = NULL;
        SLAB_TRY(find_copy(member, from, at, size, &listed, err));
        if (listed) listed->is_coordinate = true;
        if (listed && strcmp(slab_var_base(listed->var), member->dim) == 0) *lists_dim = true;
        at += size;
    }
    return SLAB_OK;
}

/* Whether a coordinate may depend on the scalar joining one, as a forecast's lead time and its
 * valid times depend on the time of the run. */
static bool may_vary(const slab_join_input_var *copy, bool fresh)
{
    if (slab_var_label_rank(copy->var) == 0) return fresh || copy->timed;
    const slab_join_input_var *joining = copy->track->coordinate;
    return copy->timed && joining && joining->timed && copy->var->rank == 1 &&
           !slab_var_is_index(copy->var);
}

/* Where the joining coordinate is a scalar, data gains its dimension and the grid does not. */
static slab_status classify_stacked(slab_join_input *member, bool fresh, slab_error *err)
{
    static const char *const lists[] = {"coordinates", "grid_mapping", "cell_measures"};
    const slab_manifest *manifest = member->manifest;
    bool any_lists = false, unused = false;
    SLAB_TRY(mark_listed(member, "", slab_attrs_text(manifest->groups[0].attrs, "coordinates"),
                         &unused, err));
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_join_input_var *copy = &member->copies[i];
        bool lists_dim = false;
        for (int list = 0; list < 3; list++) {
            const char *text = slab_attrs_text(copy->var->attrs, lists[list]);
            SLAB_TRY(mark_listed(member, copy->var->name, text, &lists_dim, err));
        }
        copy->is_coordinate |=
            slab_var_is_index(copy->var) || slab_attrs_find(copy->var->attrs, "grid_mapping_name");
        if (lists_dim && copy->track && copy->role == SLAB_ROLE_SHARED) {
            copy->role = SLAB_ROLE_STACKED;
        }
        any_lists |= lists_dim;
    }
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_join_input_var *copy = &member->copies[i];
        if (!copy->track || copy->role == SLAB_ROLE_JOINED) continue;
        if (copy == copy->track->coordinate) {
            copy->role = SLAB_ROLE_STACKED;
        } else if (copy->parent) {
            copy->role = SLAB_ROLE_SHARED; /* until its parent's role is settled */
        } else if (copy->is_coordinate) {
            copy->role = may_vary(copy, fresh) ? SLAB_ROLE_UNDECIDED : SLAB_ROLE_SHARED;
        } else if (copy->role == SLAB_ROLE_SHARED) {
            copy->role = any_lists ? SLAB_ROLE_UNDECIDED : SLAB_ROLE_STACKED;
        }
    }
    return SLAB_OK;
}

static slab_status classify(slab_join_input *member, slab_join_input_var *copy, bool fresh,
                            slab_error *err)
{
    size_t size = strlen(member->dim);
    slab_join_input_var *coordinate = NULL;
    SLAB_TRY(find_copy(member, copy->var->name, member->dim, size, &coordinate, err));
    copy->axis = slab_var_axis(copy->var, member->dim, size);
    if (copy->axis >= 0) return classify_joined(member, copy, coordinate, err);
    copy->axis = 0;
    if (fresh) {
        copy->track = track_of(member, "", 0, 1);
    } else if (coordinate && slab_var_label_rank(coordinate->var) == 0 && can_order(coordinate)) {
        slab_join_segment *track =
            track_of(member, coordinate->var->name, group_size(coordinate->var), 1);
        if (track->length != 1) return SLAB_OK;
        copy->track = track;
        track->coordinate = coordinate;
    }
    return SLAB_OK;
}

slab_status slab_join_classify(slab_join_input *member, const char *dim, bool fresh,
                               slab_error *err)
{
    if (!member->copies) SLAB_TRY(make_copies(member, err));
    size_t count = member->manifest->var_count;
    member->dim = dim;
    member->track_count = 0;
    for (size_t i = 0; i < count; i++) {
        member->copies[i].role = SLAB_ROLE_SHARED;
        member->copies[i].track = NULL;
    }
    if (!dim) return SLAB_OK;

    bool stacks = false;
    for (int nested = 0; nested < 2; nested++) {
        for (size_t i = 0; i < count; i++) {
            slab_join_input_var *copy = &member->copies[i];
            if ((group_size(copy->var) > 0) != nested) continue;
            SLAB_TRY(classify(member, copy, fresh, err));
            stacks |= copy->track && copy->role != SLAB_ROLE_JOINED;
        }
    }
    if (stacks) SLAB_TRY(classify_stacked(member, fresh, err));
    for (size_t i = 0; i < member->track_count; i++) {
        slab_join_segment *track = &member->tracks[i];
        if (track->coordinate && slab_var_is_dated(track->coordinate->var, NULL))
            track->auxiliary = NULL;
        if (track->coordinate) track->coordinate->wanted = true;
        if (track->auxiliary) track->auxiliary->wanted = true;
    }
    return SLAB_OK;
}
