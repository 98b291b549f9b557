/* Describing a dataset, for people or as JSON. It reads only coordinates. */
#include "ranges.h"
#include "values.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct info_options {
    bool json;
    bool each;
} info_options;

typedef struct dim_list {
    slab_dim *items;
    size_t count;
    void *names; /* a tsearch tree of the items */
} dim_list;

static int compare_dims(const void *a, const void *b)
{
    return strcmp(((const slab_dim *)a)->name, ((const slab_dim *)b)->name);
}

static bool add_dim(dim_list *dims, slab_dim dim)
{
    slab_dim *place = &dims->items[dims->count];
    *place = dim;
    slab_dim **found = (slab_dim **)tsearch(place, &dims->names, compare_dims);
    if (found && *found == place) dims->count++;
    return found;
}

static void keep(void *item)
{
    (void)item;
}

/* The root's dimensions. Zarr declares none, so those that its arrays name are added. */
static slab_status root_dims(cli_session *session, const slab_dataset *dataset, dim_list *dims)
{
    const slab_group *root = slab_dataset_group(dataset, 0);
    const slab_array *array;
    size_t most = root->dim_count + 1;
    for (size_t i = 0; (array = slab_dataset_array(dataset, i)); i++)
        most += (size_t)slab_array_describe(array)->rank;
    *dims = (dim_list){.items = calloc(most, sizeof *dims->items)};
    bool fine = dims->items;
    for (size_t i = 0; fine && i < root->dim_count; i++) fine = add_dim(dims, root->dims[i]);
    for (size_t i = 0; fine && (array = slab_dataset_array(dataset, i)); i++) {
        const slab_array_info *a = slab_array_describe(array);
        for (int axis = 0; fine && a->named_dims && !strchr(a->name, '/') && axis < a->rank; axis++)
            fine = add_dim(dims, (slab_dim){a->dims[axis], a->shape[axis], false});
    }
    tdestroy(dims->names, keep);
    return fine ? SLAB_OK : cli_fail_memory(session);
}

static void text_attrs(slab_attrs attrs, int indent)
{
    for (size_t i = 0; i < attrs.count; i++) {
        printf("%*s", indent, "");
        cli_print_name(stdout, attrs.items[i].name);
        fputs(" = ", stdout);
        cli_print_attr(stdout, &attrs.items[i], false);
        putchar('\n');
    }
}

static void text_dims(const slab_dim *dims, size_t count, const char *prefix)
{
    for (size_t i = 0; i < count; i++) {
        fputs(prefix, stdout);
        cli_print_name(stdout, dims[i].name);
        printf(" = %" PRId64 "%s\n", dims[i].length, dims[i].unlimited ? " (unlimited)" : "");
    }
}

static void text_array(const slab_array *array)
{
    const slab_array_info *a = slab_array_describe(array);
    double bytes = a->dtype.size;
    printf("    %s ", cli_type(a->dtype).text);
    cli_print_name(stdout, *a->name ? a->name : "\"\"");
    for (int axis = 0; axis < a->rank; axis++) {
        fputs(axis ? ", " : "(", stdout);
        cli_print_name(stdout, a->dims[axis]);
        printf("=%" PRId64 "%s", a->shape[axis], axis == a->rank - 1 ? ")" : "");
        bytes *= (double)a->shape[axis];
    }
    fputs("\n        # ", stdout);
    if (a->unreadable) {
        fputs("cannot be read: ", stdout);
        cli_print_name(stdout, a->unreadable);
    } else {
        if (!cli_is_variable(a->dtype)) cli_print_size(stdout, bytes);
        fputs(cli_is_variable(a->dtype) ? "chunks " : "; chunks ", stdout);
        cli_print_lengths(stdout, a->chunks, a->rank);
        printf("; codecs: %s", a->codecs);
        if (a->part_count > 1) printf("; %zu parts", a->part_count);
    }
    putchar('\n');
    cli_print_range(array);
    text_attrs(a->attrs, 8);
}

static void text_dataset(const slab_dataset *dataset, const dim_list *dims)
{
    const slab_dataset_info *info = slab_dataset_describe(dataset);
    cli_print_name(stdout, info->source);
    if (info->source_count > 1) printf(" and %zu more", info->source_count - 1);
    printf(": %s%s", info->format, info->concat_dim ? ", joined along " : "");
    if (info->concat_dim) cli_print_name(stdout, info->concat_dim);
    puts(dims->count ? "\ndimensions:" : "");
    text_dims(dims->items, dims->count, "    ");
    if (info->array_count) puts("variables:");
    for (size_t i = 0; i < info->array_count; i++) text_array(slab_dataset_array(dataset, i));
    slab_attrs attrs = slab_dataset_group(dataset, 0)->attrs;
    if (attrs.count) puts("attributes:");
    text_attrs(attrs, 4);
    for (size_t i = 1; i < info->group_count; i++) {
        const slab_group *group = slab_dataset_group(dataset, i);
        fputs("group ", stdout);
        cli_print_name(stdout, group->name);
        puts(":");
        text_dims(group->dims, group->dim_count, "    dimension ");
        text_attrs(group->attrs, 4);
    }
}

/* Starts member `index` of an object. */
static void json_key(size_t index, const char *space, const char *name)
{
    printf("%s%s", index ? "," : "", index || *space == '\n' ? space : "");
    cli_print_string(stdout, name);
    fputs(": ", stdout);
}

static void json_text(const char *name, const char *text)
{
    json_key(1, " ", name);
    if (text)
        cli_print_string(stdout, text);
    else
        fputs("null", stdout);
}

static void json_attrs(slab_attrs attrs)
{
    fputs(", \"attrs\": {", stdout);
    for (size_t i = 0; i < attrs.count; i++) {
        json_key(i, " ", attrs.items[i].name);
        cli_print_attr(stdout, &attrs.items[i], true);
    }
    putchar('}');
}

