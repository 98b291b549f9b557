/* Reads that wait, and reads that run in the background. */
#include "api/handles.h"

#include "base/mem.h"
#include "base/system.h"

struct slab_future {
    atomic_int references; /* the caller's and the job's */
    unsigned generation;
    const slab_engine *engine;
    slab_read_op *reading;
    slab_done_fn done;
    void *arg;
    pthread_mutex_t lock; /* guards `job`, `cancelled` and the outcome */
    pthread_cond_t completed;
    slab_job *job;
    bool cancelled;
    atomic_bool complete;
    slab_error outcome;
    size_t count;
    slab_dataset *datasets[]; /* kept until the read ends */
};

static slab_status import(const slab_request *requests, size_t index, slab_var_request *one,
                          slab_error *err)
{
    one->request = (slab_request)SLAB_REQUEST_INIT;
    const void *given = (const char *)requests + index * (requests ? requests->struct_size : 0);
    SLAB_TRY(slab_struct_import(&one->request, sizeof one->request, given, err));
    const slab_array *array = one->request.array;
    if (!array) return slab_fail(err, SLAB_ERR_ARGUMENT, "the request names no array");
    one->manifest = array->dataset->manifest;
    one->var = array->var;
    return SLAB_OK;
}

/* Free `*bound` even after a failure. */
static slab_status import_all(const slab_request *requests, size_t count, slab_var_request **bound,
                              const slab_engine **engine, slab_error *err)
{
    slab_var_request *all = *bound = slab_calloc(count, sizeof *all);
    if (!all) return slab_fail_memory(err);
    if (count == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "there are no requests");
    for (size_t i = 0; i < count; i++) {
        SLAB_TRY(import(requests, i, &all[i], err));
        if (all[i].request.array->dataset->context != all[0].request.array->dataset->context)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "arrays read together need one context");
    }
    return slab_context_engine(all[0].request.array->dataset->context, engine, err);
}

slab_status slab_read(const slab_request *requests, size_t count, slab_error *err)
{
    if (count == 0) return SLAB_OK;
    slab_var_request *bound;
    const slab_engine *engine;
    slab_status rc = import_all(requests, count, &bound, &engine, err);
    if (rc == SLAB_OK) rc = slab_engine_read(engine, bound, count, err);
    slab_free(bound);
    return rc;
}

slab_status slab_explain(const slab_request *request, slab_cost *cost, slab_error *err)
{
    slab_var_request *one;
    const slab_engine *engine;
    slab_cost found = {0};
    slab_status rc = import_all(request, 1, &one, &engine, err);
    if (rc == SLAB_OK) rc = slab_engine_explain(engine, one, &found, err);
    if (rc == SLAB_OK) slab_struct_export(cost, &found, sizeof found);
    slab_free(one);
    return rc;
}

static bool inherited(const slab_future *future)
{
    return future->generation != slab_fork_generation();
}

void slab_future_close(slab_future *future)
{
    if (!future || inherited(future) || atomic_fetch_sub(&future->references, 1) != 1) return;
    pthread_cond_destroy(&future->completed);
    pthread_mutex_destroy(&future->lock);
    slab_free(future);
}

static slab_status run_read(void *arg, size_t index, slab_error *err)
{
    (void)index;
    return slab_read_op_run(((slab_future *)arg)->reading, err);
}

static void read_ended(void *arg, const slab_error *outcome);

static slab_status start_job(slab_future *future, slab_error *err)
{
    pthread_mutex_lock(&future->lock);
    slab_status rc = future->cancelled ? slab_fail(err, SLAB_ERR_CANCELLED, "cancelled")
                                       : slab_job_start(future->engine->pool, 1, run_read,
                                                        read_ended, future, &future->job, err);
    pthread_mutex_unlock(&future->lock);
    return rc;
}

static void let_go(slab_future *future)
{
    slab_read_op_free(future->reading);
    for (size_t i = 0; i < future->count; i++) slab_dataset_close(future->datasets[i]);
}

