/* _core.Pending: a read in the background.
 *
 * The engine writes into Python's buffers until the read completes, so a Pending that is dropped
 * early cancels its read and waits for it. Completions that Python wants to hear of go into a queue
 * that one Python thread drains: the engine's threads never wait for the GIL or run user code. */
#include "ext.h"

#include <pthread.h>

typedef struct ext_pending {
    PyObject ob_base;
    slab_future *future;
    ext_batch batch;
    bool settled;             /* the batch has been collected and released */
    struct ext_pending *next; /* in the queue, which owns a reference from submission on */
} ext_pending;

static PyTypeObject *pending_type;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the queue */
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static ext_pending *head, **tail = &head;

static void enqueue(void *arg, const slab_error *outcome)
{
    (void)outcome;
    ext_pending *self = arg;
    pthread_mutex_lock(&lock);
    *tail = self;
    tail = &self->next;
    pthread_cond_signal(&ready);
    pthread_mutex_unlock(&lock);
}

static PyObject *next_completed(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyThreadState *state = PyEval_SaveThread();
    pthread_mutex_lock(&lock);
    while (!head) pthread_cond_wait(&ready, &lock);
    ext_pending *first = head;
    head = first->next;
    if (!head) tail = &head;
    pthread_mutex_unlock(&lock);
    PyEval_RestoreThread(state);
    return (PyObject *)first;
}

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&ready, NULL);
    head = NULL;
    tail = &head;
}

static PyObject *pending_new(PyObject *module, PyObject *requests)
{
    (void)module;
    ext_pending *self = (ext_pending *)PyType_GenericAlloc(pending_type, 0);
    if (self && ext_batch_parse(&self->batch, requests) < 0) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *pending_start(PyObject *object, PyObject *announce)
{
    ext_pending *self = (ext_pending *)object;
    bool queued = announce == Py_True;
    slab_error err;
    if (queued) Py_INCREF(object);
    /* A read may complete before slab_submit returns. The GIL is kept so that the thread that
     * drains the queue cannot see the object without its future. */
    slab_status rc = slab_submit(self->batch.requests, self->batch.count, queued ? enqueue : NULL,
                                 self, &self->future, &err);
    if (rc == SLAB_OK) Py_RETURN_NONE;
    self->future = NULL;
    if (queued) Py_DECREF(object);
    return ext_raise(&err);
}

static PyObject *pending_wait(PyObject *object, PyObject *unused)
{
    (void)unused;
    ext_pending *self = (ext_pending *)object;
    if (!self->future) return PyErr_Format(PyExc_RuntimeError, "the read was not started");
    slab_error err;
    PyThreadState *state = ext_call_begin();
    slab_status status = slab_future_wait(self->future, &err);
    int rc = ext_call_end(state, status, &err);
    if (rc == 0 && !self->settled) {
        self->settled = true;
        rc = ext_batch_collect(&self->batch);
        ext_batch_release(&self->batch, true);
    }
    return rc < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *pending_cancel(PyObject *object, PyObject *unused)
{
    (void)unused;
    ext_pending *self = (ext_pending *)object;
    if (self->future) {
        PyThreadState *state = PyEval_SaveThread();
        slab_future_cancel(self->future);
        PyEval_RestoreThread(state);
    }
    Py_RETURN_NONE;
}

static void pending_dealloc(PyObject *object)
{
    ext_pending *self = (ext_pending *)object;
    bool filled = false;
    if (self->future) {
        PyThreadState *state = PyEval_SaveThread();
        if (!self->settled) {
            slab_set_interrupt(NULL, NULL); /* a dealloc cannot raise */
            slab_future_cancel(self->future);
            filled = slab_future_wait(self->future, NULL) == SLAB_OK;
        }
        slab_future_close(self->future);
        PyEval_RestoreThread(state);
    }
    ext_batch_release(&self->batch, filled);
    ext_object_free(object);
}

int ext_pending_register(PyObject *module)
{
    static PyMethodDef methods[] = {{"start", pending_start, METH_O, NULL},
                                    {"wait", pending_wait, METH_NOARGS, NULL},
                                    {"cancel", pending_cancel, METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, pending_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyMethodDef functions[] = {{"pending", pending_new, METH_O, NULL},
                                      {"next_completed", next_completed, METH_NOARGS, NULL},
                                      {0}};
    if (pthread_atfork(NULL, NULL, reset_in_child) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    pending_type = ext_type_add(module, "hyperslab._core.Pending", sizeof(ext_pending), slots);
    return pending_type ? PyModule_AddFunctions(module, functions) : -1;
}
