#include "api/handles.h"
#include "base/mem.h"
#include "base/system.h"
#include "rechunk/append/append.h"
#include "rechunk/plan/report.h"
#include "rechunk/runner.h"
#include "rechunk/target/commit.h"
#include "rechunk/target/discard.h"
#include "rechunk/target/fingerprint.h"
#include "rechunk/target/logs.h"
#include "rechunk/target/state.h"
#include "rechunk/target/target.h"

struct slab_rechunker {
    slab_dataset *dataset;
    unsigned generation;
    slab_writer writer;
    bool selects_steps; /* of the dimension that is appended along */
    slab_append append; /* its `dim` is NULL unless it is one */
    slab_rechunk_plan plan;
    slab_rechunk_array *arrays;
};

/* The sizes are needed again whenever the plan is remade; the other lists are used up at once. */
static slab_status keep_sizes(slab_arena *arena, const slab_dim_size **sizes, size_t count,
                              slab_error *err)
{
    slab_dim_size *copy = slab_arena_alloc(arena, count, sizeof *copy);
    if (!copy) return slab_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        copy[i] = (slab_dim_size){slab_arena_strdup(arena, (*sizes)[i].name), (*sizes)[i].size};
        if (!copy[i].name) return slab_fail_memory(err);
    }
    *sizes = copy;
    return SLAB_OK;
}

static slab_status resolve(slab_writer *writer, const char *what, const char *text,
                           const char **url, slab_error *err)
{
    if (!text || !*text) return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s has no name", what);
    char *resolved;
    SLAB_TRY(slab_url_resolve(text, NULL, &writer->queries, &resolved, err));
    *url = resolved;
    return slab_arena_adopt(&writer->arena, resolved) ? SLAB_OK : slab_fail_memory(err);
}

static slab_status name_places(slab_writer *writer, slab_error *err)
{
    slab_arena *arena = &writer->arena;
    const char *target = writer->target;
    writer->root_journal = slab_arena_sprintf(arena, "%s/" SLAB_JOURNAL_NAME, target);
    writer->overwrite_journal = slab_arena_sprintf(arena, "%s/" SLAB_WORK_NAME "/journal", target);
    writer->staging = slab_arena_sprintf(arena, "%s/" SLAB_WORK_NAME "/new", target);
    writer->work = slab_arena_sprintf(arena, "%s/" SLAB_WORK_NAME, target);
    writer->logs = slab_arena_sprintf(arena, "%s/" SLAB_WORK_NAME "/logs", target);
    writer->growing = slab_arena_sprintf(arena, "%s/" SLAB_WORK_NAME "/growing", target);
    writer->scratch = slab_arena_sprintf(arena, "%s/" SLAB_WORK_NAME "/scratch", target);
    if (writer->options.scratch) {
        /* A folder of its own in the user's, so that only what it wrote is ever removed. */
        const char *folder;
        SLAB_TRY(resolve(writer, "scratch", writer->options.scratch, &folder, err));
        char name[33];
        slab_hash_hex(slab_hash_of(target, strlen(target)), name);
        size_t size = strlen(target);
        if (strncmp(folder, target, size) != 0 || (folder[size] && folder[size] != '/'))
            writer->scratch = slab_arena_sprintf(arena, "%s/hyperslab-scratch-%s", folder, name);
    }
    bool named = writer->root_journal && writer->overwrite_journal && writer->staging &&
                 writer->work && writer->logs && writer->growing;
    return named && writer->scratch ? SLAB_OK : slab_fail_memory(err);
}

static void note_progress(slab_rechunker *rechunker)
{
    rechunker->plan.done = rechunker->writer.done_bytes;
    rechunker->plan.complete = rechunker->writer.header.phase == SLAB_PHASE_DONE;
}

static slab_status describe(slab_rechunker *rechunker, slab_error *err)
{
    slab_writer *writer = &rechunker->writer;
    SLAB_TRY(
        slab_rechunk_plan_report(&writer->plan, &writer->outputs,
                                 rechunker->append.dim ? rechunker->append.target : writer->target,
                                 &writer->arena, &rechunker->plan, &rechunker->arrays, err));
    note_progress(rechunker);
    return SLAB_OK;
}

