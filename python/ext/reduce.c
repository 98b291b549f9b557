/* Reductions. _core.pyi has the form of the arguments. */
#include "ext.h"

#include <stdio.h>
#include <string.h>

enum { MAX_STATISTICS = 16 };

/* A reduction, and all that it points to. */
typedef struct call {
    slab_reduction reduction;
    slab_value_source source;
    slab_statistic statistics[MAX_STATISTICS];
    Py_buffer outs[MAX_STATISTICS];
    int64_t shape[SLAB_MAX_RANK];
    int64_t chunks[SLAB_MAX_RANK];
    int64_t label_shape[SLAB_MAX_RANK];
    int64_t weight_shape[SLAB_MAX_RANK];
    ext_batch batch;
    int rank;
    PyObject *load;
    PyObject *progress;
    PyObject *next;
    PyObject *part; /* the bytes that `next` gave last */
} call;

static int refuse(const char *reason)
{
    PyErr_SetString(PyExc_ValueError, reason);
    return -1;
}

static slab_status cancelled(slab_error *err)
{
    snprintf(err->message, sizeof err->message, "cancelled");
    return err->code = SLAB_ERR_CANCELLED;
}

/* On a thread of the engine. The function keeps its own exceptions, and returns False. */
static slab_status load(void *arg, const int64_t *start, const int64_t *count, slab_dtype dtype,
                        void *out, slab_error *err)
{
    const call *self = arg;
    PyGILState_STATE gil;
    if (!ext_callback_enter(&gil)) return cancelled(err);
    Py_ssize_t size = dtype.size;
    for (int axis = 0; axis < self->rank; axis++) size *= count[axis];
    PyObject *answer =
        PyObject_CallFunction(self->load, "NNNN", ext_integers(start, (size_t)self->rank),
                              ext_integers(count, (size_t)self->rank), ext_dtype_name(dtype),
                              PyMemoryView_FromMemory(out, size, PyBUF_WRITE));
    bool loaded = answer == Py_True;
    Py_XDECREF(answer);
    PyErr_Clear();
    ext_callback_leave(gil);
    return loaded ? SLAB_OK : cancelled(err);
}

/* These two run on the thread that made the call, and leave an exception set for ext_call_end. */

static bool report(void *arg, uint64_t done, uint64_t total)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(((call *)arg)->progress, "KK", (unsigned long long)done,
                                         (unsigned long long)total));
    bool raised = PyErr_Occurred() != NULL;
    PyGILState_Release(gil);
    return raised;
}

static slab_status next_part(void *arg, size_t part, const void **bytes, size_t *size,
                             slab_error *err)
{
    call *self = arg;
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_CLEAR(self->part);
    if (!PyErr_Occurred()) self->part = PyObject_CallFunction(self->next, "n", (Py_ssize_t)part);
    *bytes = self->part ? PyBytes_AsString(self->part) : NULL;
    if (*bytes) *size = (size_t)PyBytes_Size(self->part);
    PyGILState_Release(gil);
    return *bytes ? SLAB_OK : cancelled(err);
}

static int parse_values(call *self, PyObject *request, PyObject *source)
{
    if (request) {
        PyObject *requests = PyTuple_Pack(1, request);
        int rc = requests ? ext_batch_parse(&self->batch, requests) : -1;
        Py_XDECREF(requests);
        if (rc < 0) return -1;
        const slab_request *parsed = self->reduction.request = self->batch.requests;
        bool points = false;
        for (int axis = 0; axis < slab_array_describe(parsed->array)->rank; axis++) {
            self->rank += !(points && parsed->index[axis].pointwise);
            points |= parsed->index[axis].pointwise;
        }
        return 0;
    }
    slab_value_source *s = &self->source;
    PyObject *context, *shape, *chunks;
    int kind;
    if (!source) return refuse("a request or a source is needed");
    if (!PyArg_ParseTuple(source, "O!O!O(iI)O", ext_context_type, &context, &PyTuple_Type, &shape,
                          &chunks, &kind, &s->dtype.size, &self->load))
        return -1;
    if (PyTuple_Size(shape) > SLAB_MAX_RANK) return refuse("the values have too many axes");
    s->struct_size = sizeof *s;
    s->context = ((ext_context *)context)->handle;
    s->rank = self->rank = (int)PyTuple_Size(shape);
    s->shape = self->shape;
    s->chunks = chunks == Py_None ? NULL : self->chunks;
    s->dtype.kind = (slab_kind)kind;
    s->load = load;
    s->load_arg = self;
    self->reduction.source = s;
    if (s->chunks && ext_parse_integers(chunks, self->chunks, s->rank) < 0) return -1;
    return ext_parse_integers(shape, self->shape, s->rank);
}

static int parse_statistics(call *self, PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > MAX_STATISTICS) return refuse("there are too many statistics");
    self->reduction.statistics = self->statistics;
    self->reduction.statistic_count = (size_t)count;
    for (Py_ssize_t i = 0; i < count; i++) {
        slab_statistic *s = &self->statistics[i];
        PyObject *out;
        int kind;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "s(iI)O", &s->name, &kind, &s->dtype.size,
                              &out))
            return -1;
        s->dtype.kind = (slab_kind)kind;
        if (out != Py_None && PyObject_GetBuffer(out, &self->outs[i], PyBUF_CONTIG) < 0) return -1;
        s->out = self->outs[i].buf;
        s->out_size = (size_t)self->outs[i].len;
    }
    return 0;
}

