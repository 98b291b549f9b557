#include "scan/scan.h"

#include "base/mem.h"
#include "scan/grid.h"
#include "scan/runner.h"

/* A box grows to this by whole chunks, and is cut down to the second if a chunk is larger. */
#define USUAL_BOX (8 * SLAB_MIB)
#define LARGEST_BOX (256 * SLAB_MIB)
/* A view up to this size is read at once, with no tasks. */
#define SMALL_VIEW (256 * SLAB_KIB)
/* What is left for boxes when reading needs nearly all of the budget. */
#define LEAST_ROOM (2 * SLAB_WORKBUF_STATE)
/* Reads in flight for each thread, which hide a server's latency. */
#define REMOTE_READS 8

typedef struct scan {
    const slab_scan_view *views;
    int count;
    slab_scan_visit_fn visit;
    void *arg;
    slab_scan_grid grid;
    uint64_t offsets[2]; /* of each view's values in a box */
    slab_scan_need need;
} scan;

uint64_t slab_scan_read_share(const slab_read_chunk *chunk, uint64_t memory, int threads)
{
    slab_memory_estimate one = slab_read_memory_estimate(chunk->view.var);
    uint64_t wanted = one.best * (uint64_t)threads * (chunk->remote ? REMOTE_READS : 1);
    uint64_t share = SLAB_MAX(one.least, SLAB_MIN(wanted, memory / 4));
    if (one.best <= memory / 2) share = SLAB_MAX(share, one.best);
    return SLAB_MIN(share, memory - SLAB_MIN(LEAST_ROOM, memory / 2));
}

size_t slab_scan_width(bool remote, int threads)
{
    return SLAB_MIN((size_t)threads * (remote ? REMOTE_READS : 2), SLAB_SCAN_MAX_TASKS);
}

/* Lays out boxes of `volume` positions. */
static void lay_out(scan *s, int64_t volume)
{
    s->need = (slab_scan_need){0};
    for (int i = 0; i < s->count; i++) {
        const slab_scan_view *view = &s->views[i];
        uint64_t bytes = (uint64_t)(volume * slab_scan_view_item(view));
        s->offsets[i] = s->need.size;
        s->need.size += slab_round_up(bytes, 64);
        if (slab_dtype_is_variable(view->type))
            s->need.extra += bytes / sizeof(slab_string) * SLAB_STRING_BYTES;
    }
}

static void free_strings(const scan *s, int count, const slab_box *box, uint8_t *data)
{
    for (int i = 0; i < count; i++) {
        int64_t bytes = slab_volume(box->size, box->rank) * slab_scan_view_item(&s->views[i]);
        if (slab_dtype_is_variable(s->views[i].type))
            slab_strings_free((slab_string *)(data + s->offsets[i]),
                              (size_t)bytes / sizeof(slab_string));
    }
}

static slab_status load(const scan *s, const slab_engine *engine, const slab_box *box,
                        uint8_t *data, slab_error *err)
{
    for (int i = 0; i < s->count; i++) {
        slab_status rc = slab_scan_view_read(engine, &s->views[i], box, data + s->offsets[i], err);
        if (rc == SLAB_OK) continue;
        free_strings(s, i, box, data);
        return rc;
    }
    return SLAB_OK;
}

static slab_status visit_box(const scan *s, const slab_box *box, uint8_t *data, slab_error *err)
{
    void *values[] = {data, data + s->offsets[1]};
    return s->visit ? s->visit(s->arg, box, values, err) : SLAB_OK;
}

static slab_status load_and_visit(const scan *s, const slab_engine *engine, const slab_box *box,
                                  uint8_t *data, slab_error *err)
{
    SLAB_TRY(load(s, engine, box, data, err));
    slab_status rc = visit_box(s, box, data, err);
    free_strings(s, s->count, box, data);
    return rc;
}

static slab_box box_of(const scan *s, const slab_scan_task *task)
{
    slab_box box;
    slab_scan_grid_at(&s->grid, (int64_t)task->number, &box);
    return box;
}

static slab_scan_need need_of(void *arg, size_t number)
{
    (void)number;
    return ((scan *)arg)->need;
}

static slab_status whole_task(void *arg, slab_scan_task *task, slab_error *err)
{
    slab_box box = box_of(arg, task);
    return load_and_visit(arg, task->reader, &box, task->box, err);
}

static slab_status load_task(void *arg, slab_scan_task *task, slab_error *err)
{
    slab_box box = box_of(arg, task);
    return load(arg, task->reader, &box, task->box, err);
}