static bool texts_select(const char *const *texts, size_t count, const char *dim)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(texts[i], dim)) return true;
    return false;
}

/* Errs on the side of true. */
static bool selects(const slab_selector *selector, const char *dim)
{
    for (size_t i = 0; i < selector->indexer_count; i++)
        if (strcmp(selector->indexers[i].name, dim) == 0) return true;
    return texts_select(selector->isel, selector->isel_count, dim) ||
           texts_select(selector->sel, selector->sel_count, dim);
}

static slab_status choose_outputs(slab_writer *writer, bool *selects_steps,
                                  const slab_manifest *manifest, slab_error *err)
{
    slab_rechunk_options options = writer->options;
    slab_selector selector = {.isel = options.isel,
                              .isel_count = options.isel_count,
                              .sel = options.sel,
                              .sel_count = options.sel_count};
    if (options.selector && (options.isel_count || options.sel_count))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "with a selector, `isel` and `sel` belong in it");
    SLAB_TRY(slab_struct_import(&selector, sizeof selector, options.selector, err));
    options.selector = &selector;
    SLAB_TRY(slab_outputs_choose(&writer->engine, manifest, &options, &writer->arena,
                                 &writer->outputs, err));
    *selects_steps = options.append && selects(&selector, options.append);
    return SLAB_OK;
}

static slab_status prepare(slab_rechunker *rechunker, const char *target,
                           const slab_rechunk_options *given, slab_error *err)
{
    slab_writer *writer = &rechunker->writer;
    slab_rechunk_options *options = &writer->options;
    *options = (slab_rechunk_options)SLAB_RECHUNK_OPTIONS_INIT;
    SLAB_TRY(slab_struct_import(options, sizeof *options, given, err));
    if (options->workers < 0 || options->workers > SLAB_MAX_WORKERS)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "workers must be from 0 to %d", SLAB_MAX_WORKERS);
    if (!(options->lease >= 0.1 && options->lease <= 3600))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "lease must be from 0.1 to 3600 seconds");
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(rechunker->dataset->context, &engine, err));
    writer->engine = *engine;
    SLAB_TRY(keep_sizes(&writer->arena, &options->chunks, options->chunk_count, err));
    SLAB_TRY(keep_sizes(&writer->arena, &options->shards, options->shard_count, err));
    if (options->append && !(options->append = slab_arena_strdup(&writer->arena, options->append)))
        return slab_fail_memory(err);
    writer->io = (slab_io){writer->engine.stores, &writer->queries};
    SLAB_TRY(resolve(writer, "target", target, &writer->target, err));
    SLAB_TRY(choose_outputs(writer, &rechunker->selects_steps, rechunker->dataset->manifest, err));
    rechunker->append.compares = rechunker->dataset->compared;
    if (options->append) SLAB_TRY(slab_append_prepare(&rechunker->append, writer, err));
    SLAB_TRY(name_places(writer, err));
    slab_writer_set_replacing(writer, false);
    char digest[33];
    SLAB_TRY(slab_dataset_digest(rechunker->dataset, digest, err));
    writer->header.request = slab_rechunk_request_hash(&writer->outputs, options, digest);
    slab_rechunk_resources machine = {.memory = slab_budget_limit(engine->budget),
                                      .threads = slab_pool_threads(engine->pool),
                                      .workers = (int)options->workers,
                                      .remote_target = !slab_url_is_local(writer->target),
                                      .remote_scratch = !slab_url_is_local(writer->scratch)};
    SLAB_TRY(slab_rechunk_plan_make(&writer->outputs, options, machine, &writer->plan, err));
    return describe(rechunker, err);
}

