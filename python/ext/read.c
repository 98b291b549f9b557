/* Reads that the caller waits for. */
#include "ext.h"

static PyObject *read_requests(PyObject *module, PyObject *requests)
{
    (void)module;
    ext_batch batch;
    slab_status status = SLAB_ERR_ARGUMENT;
    int rc = ext_batch_parse(&batch, requests);
    if (rc == 0) {
        slab_error err;
        PyThreadState *state = ext_call_begin();
        status = slab_read(batch.requests, batch.count, &err);
        rc = ext_call_end(state, status, &err);
    }
    if (rc == 0) rc = ext_batch_collect(&batch);
    ext_batch_release(&batch, status == SLAB_OK);
    return rc < 0 ? NULL : Py_NewRef(Py_None);
}

static int parse_one(ext_batch *batch, PyObject *request)
{
    *batch = (ext_batch){0};
    PyObject *requests = PyTuple_Pack(1, request);
    int rc = requests ? ext_batch_parse(batch, requests) : -1;
    Py_XDECREF(requests);
    return rc;
}

static PyObject *explain(PyObject *module, PyObject *request)
{
    (void)module;
    ext_batch batch;
    slab_cost cost = {.struct_size = sizeof cost};
    int rc = parse_one(&batch, request);
    if (rc == 0) {
        slab_error err;
        PyThreadState *state = ext_call_begin();
        slab_status status = slab_explain(batch.requests, &cost, &err);
        rc = ext_call_end(state, status, &err);
    }
    ext_batch_release(&batch, false);
    if (rc < 0) return NULL;
#define FIELD(name) #name, (unsigned long long)cost.name
    return Py_BuildValue("{sKsKsKsK}", FIELD(requests), FIELD(bytes_fetched), FIELD(bytes_decoded),
                         FIELD(peak_memory));
#undef FIELD
}

static PyObject *prefetch(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *request;
    int wait;
    if (!PyArg_ParseTuple(args, "Op", &request, &wait)) return NULL;
    ext_batch batch;
    int rc = parse_one(&batch, request);
    if (rc == 0) {
        slab_error err;
        slab_future *future = NULL;
        PyThreadState *state = ext_call_begin();
        slab_status status = slab_prefetch(batch.requests, wait ? &future : NULL, &err);
        if (status == SLAB_OK && future) {
            status = slab_future_wait(future, &err);
            slab_future_close(future);
        }
        rc = ext_call_end(state, status, &err);
    }
    ext_batch_release(&batch, false);
    return rc < 0 ? NULL : Py_NewRef(Py_None);
}

int ext_read_register(PyObject *module)
{
    static PyMethodDef functions[] = {{"read", read_requests, METH_O, NULL},
                                      {"explain", explain, METH_O, NULL},
                                      {"prefetch", prefetch, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions);
}