static void json_dims(const slab_dim *dims, size_t count)
{
    fputs("\"dims\": {", stdout);
    for (size_t i = 0; i < count; i++) {
        json_key(i, " ", dims[i].name);
        printf("%" PRId64, dims[i].length);
    }
    fputs("}, \"unlimited\": [", stdout);
    for (size_t i = 0, shown = 0; i < count; i++) {
        if (!dims[i].unlimited) continue;
        if (shown++) fputs(", ", stdout);
        cli_print_string(stdout, dims[i].name);
    }
    putchar(']');
}

static void json_array(const slab_array_info *a)
{
    fputs("{\"dims\": [", stdout);
    for (int axis = 0; axis < a->rank; axis++) {
        if (axis) fputs(", ", stdout);
        cli_print_string(stdout, a->dims[axis]);
    }
    fputs("], \"shape\": ", stdout);
    cli_print_lengths(stdout, a->shape, a->rank);
    fputs(", \"chunks\": ", stdout);
    cli_print_lengths(stdout, a->chunks, a->rank);
    json_text("dtype", cli_type(a->dtype).text);
    json_text("decoded_dtype", cli_type(a->decoded_dtype).text);
    json_text("codecs", a->codecs);
    json_text("unreadable", a->unreadable);
    printf(", \"parts\": %zu", a->part_count);
    json_attrs(a->attrs);
    putchar('}');
}

static void json_dataset(const slab_dataset *dataset, const dim_list *dims)
{
    const slab_dataset_info *info = slab_dataset_describe(dataset);
    printf("{\"source_count\": %zu", info->source_count);
    json_text("source", info->source);
    json_text("format", info->format);
    json_text("concat_dim", info->concat_dim);
    fputs(",\n ", stdout);
    json_dims(dims->items, dims->count);
    json_attrs(slab_dataset_group(dataset, 0)->attrs);
    fputs(",\n \"groups\": {", stdout);
    for (size_t i = 1; i < info->group_count; i++) {
        const slab_group *group = slab_dataset_group(dataset, i);
        json_key(i - 1, "\n  ", group->name);
        putchar('{');
        json_dims(group->dims, group->dim_count);
        json_attrs(group->attrs);
        putchar('}');
    }
    fputs("},\n \"arrays\": {", stdout);
    for (size_t i = 0; i < info->array_count; i++) {
        const slab_array_info *a = slab_array_describe(slab_dataset_array(dataset, i));
        json_key(i, "\n  ", a->name);
        json_array(a);
    }
    fputs("}}", stdout);
}

static slab_status describe(cli_session *session, const slab_dataset *dataset, bool json)
{
    dim_list dims;
    slab_status rc = root_dims(session, dataset, &dims);
    if (rc == SLAB_OK) (json ? json_dataset : text_dataset)(dataset, &dims);
    free(dims.items);
    return rc;
}

/* Describes the sources that one argument stands for. One that fails is reported and sets
 * `*outcome`, and the rest are still described. */
static void describe_matches(cli_session *session, const char *argument, bool json, size_t *shown,
                             slab_status *outcome)
{
    slab_string *urls = NULL;
    size_t count = 0;
    slab_status rc =
        slab_find_sources(session->context, &argument, 1, &urls, &count, &session->err);
    if (rc != SLAB_OK) *outcome = rc;
    if (rc != SLAB_OK) cli_report(session);
    for (size_t i = 0; i < count && *outcome != SLAB_ERR_ARGUMENT && !cli_interrupted(); i++) {
        slab_dataset *dataset = NULL;
        const char *url = urls[i].data;
        rc = cli_open_list(session, (cli_list){&url, 1}, &dataset);
        if (rc == SLAB_OK) {
            if ((*shown)++) fputs(json ? ",\n" : "\n", stdout);
            rc = describe(session, dataset, json);
            slab_dataset_close(dataset);
        }
        if (rc == SLAB_OK) continue;
        *outcome = rc;
        cli_report(session);
    }
    slab_strings_free(urls, count);
    slab_free(urls);
}

static slab_status describe_each(cli_session *session, bool json)
{
    CLI_TRY(cli_context(session));
    slab_status outcome = SLAB_OK;
    if (json) putchar('[');
    for (size_t i = 0, shown = 0; i < session->sources.count && outcome != SLAB_ERR_ARGUMENT; i++) {
        describe_matches(session, session->sources.items[i], json, &shown, &outcome);
        if (cli_interrupted()) return SLAB_ERR_CANCELLED;
    }
    if (json) puts("]");
    return outcome;
}

static slab_status run(cli_session *session, void *arg)
{
    const info_options *options = arg;
    if (options->each) return describe_each(session, options->json);
    slab_status rc = cli_open(session);
    if (rc == SLAB_ERR_COMBINE) {
        cli_report(session);
        fputs("Add --each to describe the sources one by one.\n", stderr);
    }
    if (rc == SLAB_OK) rc = describe(session, session->dataset, options->json);
    if (rc == SLAB_OK && options->json) putchar('\n');
    return rc;
}

int cli_info(int argc, char **argv)
{
    info_options chosen = {0};
    const cli_option options[] = {
        {"json", CLI_FLAG, &chosen.json, NULL, "print strict JSON", 0},
        {"each", CLI_FLAG, &chosen.each, NULL, "describe each source alone, without joining", 0},
        {0}};
    const cli_command command = {
        .name = "info",
        .usage = "SOURCE... [--json] [--each]",
        .about = "Joins the sources and describes their dimensions, variables and attributes.",
        .options = options,
        .run = run,
    };
    return cli_run(&command, &chosen, argc, argv);
}