slab_status slab_rechunker_new(slab_dataset *dataset, const char *target,
                               const slab_rechunk_options *options, slab_rechunker **out,
                               slab_error *err)
{
    slab_rechunker *rechunker = *out = slab_calloc(1, sizeof *rechunker);
    if (!rechunker) return slab_fail_memory(err);
    rechunker->dataset = slab_dataset_retain(dataset);
    rechunker->generation = slab_fork_generation();
    slab_status rc = prepare(rechunker, target, options, err);
    if (rc == SLAB_OK) return rc;
    slab_rechunker_close(rechunker);
    *out = NULL;
    return rc;
}

void slab_rechunker_close(slab_rechunker *rechunker)
{
    if (!rechunker) return;
    slab_writer *writer = &rechunker->writer;
    slab_lock_release(writer->lock);
    slab_append_release(&rechunker->append);
    slab_dict_release(&writer->logs_read);
    slab_rechunk_plan_release(&writer->plan);
    slab_url_secrets_release(&writer->queries);
    slab_arena_release(&writer->arena);
    slab_dataset_close(rechunker->dataset);
    slab_free(rechunker);
}

bool slab_rechunker_only_adds(const slab_rechunker *rechunker)
{
    return !rechunker->append.store ||
           (!rechunker->selects_steps && slab_append_only_adds(&rechunker->append));
}

const slab_rechunk_plan *slab_rechunker_plan(const slab_rechunker *rechunker)
{
    return &rechunker->plan;
}

const slab_rechunk_array *slab_rechunker_array(const slab_rechunker *rechunker, size_t index)
{
    return index < rechunker->plan.array_count ? &rechunker->arrays[index] : NULL;
}

const slab_rechunk_pass *slab_rechunker_pass(const slab_rechunker *rechunker, size_t index)
{
    return index < rechunker->plan.pass_count ? &rechunker->writer.plan.passes[index] : NULL;
}

typedef enum role { NONE = 1, OWNER = 2, WORKER = 4 } role;

static slab_status require(const slab_rechunker *rechunker, unsigned roles, slab_error *err)
{
    const slab_writer *writer = &rechunker->writer;
    if (rechunker->generation != slab_fork_generation())
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a forked child must make a rechunker of its own");
    if (!writer->plan.steps)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "this rechunker has failed; make another");
    if (roles & (!writer->header.phase ? NONE : writer->attached ? WORKER : OWNER)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "this rechunker %s",
                     roles == NONE    ? "has already been begun or attached"
                     : roles == OWNER ? "has not been begun"
                                      : "has been neither begun nor attached");
}

/* A failure may leave the plan half remade. */
static slab_status describe_or_fail(slab_rechunker *rechunker, slab_status rc, slab_error *err)
{
    if (rc == SLAB_OK) rc = describe(rechunker, err);
    if (rc != SLAB_OK) slab_rechunk_plan_release(&rechunker->writer.plan);
    return rc;
}

slab_status slab_rechunker_begin(slab_rechunker *rechunker, slab_error *err)
{
    SLAB_TRY(require(rechunker, NONE, err));
    slab_writer *writer = &rechunker->writer;
    return describe_or_fail(rechunker,
                            rechunker->append.dim
                                ? slab_append_begin(&rechunker->append, writer, err)
                                : slab_writer_begin(writer, err),
                            err);
}

slab_status slab_rechunker_attach(slab_rechunker *rechunker, slab_error *err)
{
    SLAB_TRY(require(rechunker, NONE, err));
    return describe_or_fail(rechunker, slab_writer_attach(&rechunker->writer, err), err);
}

static slab_status require_pass(const slab_rechunker *rechunker, size_t pass, slab_error *err)
{
    SLAB_TRY(require(rechunker, OWNER | WORKER, err));
    if (pass < rechunker->plan.pass_count) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "the plan has only %zu passes",
                     rechunker->plan.pass_count);
}

