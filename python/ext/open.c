/* The functions that make datasets, and the raw read that Parquet references need. */
#include "ext.h"

typedef enum option_kind {
    OPTION_TEXT,     /* bytes, to a const char * */
    OPTION_TEXTS,    /* a tuple of bytes, to a const char *const * and the size_t after it */
    OPTION_INTEGER,  /* to an int64_t */
    OPTION_INTEGERS, /* their bytes, to a const int64_t * and the size_t after it */
    OPTION_FLAG      /* to a bool */
} option_kind;

#define OPTION(name, kind) {#name, kind, offsetof(slab_open_options, name)}

static const struct option {
    const char *name;
    option_kind kind;
    size_t offset;
} known_options[] = {
    OPTION(concat_dim, OPTION_TEXT),
    OPTION(group, OPTION_TEXT),
    OPTION(drop_variables, OPTION_TEXTS),
    OPTION(overlap, OPTION_TEXT),
    OPTION(combine, OPTION_TEXT),
    OPTION(compat, OPTION_TEXT),
    OPTION(mask_default_fill, OPTION_FLAG),
    OPTION(consolidated, OPTION_TEXT),
    OPTION(zarr_format, OPTION_INTEGER),
    OPTION(reuse_index, OPTION_TEXT),
    OPTION(concat_dims, OPTION_TEXTS),
    OPTION(places, OPTION_INTEGERS),
    OPTION(join, OPTION_TEXT),
    OPTION(data_vars, OPTION_TEXT),
    OPTION(data_var_names, OPTION_TEXTS),
    OPTION(coords, OPTION_TEXT),
    OPTION(coord_names, OPTION_TEXTS),
    OPTION(combine_attrs, OPTION_TEXT),
    OPTION(attrs_file, OPTION_TEXT),
    OPTION(errors, OPTION_TEXT),
    OPTION(from_names, OPTION_TEXT),
    OPTION(from_attr, OPTION_TEXT),
    OPTION(filter_by_keys, OPTION_TEXTS),
    OPTION(keep_dim, OPTION_TEXT),
    OPTION(branch, OPTION_TEXT),
    OPTION(tag, OPTION_TEXT),
    OPTION(snapshot, OPTION_TEXT),
    OPTION(virtual_prefixes, OPTION_TEXTS),
    {0},
};

static void release_options(slab_open_options *options)
{
    for (const struct option *option = known_options; option->name; option++)
        if (option->kind == OPTION_TEXTS) PyMem_Free(*(void **)((char *)options + option->offset));
}

static int set_option(option_kind kind, PyObject *value, void *field)
{
    switch (kind) {
    case OPTION_TEXT: return PyBytes_AsStringAndSize(value, (char **)field, NULL);
    case OPTION_TEXTS:
        *(const char ***)field = ext_strings(value, (size_t *)((const char ***)field + 1));
        break;
    case OPTION_INTEGERS:
        *(const char **)field = PyBytes_AsString(value);
        *(size_t *)((const char **)field + 1) = (size_t)PyBytes_Size(value) / sizeof(int64_t);
        break;
    case OPTION_INTEGER: *(int64_t *)field = PyLong_AsLongLong(value); break;
    case OPTION_FLAG: *(bool *)field = PyObject_IsTrue(value) > 0; break;
    }
    return PyErr_Occurred() ? -1 : 0;
}

/* Points `options` into `keywords`, which may be NULL. After success, call release_options. */
static int parse_options(PyObject *keywords, slab_open_options *options)
{
    *options = (slab_open_options)SLAB_OPEN_OPTIONS_INIT;
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);) {
        const struct option *option = known_options;
        while (option->name && PyUnicode_CompareWithASCIIString(name, option->name) != 0) option++;
        if (!option->name) PyErr_Format(PyExc_TypeError, "%R is not an option of opening", name);
        if (!option->name ||
            set_option(option->kind, value, (char *)options + option->offset) < 0) {
            release_options(options);
            return -1;
        }
    }
    return 0;
}

static slab_context *handle_of(PyObject *context)
{
    return ((ext_context *)context)->handle;
}

static PyObject *open_sources(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    PyObject *context, *tuple, *result = NULL;
    slab_open_options options;
    if (!PyArg_ParseTuple(args, "O!O", ext_context_type, &context, &tuple) ||
        parse_options(keywords, &options) < 0)
        return NULL;
    size_t count;
    const char **sources = ext_strings(tuple, &count);
    if (sources) {
        slab_dataset *dataset = NULL;
        slab_error err;
        PyThreadState *state = ext_call_begin();
        slab_status rc = slab_open(handle_of(context), sources, count, &options, &dataset, &err);
        result = ext_dataset_finish(state, rc, &err, context, dataset);
    }
    PyMem_Free((void *)sources);
    release_options(&options);
    return result;
}

static PyObject *join(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    PyObject *context, *tuple, *result = NULL;
    slab_open_options options;
    if (!PyArg_ParseTuple(args, "O!O!", ext_context_type, &context, &PyTuple_Type, &tuple) ||
        parse_options(keywords, &options) < 0)
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    slab_dataset **members = (slab_dataset **)PyMem_Calloc(count + 1, sizeof *members);
    if (!members) {
        PyErr_NoMemory();
        goto done;
    }
    for (size_t i = 0; i < count; i++) {
        PyObject *member = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (Py_TYPE(member) != ext_dataset_type) {
            PyErr_SetString(PyExc_TypeError, "only datasets can be joined");
            goto done;
        }
        members[i] = ((ext_dataset *)member)->handle;
    }
    slab_dataset *dataset = NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_join(handle_of(context), members, count, &options, &dataset, &err);
    result = ext_dataset_finish(state, rc, &err, context, dataset);
done:
    PyMem_Free((void *)members);
    release_options(&options);
    return result;
}

