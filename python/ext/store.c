/* _core.Store: bytes and Python objects as stores. _sources/adapters.py has the Python half. */
#include "ext.h"

#include <stdio.h>
#include <string.h>

typedef struct ext_store {
    PyObject ob_base;
    slab_store *handle;
} ext_store;

/* A Python object that the engine holds, with its bytes if it has lent them. */
typedef struct held {
    PyObject *object;
    Py_buffer view;
} held;

static PyTypeObject *store_type;

static held *held_new(PyObject *object, PyObject *bytes)
{
    held *self = PyMem_Calloc(1, sizeof *self);
    if (!self) return (held *)PyErr_NoMemory();
    if (bytes && PyObject_GetBuffer(bytes, &self->view, PyBUF_SIMPLE) < 0) {
        PyMem_Free(self);
        return NULL;
    }
    self->object = Py_NewRef(object);
    return self;
}

static void held_free(void *arg)
{
    held *self = arg;
    PyGILState_STATE gil;
    if (!ext_callback_enter(&gil)) return;
    if (self->view.obj) PyBuffer_Release(&self->view);
    Py_DECREF(self->object);
    PyMem_Free(self);
    ext_callback_leave(gil);
}

static slab_status fail(slab_error *err, slab_status code, const char *message)
{
    snprintf(err->message, sizeof err->message, "%s", message);
    return err->code = code;
}

/* Takes the GIL, unless this thread's call is already ending with a signal handler's exception. */
static slab_status enter(PyGILState_STATE *gil, slab_error *err)
{
    if (!ext_callback_enter(gil)) return fail(err, SLAB_ERR_CANCELLED, "Python is exiting");
    if (!PyErr_Occurred()) return SLAB_OK;
    ext_callback_leave(*gil);
    return fail(err, SLAB_ERR_CANCELLED, "interrupted");
}

static slab_status take_exception(slab_error *err)
{
    /* Ctrl-C inside the callback is left for ext_call_end. */
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return fail(err, SLAB_ERR_CANCELLED, "interrupted");
    slab_status code = PyErr_ExceptionMatches(PyExc_PermissionError) ? SLAB_ERR_DENIED
                       : PyErr_ExceptionMatches(PyExc_MemoryError)   ? SLAB_ERR_MEMORY
                                                                     : SLAB_ERR_STORE;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *name = PyType_GetName((PyTypeObject *)type);
    PyObject *text = name ? PyUnicode_FromFormat("%U: %S", name, value) : NULL;
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    fail(err, code, message ? message : "the object raised an exception");
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(name);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return code;
}

/* Drops `result` and the GIL. An exception comes before `status`. */
static slab_status leave(PyGILState_STATE gil, PyObject *result, slab_status status,
                         slab_error *err)
{
    if (PyErr_Occurred()) status = take_exception(err);
    Py_XDECREF(result);
    ext_callback_leave(gil);
    return status;
}

/* The adapter's `open` gives None, a size, or all the bytes. The handle holds the key. */
static slab_status store_open(void *arg, const char *key, slab_store_object *out, slab_error *err)
{
    PyGILState_STATE gil;
    if (enter(&gil, err) != SLAB_OK) return err->code;
    PyObject *name = ext_text(key);
    PyObject *found = name ? PyObject_CallMethod(((held *)arg)->object, "open", "O", name) : NULL;
    bool sized = found && PyLong_Check(found);
    if (sized) out->size = PyLong_AsUnsignedLongLong(found);
    held *handle = found && found != Py_None && !PyErr_Occurred()
                       ? held_new(name, sized ? NULL : found)
                       : NULL;
    if (handle && !sized) {
        out->data = handle->view.buf;
        out->size = (uint64_t)handle->view.len;
    }
    out->handle = handle;
    Py_XDECREF(name);
    return leave(gil, found, handle ? SLAB_OK : SLAB_ERR_NOT_FOUND, err);
}