slab_status slab_rechunker_pending(slab_rechunker *rechunker, size_t pass, uint64_t **tasks,
                                   size_t *count, slab_error *err)
{
    slab_writer *writer = &rechunker->writer;
    const slab_rechunk_schedule *plan = &writer->plan;
    *tasks = NULL;
    *count = 0;
    SLAB_TRY(require_pass(rechunker, pass, err));
    SLAB_TRY(slab_writer_catch_up(writer, err));
    note_progress(rechunker);
    *tasks = slab_calloc(plan->passes[pass].tasks, sizeof **tasks);
    if (!*tasks) return slab_fail_memory(err);
    for (const slab_rechunk_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        for (uint64_t k = 0; step->pass == pass && k < step->totals.tasks; k++) {
            if (!writer->finished[step->first_task + k])
                (*tasks)[(*count)++] = step->first_in_pass + k;
        }
    }
    return SLAB_OK;
}

slab_status slab_rechunker_run(slab_rechunker *rechunker, size_t pass, const uint64_t *tasks,
                               size_t count, slab_error *err)
{
    slab_writer *writer = &rechunker->writer;
    SLAB_TRY(require_pass(rechunker, pass, err));
    if (writer->header.phase != SLAB_PHASE_WRITING) return SLAB_OK;
    if (!slab_writer_syncs(writer))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "tasks can be run apart only if `workers` is set");
    for (size_t i = 0; i < count; i++) {
        if (tasks[i] >= writer->plan.passes[pass].tasks || (i && tasks[i] <= tasks[i - 1]))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "tasks must rise, and be less than %llu",
                             (unsigned long long)writer->plan.passes[pass].tasks);
    }
    uint64_t *numbers = slab_calloc(count, sizeof *numbers);
    if (!numbers) return slab_fail_memory(err);
    const slab_rechunk_step *step = writer->plan.steps;
    for (size_t i = 0; i < count; i++) {
        while (step->pass != pass || tasks[i] >= step->first_in_pass + step->totals.tasks) step++;
        numbers[i] = step->first_task + tasks[i] - step->first_in_pass;
    }
    slab_status rc = slab_writer_run(writer, numbers, count, err);
    slab_free(numbers);
    note_progress(rechunker);
    return rc;
}

slab_status slab_rechunker_finish(slab_rechunker *rechunker, slab_error *err)
{
    slab_writer *writer = &rechunker->writer;
    SLAB_TRY(require(rechunker, OWNER, err));
    slab_status rc = slab_writer_syncs(writer) ? slab_writer_catch_up(writer, err) : SLAB_OK;
    if (rc == SLAB_OK)
        rc = writer->header.phase == SLAB_PHASE_WRITING ? slab_writer_run_rest(writer, err)
                                                        : slab_writer_report(writer, err);
    if (rc == SLAB_OK && writer->header.phase != SLAB_PHASE_DONE)
        rc = slab_writer_commit(writer, err);
    if (rc == SLAB_OK && rechunker->append.dim)
        rc = slab_append_commit(&rechunker->append, writer, err);
    note_progress(rechunker);
    return rc;
}

slab_status slab_rechunker_discard(slab_rechunker *rechunker, slab_error *err)
{
    /* What a forked child inherits is its parent's to remove. */
    if (rechunker->generation != slab_fork_generation()) return SLAB_OK;
    SLAB_TRY(require(rechunker, OWNER, err));
    slab_status rc = slab_writer_discard(&rechunker->writer, err);
    note_progress(rechunker);
    return rc;
}

void slab_rechunk_options_init(slab_rechunk_options *options, size_t size)
{
    options->struct_size = size;
    slab_struct_export(options, &(slab_rechunk_options)SLAB_RECHUNK_OPTIONS_INIT, sizeof *options);
}
slab_status slab_rechunk(slab_dataset *dataset, const char *target,
                         const slab_rechunk_options *options, slab_error *err)
{
    slab_rechunker *rechunker;
    slab_status rc = slab_rechunker_new(dataset, target, options, &rechunker, err);
    if (rc == SLAB_OK) rc = slab_rechunker_begin(rechunker, err);
    if (rc == SLAB_OK) rc = slab_rechunker_finish(rechunker, err);
    slab_rechunker_close(rechunker);
    return rc;
}
