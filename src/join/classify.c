/* What each variable of one source is to the join. */
#include "join/internal.h"

#include "base/mem.h"
#include "cf/links.h"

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
            if (strcasecmp(var->dims[axis], "time") == 0)
                propose(var->dims[axis], DIMENSION, &best, score);
        }
    }
    return best;
}

static slab_status find_var(slab_join_input *input, const char *from, const char *name, size_t size,
                            slab_join_input_var **out, slab_error *err)
{
    const slab_var *var = NULL;
    SLAB_TRY(slab_var_nearest(input->manifest, from, name, size, &var, err));
    *out = var ? &input->vars[var - input->manifest->vars] : NULL;
    return SLAB_OK;
}

static slab_status make_vars(slab_join_input *input, slab_error *err)
{
    static const char *const links[] = {"bounds", "climatology"};
    const slab_manifest *manifest = input->manifest;
    input->vars = slab_calloc(manifest->var_count, sizeof *input->vars);
    input->segments = slab_calloc(manifest->var_count, sizeof *input->segments);
    if (!input->vars || !input->segments) return slab_fail_memory(err);
    for (size_t i = 0; i < manifest->var_count; i++) {
        input->vars[i] = (slab_join_input_var){.input = input, .var = &manifest->vars[i]};
    }
    for (size_t i = 0; i < manifest->var_count; i++) {
        const slab_var *var = &manifest->vars[i];
        if (var->window)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "an excerpt of '%s' cannot be joined",
                             var->name);
        for (int link = 0; link < 2; link++) {
            const char *name = slab_attrs_text(var->attrs, links[link]);
            const slab_var *bounds = NULL;
            if (name) bounds = slab_cf_link_find(manifest, var->name, name, strlen(name));
            if (bounds && bounds->rank > var->rank)
                input->vars[bounds - manifest->vars].parent = &input->vars[i];
        }
    }
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_join_input_var *input_var = &input->vars[i];
        input_var->timed = slab_var_frame(
            input_var->var, input_var->parent ? input_var->parent->var : NULL, &input_var->frame);
    }
    return SLAB_OK;
}

static size_t group_size(const slab_var *var)
{
    return (size_t)(slab_var_base(var) - var->name);
}

/* The segment of `owner`'s group, made with `length` if there is none. */
static slab_join_segment *segment_of(slab_join_input *input, const char *owner, size_t size,
                                     int64_t length)
{
    for (size_t i = input->segment_count; i-- > 0;) {
        slab_join_segment *segment = &input->segments[i];
        if (segment->scope_size == size && memcmp(segment->scope, owner, size) == 0) return segment;
    }
    slab_join_segment *segment = &input->segments[input->segment_count++];
    *segment =
        (slab_join_segment){.input = input, .scope = owner, .scope_size = size, .length = length};
    return segment;
}

static bool can_order(const slab_join_input_var *input_var)
{
    return slab_type_is_numeric(input_var->var->type) || slab_type_is_text(input_var->var->type);
}

/* How well a variable along the dimension would order the sources; 0 if not at all. Whether text
 * holds dates is seen once it is read. */
