/* _core.Dataset. */
#include "ext.h"

PyTypeObject *ext_dataset_type;

static slab_dataset *handle_of(PyObject *self)
{
    return ((ext_dataset *)self)->handle;
}

static void close_handle(slab_dataset *handle)
{
    PyThreadState *state = PyEval_SaveThread();
    slab_dataset_close(handle);
    PyEval_RestoreThread(state);
}

PyObject *ext_dataset_wrap(PyObject *context, slab_dataset *handle)
{
    ext_dataset *self = (ext_dataset *)PyType_GenericAlloc(ext_dataset_type, 0);
    if (!self) {
        close_handle(handle);
        return NULL;
    }
    self->handle = handle;
    self->context = Py_NewRef(context);
    return (PyObject *)self;
}

PyObject *ext_dataset_finish(PyThreadState *state, slab_status status, const slab_error *err,
                             PyObject *context, slab_dataset *handle)
{
    if (ext_call_end(state, status, err) == 0) return ext_dataset_wrap(context, handle);
    if (status == SLAB_OK) close_handle(handle);
    return NULL;
}

static void dataset_dealloc(PyObject *self)
{
    close_handle(handle_of(self));
    Py_DECREF(((ext_dataset *)self)->context);
    ext_object_free(self);
}

/* Steals `item`. On failure it drops the list. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *dataset_describe(PyObject *self, PyObject *unused)
{
    (void)unused;
    const slab_dataset_info *info = slab_dataset_describe(handle_of(self));
    return Py_BuildValue("NNnN", ext_text(info->format), ext_text(info->source),
                         (Py_ssize_t)info->source_count, ext_text(info->concat_dim));
}

static PyObject *dataset_names(PyObject *self, PyObject *unused)
{
    (void)unused;
    PyObject *names = PyList_New(0);
    const slab_array *array;
    for (size_t i = 0; names && (array = slab_dataset_array(handle_of(self), i)); i++)
        append(&names, ext_text(slab_array_describe(array)->name));
    return names;
}

static PyObject *describe_group(const slab_group *group)
{
    PyObject *dims = PyList_New(0);
    for (size_t i = 0; dims && i < group->dim_count; i++) {
        const slab_dim *dim = &group->dims[i];
        append(&dims, Py_BuildValue("NLN", ext_text(dim->name), (long long)dim->length,
                                    PyBool_FromLong(dim->unlimited)));
    }
    if (!dims) return NULL;
    return Py_BuildValue("NNN", ext_text(group->name), ext_attrs(group->attrs), dims);
}

static PyObject *dataset_groups(PyObject *self, PyObject *unused)
{
    (void)unused;
    PyObject *groups = PyList_New(0);
    const slab_group *group;
    for (size_t i = 0; groups && (group = slab_dataset_group(handle_of(self), i)); i++)
        append(&groups, describe_group(group));
    return groups;
}

static PyObject *dataset_array(PyObject *self, PyObject *position)
{
    size_t index = PyLong_AsSize_t(position);
    if (PyErr_Occurred()) return NULL;
    const slab_array *array = slab_dataset_array(handle_of(self), index);
    if (!array) return PyErr_Format(PyExc_IndexError, "no array number %zu", index);
    return ext_array_wrap(self, array);
}

static PyObject *dataset_save(PyObject *self, PyObject *args)
{
    const char *url;
    if (!PyArg_ParseTuple(args, "y", &url)) return NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_dataset_save(handle_of(self), url, &err);
    if (ext_call_end(state, rc, &err) < 0) return NULL;
    Py_RETURN_NONE;
}

static PyObject *dataset_serialize(PyObject *self, PyObject *unused)
{
    (void)unused;
    void *bytes = NULL;
    size_t size = 0;
    slab_error err;
    PyObject *result = NULL;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_dataset_serialize(handle_of(self), &bytes, &size, &err);
    if (ext_call_end(state, rc, &err) == 0)
        result = PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    if (rc == SLAB_OK) slab_free(bytes);
    return result;
}

static PyObject *dataset_digest(PyObject *self, PyObject *unused)
{
    (void)unused;
    char digest[33];
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_dataset_digest(handle_of(self), digest, &err);
    return ext_call_end(state, rc, &err) < 0 ? NULL : PyUnicode_FromString(digest);
}

int ext_dataset_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"describe", dataset_describe, METH_NOARGS, NULL},
                                    {"names", dataset_names, METH_NOARGS, NULL},
                                    {"groups", dataset_groups, METH_NOARGS, NULL},
                                    {"array", dataset_array, METH_O, NULL},
                                    {"save", dataset_save, METH_VARARGS, NULL},
                                    {"serialize", dataset_serialize, METH_NOARGS, NULL},
                                    {"digest", dataset_digest, METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, dataset_dealloc}, {Py_tp_methods, methods}, {0}};
    ext_dataset_type = ext_type_add(module, "hyperslab._core.Dataset", sizeof(ext_dataset), slots);
    return ext_dataset_type ? 0 : -1;
}
