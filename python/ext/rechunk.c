/* The steps of a rechunk. */
#include "selector.h"

typedef struct ext_rechunker {
    PyObject ob_base;
    slab_rechunker *handle;
    PyObject *dataset;
    PyObject *progress; /* only during a call that was given one */
} ext_rechunker;

static PyTypeObject *rechunker_type;

/* On the thread that made the call. Leaves an exception set for ext_call_end. */
static bool report(void *arg, uint64_t done, uint64_t total)
{
    const ext_rechunker *self = arg;
    if (!self->progress) return false;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(self->progress, "KK", (unsigned long long)done,
                                         (unsigned long long)total));
    bool raised = PyErr_Occurred() != NULL;
    PyGILState_Release(gil);
    return raised;
}

/* From a tuple of (bytes, int). Free it with PyMem_Free. */
static slab_dim_size *parse_sizes(PyObject *tuple, size_t *count)
{
    *count = (size_t)PyTuple_Size(tuple);
    slab_dim_size *sizes = PyMem_Calloc(*count + 1, sizeof *sizes);
    if (!sizes) PyErr_NoMemory();
    for (size_t i = 0; sizes && i < *count; i++) {
        long long size;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "yL", &sizes[i].name, &size)) {
            PyMem_Free(sizes);
            return NULL;
        }
        sizes[i].size = size;
    }
    return sizes;
}

static PyObject *make(PyObject *dataset, const char *target, slab_rechunk_options *options)
{
    ext_rechunker *self = PyObject_New(ext_rechunker, rechunker_type);
    if (!self) return NULL;
    self->handle = NULL;
    self->dataset = Py_NewRef(dataset);
    self->progress = NULL;
    options->progress = report;
    options->progress_arg = self;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc =
        slab_rechunker_new(((ext_dataset *)dataset)->handle, target, options, &self->handle, &err);
    if (ext_call_end(state, rc, &err) < 0) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *rechunker(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    static char *names[] = {"",          "",         "scratch",   "chunks",      "shards",
                            "variables", "selector", "dtype",     "zarr_format", "compressor",
                            "workers",   "lease",    "overwrite", "encoding",    "append",
                            "rewrite",   NULL};
    slab_rechunk_options o = SLAB_RECHUNK_OPTIONS_INIT;
    PyObject *dataset, *chunks, *shards, *variables, *selection, *result = NULL;
    const char *target, *scratch;
    int kind, overwrite, rewrite;
    long long zarr_format, workers;
    PyTypeObject *tuple = &PyTuple_Type;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!y$yO!O!O!O!(iI)LsLdpzzp", names,
                                     ext_dataset_type, &dataset, &target, &scratch, tuple, &chunks,
                                     tuple, &shards, tuple, &variables, tuple, &selection, &kind,
                                     &o.dtype.size, &zarr_format, &o.compressor, &workers, &o.lease,
                                     &overwrite, &o.encoding, &o.append, &rewrite))
        return NULL;
    o.scratch = *scratch ? scratch : NULL;
    o.dtype.kind = (slab_kind)kind;
    o.zarr_format = zarr_format;
    o.workers = workers;
    o.overwrite = overwrite;
    o.rewrite = rewrite;
    slab_selector selector = {0};
    o.selector = &selector;
    if ((o.chunks = parse_sizes(chunks, &o.chunk_count)) &&
        (o.shards = parse_sizes(shards, &o.shard_count)) &&
        (o.variables = ext_strings(variables, &o.variable_count)) &&
        ext_selector_parse(selection, &selector) == 0)
        result = make(dataset, target, &o);
    PyMem_Free((void *)o.chunks);
    PyMem_Free((void *)o.shards);
    PyMem_Free((void *)o.variables);
    ext_selector_release(&selector);
    return result;
}

static slab_rechunker *handle_of(PyObject *self)
{
    slab_rechunker *handle = ((ext_rechunker *)self)->handle;
    if (!handle) PyErr_SetString(PyExc_ValueError, "the rechunker is closed");
    return handle;
}

