/* Extracts, references and surveys. */
#include "selector.h"

static PyObject *extract(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *dataset, *variables, *selection, *result = NULL;
    const char *path;
    int overwrite;
    slab_selector selector = {0};
    if (!PyArg_ParseTuple(args, "O!yO!O!p", ext_dataset_type, &dataset, &path, &PyTuple_Type,
                          &variables, &PyTuple_Type, &selection, &overwrite))
        return NULL;
    slab_extract_options options = {sizeof options, .selector = &selector,
                                    .history = "hyperslab.extract", .overwrite = overwrite};
    if ((options.variables = ext_strings(variables, &options.variable_count)) &&
        ext_selector_parse(selection, &selector) == 0) {
        slab_error err;
        PyThreadState *state = ext_call_begin();
        slab_status rc = slab_extract(((ext_dataset *)dataset)->handle, path, &options, &err);
        if (ext_call_end(state, rc, &err) == 0) result = Py_NewRef(Py_None);
    }
    PyMem_Free((void *)options.variables);
    ext_selector_release(&selector);
    return result;
}

static PyObject *save_references(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *dataset;
    const char *url;
    if (!PyArg_ParseTuple(args, "O!y", ext_dataset_type, &dataset, &url)) return NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_dataset_save_references(((ext_dataset *)dataset)->handle, url, &err);
    return ext_call_end(state, rc, &err) < 0 ? NULL : Py_NewRef(Py_None);
}

/* Leaves an exception set for ext_call_end. */
static slab_status visit_columns(void *arg, const slab_reference_columns *c, slab_error *err)
{
    Py_ssize_t count = (Py_ssize_t)c->count;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = PyObject_CallFunction(
        arg, "NkNy#y#y#y#y#", ext_text(c->array), c->first, ext_texts(c->urls, c->url_count),
        c->url, 4 * count, c->offset, 8 * count, c->length, 8 * count, c->raw_bounds,
        8 * (count + 1), c->raw, (Py_ssize_t)c->raw_bounds[count]);
    Py_XDECREF(result);
    PyGILState_Release(gil);
    *err = (slab_error){result ? SLAB_OK : SLAB_ERR_CANCELLED, ""};
    return err->code;
}

static PyObject *take_text(PyThreadState *state, slab_status rc, const slab_error *err, char *text)
{
    PyObject *result = ext_call_end(state, rc, err) < 0 ? NULL : ext_text(text);
    slab_free(text);
    return result;
}

static PyObject *references(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *dataset, *visit;
    Py_ssize_t record_size;
    if (!PyArg_ParseTuple(args, "O!nO", ext_dataset_type, &dataset, &record_size, &visit))
        return NULL;
    char *metadata = NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc = slab_dataset_references(((ext_dataset *)dataset)->handle, (size_t)record_size,
                                             visit_columns, visit, &metadata, &err);
    return take_text(state, rc, &err, metadata);
}

static PyObject *survey(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context, *tuple;
    size_t count;
    if (!PyArg_ParseTuple(args, "O!O!", ext_context_type, &context, &PyTuple_Type, &tuple))
        return NULL;
    const char **folders = ext_strings(tuple, &count);
    if (!folders) return NULL;
    char *report = NULL;
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status rc =
        slab_survey(((ext_context *)context)->handle, folders, count, true, &report, &err);
    PyObject *result = take_text(state, rc, &err, report);
    PyMem_Free((void *)folders);
    return result;
}

int ext_write_register(PyObject *module)
{
    static PyMethodDef functions[] = {{"extract", extract, METH_VARARGS, NULL},
                                      {"save_references", save_references, METH_VARARGS, NULL},
                                      {"references", references, METH_VARARGS, NULL},
                                      {"survey", survey, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions);
}
