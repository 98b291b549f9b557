/* hyperslab._core: the private module beneath the Python package.
 *
 * It uses the limited API and the public C header alone. Arrays cross through the buffer protocol.
 * Every call that may block or join a thread runs without the GIL. Threads of the engine enter
 * Python only for credentials and for sources that are Python's; completions and warnings wait in
 * queues for a Python thread.
 *
 * To add functions, write `int ext_NAME_register(PyObject *module)` in a file of this folder,
 * declare it below and list it in module.c. */
#ifndef SLAB_EXT_H
#define SLAB_EXT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "hyperslab.h"

typedef struct ext_context {
    PyObject ob_base;
    slab_context *handle;
    uintptr_t credentials; /* key of its callback, or 0 */
} ext_context;

typedef struct ext_dataset {
    PyObject ob_base;
    slab_dataset *handle;
    PyObject *context;
} ext_dataset;

typedef struct ext_array {
    PyObject ob_base;
    const slab_array *handle;
    PyObject *dataset;
} ext_array;

extern PyTypeObject *ext_context_type, *ext_dataset_type, *ext_array_type;

/* Each returns 0, or -1 with an exception. */
int ext_call_register(PyObject *module);
int ext_context_register(PyObject *module);
int ext_result_register(PyObject *module);
int ext_dataset_register(PyObject *module);
int ext_array_register(PyObject *module);
int ext_open_register(PyObject *module);
int ext_build_register(PyObject *module);
int ext_read_register(PyObject *module);
int ext_pending_register(PyObject *module);
int ext_rechunk_register(PyObject *module);
int ext_reduce_register(PyObject *module);
int ext_store_register(PyObject *module);
int ext_write_register(PyObject *module);

/* ---- module.c ---- */

/* Makes a type that Python code cannot instantiate and adds it to `module`. */
PyTypeObject *ext_type_add(PyObject *module, const char *name, size_t size, PyType_Slot *slots);
/* Frees an instance of such a type, at the end of its dealloc. */
void ext_object_free(PyObject *self);

/* ---- call.c: calling the engine ---- */

/* Releases the GIL. On the main thread, a signal handler that raises cancels the call. */
PyThreadState *ext_call_begin(void);
/* Retakes the GIL and issues waiting warnings. Returns 0, or -1 with an exception: a signal
 * handler's, else that of `status`. So it can fail after a call that succeeded. */
int ext_call_end(PyThreadState *state, slab_status status, const slab_error *err);
/* Raises the exception that stands for `err` and returns NULL. */
PyObject *ext_raise(const slab_error *err);
/* The `warn` of every context. */
void ext_warn(void *arg, const char *message);
/* Takes the GIL on any thread; false if the interpreter is exiting. */
bool ext_callback_enter(PyGILState_STATE *gil);
void ext_callback_leave(PyGILState_STATE gil);

/* ---- convert.c ---- */

/* UTF-8 as a str, or None for NULL. Other bytes survive as surrogates, as in file names. */
PyObject *ext_text(const char *text);
PyObject *ext_texts(const char *const *texts, size_t count);
PyObject *ext_integers(const int64_t *values, size_t count);
PyObject *ext_dtype_name(slab_dtype type);
/* A str, or bytes for a blob. */
PyObject *ext_element(const slab_string *element, slab_kind kind);
/* A tuple of (name, kind, dtype, implied, value). */
PyObject *ext_attrs(slab_attrs attrs);
/* Pointers into a tuple of bytes, to be freed with PyMem_Free; NULL with an exception. */
const char **ext_strings(PyObject *tuple, size_t *count);
/* Reads a tuple of exactly `count` integers. */
int ext_parse_integers(PyObject *tuple, int64_t *values, int count);

/* ---- dataset.c, array.c, open.c ---- */

/* Wraps `handle`, which is closed on failure. `context` is an ext_context. */
PyObject *ext_dataset_wrap(PyObject *context, slab_dataset *handle);
/* Ends a call that makes a dataset, as ext_call_end does, and wraps the result. */
PyObject *ext_dataset_finish(PyThreadState *state, slab_status status, const slab_error *err,
                             PyObject *context, slab_dataset *handle);
PyObject *ext_array_wrap(PyObject *dataset, const slab_array *handle);

/* ---- request.c ---- */

typedef struct ext_request_state ext_request_state;

/* Requests, with the Python objects that they point into kept alive. */
typedef struct ext_batch {
    slab_request *requests;
    ext_request_state *states;
    size_t count;
    PyObject *source;
} ext_batch;

/* Parses what is taken along one axis. A list stays in `item`. */
int ext_parse_index(PyObject *item, bool pointwise, slab_index *index);
/* Parses a tuple of requests; _core.pyi has their form. Release the batch even on failure. */
int ext_batch_parse(ext_batch *batch, PyObject *requests);
/* After a read that succeeded, moves variable-length elements into their lists. */
int ext_batch_collect(ext_batch *batch);
/* `filled` tells that the read succeeded, and so left strings to free. Harmless when repeated. */
void ext_batch_release(ext_batch *batch, bool filled);

#endif
