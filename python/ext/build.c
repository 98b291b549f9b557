/* _core.build: a dataset from values and views. _core.pyi has the form of its arguments.
 *
 * The engine copies what it is given and does not block, so the GIL is kept. */
#include "ext.h"

#include <string.h>

/* Memory that lasts until the build ends is held as bytearrays in a list. */
static void *scratch(PyObject *held, size_t count, size_t size)
{
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)((count + 1) * size));
    void *memory = bytes && PyList_Append(held, bytes) == 0 ? PyByteArray_AsString(bytes) : NULL;
    Py_XDECREF(bytes);
    return memory;
}

static int parse_dtype(PyObject *tuple, void *out)
{
    slab_dtype *type = out;
    int kind;
    const char *unit;
    *type = (slab_dtype){0};
    if (!PyArg_ParseTuple(tuple, "iIs", &kind, &type->size, &unit)) return 0;
    type->kind = (slab_kind)kind;
    strncpy(type->unit, unit, sizeof type->unit - 1);
    return 1;
}

/* Elements of `type`: from bytes, or from a tuple of bytes if they are of variable length. */
static const void *parse_elements(PyObject *held, PyObject *value, slab_dtype type, size_t *count)
{
    char *data;
    Py_ssize_t size;
    if (type.kind != SLAB_KIND_STRING && type.kind != SLAB_KIND_BLOB) {
        if (PyBytes_AsStringAndSize(value, &data, &size) < 0) return NULL;
        *count = (size_t)size / (type.size ? type.size : 1);
        return data;
    }
    if ((size = PyTuple_Size(value)) < 0) return NULL;
    *count = (size_t)size;
    slab_string *strings = scratch(held, *count, sizeof *strings);
    for (size_t i = 0; strings && i < *count; i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(value, (Py_ssize_t)i), &data, &size) < 0)
            return NULL;
        strings[i] = (slab_string){data, (size_t)size};
    }
    return strings;
}

static const char **parse_texts(PyObject *held, PyObject *tuple, size_t *count)
{
    const char **given = ext_strings(tuple, count);
    const char **texts = given ? (const char **)scratch(held, *count, sizeof *texts) : NULL;
    if (texts) memcpy((void *)texts, (const void *)given, *count * sizeof *texts);
    PyMem_Free((void *)given);
    return texts;
}

static int parse_attrs(PyObject *held, PyObject *tuple, slab_attrs *out)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    slab_attr *items = count < 0 ? NULL : scratch(held, (size_t)count, sizeof *items);
    if (!items) return -1;
    *out = (slab_attrs){items, (size_t)count};
    for (Py_ssize_t i = 0; i < count; i++) {
        slab_attr *attr = &items[i];
        PyObject *value;
        int kind, implied;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "yiO&pO", &attr->name, &kind, parse_dtype,
                              &attr->dtype, &implied, &value))
            return -1;
        attr->kind = (slab_attr_kind)kind;
        attr->implied = implied;
        attr->data = kind == SLAB_ATTR_STRINGS
                         ? (const void *)parse_texts(held, value, &attr->count)
                         : parse_elements(held, value, attr->dtype, &attr->count);
        if (!attr->data) return -1;
    }
    return 0;
}

static int checked(slab_status rc, const slab_error *err)
{
    if (rc != SLAB_OK) ext_raise(err);
    return rc == SLAB_OK ? 0 : -1;
}

static int add_group(slab_builder *builder, PyObject *held, PyObject *item)
{
    slab_group group = {0};
    PyObject *attrs, *given;
    slab_error err;
    if (!PyArg_ParseTuple(item, "yOO!", &group.name, &attrs, &PyTuple_Type, &given) ||
        parse_attrs(held, attrs, &group.attrs) < 0)
        return -1;
    group.dim_count = (size_t)PyTuple_Size(given);
    slab_dim *dims = scratch(held, group.dim_count, sizeof *dims);
    if (!(group.dims = dims)) return -1;
    for (size_t i = 0; i < group.dim_count; i++) {
        long long length;
        int unlimited;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, (Py_ssize_t)i), "yLp", &dims[i].name, &length,
                              &unlimited))
            return -1;
        dims[i].length = length;
        dims[i].unlimited = unlimited;
    }
    return checked(slab_builder_add_group(builder, &group, &err), &err);
}

static int refuse(const char *reason)
{
    PyErr_SetString(PyExc_ValueError, reason);
    return -1;
}

