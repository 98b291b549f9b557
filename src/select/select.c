#include "select/terms.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/values.h"

slab_status slab_select_indexer_axis(const slab_manifest *manifest, const slab_var *var,
                                     const char *text, bool by_value, int *axis, slab_error *err)
{
    const slab_var *auxiliary = NULL;
    slab_strview values, name = slab_strview_name(text, &values);
    *axis = slab_var_axis(var, name.at, name.size);
    if (*axis < 0 && by_value) {
        SLAB_TRY(slab_var_nearest(manifest, var->name, name.at, name.size, &auxiliary, err));
    }
    if (auxiliary && auxiliary->dims && slab_var_label_rank(auxiliary) == 1) {
        *axis = slab_var_axis(var, auxiliary->dims[0], strlen(auxiliary->dims[0]));
    }
    return SLAB_OK;
}

/* Python's rules for one end of a slice. */
static __int128 slice_end(__int128 value, int64_t length, bool backward)
{
    if (value < 0) value += length;
    return SLAB_MIN(SLAB_MAX(value, -(int)backward), length - backward);
}

/* Parses "3" or "0:10:2". */
static slab_status parse_positions(slab_strview term, int64_t length, slab_select_indexer *out,
                                   slab_error *err)
{
    __int128 fields[3] = {0, 0, 1};
    bool given[3] = {0};
    int count = 0;
    for (slab_strview rest = term; rest.at; count++) {
        slab_strview field = slab_strview_next(&rest, ':');
        if (count == 3 || (field.size > 0 && !slab_strview_integer(field, &fields[count])) ||
            term.size == 0) {
            return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' is not a position or start:stop:step",
                             SLAB_TERM_ARGS(term));
        }
        given[count] = field.size > 0;
    }
    if (count == 1) {
        if (fields[0] < -length || fields[0] >= length) {
            return slab_fail(err, SLAB_ERR_INDEX, "position %.*s is outside a length of %lld",
                             SLAB_TERM_ARGS(term), (long long)length);
        }
        int64_t start = (int64_t)fields[0] + (fields[0] < 0 ? length : 0);
        *out = (slab_select_indexer){{.start = start, .step = 1, .count = 1}, true};
        return SLAB_OK;
    }
    if (fields[2] == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "a step cannot be 0");
    bool backward = fields[2] < 0;
    __int128 start = given[0] ? slice_end(fields[0], length, backward) : backward ? length - 1 : 0;
    __int128 stop = given[1] ? slice_end(fields[1], length, backward) : backward ? -1 : length;
    __int128 span = backward ? start - stop : stop - start;
    int64_t taken = span > 0 ? (int64_t)((span - 1) / (backward ? -fields[2] : fields[2])) + 1 : 0;
    *out = (slab_select_indexer){{.start = taken > 0 ? (int64_t)start : 0,
                                  .step = taken > 1 ? (int64_t)fields[2] : 1,
                                  .count = taken},
                                 false};
    return SLAB_OK;
}

static slab_status list_positions(slab_strview rest, int64_t length, slab_positions *out,
                                  slab_error *err)
{
    while (rest.at && slab_strview_trim(rest).size > 0) {
        slab_select_indexer one;
        SLAB_TRY(parse_positions(slab_strview_next(&rest, ','), length, &one, err));
        for (int64_t i = 0; i < one.index.count; i++) {
            SLAB_TRY(slab_positions_add(out, one.index.start + i * one.index.step, err));
        }
    }
    return SLAB_OK;
}

static slab_status list_values(const slab_engine *engine, const slab_manifest *manifest,
                               const slab_var *var, int axis, const char *text, slab_positions *out,
                               slab_error *err)
{
    slab_strview wanted, name = slab_strview_name(text, &wanted);
    const slab_var *coordinate = NULL;
    SLAB_TRY(slab_var_nearest(manifest, var->name, name.at, name.size, &coordinate, err));
    if (!coordinate || slab_var_label_rank(coordinate) != 1 ||
        coordinate->shape[0] != var->shape[axis] ||
        !(slab_type_is_numeric(coordinate->type) || slab_type_is_text(coordinate->type))) {
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%.*s' has no coordinate values; select it by position, with isel",
                         SLAB_TERM_ARGS(name));
    }
    if (coordinate->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "%s", coordinate->undecodable);
    SLAB_TRY(slab_var_check_size(manifest, coordinate, err));
    void *values = NULL;
    SLAB_TRY(slab_engine_read_all(engine, manifest, coordinate, false, SLAB_DTYPE(NONE, 0), &values,
                                  err));
    slab_status rc = slab_select_lookup(coordinate, values, slab_strview_trim(wanted),
                                        &engine->warner, out, err);
    slab_values_free(coordinate, values);
    return rc;
}

/* Evenly spaced positions become a slice, which is cheaper to plan. Takes over the list. */
static slab_select_indexer choice_of(slab_positions positions)
{
    int64_t *items = positions.items, count = (int64_t)positions.count;
    int64_t step = count > 1 ? items[1] - items[0] : 1;
    bool even = step != 0;
    for (int64_t i = 2; i < count && even; i++) even = items[i] - items[i - 1] == step;
    if (!even) return (slab_select_indexer){{.step = 1, .count = count, .list = items}, false};
    slab_select_indexer choice = {{.start = count ? items[0] : 0, .step = step, .count = count},
                                  positions.single && count == 1};
    slab_free(items);
    return choice;
}

slab_status slab_select_resolve(const slab_engine *engine, const slab_manifest *manifest,
                                const slab_var *var, int axis, const char *text, bool by_value,
                                slab_select_indexer *out, slab_error *err)
{
    slab_strview wanted;
    slab_positions positions = {0};
    slab_status rc;
    slab_strview_name(text, &wanted);
    wanted = slab_strview_trim(wanted);
    *out = (slab_select_indexer){0};
    if (wanted.size == 0) {
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "it does not have the form name=values");
    } else if (by_value || memchr(wanted.at, ',', wanted.size)) {
        rc = by_value ? list_values(engine, manifest, var, axis, text, &positions, err)
                      : list_positions(wanted, var->shape[axis], &positions, err);
        if (rc == SLAB_OK) *out = choice_of(positions);
    } else {
        rc = parse_positions(wanted, var->shape[axis], out, err);
    }
    if (rc == SLAB_OK) return SLAB_OK;
    slab_free(positions.items);
    slab_error_prefix(err, "%s %.200s", by_value ? "sel" : "isel", text);
    return rc;
}