static slab_status take_task(void *arg, const slab_scan_task *task, slab_error *err)
{
    slab_box box = box_of(arg, task);
    return visit_box(arg, &box, task->box, err);
}

static void drop_task(void *arg, const slab_scan_task *task)
{
    slab_box box = box_of(arg, task);
    free_strings(arg, ((scan *)arg)->count, &box, task->box);
}

/* Whole chunks if they fit in `room`, since a chunk is decoded again for each box that cuts it. */
static void choose_shape(scan *s, const slab_read_chunk *chunk, slab_scan_order order,
                         uint64_t room, int64_t *shape)
{
    const slab_scan_view *view = s->views;
    bool spanned = false;
    int64_t item = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t length = chunk->compressed || chunk->remote ? chunk->shape[axis] : 1;
        shape[axis] = spanned ? view->shape[axis] : length;
        spanned |= order == SLAB_SCAN_C_ORDER && length > 1;
    }
    for (int i = 0; i < s->count; i++) {
        bool strings = slab_dtype_is_variable(s->views[i].type);
        item += slab_scan_view_item(&s->views[i]) + (strings ? SLAB_STRING_BYTES : 0);
    }
    item = SLAB_MAX(item, 1);
    slab_shape_grow(shape, view->shape, view->rank, (int64_t)SLAB_MIN(USUAL_BOX, room / 4) / item);
    for (int64_t most = (int64_t)SLAB_MIN(LARGEST_BOX, room) / item;; most -= most / 8 + 1) {
        slab_shape_cut(shape, view->rank, most);
        lay_out(s, slab_volume(shape, view->rank));
        if (most <= 1 || slab_workbuf_cost(s->need.size, s->need.extra) <= room) return;
    }
}

static slab_status run(scan *s, const slab_engine *engine, const slab_box *all,
                       slab_scan_order order, slab_error *err)
{
    static const slab_scan_ops side_by_side = {.need = need_of, .work = whole_task};
    static const slab_scan_ops in_order = {
        .need = need_of, .work = load_task, .take = take_task, .drop = drop_task};
    uint64_t memory = slab_budget_limit(engine->budget);
    int threads = slab_pool_threads(engine->pool);
    slab_scan_job job = {.ops = order == SLAB_SCAN_ANY_ORDER ? &side_by_side : &in_order, .arg = s};
    slab_read_chunk chunk;
    for (int i = s->count; i-- > 0;) {
        slab_read_chunk_init(&chunk, &s->views[i]);
        job.reads = SLAB_MAX(job.reads, slab_scan_read_share(&chunk, memory, threads));
        job.width = SLAB_MAX(job.width, slab_scan_width(chunk.remote, threads));
    }
    uint64_t room = SLAB_MIN(memory - job.reads, SLAB_MAX(memory / 3, LEAST_ROOM));
    int64_t shape[SLAB_MAX_RANK];
    choose_shape(s, &chunk, order, room, shape);
    slab_arena arena = {0};
    slab_status rc = slab_scan_grid_init(&s->grid, &chunk, all, shape, &arena, err);
    if (rc == SLAB_OK) {
        uint64_t cost = slab_workbuf_cost(s->need.size, s->need.extra);
        job.count = (size_t)s->grid.count;
        job.boxes = cost * SLAB_MAX(SLAB_MIN(SLAB_MIN(job.width, job.count), room / cost), 1);
        rc = slab_scan_run(engine, &job, err);
    }
    slab_arena_release(&arena);
    return rc;
}

slab_status slab_scan_views(const slab_engine *engine, const slab_scan_view *views, int count,
                            slab_scan_order order, slab_scan_visit_fn visit, void *arg,
                            slab_error *err)
{
    scan s = {.views = views, .count = count, .visit = visit, .arg = arg};
    slab_box all = slab_box_of_shape(views->shape, views->rank);
    int64_t volume = slab_volume(all.size, all.rank);
    if (!volume) return SLAB_OK;
    lay_out(&s, SLAB_MIN(volume, (int64_t)SMALL_VIEW + 1));
    if (s.need.size + s.need.extra > SMALL_VIEW) return run(&s, engine, &all, order, err);
    uint8_t *data = slab_malloc(s.need.size);
    slab_status rc = data ? load_and_visit(&s, engine, &all, data, err) : slab_fail_memory(err);
    slab_free(data);
    return rc;
}