static int auxiliary_score(const slab_join_input_var *own)
{
    const char *name = slab_var_base(own->var);
    if (own->var->rank == 1 && own->timed && own->frame.dated) return 2 + timeliness(own->var);
    return slab_type_is_text(own->var->type) && slab_var_label_rank(own->var) == 1 &&
           own->axis == 0 && !own->var->parts->layout->unreadable &&
           (strcasecmp(name, "times") == 0 || strcasecmp(name, "xtime") == 0 ||
            strcasecmp(name, "time") == 0);
}
static slab_status classify_joined(slab_join_input *input, slab_join_input_var *input_var,
                                   slab_join_input_var *coordinate, slab_error *err)
{
    const slab_var *var = input_var->var;
    int64_t length = var->shape[input_var->axis];
    if (coordinate && (!slab_var_is_index(coordinate->var) || coordinate->var->shape[0] != length))
        coordinate = NULL;
    /* A group without the coordinate shares the dimension of the root, if that fits. */
    const slab_var *owner = coordinate ? coordinate->var : var;
    bool rooted = !coordinate && input->segment_count > 0 && input->segments[0].scope_size == 0 &&
                  input->segments[0].length == length;
    slab_join_segment *segment =
        segment_of(input, owner->name, rooted ? 0 : group_size(owner), length);
    for (int axis = input_var->axis + 1; var->dims && axis < var->rank; axis++) {
        if (strcmp(var->dims[axis], input->dim) != 0) continue;
        return slab_fail(err, SLAB_ERR_COMBINE, "%s: variable '%s' has dimension '%s' twice",
                         slab_join_source_of(input_var), var->name, input->dim);
    }
    if (segment->length != length)
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "%s: dimension '%s' has length %lld in variable '%s' but %lld in another",
                         slab_join_source_of(input_var), input->dim, (long long)length, var->name,
                         (long long)segment->length);
    input_var->role = SLAB_ROLE_JOINED;
    input_var->segment = segment;
    if (input_var == coordinate) {
        if (can_order(input_var)) segment->coordinate = input_var;
    } else if (auxiliary_score(input_var) && group_size(var) == segment->scope_size) {
        if (!segment->auxiliary || auxiliary_score(input_var) > auxiliary_score(segment->auxiliary))
            segment->auxiliary = input_var;
    }
    return SLAB_OK;
}

/* Marks the variables that the attributes name. `*lists_dim` tells if the joining one is there. */
static void mark_listed(slab_join_input *input, const char *from, slab_attrs attrs, bool *lists_dim)
{
    unsigned kinds =
        SLAB_CF_LINK_COORDINATES | SLAB_CF_LINK_GRID_MAPPING | SLAB_CF_LINK_CELL_MEASURES;
    for (slab_cf_links links = slab_cf_links_of(attrs, kinds); slab_cf_links_next(&links);) {
        const slab_var *var = slab_cf_link_find(input->manifest, from, links.name, links.size);
        if (!var) continue;
        slab_join_input_var *listed = &input->vars[var - input->manifest->vars];
        listed->is_coordinate = true;
        listed->is_listed |= links.kind == SLAB_CF_LINK_COORDINATES;
        *lists_dim |= strcmp(slab_var_base(var), input->dim) == 0;
    }
}

/* Whether a coordinate may depend on the scalar joining one, as a forecast's lead time and its
 * valid times depend on the time of the run. */
static bool may_vary(const slab_join_input_var *input_var, bool fresh)
{
    if (slab_var_label_rank(input_var->var) == 0) return fresh || input_var->timed;
    const slab_join_input_var *joining = input_var->segment->coordinate;
    return input_var->timed && joining && joining->timed && input_var->var->rank == 1 &&
           !slab_var_is_index(input_var->var);
}

/* Finds the coordinates. A variable that names a scalar joining one gains its dimension. */
static void mark_coordinates(slab_join_input *input, bool *any_lists)
{
    bool unused = false;
    mark_listed(input, "", input->manifest->groups[0].attrs, &unused);
    for (size_t i = 0; i < input->manifest->var_count; i++) {
        slab_join_input_var *own = &input->vars[i];
        bool lists_dim = false;
        mark_listed(input, own->var->name, own->var->attrs, &lists_dim);
        own->is_coordinate |=
            slab_var_is_index(own->var) || slab_attrs_find(own->var->attrs, "grid_mapping_name");
        if (lists_dim && own->segment && own->role == SLAB_ROLE_SHARED)
            own->role = SLAB_ROLE_STACKED;
        *any_lists |= lists_dim;
    }
}

/* Where the joining coordinate is a scalar, data gains its dimension and the grid does not. */
static void classify_stacked(slab_join_input *input, bool fresh, bool any_lists)
{
    for (size_t i = 0; i < input->manifest->var_count; i++) {
        slab_join_input_var *input_var = &input->vars[i];
        if (!input_var->segment || input_var->role == SLAB_ROLE_JOINED) continue;
        if (input_var == input_var->segment->coordinate) {
            input_var->role = SLAB_ROLE_STACKED;
        } else if (input_var->parent) {
            input_var->role = SLAB_ROLE_SHARED; /* until its parent's role is settled */
        } else if (input_var->is_coordinate) {
            input_var->role = may_vary(input_var, fresh) ? SLAB_ROLE_UNDECIDED : SLAB_ROLE_SHARED;
        } else if (input_var->role == SLAB_ROLE_SHARED) {
            input_var->role = any_lists ? SLAB_ROLE_UNDECIDED : SLAB_ROLE_STACKED;
        }
    }
}