/* Points `columns` into the bytes objects of `tuple`. The caller frees `columns->urls`. */
static int parse_columns(PyObject *tuple, slab_reference_columns *columns)
{
    PyObject *urls;
    unsigned long long first;
    const char *url, *offset, *length, *bounds, *raw;
    Py_ssize_t url_size, offset_size, length_size, bounds_size, raw_size;
    if (!PyArg_ParseTuple(tuple, "sKOy#y#y#z#y#", &columns->array, &first, &urls, &url, &url_size,
                          &offset, &offset_size, &length, &length_size, &bounds, &bounds_size, &raw,
                          &raw_size))
        return -1;
    columns->struct_size = sizeof *columns;
    columns->first = first;
    columns->count = (size_t)url_size / sizeof(int32_t);
    columns->url = (const int32_t *)url;
    columns->offset = (const int64_t *)offset;
    columns->length = (const int64_t *)length;
    columns->raw_bounds = (const int64_t *)bounds;
    columns->raw = raw;
    if (offset_size != 2 * url_size || length_size != offset_size ||
        (bounds &&
         (bounds_size != offset_size + 8 || columns->raw_bounds[columns->count] > raw_size))) {
        PyErr_SetString(PyExc_ValueError, "reference columns differ in length");
        return -1;
    }
    columns->urls = ext_strings(urls, &columns->url_count);
    return columns->urls ? 0 : -1;
}

static PyObject *open_references(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    PyObject *context, *tuple, *result = NULL;
    const char *json, *origin;
    Py_ssize_t size, origin_size;
    slab_open_options options;
    if (!PyArg_ParseTuple(args, "O!y#O!z#", ext_context_type, &context, &json, &size, &PyTuple_Type,
                          &tuple, &origin, &origin_size) ||
        parse_options(keywords, &options) < 0)
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    slab_reference_columns *columns = PyMem_Calloc(count + 1, sizeof *columns);
    if (!columns) {
        PyErr_NoMemory();
        goto done;
    }
    for (size_t i = 0; i < count; i++)
        if (parse_columns(PyTuple_GetItem(tuple, (Py_ssize_t)i), &columns[i]) < 0) goto done;
    slab_dataset *dataset = NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_open_references(handle_of(context), json, (size_t)size, columns, count,
                                          origin, &options, &dataset, &err);
    result = ext_dataset_finish(state, rc, &err, context, dataset);
done:
    for (size_t i = 0; columns && i < count; i++) PyMem_Free((void *)columns[i].urls);
    PyMem_Free(columns);
    release_options(&options);
    return result;
}

static PyObject *restore(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context;
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O!y#", ext_context_type, &context, &bytes, &size)) return NULL;
    slab_dataset *dataset = NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_dataset_restore(handle_of(context), bytes, (size_t)size, &dataset, &err);
    return ext_dataset_finish(state, rc, &err, context, dataset);
}

static PyObject *fetch(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context, *result = NULL;
    const char *url;
    unsigned long long limit;
    if (!PyArg_ParseTuple(args, "O!yK", ext_context_type, &context, &url, &limit)) return NULL;
    void *bytes = NULL;
    size_t size = 0;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_fetch(handle_of(context), url, limit, &bytes, &size, &err);
    if (ext_call_end(state, rc, &err) == 0)
        result = PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    slab_free(bytes);
    return result;
}

static PyObject *find_sources(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context, *result = NULL;
    const char *target = NULL;
    PyObject *given;
    if (!PyArg_ParseTuple(args, "O!O!|y", ext_context_type, &context, &PyTuple_Type, &given,
                          &target))
        return NULL;
    slab_string *urls = NULL;
    size_t count = 0;
    const char **sources = ext_strings(given, &count);
    if (!sources) return NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc =
        slab_find_new_sources(handle_of(context), sources, count, target, &urls, &count, &err);
    if (rc != SLAB_OK) count = 0;
    if (ext_call_end(state, rc, &err) == 0) result = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; result && i < count; i++) {
        PyObject *url = PyUnicode_DecodeFSDefault(urls[i].data);
        if (!url || PyList_SetItem(result, (Py_ssize_t)i, url) < 0) Py_CLEAR(result);
    }
    PyMem_Free((void *)sources);
    slab_strings_free(urls, count);
    slab_free(urls);
    return result;
}

static PyObject *detect_format(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context;
    const char *source, *format = NULL;
    if (!PyArg_ParseTuple(args, "O!y", ext_context_type, &context, &source)) return NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_detect_format(handle_of(context), source, &format, &err);
    return ext_call_end(state, rc, &err) == 0 ? ext_text(format) : NULL;
}

int ext_open_register(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"open", (PyCFunction)(void (*)(void))open_sources, METH_VARARGS | METH_KEYWORDS, NULL},
        {"open_references", (PyCFunction)(void (*)(void))open_references,
         METH_VARARGS | METH_KEYWORDS, NULL},
        {"find_sources", find_sources, METH_VARARGS, NULL},
        {"detect_format", detect_format, METH_VARARGS, NULL},
        {"fetch", fetch, METH_VARARGS, NULL},
        {"join", (PyCFunction)(void (*)(void))join, METH_VARARGS | METH_KEYWORDS, NULL},
        {"restore", restore, METH_VARARGS, NULL},
        {0}};
    return PyModule_AddFunctions(module, functions);
}