static int add_values(slab_builder *builder, PyObject *held, const slab_array_spec *spec,
                      PyObject *content)
{
    slab_dtype type;
    PyObject *given;
    size_t count, wanted = 1;
    slab_error err;
    if (!PyArg_ParseTuple(content, "O&O", parse_dtype, &type, &given)) return -1;
    const void *values = parse_elements(held, given, type, &count);
    if (!values) return -1;
    for (int axis = 0; axis < spec->rank; axis++)
        if (__builtin_mul_overflow(wanted, spec->shape[axis], &wanted)) wanted = SIZE_MAX;
    if (count != wanted) return refuse("the values do not fit their shape");
    return checked(slab_builder_add_values(builder, spec, type, values, &err), &err);
}

static int add_view(slab_builder *builder, const slab_array_spec *spec, PyObject *content)
{
    PyObject *array, *taken, *shown;
    slab_index index[SLAB_MAX_RANK];
    int64_t wide[SLAB_MAX_RANK];
    int axes[SLAB_MAX_RANK];
    slab_error err;
    if (!PyArg_ParseTuple(content, "O!O!O", ext_array_type, &array, &PyTuple_Type, &taken, &shown))
        return -1;
    const slab_array *handle = ((ext_array *)array)->handle;
    int rank = slab_array_describe(handle)->rank;
    if (PyTuple_Size(taken) != rank) return refuse("an index needs one item for each axis");
    if (ext_parse_integers(shown, wide, rank) < 0) return -1;
    for (int axis = 0; axis < rank; axis++) {
        axes[axis] = (int)wide[axis];
        if (ext_parse_index(PyTuple_GetItem(taken, axis), false, &index[axis]) < 0) return -1;
    }
    return checked(slab_builder_add_view(builder, spec, handle, index, axes, &err), &err);
}

static int add_array(slab_builder *builder, PyObject *held, PyObject *item)
{
    slab_array_spec spec = SLAB_ARRAY_SPEC_INIT;
    int64_t shape[SLAB_MAX_RANK];
    PyObject *lengths, *dims, *attrs, *content;
    size_t rank;
    if (!PyArg_ParseTuple(item, "yOOOO!z", &spec.name, &lengths, &dims, &attrs, &PyTuple_Type,
                          &content, &spec.fields) ||
        !(spec.dims = parse_texts(held, dims, &rank)) || parse_attrs(held, attrs, &spec.attrs) < 0)
        return -1;
    if (rank > SLAB_MAX_RANK) return refuse("an array has more than 32 dimensions");
    spec.rank = (int)rank;
    spec.shape = shape;
    if (ext_parse_integers(lengths, shape, spec.rank) < 0) return -1;
    return PyTuple_Size(content) == 2 ? add_values(builder, held, &spec, content)
                                      : add_view(builder, &spec, content);
}

static PyObject *build(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context, *origin, *groups, *arrays;
    if (!PyArg_ParseTuple(args, "O!OO!O!", ext_context_type, &context, &origin, &PyTuple_Type,
                          &groups, &PyTuple_Type, &arrays))
        return NULL;
    const slab_dataset *like =
        Py_TYPE(origin) == ext_dataset_type ? ((ext_dataset *)origin)->handle : NULL;
    PyObject *held = PyList_New(0);
    if (!held) return NULL;
    slab_builder *builder = NULL;
    slab_dataset *dataset = NULL;
    slab_error err;
    int rc =
        checked(slab_builder_new(((ext_context *)context)->handle, like, &builder, &err), &err);
    for (Py_ssize_t i = 0; rc == 0 && i < PyTuple_Size(groups); i++)
        rc = add_group(builder, held, PyTuple_GetItem(groups, i));
    for (Py_ssize_t i = 0; rc == 0 && i < PyTuple_Size(arrays); i++)
        rc = add_array(builder, held, PyTuple_GetItem(arrays, i));
    if (rc == 0) rc = checked(slab_builder_finish(builder, &dataset, &err), &err);
    slab_builder_free(builder);
    Py_DECREF(held);
    return rc == 0 ? ext_dataset_wrap(context, dataset) : NULL;
}

int ext_build_register(PyObject *module)
{
    static PyMethodDef functions[] = {{"build", build, METH_VARARGS, NULL}, {0}};
    return PyModule_AddFunctions(module, functions);
}