static void read_ended(void *arg, const slab_error *outcome)
{
    slab_future *future = arg;
    pthread_mutex_lock(&future->lock);
    future->job = NULL;
    pthread_mutex_unlock(&future->lock);
    future->outcome = *outcome;
    /* A job that cannot start is an outcome like any other. */
    while (slab_read_op_again(future->reading, future->outcome.code)) {
        if (start_job(future, &future->outcome) == SLAB_OK) return;
    }
    if (future->done) future->done(future->arg, &future->outcome);
    let_go(future);
    pthread_mutex_lock(&future->lock);
    atomic_store(&future->complete, true);
    pthread_cond_broadcast(&future->completed);
    pthread_mutex_unlock(&future->lock);
    slab_future_close(future);
}

static slab_status launch(const slab_engine *engine, const slab_var_request *bound, size_t count,
                          bool prefetch, slab_future *future, slab_error *err)
{
    atomic_init(&future->references, 2);
    future->generation = slab_fork_generation();
    future->engine = engine;
    future->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    future->completed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    SLAB_TRY(slab_read_op_new(engine, bound, count, prefetch, &future->reading, err));
    for (; future->count < count; future->count++)
        future->datasets[future->count] =
            slab_dataset_retain(bound[future->count].request.array->dataset);
    slab_status rc = start_job(future, err);
    if (rc != SLAB_OK) let_go(future);
    return rc;
}

static slab_status submit(const slab_request *requests, size_t count, bool prefetch,
                          slab_done_fn done, void *arg, slab_future **out, slab_error *err)
{
    slab_var_request *bound;
    const slab_engine *engine;
    slab_future *future = NULL;
    if (out) *out = NULL;
    slab_status rc = import_all(requests, count, &bound, &engine, err);
    if (rc == SLAB_OK &&
        !(future = slab_calloc(1, sizeof *future + count * sizeof(slab_dataset *))))
        rc = slab_fail_memory(err);
    if (rc == SLAB_OK) {
        future->done = done;
        future->arg = arg;
        if (out) *out = future; /* before `done` can run */
        rc = launch(engine, bound, count, prefetch, future, err);
    }
    slab_free(bound);
    if (rc == SLAB_OK) {
        if (!out) slab_future_close(future);
        return SLAB_OK;
    }
    if (out) *out = NULL;
    slab_free(future);
    return rc;
}

slab_status slab_submit(const slab_request *requests, size_t count, slab_done_fn done, void *arg,
                        slab_future **future, slab_error *err)
{
    return submit(requests, count, false, done, arg, future, err);
}

slab_status slab_prefetch(const slab_request *request, slab_future **future, slab_error *err)
{
    return submit(request, 1, true, NULL, NULL, future, err);
}

void slab_future_cancel(slab_future *future)
{
    if (inherited(future)) return;
    pthread_mutex_lock(&future->lock);
    future->cancelled = true;
    if (future->job) slab_job_cancel(future->job);
    pthread_mutex_unlock(&future->lock);
}

slab_status slab_future_wait(slab_future *future, slab_error *err)
{
    bool interrupted = false;
    while (!atomic_load(&future->complete)) {
        if (inherited(future))
            return slab_fail(err, SLAB_ERR_CANCELLED, "the read stayed in the parent of a fork");
        pthread_mutex_lock(&future->lock);
        if (!atomic_load(&future->complete))
            slab_cond_wait_for(&future->completed, &future->lock, SLAB_POLL_INTERVAL);
        pthread_mutex_unlock(&future->lock);
        if (!interrupted && (interrupted = slab_check_cancel(err) != SLAB_OK))
            slab_future_cancel(future);
    }
    if (interrupted) return SLAB_ERR_CANCELLED;
    return future->outcome.code == SLAB_OK ? SLAB_OK : slab_error_copy(err, &future->outcome);
}
