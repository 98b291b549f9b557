/* Plain values, to and from Python. */
#include "ext.h"

#include <string.h>

PyObject *ext_text(const char *text)
{
    if (!text) Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

/* Steals `item`. On failure it drops the tuple. */
static void put(PyObject **tuple, size_t position, PyObject *item)
{
    if (!item || PyTuple_SetItem(*tuple, (Py_ssize_t)position, item) < 0) Py_CLEAR(*tuple);
}

PyObject *ext_texts(const char *const *texts, size_t count)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) put(&tuple, i, ext_text(texts[i]));
    return tuple;
}

PyObject *ext_integers(const int64_t *values, size_t count)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) put(&tuple, i, PyLong_FromLongLong(values[i]));
    return tuple;
}

PyObject *ext_dtype_name(slab_dtype type)
{
    char name[32];
    slab_dtype_name(type, name);
    return PyUnicode_FromString(name);
}

static PyObject *attr_value(const slab_attr *attr)
{
    if (attr->kind == SLAB_ATTR_STRINGS) return ext_texts(attr->data, attr->count);
    if (attr->kind != SLAB_ATTR_VALUES)
        return PyBytes_FromStringAndSize(attr->data, (Py_ssize_t)attr->count);
    if (attr->dtype.kind != SLAB_KIND_STRING && attr->dtype.kind != SLAB_KIND_BLOB)
        return PyBytes_FromStringAndSize(attr->data, (Py_ssize_t)(attr->count * attr->dtype.size));
    const slab_string *strings = attr->data;
    PyObject *tuple = PyTuple_New((Py_ssize_t)attr->count);
    for (size_t i = 0; tuple && i < attr->count; i++)
        put(&tuple, i, ext_element(&strings[i], attr->dtype.kind));
    return tuple;
}

PyObject *ext_element(const slab_string *element, slab_kind kind)
{
    const char *data = element->data ? element->data : "";
    if (kind == SLAB_KIND_BLOB) return PyBytes_FromStringAndSize(data, (Py_ssize_t)element->size);
    return PyUnicode_DecodeUTF8(data, (Py_ssize_t)element->size, "surrogateescape");
}

PyObject *ext_attrs(slab_attrs attrs)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)attrs.count);
    for (size_t i = 0; tuple && i < attrs.count; i++) {
        const slab_attr *attr = &attrs.items[i];
        PyObject *dtype =
            attr->kind == SLAB_ATTR_VALUES ? ext_dtype_name(attr->dtype) : PyUnicode_FromString("");
        put(&tuple, i,
            Py_BuildValue("NiNNN", ext_text(attr->name), (int)attr->kind, dtype,
                          PyBool_FromLong(attr->implied), attr_value(attr)));
    }
    return tuple;
}

const char **ext_strings(PyObject *tuple, size_t *count)
{
    Py_ssize_t size = PyTuple_Size(tuple);
    if (size < 0) return NULL;
    const char **strings = (const char **)PyMem_Calloc((size_t)size + 1, sizeof *strings);
    if (!strings) {
        PyErr_NoMemory();
        return NULL;
    }
    for (Py_ssize_t i = 0; i < size; i++) {
        char *text;
        /* Without a length to fill, this refuses an embedded NUL. */
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &text, NULL) < 0) {
            PyMem_Free((void *)strings);
            return NULL;
        }
        strings[i] = text;
    }
    *count = (size_t)size;
    return strings;
}

int ext_parse_integers(PyObject *tuple, int64_t *values, int count)
{
    if (!PyTuple_Check(tuple) || PyTuple_Size(tuple) != count) {
        PyErr_Format(PyExc_TypeError, "expected a tuple of %d integers", count);
        return -1;
    }
    for (int i = 0; i < count; i++) {
        values[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
        if (values[i] == -1 && PyErr_Occurred()) return -1;
    }
    return 0;
}
