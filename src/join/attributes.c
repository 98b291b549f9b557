/* The attributes of the result: xarray's `combine_attrs`. */
#include "join/internal.h"

#include "base/mem.h"
#include "cf/links.h"
#include "manifest/attrs.h"

typedef struct merger {
    slab_join_state *state;
    const char *owner; /* a variable's name, or a group's */
    const char *first; /* the source that the attributes start from */
    bool timed;
    slab_attrs attrs;
    slab_dict dropped;
} merger;

/* What says how values are stored is no attribute once xarray has decoded them. */
static bool is_encoding(const merger *self, const slab_attr *attr)
{
    static const char *const names[] = {"coordinates", "dtype",       "_Encoding",
                                        "_Enum",       "units",       "calendar",
                                        "bounds",      "climatology", "month_lengths"};
    for (size_t i = 0; i < (self->timed ? SLAB_COUNT(names) : 4); i++)
        if (strcmp(attr->name, names[i]) == 0) return true;
    return attr->implied || slab_attr_is_packing(attr->name);
}

static slab_status refuse(const merger *self, const char *name, const char *source, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "attribute '%s' of '%s' differs between %s and %s; set combine_attrs to "
                     "'drop_conflicts' or 'override'",
                     name, *self->owner ? self->owner : "/", self->first, source);
}

static slab_status add(merger *self, slab_attr attr, slab_error *err)
{
    slab_arena *arena = &self->state->result->arena;
    slab_attrs copy = {&attr, 1};
    SLAB_TRY(slab_attrs_copy(arena, &copy, err));
    return slab_attrs_set(arena, &self->attrs, *copy.items, err);
}

/* `own` are the first source's attributes, of which decoding may have removed some for good. */
static slab_status merge(merger *self, slab_combine_attrs rule, slab_attrs own, slab_attrs other,
                         const char *source, slab_error *err)
{
    for (const slab_attr *attr = own.items;
         rule == SLAB_ATTRS_IDENTICAL && attr < own.items + own.count; attr++)
        if (!is_encoding(self, attr) && !slab_attrs_find(other, attr->name))
            return refuse(self, attr->name, source, err);
    for (const slab_attr *attr = other.items; other.count && attr < other.items + other.count;
         attr++) {
        uint64_t unused;
        if (is_encoding(self, attr) ||
            slab_dict_get(&self->dropped, attr->name, strlen(attr->name), &unused))
            continue;
        const slab_attr *known = slab_attrs_find(self->attrs, attr->name);
        if (!known) known = slab_attrs_find(own, attr->name);
        if (known && slab_attr_equal(known, attr)) continue;
        if (rule == SLAB_ATTRS_IDENTICAL || (known && rule == SLAB_ATTRS_NO_CONFLICTS))
            return refuse(self, attr->name, source, err);
        if (!known) {
            /* A range of stored values is that of one source's packing. */
            if (strncmp(attr->name, "valid_", strlen("valid_")) != 0)
                SLAB_TRY(add(self, *attr, err));
            continue;
        }
        SLAB_TRY(slab_dict_put(&self->dropped, attr->name, strlen(attr->name), 0, err));
        SLAB_TRY(slab_attrs_remove(&self->state->result->arena, &self->attrs, attr->name, err));
    }
    return SLAB_OK;
}

static slab_status drop(merger *self, slab_error *err)
{
    const slab_attrs all = self->attrs;
    for (size_t i = 0; i < all.count; i++)
        if (!is_encoding(self, &all.items[i]))
            SLAB_TRY(slab_attrs_remove(&self->state->result->arena, &self->attrs, all.items[i].name,
                                       err));
    return SLAB_OK;
}

static bool lists(slab_attrs attrs, const char *name, size_t size)
{
    for (slab_cf_links links = slab_cf_links_of(attrs, SLAB_CF_LINK_COORDINATES);
         slab_cf_links_next(&links);)
        if (links.size == size && memcmp(links.name, name, size) == 0) return true;
    return false;
}

/* What any source names as a coordinate is one. */
static slab_status add_coordinates(merger *self, slab_attrs other, slab_error *err)
{
    for (slab_cf_links links = slab_cf_links_of(other, SLAB_CF_LINK_COORDINATES);
         slab_cf_links_next(&links);) {
        if (lists(self->attrs, links.name, links.size)) continue;
        slab_arena *arena = &self->state->result->arena;
        const char *before = slab_attrs_text(self->attrs, "coordinates");
        const char *text = slab_arena_sprintf(arena, "%s%s%.*s", before ? before : "",
                                              before ? " " : "", (int)links.size, links.name);
        if (!text) return slab_fail_memory(err);
        SLAB_TRY(slab_attrs_set(arena, &self->attrs, slab_attr_of_text("coordinates", text), err));
    }
    return SLAB_OK;
}

static slab_status take(merger *self, slab_combine_attrs rule, slab_attrs own, slab_attrs other,
                        const char *source, slab_error *err)
{
    SLAB_TRY(add_coordinates(self, other, err));
    return rule > SLAB_ATTRS_DROP ? merge(self, rule, own, other, source, err) : SLAB_OK;
}

static slab_status finish(merger *self, slab_status rc, slab_attrs *out, slab_error *err)
{
    slab_dict_release(&self->dropped);
    if (rc == SLAB_OK && self->state->options.combine_attrs == SLAB_ATTRS_DROP)
        rc = drop(self, err);
    *out = self->attrs;
    return rc;
}

slab_status slab_join_var_attrs(slab_join_state *state, const slab_join_var *target,
                                slab_attrs *attrs, slab_error *err)
{
    const slab_join_input_var *first = target->vars[0];
    merger self = {state, target->name, slab_join_source_of(first), first->timed, .attrs = *attrs};
    slab_combine_attrs rule = state->options.compat == SLAB_COMPAT_IDENTICAL
                                  ? SLAB_ATTRS_IDENTICAL
                                  : state->options.combine_attrs;
    slab_status rc = SLAB_OK;
    for (size_t i = 1; i < target->count && rc == SLAB_OK; i++)
        rc = take(&self, rule, first->var->attrs, target->vars[i]->var->attrs,
                  slab_join_source_of(target->vars[i]), err);
    return finish(&self, rc, attrs, err);
}

static const slab_group *group_named(const slab_manifest *manifest, const char *name, size_t likely)
{
    for (size_t g = 0; g < manifest->group_count; g++) {
        const slab_group *group = &manifest->groups[(likely + g) % manifest->group_count];
        if (strcmp(group->name, name) == 0) return group;
    }
    return NULL;
}

slab_status slab_join_group_attrs(slab_join_state *state, size_t number, slab_error *err)
{
    slab_group *group = &state->result->groups[number];
    merger self = {state, group->name, state->first->manifest->source, .attrs = group->attrs};
    slab_combine_attrs rule = state->options.combine_attrs;
    slab_status rc = SLAB_OK;
    for (size_t m = 0;
         m < state->input_count && rc == SLAB_OK && (rule > SLAB_ATTRS_DROP || number == 0); m++) {
        const slab_manifest *manifest = state->inputs[m].manifest;
        const slab_group *other = group_named(manifest, group->name, number);
        if (other) rc = take(&self, rule, group->attrs, other->attrs, manifest->source, err);
    }
    return finish(&self, rc, &group->attrs, err);
}
