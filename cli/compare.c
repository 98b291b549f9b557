/* Comparing two arrays, and saying where they first differ. */
#include "compare.h"

#include "values.h"

#include <inttypes.h>
#include <string.h>

typedef struct quotation {
    FILE *out;
    const slab_array_info *info;
    bool with_units;
} quotation;

static slab_status print_element(void *arg, const slab_scan_box *box, slab_error *err)
{
    (void)err;
    const quotation *q = arg;
    cli_print_value(q->out, box->dtype, box->values, false);
    slab_attrs attrs = q->info->attrs;
    for (const slab_attr *attr = attrs.items; q->with_units && attrs.count--; attr++) {
        if (attr->kind != SLAB_ATTR_TEXT || strcmp(attr->name, "units") != 0) continue;
        fputs(" (", q->out);
        cli_print_name(q->out, attr->data);
        putc(')', q->out);
    }
    return SLAB_OK;
}

static slab_status quote(FILE *out, const char *lead, const slab_array *array,
                         const slab_comparison *found, slab_error *err)
{
    quotation q = {out, slab_array_describe(array), found->as_times};
    slab_index index[SLAB_MAX_RANK];
    for (int axis = 0; axis < q.info->rank; axis++)
        index[axis] = (slab_index){.start = found->first[axis], .step = 1, .count = 1};
    slab_request request = SLAB_REQUEST_INIT;
    request.array = array;
    request.index = index;
    request.decode = found->decoded;
    fputs(lead, out);
    return slab_scan(&request, true, print_element, &q, err);
}

slab_status cli_compare(cli_session *session, const slab_array *ours, const slab_array *theirs)
{
    /* Only a warning, since one unit has more spellings than the library knows. */
    bool recounted;
    if (slab_compare_units(ours, theirs, &recounted, &session->err) != SLAB_OK) cli_report(session);
    slab_comparison found = {.struct_size = sizeof found};
    CLI_TRY(slab_compare(ours, theirs, 0, &found, &session->err));
    if (!found.differences) return SLAB_OK;

    const slab_array_info *info = slab_array_describe(ours);
    char first[800] = "";
    FILE *text = fmemopen(first, sizeof first - 1, "w");
    if (!text) return cli_fail_memory(session);
    cli_print_lengths(text, found.first, info->rank);
    slab_status rc = quote(text, " is ", ours, &found, &session->err);
    if (rc == SLAB_OK) rc = quote(text, " against ", theirs, &found, &session->err);
    fclose(text);
    CLI_TRY(rc);
    return cli_fail(session, SLAB_ERR_COMBINE, "'%s' differs in %" PRIu64 " value%s; %s",
                    info->name, found.differences, found.differences == 1 ? "" : "s", first);
}
