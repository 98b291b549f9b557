/* The "gen" list: one reference for each combination of some dimensions' values. */
#include "base/checked.h"
#include "format/references/refs.h"

enum { KEY, URL, OFFSET, LENGTH, FIELD_COUNT };
static const char *const field_names[] = {"key", "url", "offset", "length"};

typedef struct dimension {
    uint64_t count;
    int64_t start;
    int64_t step;
    slab_binding *list; /* NULL for a range */
} dimension;

typedef struct generator {
    const char *fields[FIELD_COUNT]; /* templates; the last two may be NULL */
    size_t rank;
    dimension dimensions[SLAB_MAX_RANK];
    slab_binding bindings[SLAB_MAX_RANK];
    uint64_t count;
} generator;

/* A string's characters, or a number as written. */
static const char *text_of(slab_refs *refs, slab_json_token token)
{
    slab_buf_truncate(&refs->text, 0);
    if (slab_json_token_type(token) == '"')
        slab_json_token_unquote(token, &refs->text);
    else
        slab_buf_add(&refs->text, token.data, token.size);
    return refs->text.failed ? NULL : slab_arena_strdup(&refs->arena, refs->text.data);
}

static slab_status read_list(slab_refs *refs, slab_json_token list, dimension *d, slab_error *err)
{
    d->count = slab_json_token_count(list);
    if (!(d->list = slab_arena_alloc(&refs->arena, d->count, sizeof *d->list)))
        return slab_fail_memory(err);
    for (slab_json_items items = slab_json_token_items(list); slab_json_items_next(&items);) {
        slab_binding *value = &d->list[items.count - 1];
        /* Other numbers are of use only as text, where "2.0" must stay so. */
        if (!memchr(items.value.data, '.', items.value.size) &&
            slab_json_token_int(items.value, &value->number))
            continue;
        if (!(value->text = text_of(refs, items.value))) return slab_fail_memory(err);
    }
    return SLAB_OK;
}

static slab_status read_range(slab_json_token range, dimension *d, slab_error *err)
{
    slab_json_token start = slab_json_token_get(range, "start"),
                    step = slab_json_token_get(range, "step");
    int64_t stop, span;
    d->step = 1;
    if ((start.data && !slab_json_token_int(start, &d->start)) ||
        (step.data && !slab_json_token_int(step, &d->step)) || d->step == 0 ||
        d->step == INT64_MIN || !slab_json_token_int(slab_json_token_get(range, "stop"), &stop) ||
        !(d->step > 0 ? slab_sub(stop, d->start, &span) : slab_sub(d->start, stop, &span)))
        return slab_fail(
            err, SLAB_ERR_FORMAT,
            "a dimension must be a list, or whole numbers stop, start and step, not %s",
            slab_json_token_show(range).text);
    d->count = span > 0 ? (uint64_t)slab_ceil_div(span, d->step > 0 ? d->step : -d->step) : 0;
    return SLAB_OK;
}

static slab_status read_generator(slab_refs *refs, slab_json_token object, generator *g,
                                  slab_error *err)
{
    *g = (generator){.count = 1};
    for (int i = 0; i < FIELD_COUNT; i++) {
        slab_json_token field = slab_json_token_get(object, field_names[i]);
        if (slab_json_token_type(field) && !(g->fields[i] = text_of(refs, field)))
            return slab_fail_memory(err);
    }
    slab_json_token dimensions = slab_json_token_get(object, "dimensions");
    if (!g->fields[KEY] || !g->fields[URL] || slab_json_token_type(dimensions) != '{' ||
        !g->fields[OFFSET] != !g->fields[LENGTH])
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "it needs key, url and dimensions, and offset and length or neither");
    for (slab_json_items items = slab_json_token_items(dimensions); slab_json_items_next(&items);
         g->rank++) {
        if (g->rank == SLAB_MAX_RANK)
            return slab_fail(err, SLAB_ERR_FORMAT, "it has more dimensions than the limit of %d",
                             SLAB_MAX_RANK);
        dimension *d = &g->dimensions[g->rank];
        if (!(g->bindings[g->rank].name = text_of(refs, items.name))) return slab_fail_memory(err);
        SLAB_TRY(slab_json_token_type(items.value) == '[' ? read_list(refs, items.value, d, err)
                                                          : read_range(items.value, d, err));
        if (!slab_mul(g->count, d->count, &g->count)) g->count = UINT64_MAX;
    }
    return SLAB_OK;
}

static slab_status render(slab_refs *refs, const generator *g, int field, slab_buf *out,
                          slab_error *err)
{
    return slab_templates_render(&refs->jinja, g->fields[field], g->bindings, g->rank, out, err);
}

static slab_status render_number(slab_refs *refs, const generator *g, int field, uint64_t *out,
                                 slab_error *err)
{
    SLAB_TRY(render(refs, g, field, &refs->text, err));
    int64_t number;
    if (!slab_templates_int(refs->text.data, refs->text.size, &number) || number < 0 ||
        number > INT64_MAX / 2)
        return slab_fail(err, SLAB_ERR_FORMAT, "the %s of %s is \"%.40s\", not a count of bytes",
                         field_names[field], refs->key.data, refs->text.data);
    *out = (uint64_t)number;
    return SLAB_OK;
}

static slab_status generate(slab_refs *refs, generator *g, slab_error *err)
{
    for (uint64_t n = 0; n < g->count; n++) {
        if (n % 256 == 0) SLAB_TRY(slab_check_cancel(err));
        uint64_t rest = n;
        for (size_t i = g->rank; i--; rest /= g->dimensions[i].count) {
            const dimension *d = &g->dimensions[i];
            int64_t at = (int64_t)(rest % d->count);
            g->bindings[i].text = d->list ? d->list[at].text : NULL;
            g->bindings[i].number = d->list ? d->list[at].number : d->start + at * d->step;
        }
        slab_entry entry = {.length = SLAB_WHOLE_OBJECT};
        SLAB_TRY(render(refs, g, KEY, &refs->key, err));
        SLAB_TRY(render(refs, g, URL, &refs->text, err));
        SLAB_TRY(slab_refs_target(refs, refs->text.data, true, &entry.target, err));
        if (g->fields[OFFSET]) {
            SLAB_TRY(render_number(refs, g, OFFSET, &entry.offset, err));
            SLAB_TRY(render_number(refs, g, LENGTH, &entry.length, err));
        }
        SLAB_TRY(slab_refs_add(refs, &refs->key, entry, err));
    }
    return SLAB_OK;
}

slab_status slab_refs_generate(slab_refs *refs, slab_error *err)
{
    if (slab_json_token_type(refs->gen) && slab_json_token_type(refs->gen) != '[')
        return slab_fail(err, SLAB_ERR_FORMAT, "gen must be a list");
    /* The first pass only counts, so that too many are refused before any is made. */
    uint64_t total = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (slab_json_items items = slab_json_token_items(refs->gen);
             slab_json_items_next(&items);) {
            generator g;
            slab_status rc = read_generator(refs, items.value, &g, err);
            if (!slab_add(total, g.count, &total)) total = UINT64_MAX;
            if (rc == SLAB_OK)
                rc = pass == 0 ? slab_refs_check_room(refs, total, err) : generate(refs, &g, err);
            if (rc != SLAB_OK) {
                slab_error_prefix(err, "gen[%zu]", items.count - 1);
                return rc;
            }
        }
    }
    return SLAB_OK;
}
