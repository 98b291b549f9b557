/* The module object, and what its types share. */
#include "ext.h"

#include <string.h>

PyTypeObject *ext_type_add(PyObject *module, const char *name, size_t size, PyType_Slot *slots)
{
    PyType_Spec spec = {name, (int)size, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                        slots};
    PyObject *type = PyType_FromSpec(&spec);
    if (type && PyModule_AddObjectRef(module, strrchr(name, '.') + 1, type) < 0) Py_CLEAR(type);
    return (PyTypeObject *)type;
}

void ext_object_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static int (*const parts[])(PyObject *) = {
    ext_call_register,    ext_context_register, ext_result_register, ext_dataset_register,
    ext_array_register,   ext_open_register,    ext_build_register,  ext_read_register,
    ext_pending_register, ext_rechunk_register, ext_reduce_register, ext_store_register,
    ext_write_register,
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hyperslab._core",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "VERSION", SLAB_VERSION) < 0) Py_CLEAR(module);
    for (size_t i = 0; module && i < sizeof parts / sizeof *parts; i++)
        if (parts[i](module) < 0) Py_CLEAR(module);
    return module;
}