/* From (bytes, shape), unless that is None. */
static int parse_array(const call *self, PyObject *pair, Py_ssize_t size, const void **data,
                       int64_t *shape)
{
    if (pair == Py_None) return 0;
    PyObject *lengths;
    Py_ssize_t given;
    if (!PyArg_ParseTuple(pair, "y#O", data, &given, &lengths) ||
        ext_parse_integers(lengths, shape, self->rank) < 0)
        return -1;
    for (int axis = 0; axis < self->rank; axis++)
        if (__builtin_mul_overflow(size, shape[axis], &size)) size = -1;
    return size == given ? 0 : refuse("labels or weights do not fit their shape");
}

static int parse(call *self, PyObject *keywords)
{
    static char *names[] = {"statistics",  "axes",      "labels",   "groups", "weights", "window",
                            "window_axis", "diff_axis", "keep_nan", "ddof",   "q",       "method",
                            "memory",      "progress",  "request",  "source", NULL};
    slab_reduction *r = &self->reduction;
    PyObject *statistics, *labels, *weights, *request = NULL, *source = NULL,
                                             *none = PyTuple_New(0);
    long long groups, window, memory;
    Py_ssize_t q_size;
    int keep_nan;
    int parsed = none && PyArg_ParseTupleAndKeywords(
                             none, keywords, "O!IOLOLiipdy#sLO|OO", names, &PyTuple_Type,
                             &statistics, &r->axes, &labels, &groups, &weights, &window,
                             &r->window_axis, &r->diff_axis, &keep_nan, &r->ddof, &r->q, &q_size,
                             &r->method, &memory, &self->progress, &request, &source);
    Py_XDECREF(none);
    if (!parsed) return -1;
    r->struct_size = sizeof *r;
    r->group_count = groups;
    r->label_shape = self->label_shape;
    r->weight_shape = self->weight_shape;
    r->window = window;
    r->diff = r->diff_axis >= 0;
    r->keep_nan = keep_nan;
    r->q_count = (size_t)q_size / sizeof(double);
    r->memory = (uint64_t)memory;
    r->progress = self->progress == Py_None ? NULL : report;
    r->progress_arg = self;
    if (parse_values(self, request, source) < 0 || parse_statistics(self, statistics) < 0 ||
        parse_array(self, labels, sizeof(int32_t), (const void **)&r->labels, self->label_shape) <
            0)
        return -1;
    return parse_array(self, weights, sizeof(double), (const void **)&r->weights,
                       self->weight_shape);
}

static PyObject *finish(call *self, PyObject *result)
{
    for (int i = 0; i < MAX_STATISTICS; i++) PyBuffer_Release(&self->outs[i]);
    ext_batch_release(&self->batch, false);
    Py_XDECREF(self->part);
    return result;
}

static PyObject *reduce(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    call self = {0};
    Py_ssize_t parts = 0;
    if (!PyArg_ParseTuple(args, "|nO", &parts, &self.next) || parse(&self, keywords) < 0)
        return finish(&self, NULL);
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = self.next
                         ? slab_reduce_merge(&self.reduction, (size_t)parts, next_part, &self, &err)
                         : slab_reduce(&self.reduction, &err);
    return finish(&self, ext_call_end(state, rc, &err) < 0 ? NULL : Py_NewRef(Py_None));
}

static PyObject *reduce_part(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    call self = {0};
    Py_ssize_t part, parts;
    if (!PyArg_ParseTuple(args, "nn", &part, &parts) || parse(&self, keywords) < 0)
        return finish(&self, NULL);
    slab_error err;
    void *bytes = NULL;
    size_t size = 0;
    PyThreadState *state = ext_call_begin();
    slab_status rc =
        slab_reduce_part(&self.reduction, (size_t)part, (size_t)parts, &bytes, &size, &err);
    PyObject *result = ext_call_end(state, rc, &err) < 0
                           ? NULL
                           : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    slab_free(bytes);
    return finish(&self, result);
}

static PyObject *reduce_explain(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module, (void)args;
    call self = {0};
    if (parse(&self, keywords) < 0) return finish(&self, NULL);
    slab_error err;
    slab_reduce_cost cost = {.struct_size = sizeof cost};
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_reduce_explain(&self.reduction, &cost, &err);
    if (ext_call_end(state, rc, &err) < 0) return finish(&self, NULL);
#define FIELD(name) #name, (unsigned long long)cost.name
    return finish(&self, Py_BuildValue("{sssdsKsKsKsKsK}", "method", cost.method, "passes",
                                       cost.passes, FIELD(bytes), FIELD(result), FIELD(scratch),
                                       FIELD(memory), FIELD(parts)));
#undef FIELD
}

int ext_reduce_register(PyObject *module)
{
#define FUNCTION(name)                                                                             \
    {                                                                                              \
        #name, (PyCFunction)(void (*)(void))(name), METH_VARARGS | METH_KEYWORDS, NULL             \
    }
    static PyMethodDef functions[] = {
        FUNCTION(reduce), FUNCTION(reduce_part), FUNCTION(reduce_explain), {0}};
#undef FUNCTION
    return PyModule_AddFunctions(module, functions);
}