static slab_status store_read(void *arg, void *handle, uint64_t offset, size_t size, void *out,
                              slab_error *err)
{
    PyGILState_STATE gil;
    if (enter(&gil, err) != SLAB_OK) return err->code;
    PyObject *bytes =
        PyObject_CallMethod(((held *)arg)->object, "read", "OKn", ((held *)handle)->object,
                            (unsigned long long)offset, (Py_ssize_t)size);
    Py_buffer view;
    slab_status rc = SLAB_OK;
    if (bytes && PyObject_GetBuffer(bytes, &view, PyBUF_SIMPLE) == 0) {
        if ((size_t)view.len == size)
            memcpy(out, view.buf, size);
        else
            rc = fail(err, SLAB_ERR_CHANGED, "it gave more or fewer bytes than were asked for");
        PyBuffer_Release(&view);
    }
    return leave(gil, bytes, rc, err);
}

static void store_close(void *arg, void *handle)
{
    (void)arg;
    held_free(handle);
}

/* The adapter's `list` gives None if it cannot, else a list of (name as bytes, is a folder). */
static slab_status store_list(void *arg, const char *folder, slab_store_names *names,
                              slab_error *err)
{
    PyGILState_STATE gil;
    if (enter(&gil, err) != SLAB_OK) return err->code;
    PyObject *items = PyObject_CallMethod(((held *)arg)->object, "list", "N", ext_text(folder));
    slab_status rc = items == Py_None
                         ? fail(err, SLAB_ERR_UNSUPPORTED, "this store cannot list a folder")
                         : SLAB_OK;
    for (Py_ssize_t i = 0; items && rc == SLAB_OK && i < PyList_Size(items); i++) {
        const char *name;
        int is_folder;
        if (!PyArg_ParseTuple(PyList_GetItem(items, i), "yp", &name, &is_folder)) break;
        rc = slab_store_names_add(names, name, is_folder, err);
    }
    return leave(gil, items, rc, err);
}

/* store(adapter, name, data): a memory store of `data`, or if that is None a callback store. */
static PyObject *store_new(PyObject *module, PyObject *args)
{
    (void)module;
    static const slab_store_callbacks callbacks = {sizeof callbacks, store_open, store_read,
                                                   store_close,      store_list, held_free};
    PyObject *adapter, *data;
    const char *name;
    if (!PyArg_ParseTuple(args, "OsO", &adapter, &name, &data)) return NULL;
    ext_store *self = (ext_store *)PyType_GenericAlloc(store_type, 0);
    held *arg = self ? held_new(adapter, data == Py_None ? NULL : data) : NULL;
    if (arg) {
        slab_error err;
        PyThreadState *state = ext_call_begin();
        slab_status rc = data == Py_None
                             ? slab_store_from_callbacks(name, &callbacks, arg, &self->handle, &err)
                             : slab_store_from_memory(arg->view.buf, (size_t)arg->view.len,
                                                      held_free, arg, &self->handle, &err);
        if (ext_call_end(state, rc, &err) == 0) return (PyObject *)self;
    }
    Py_XDECREF((PyObject *)self);
    return NULL;
}

static void store_dealloc(PyObject *self)
{
    PyThreadState *state = PyEval_SaveThread();
    slab_store_close(((ext_store *)self)->handle);
    PyEval_RestoreThread(state);
    ext_object_free(self);
}

static PyObject *store_url(PyObject *self, PyObject *unused)
{
    (void)unused;
    return ext_text(slab_store_url(((ext_store *)self)->handle));
}

static PyObject *adapters_of(PyObject *module, PyObject *args)
{
    (void)module;
    ext_dataset *dataset;
    if (!PyArg_ParseTuple(args, "O!", ext_dataset_type, &dataset)) return NULL;
    PyObject *adapters = PyList_New(0);
    const slab_store *store;
    for (size_t i = 0; adapters && (store = slab_dataset_store(dataset->handle, i)); i++)
        if (PyList_Append(adapters, ((held *)slab_store_arg(store))->object) < 0)
            Py_CLEAR(adapters);
    return adapters;
}

int ext_store_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"url", store_url, METH_NOARGS, NULL}, {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, store_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyMethodDef functions[] = {{"store", store_new, METH_VARARGS, NULL},
                                      {"adapters_of", adapters_of, METH_VARARGS, NULL},
                                      {0}};
    store_type = ext_type_add(module, "hyperslab._core.Store", sizeof(ext_store), slots);
    return store_type ? PyModule_AddFunctions(module, functions) : -1;
}
