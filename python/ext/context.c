/* _core.Context. */
#include "ext.h"

#include <stdio.h>
#include <string.h>

PyTypeObject *ext_context_type;

/* Credential callbacks by key. The engine gets a key and not an object, because a background read
 * can outlive the Python context. */
static PyObject *suppliers;
static uintptr_t last_key;

static slab_status refuse(slab_error *err, const char *reason)
{
    if (err) {
        err->code = SLAB_ERR_DENIED;
        snprintf(err->message, sizeof err->message, "the credentials callback %s", reason);
    }
    return SLAB_ERR_DENIED;
}

/* The supplier returns JSON as bytes, or as a str what went wrong. */
static slab_status supply(void *arg, const char *service, char *json, size_t capacity,
                          slab_error *err)
{
    PyGILState_STATE gil;
    if (!ext_callback_enter(&gil)) return refuse(err, "cannot run while Python exits");
    PyObject *type, *value, *traceback; /* on the main thread, a signal handler's */
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *key = PyLong_FromVoidPtr(arg);
    PyObject *supplier = key ? PyObject_GetItem(suppliers, key) : NULL;
    PyObject *answer = supplier ? PyObject_CallFunction(supplier, "s", service) : NULL;
    slab_status rc = SLAB_OK;
    if (!answer || !PyBytes_Check(answer)) {
        const char *reason = answer ? PyUnicode_AsUTF8AndSize(answer, NULL) : NULL;
        rc = refuse(err, reason ? reason : "did not finish");
    } else if ((size_t)PyBytes_Size(answer) >= capacity) {
        rc = refuse(err, "returned too much");
    } else {
        memcpy(json, PyBytes_AsString(answer), (size_t)PyBytes_Size(answer) + 1);
    }
    Py_XDECREF(answer);
    Py_XDECREF(supplier);
    Py_XDECREF(key);
    /* Ctrl-C inside the callback is left for ext_call_end. */
    if (type || !PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
        PyErr_Restore(type, value, traceback);
    ext_callback_leave(gil);
    return rc;
}

/* Stores `supplier` under the context's key, or with NULL removes it. */
static int set_supplier(const ext_context *self, PyObject *supplier)
{
    PyObject *key = PyLong_FromVoidPtr((void *)self->credentials);
    if (!key) return -1;
    int rc = supplier ? PyDict_SetItem(suppliers, key, supplier) : PyDict_DelItem(suppliers, key);
    Py_DECREF(key);
    return rc;
}

static PyObject *context_new(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    static char *names[] = {
        "memory",        "threads",     "cache",   "cache_dir",       "cache_dir_size",
        "memcached",     "revalidate",  "missing", "storage_options", "retry_timeout",
        "lease_timeout", "credentials", NULL};
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    long long memory = -1, threads = -1, cache = -1, cache_dir_size = -1;
    PyObject *supplier = Py_None;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "|$LLLyLssssddO", names, &memory, &threads, &cache, &options.cache_dir,
            &cache_dir_size, &options.memcached, &options.revalidate, &options.missing,
            &options.storage_options, &options.retry_timeout, &options.lease_timeout, &supplier))
        return NULL;
    options.memory = memory;
    options.threads = threads;
    options.cache = cache;
    options.cache_dir_size = cache_dir_size;
    options.warn = ext_warn;

    ext_context *self = (ext_context *)PyType_GenericAlloc(ext_context_type, 0);
    if (!self) return NULL;
    if (supplier != Py_None) {
        self->credentials = ++last_key;
        options.credentials = supply;
        options.credentials_arg = (void *)self->credentials;
    }
    slab_error err;
    if (!self->credentials || set_supplier(self, supplier) == 0) {
        if (slab_context_new(&options, &self->handle, &err) == SLAB_OK) return (PyObject *)self;
        ext_raise(&err);
    }
    Py_DECREF(self);
    return NULL;
}

static void context_dealloc(PyObject *object)
{
    ext_context *self = (ext_context *)object;
    if (self->handle) {
        PyThreadState *state = PyEval_SaveThread();
        slab_context_close(self->handle);
        PyEval_RestoreThread(state);
    }
    if (self->credentials) {
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        set_supplier(self, NULL);
        PyErr_Restore(type, value, traceback);
    }
    ext_object_free(object);
}

static PyObject *context_stats(PyObject *self, PyObject *unused)
{
    (void)unused;
    slab_stats s = {.struct_size = sizeof s};
    PyThreadState *state = PyEval_SaveThread();
    slab_context_stats(((ext_context *)self)->handle, &s);
    PyEval_RestoreThread(state);
#define FIELD(name) #name, (unsigned long long)s.name
#define TIER(name, tier)                                                                           \
    name, "hits", (unsigned long long)s.tier_hits[tier], "bytes",                                  \
        (unsigned long long)s.tier_bytes[tier]
    return Py_BuildValue("{sKsKsKsKsKsKsKsKsKsKsKs{s{sKsK}s{sKsK}s{sKsK}}}", FIELD(requests),
                         FIELD(bytes_fetched), FIELD(bytes_decoded), FIELD(cache_hits),
                         FIELD(cache_misses), FIELD(retries), FIELD(peak_memory), FIELD(memory),
                         FIELD(memory_limit), FIELD(threads), FIELD(bytes_written), "tiers",
                         TIER("memory", SLAB_TIER_MEMORY), TIER("directory", SLAB_TIER_DIRECTORY),
                         TIER("memcached", SLAB_TIER_MEMCACHED));
#undef FIELD
#undef TIER
}

static PyObject *parse_size(PyObject *module, PyObject *args)
{
    (void)module;
    const char *text;
    int64_t bytes;
    slab_error err;
    if (!PyArg_ParseTuple(args, "s", &text)) return NULL;
    if (slab_parse_size(text, &bytes, &err) != SLAB_OK) return ext_raise(&err);
    return PyLong_FromLongLong(bytes);
}

int ext_context_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"stats", context_stats, METH_NOARGS, NULL}, {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, context_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyMethodDef functions[] = {
        {"context", (PyCFunction)(void (*)(void))context_new, METH_VARARGS | METH_KEYWORDS, NULL},
        {"parse_size", parse_size, METH_VARARGS, NULL},
        {0}};
    suppliers = PyDict_New();
    if (!suppliers) return -1;
    ext_context_type = ext_type_add(module, "hyperslab._core.Context", sizeof(ext_context), slots);
    return ext_context_type ? PyModule_AddFunctions(module, functions) : -1;
}
