/* _core.Array: what an array looks like. Reading is in read.c. */
#include "ext.h"

PyTypeObject *ext_array_type;

static const slab_array *handle_of(PyObject *self)
{
    return ((ext_array *)self)->handle;
}

PyObject *ext_array_wrap(PyObject *dataset, const slab_array *handle)
{
    ext_array *self = (ext_array *)PyType_GenericAlloc(ext_array_type, 0);
    if (!self) return NULL;
    self->handle = handle;
    self->dataset = Py_NewRef(dataset);
    return (PyObject *)self;
}

static void array_dealloc(PyObject *self)
{
    Py_DECREF(((ext_array *)self)->dataset);
    ext_object_free(self);
}

static PyObject *array_describe(PyObject *self, PyObject *unused)
{
    (void)unused;
    const slab_array_info *info = slab_array_describe(handle_of(self));
    size_t rank = (size_t)info->rank;
    return Py_BuildValue("NNNNN", ext_integers(info->shape, rank), ext_texts(info->dims, rank),
                         ext_integers(info->chunks, rank), ext_dtype_name(info->dtype),
                         ext_dtype_name(info->decoded_dtype));
}

static PyObject *array_storage(PyObject *self, PyObject *unused)
{
    (void)unused;
    const slab_array_info *info = slab_array_describe(handle_of(self));
    static const char *const conventions[] = {NULL, "netcdf3", "netcdf4", "zarr2", "zarr3"};
    PyObject *shards =
        info->shards ? ext_integers(info->shards, (size_t)info->rank) : Py_NewRef(Py_None);
    /* clang-format off */
    return Py_BuildValue("{snsNsNsNsNsNsNsNszsNsNszszsNsNsN}",
                         "parts", (Py_ssize_t)info->part_count,
                         "codecs", ext_text(info->codecs),
                         "compressed", PyBool_FromLong(info->compressed),
                         "unreadable", ext_text(info->unreadable),
                         "named_dims", PyBool_FromLong(info->named_dims),
                         "text", PyBool_FromLong(info->dtype.kind == SLAB_KIND_STRING),
                         "partial_reads", PyBool_FromLong(info->partial_reads),
                         "regular", PyBool_FromLong(info->regular),
                         "convention", conventions[info->convention],
                         "contiguous", PyBool_FromLong(info->contiguous),
                         "shards", shards,
                         "compressor", info->compressor,
                         "checksum", info->checksum,
                         "shuffled", PyBool_FromLong(info->shuffled),
                         "declared", ext_text(info->declared),
                         "fields", ext_text(info->fields));
    /* clang-format on */
}

static PyObject *array_attrs(PyObject *self, PyObject *unused)
{
    (void)unused;
    return ext_attrs(slab_array_describe(handle_of(self))->attrs);
}

static PyObject *lengths_along(PyObject *self, PyObject *args, bool of_chunks)
{
    int axis;
    if (!PyArg_ParseTuple(args, "i", &axis)) return NULL;
    int64_t *lengths;
    size_t count;
    slab_error err;
    if ((of_chunks ? slab_array_chunk_lengths : slab_array_part_lengths)(
            handle_of(self), axis, &lengths, &count, &err) != SLAB_OK)
        return ext_raise(&err);
    PyObject *tuple = ext_integers(lengths, count);
    slab_free(lengths);
    return tuple;
}

static PyObject *array_chunk_lengths(PyObject *self, PyObject *args)
{
    return lengths_along(self, args, true);
}

static PyObject *array_part_lengths(PyObject *self, PyObject *args)
{
    return lengths_along(self, args, false);
}
static PyObject *array_excerpt(PyObject *self, PyObject *args)
{
    PyObject *first, *last;
    int64_t start[SLAB_MAX_RANK], stop[SLAB_MAX_RANK];
    int rank = slab_array_describe(handle_of(self))->rank;
    if (!PyArg_ParseTuple(args, "OO", &first, &last) ||
        ext_parse_integers(first, start, rank) < 0 || ext_parse_integers(last, stop, rank) < 0)
        return NULL;
    slab_dataset *excerpt = NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_array_excerpt(handle_of(self), start, stop, &excerpt, &err);
    const ext_dataset *dataset = (ext_dataset *)((ext_array *)self)->dataset;
    return ext_dataset_finish(state, rc, &err, dataset->context, excerpt);
}

int ext_array_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"describe", array_describe, METH_NOARGS, NULL},
                                    {"storage", array_storage, METH_NOARGS, NULL},
                                    {"attrs", array_attrs, METH_NOARGS, NULL},
                                    {"chunk_lengths", array_chunk_lengths, METH_VARARGS, NULL},
                                    {"part_lengths", array_part_lengths, METH_VARARGS, NULL},
                                    {"excerpt", array_excerpt, METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, array_dealloc}, {Py_tp_methods, methods}, {0}};
    ext_array_type = ext_type_add(module, "hyperslab._core.Array", sizeof(ext_array), slots);
    return ext_array_type ? 0 : -1;
}