/* The segment of the variable's group, or of the nearest one above it. */
static slab_join_segment *nearest_segment(const slab_join_input *input, const slab_var *var)
{
    slab_join_segment *best = NULL;
    for (slab_join_segment *segment = input->segments;
         segment < input->segments + input->segment_count; segment++)
        if (strncmp(var->name, segment->scope, segment->scope_size) == 0 &&
            (!best || segment->scope_size > best->scope_size))
            best = segment;
    return best;
}

/* `data_vars` and `coords` give the dimension to more variables. */
static void apply_choices(const slab_join_options *options, slab_join_input *input)
{
    for (slab_join_input_var *own = input->vars; own < input->vars + input->manifest->var_count;
         own++) {
        if (own->role == SLAB_ROLE_JOINED || own->role == SLAB_ROLE_STACKED ||
            slab_var_is_index(own->var))
            continue;
        const slab_join_choice *choice = own->is_listed ? &options->coords : &options->data_vars;
        bool all = choice->rule == SLAB_CHOICE_ALL;
        for (size_t i = 0; i < choice->count; i++)
            all |= strcmp(choice->names[i], own->var->name) == 0;
        if (!all && choice->rule != SLAB_CHOICE_DIFFERENT) continue;
        if (!own->segment) own->segment = nearest_segment(input, own->var);
        if (own->segment) own->role = all ? SLAB_ROLE_STACKED : SLAB_ROLE_UNDECIDED;
    }
}

static slab_status classify(slab_join_input *input, slab_join_input_var *input_var, bool fresh,
                            slab_error *err)
{
    size_t size = strlen(input->dim);
    slab_join_input_var *coordinate = NULL;
    /* Bounds may be in another group than their coordinate. */
    const slab_var *owner = input_var->parent ? input_var->parent->var : input_var->var;
    SLAB_TRY(find_var(input, owner->name, input->dim, size, &coordinate, err));
    input_var->axis = slab_var_axis(input_var->var, input->dim, size);
    if (input_var->axis >= 0) return classify_joined(input, input_var, coordinate, err);
    input_var->axis = 0;
    if (fresh) {
        input_var->segment = segment_of(input, "", 0, 1);
    } else if (coordinate && slab_var_label_rank(coordinate->var) == 0 && can_order(coordinate)) {
        slab_join_segment *segment =
            segment_of(input, coordinate->var->name, group_size(coordinate->var), 1);
        if (segment->length != 1) return SLAB_OK;
        input_var->segment = segment;
        segment->coordinate = coordinate;
    }
    return SLAB_OK;
}

slab_status slab_join_classify(const slab_join_options *options, slab_join_input *input,
                               const char *dim, bool fresh, slab_error *err)
{
    if (!input->vars) SLAB_TRY(make_vars(input, err));
    size_t count = input->manifest->var_count;
    input->dim = dim;
    input->segment_count = 0;
    for (size_t i = 0; i < count; i++) {
        input->vars[i].role = SLAB_ROLE_SHARED;
        input->vars[i].segment = NULL;
    }
    if (!dim) return SLAB_OK;

    bool stacks = false;
    for (int nested = 0; nested < 2; nested++) {
        for (size_t i = 0; i < count; i++) {
            slab_join_input_var *input_var = &input->vars[i];
            if ((group_size(input_var->var) > 0) != nested) continue;
            SLAB_TRY(classify(input, input_var, fresh, err));
            stacks |= input_var->segment && input_var->role != SLAB_ROLE_JOINED;
        }
    }
    bool any_lists = false;
    mark_coordinates(input, &any_lists);
    if (stacks) classify_stacked(input, fresh, any_lists);
    apply_choices(options, input);
    for (size_t i = 0; i < input->segment_count; i++) {
        slab_join_segment *segment = &input->segments[i];
        if (segment->coordinate && slab_var_is_dated(segment->coordinate->var, NULL))
            segment->auxiliary = NULL;
        if (segment->coordinate) segment->coordinate->wanted = true;
        if (segment->auxiliary) segment->auxiliary->wanted = true;
    }
    return SLAB_OK;
}
