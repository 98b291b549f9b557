/* Crossing between Python and the engine: the GIL, signals, errors and warnings. */
#include "ext.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MAX_WARNINGS = 16 }; /* waiting at once; later ones are dropped */

static PyObject *error_classes; /* a dict by status */
static PyObject *warning_class;
static unsigned long main_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static pthread_cond_t idle = PTHREAD_COND_INITIALIZER;
static char warnings[MAX_WARNINGS][1024];
static atomic_int warning_count;
static int callbacks; /* threads between ext_callback_enter and ext_callback_leave */
static bool exiting;

static PyObject *message_text(const char *message)
{
    return PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
}

PyObject *ext_raise(const slab_error *err)
{
    PyObject *code = PyLong_FromLong(err->code);
    PyObject *type = code ? PyObject_GetItem(error_classes, code) : NULL;
    PyObject *message = type ? message_text(err->message) : NULL;
    if (message) PyErr_SetObject(type, message);
    Py_XDECREF(message);
    Py_XDECREF(type);
    Py_XDECREF(code);
    return NULL;
}

void ext_warn(void *arg, const char *message)
{
    (void)arg;
    pthread_mutex_lock(&lock);
    if (warning_count < MAX_WARNINGS) {
        snprintf(warnings[warning_count], sizeof warnings[0], "%s", message);
        warning_count++;
    }
    pthread_mutex_unlock(&lock);
}

static int issue_warnings(void)
{
    while (warning_count) {
        char message[sizeof warnings[0]];
        pthread_mutex_lock(&lock);
        memcpy(message, warnings[0], sizeof message);
        warning_count--; /* still positive: only a holder of the GIL lowers it */
        memmove(warnings[0], warnings[1], (size_t)warning_count * sizeof message);
        pthread_mutex_unlock(&lock);
        if (PyErr_WarnFormat(warning_class, 2, "%s", message) < 0) return -1;
    }
    return 0;
}

/* Leaves the handler's exception set for ext_call_end. */
static bool poll_signals(void *arg)
{
    (void)arg;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return raised;
}

PyThreadState *ext_call_begin(void)
{
    if (PyThread_get_thread_ident() == main_thread) slab_set_interrupt(poll_signals, NULL);
    return PyEval_SaveThread();
}

int ext_call_end(PyThreadState *state, slab_status status, const slab_error *err)
{
    PyEval_RestoreThread(state);
    if (PyErr_Occurred() || issue_warnings() < 0) return -1;
    if (status == SLAB_OK) return 0;
    ext_raise(err);
    return -1;
}

bool ext_callback_enter(PyGILState_STATE *gil)
{
    pthread_mutex_lock(&lock);
    bool allowed = !exiting;
    callbacks += allowed;
    pthread_mutex_unlock(&lock);
    if (allowed) *gil = PyGILState_Ensure();
    return allowed;
}

void ext_callback_leave(PyGILState_STATE gil)
{
    PyGILState_Release(gil);
    pthread_mutex_lock(&lock);
    if (callbacks > 0) callbacks--; /* it is 0 in a child that the callback itself forked */
    pthread_cond_broadcast(&idle);
    pthread_mutex_unlock(&lock);
}

/* A thread that asks for the GIL of a finalised interpreter never returns. */
static PyObject *stop_callbacks(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyThreadState *state = PyEval_SaveThread();
    pthread_mutex_lock(&lock);
    exiting = true;
    while (callbacks) pthread_cond_wait(&idle, &lock);
    pthread_mutex_unlock(&lock);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&idle, NULL);
    warning_count = 0;
    callbacks = 0;
    main_thread = PyThread_get_thread_ident();
}

static PyObject *configure(PyObject *module, PyObject *args)
{
    (void)module;
    if (!PyArg_ParseTuple(args, "OOk", &error_classes, &warning_class, &main_thread)) return NULL;
    Py_INCREF(error_classes);
    Py_INCREF(warning_class);
    Py_RETURN_NONE;
}

int ext_call_register(PyObject *module)
{
    static PyMethodDef functions[] = {{"configure", configure, METH_VARARGS, NULL},
                                      {"stop_callbacks", stop_callbacks, METH_NOARGS, NULL},
                                      {0}};
    if (pthread_atfork(NULL, NULL, reset_in_child) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
