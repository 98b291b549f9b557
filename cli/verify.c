/* Reading everything, to find damage or differences. A failure does not stop the other arrays. */
#include "compare.h"
#include "slabs.h"
#include "values.h"

typedef struct verifier {
    cli_list names;
    cli_list against;
    slab_dataset *other;
    bool none_lost; /* of the whole dataset, which spares asking of each array */
    size_t checked;
    size_t failed;
} verifier;

static slab_status check(cli_session *session, const verifier *v, const slab_array *array)
{
    const slab_array_info *info = slab_array_describe(array);
    const slab_array *other;
    if (!v->none_lost) CLI_TRY(slab_check_lost_chunks(session->dataset, array, &session->err));
    if (!v->other) {
        cli_selection all = cli_select_all(array, false);
        return cli_scan(session, &all, false, NULL, NULL);
    }
    if (slab_dataset_find(v->other, info->name, &other, NULL) != SLAB_OK)
        return cli_fail(session, SLAB_ERR_COMBINE, "'%s' is not in the --against dataset",
                        info->name);
    return cli_compare(session, array, other);
}

static void record(cli_session *session, verifier *v, const char *name, slab_status rc)
{
    v->checked++;
    v->failed += rc != SLAB_OK;
    fputs(rc == SLAB_OK ? "ok      " : "FAILED  ", stdout);
    cli_print_name(stdout, *name ? name : "\"\"");
    putchar('\n');
    fflush(stdout);
    if (rc != SLAB_OK) cli_report(session);
}

static slab_status check_all(cli_session *session, verifier *v)
{
    const slab_dataset *dataset = session->dataset;
    size_t count = v->names.count ? v->names.count : slab_dataset_describe(dataset)->array_count;
    const slab_array *array;
    for (size_t i = 0; i < count; i++) {
        array = slab_dataset_array(dataset, i);
        if (v->names.count) CLI_TRY(cli_find(session, v->names.items[i], &array));
        slab_status rc = check(session, v, array);
        if (rc == SLAB_ERR_CANCELLED) return rc;
        record(session, v, slab_array_describe(array)->name, rc);
    }
    for (size_t i = 0; v->other && !v->names.count && (array = slab_dataset_array(v->other, i));
         i++) {
        const char *name = slab_array_describe(array)->name;
        if (slab_dataset_find(dataset, name, &array, NULL) != SLAB_OK)
            record(session, v, name,
                   cli_fail(session, SLAB_ERR_COMBINE,
                            "'%s' is only in the --against dataset; --var chooses what to compare",
                            name));
    }
    if (!v->failed) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_FORMAT, "%zu of %zu variables failed", v->failed, v->checked);
}

static slab_status run(cli_session *session, void *arg)
{
    verifier *v = arg;
    CLI_TRY(cli_open(session));
    if (v->against.count) CLI_TRY(cli_open_list(session, v->against, &v->other));
    slab_status rc =
        v->names.count ? SLAB_OK : slab_check_lost_chunks(session->dataset, NULL, &session->err);
    v->none_lost = !v->names.count && rc == SLAB_OK;
    if (rc != SLAB_ERR_CANCELLED) rc = check_all(session, v);
    if (v->other) slab_dataset_close(v->other);
    return rc;
}

int cli_verify(int argc, char **argv)
{
    verifier v = {0};
    const cli_option options[] = {
        {"against", CLI_SOURCES, &v.against, "OTHER...", "the sources to compare with", 0},
        {"var", CLI_NAMES, &v.names, "NAME,...", "check only these variables", 'v'},
        {0}};
    const cli_command command = {
        .name = "verify",
        .usage = "SOURCE... [--against OTHER...]",
        .about = "Decodes every chunk of every variable. With --against, also compares the values.",
        .options = options,
        .one_pass = true,
        .run = run,
    };
    return cli_run(&command, &v, argc, argv);
}
