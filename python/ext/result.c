/* _core.Result: memory from slab_result_new, as the base object of NumPy arrays. */
#include "ext.h"

typedef struct ext_result {
    PyObject ob_base;
    PyObject *context;
    void *memory;
    Py_ssize_t size;
} ext_result;

static PyTypeObject *result_type;

static PyObject *result_new(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *context;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O!n", ext_context_type, &context, &size)) return NULL;
    ext_result *self = (ext_result *)PyType_GenericAlloc(result_type, 0);
    if (!self) return NULL;
    self->context = Py_NewRef(context);
    self->size = size;
    slab_error err;
    /* The GIL is kept: this is quick, and taking it back from busy threads is not. */
    if (slab_result_new(((ext_context *)context)->handle, (size_t)size, &self->memory, &err) ==
        SLAB_OK)
        return (PyObject *)self;
    self->memory = NULL;
    Py_DECREF(self);
    return ext_raise(&err);
}

static void result_dealloc(PyObject *object)
{
    ext_result *self = (ext_result *)object;
    if (self->memory)
        slab_result_free(((ext_context *)self->context)->handle, self->memory, (size_t)self->size);
    Py_DECREF(self->context);
    ext_object_free(object);
}

static int result_buffer(PyObject *object, Py_buffer *view, int flags)
{
    ext_result *self = (ext_result *)object;
    return PyBuffer_FillInfo(view, object, self->memory, self->size, 0, flags);
}

int ext_result_register(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, result_dealloc}, {Py_bf_getbuffer, result_buffer}, {0}};
    static PyMethodDef functions[] = {{"result", result_new, METH_VARARGS, NULL}, {0}};
    result_type = ext_type_add(module, "hyperslab._core.Result", sizeof(ext_result), slots);
    return result_type ? PyModule_AddFunctions(module, functions) : -1;
}
