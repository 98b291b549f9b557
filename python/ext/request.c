/* Python's request tuples as slab_requests. */
#include "ext.h"

#include <string.h>

/* What one slab_request points to. */
struct ext_request_state {
    slab_index index[SLAB_MAX_RANK];
    int64_t strides[SLAB_MAX_RANK];
    int64_t norm_shape[SLAB_MAX_RANK];
    double fill_nan;
    Py_buffer out;
    PyObject *list;       /* receives variable-length elements; borrowed from the request */
    slab_string *strings; /* where the engine puts them */
    size_t string_count;
};

static int refuse(const char *reason)
{
    PyErr_SetString(PyExc_ValueError, reason);
    return -1;
}

/* Lists come as bytes, which cannot change while the engine looks at them. */
int ext_parse_index(PyObject *item, bool pointwise, slab_index *index)
{
    int64_t run[3];
    if (PyBytes_Check(item)) {
        *index = (slab_index){0, 1, PyBytes_Size(item) / (Py_ssize_t)sizeof(int64_t),
                              (const int64_t *)PyBytes_AsString(item), pointwise};
        return 0;
    }
    if (ext_parse_integers(item, run, 3) < 0) return -1;
    *index = (slab_index){run[0], run[1], run[2], NULL, false};
    return 0;
}

static int prepare_strings(slab_request *request, ext_request_state *state, int rank)
{
    size_t count = 1;
    bool points_counted = false;
    for (int axis = 0; axis < rank; axis++) {
        const slab_index *index = &state->index[axis];
        if (index->pointwise && points_counted) continue;
        points_counted |= index->pointwise;
        if (__builtin_mul_overflow(count, index->count, &count)) count = SIZE_MAX;
    }
    state->strings = PyMem_Calloc(count, sizeof(slab_string));
    if (!state->strings) {
        PyErr_NoMemory();
        return -1;
    }
    state->string_count = count;
    request->out = state->strings;
    request->out_size = count * sizeof(slab_string);
    return 0;
}

static int parse_out(PyObject *out, slab_request *request, ext_request_state *state, int rank)
{
    if (out == Py_None) return 0;
    if (PyList_Check(out)) {
        state->list = out;
        return prepare_strings(request, state, rank);
    }
    Py_buffer *view = &state->out;
    if (PyObject_GetBuffer(out, view, PyBUF_STRIDES | PyBUF_WRITABLE) < 0) return -1;
    request->out = view->buf;
    request->out_size = (size_t)view->len;
    if (PyBuffer_IsContiguous(view, 'C')) return 0;
    if (view->ndim != rank)
        return refuse("a strided buffer needs one axis for each of the array's");
    request->out_size = (size_t)view->itemsize;
    request->strides = state->strides;
    for (int axis = 0; axis < rank; axis++) {
        state->strides[axis] = view->shape[axis] == 1 ? view->itemsize : view->strides[axis];
        if (state->strides[axis] < 0) return refuse("strides must be positive");
        request->out_size += (size_t)((view->shape[axis] - 1) * state->strides[axis]);
    }
    return 0;
}

static int parse_norm(PyObject *norm, slab_request *request, ext_request_state *state, int rank)
{
    const char *mean, *std;
    Py_ssize_t mean_size, std_size;
    PyObject *shape;
    if (!PyArg_ParseTuple(norm, "y#y#O", &mean, &mean_size, &std, &std_size, &shape) ||
        ext_parse_integers(shape, state->norm_shape, rank) < 0)
        return -1;
    Py_ssize_t size = sizeof(double);
    for (int axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(size, state->norm_shape[axis], &size)) size = -1;
    if (mean_size != size || std_size != size) return refuse("mean and std do not fit their shape");
    request->mean = (const double *)mean;
    request->std = (const double *)std;
    request->norm_shape = state->norm_shape;
    return 0;
}

static int parse_request(PyObject *tuple, slab_request *request, ext_request_state *state)
{
    PyObject *array, *index, *out, *norm = Py_None, *fill = Py_None;
    unsigned long points;
    int decode, kind = SLAB_KIND_NONE, exact = 0;
    *request = (slab_request)SLAB_REQUEST_INIT;
    if (!PyArg_ParseTuple(tuple, "O!O!kOp|(iI)OzOp", ext_array_type, &array, &PyTuple_Type, &index,
                          &points, &out, &decode, &kind, &request->dtype.size, &norm,
                          &request->transform, &fill, &exact))
        return -1;
    if (fill != Py_None) {
        state->fill_nan = PyFloat_AsDouble(fill);
        if (PyErr_Occurred()) return -1;
        request->fill_nan = &state->fill_nan;
    }
    request->exact_range = exact;
    request->array = ((ext_array *)array)->handle;
    request->index = state->index;
    request->decode = decode;
    request->dtype.kind = (slab_kind)kind;
    int rank = slab_array_describe(request->array)->rank;
    if (PyTuple_Size(index) != rank) return refuse("an index needs one item for each axis");
    for (int axis = 0; axis < rank; axis++)
        if (ext_parse_index(PyTuple_GetItem(index, axis), points >> axis & 1, &state->index[axis]) <
            0)
            return -1;
    if (norm != Py_None && parse_norm(norm, request, state, rank) < 0) return -1;
    return parse_out(out, request, state, rank);
}

int ext_batch_parse(ext_batch *batch, PyObject *requests)
{
    memset(batch, 0, sizeof *batch);
    Py_ssize_t count = PyTuple_Size(requests);
    if (count < 0) return -1;
    batch->source = Py_NewRef(requests);
    batch->requests = PyMem_Calloc((size_t)count, sizeof *batch->requests);
    batch->states = PyMem_Calloc((size_t)count, sizeof *batch->states);
    if (!batch->requests || !batch->states) {
        PyErr_NoMemory();
        return -1;
    }
    batch->count = (size_t)count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (parse_request(PyTuple_GetItem(requests, i), &batch->requests[i], &batch->states[i]) < 0)
            return -1;
    return 0;
}

int ext_batch_collect(ext_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const ext_request_state *state = &batch->states[i];
        slab_kind kind = slab_array_describe(batch->requests[i].array)->dtype.kind;
        for (size_t n = 0; n < state->string_count; n++) {
            PyObject *element = ext_element(&state->strings[n], kind);
            int rc = element ? PyList_Append(state->list, element) : -1;
            Py_XDECREF(element);
            if (rc < 0) return -1;
        }
    }
    return 0;
}

void ext_batch_release(ext_batch *batch, bool filled)
{
    ext_batch old = *batch; /* releasing objects can run other threads */
    memset(batch, 0, sizeof *batch);
    for (size_t i = 0; i < old.count; i++) {
        ext_request_state *state = &old.states[i];
        if (filled && state->strings) slab_strings_free(state->strings, state->string_count);
        PyMem_Free(state->strings);
        PyBuffer_Release(&state->out);
    }
    PyMem_Free(old.requests);
    PyMem_Free(old.states);
    Py_XDECREF(old.source);
}