static PyObject *step(PyObject *self, slab_status (*function)(slab_rechunker *, slab_error *))
{
    slab_rechunker *handle = handle_of(self);
    if (!handle) return NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = function(handle, &err);
    return ext_call_end(state, rc, &err) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *begin(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return step(self, slab_rechunker_begin);
}

static PyObject *attach(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return step(self, slab_rechunker_attach);
}

static PyObject *discard(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return step(self, slab_rechunker_discard);
}

static PyObject *finish(PyObject *self, PyObject *progress)
{
    ((ext_rechunker *)self)->progress = progress == Py_None ? NULL : progress;
    PyObject *result = step(self, slab_rechunker_finish);
    ((ext_rechunker *)self)->progress = NULL;
    return result;
}

static PyObject *pending(PyObject *self, PyObject *args)
{
    Py_ssize_t pass;
    slab_rechunker *handle = handle_of(self);
    if (!handle || !PyArg_ParseTuple(args, "n", &pass)) return NULL;
    uint64_t *tasks;
    size_t count;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_rechunker_pending(handle, (size_t)pass, &tasks, &count, &err);
    PyObject *result = ext_call_end(state, rc, &err) < 0
                           ? NULL
                           : PyBytes_FromStringAndSize((char *)tasks, (Py_ssize_t)(count * 8));
    slab_free(tasks);
    return result;
}

static PyObject *run(PyObject *self, PyObject *args)
{
    Py_ssize_t pass, size;
    const char *tasks; /* the data of a bytes object is aligned */
    slab_rechunker *handle = handle_of(self);
    if (!handle || !PyArg_ParseTuple(args, "ny#", &pass, &tasks, &size)) return NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_rechunker_run(handle, (size_t)pass, (const uint64_t *)(const void *)tasks,
                                        (size_t)size / 8, &err);
    return ext_call_end(state, rc, &err) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *array_at(const slab_rechunker *handle, size_t index)
{
    const slab_rechunk_array *array = slab_rechunker_array(handle, index);
    size_t rank = (size_t)array->rank;
    return Py_BuildValue("N(NNNNs)", ext_text(array->name), ext_integers(array->shape, rank),
                         ext_integers(array->chunks, rank),
                         array->shards ? ext_integers(array->shards, rank) : Py_NewRef(Py_None),
                         ext_dtype_name(array->dtype), array->method);
}

static PyObject *pass_at(const slab_rechunker *handle, size_t index)
{
    const slab_rechunk_pass *pass = slab_rechunker_pass(handle, index);
    return Py_BuildValue("kkkkk", pass->tasks, pass->bytes, pass->bytes_read, pass->reads,
                         pass->writes);
}

static PyObject *list_of(const slab_rechunker *handle, size_t count,
                         PyObject *(*item_at)(const slab_rechunker *, size_t))
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = item_at(handle, i);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *plan(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const slab_rechunker *handle = handle_of(self);
    if (!handle) return NULL;
    const slab_rechunk_plan *p = slab_rechunker_plan(handle);
    return Py_BuildValue("NNNkkkkN", ext_text(p->target), list_of(handle, p->array_count, array_at),
                         list_of(handle, p->pass_count, pass_at), p->bytes, p->scratch, p->memory,
                         p->done, ext_text(p->report));
}

static PyObject *only_adds(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const slab_rechunker *handle = handle_of(self);
    return handle ? PyBool_FromLong(slab_rechunker_only_adds(handle)) : NULL;
}

static void release(ext_rechunker *self)
{
    slab_rechunker *handle = self->handle;
    self->handle = NULL;
    slab_set_interrupt(NULL, NULL); /* so that a remote lease is given up even after Ctrl-C */
    PyThreadState *state = PyEval_SaveThread();
    slab_rechunker_close(handle);
    PyEval_RestoreThread(state);
}

static PyObject *close_rechunker(PyObject *self, PyObject *Py_UNUSED(unused))
{
    release((ext_rechunker *)self);
    Py_RETURN_NONE;
}

static void dealloc(PyObject *self)
{
    if (((ext_rechunker *)self)->handle) release((ext_rechunker *)self);
    Py_DECREF(((ext_rechunker *)self)->dataset);
    ext_object_free(self);
}

int ext_rechunk_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"plan", plan, METH_NOARGS, NULL},
                                    {"begin", begin, METH_NOARGS, NULL},
                                    {"attach", attach, METH_NOARGS, NULL},
                                    {"pending", pending, METH_VARARGS, NULL},
                                    {"run", run, METH_VARARGS, NULL},
                                    {"finish", finish, METH_O, NULL},
                                    {"discard", discard, METH_NOARGS, NULL},
                                    {"only_adds", only_adds, METH_NOARGS, NULL},
                                    {"close", close_rechunker, METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, dealloc}, {0}};
    static PyMethodDef functions[] = {
        {"rechunker", (PyCFunction)(void (*)(void))rechunker, METH_VARARGS | METH_KEYWORDS, NULL},
        {0}};
    rechunker_type =
        ext_type_add(module, "hyperslab._core.Rechunker", sizeof(ext_rechunker), slots);
    return rechunker_type ? PyModule_AddFunctions(module, functions) : -1;
}
