#include "selector.h"

static int parse_tuple_value(PyObject *tuple, slab_value *out)
{
    bool date = PyTuple_Size(tuple) == 4;
    out->kind = date ? SLAB_VALUE_DATE : SLAB_VALUE_DURATION;
    int parsed =
        date ? PyArg_ParseTuple(tuple, "ihhl", &out->date.year, &out->date.month, &out->date.day,
                                &out->date.nanoseconds)
             : PyArg_ParseTuple(tuple, "ll", &out->duration.days, &out->duration.nanoseconds);
    return parsed ? 0 : -1;
}

static int parse_integer(PyObject *number, slab_value *out)
{
    int overflow;
    *out = (slab_value){SLAB_VALUE_INTEGER, {PyLong_AsLongLongAndOverflow(number, &overflow)}};
    if (overflow) {
        out->kind = SLAB_VALUE_UNSIGNED;
        out->unsigned_integer = PyLong_AsUnsignedLongLong(number);
    }
    return overflow && PyErr_Occurred() ? -1 : 0;
}

static int parse_value(PyObject *object, slab_value *out)
{
    *out = (slab_value){0};
    if (object == Py_None) return 0;
    if (PyLong_Check(object)) return parse_integer(object, out);
    if (PyTuple_Check(object)) return parse_tuple_value(object, out);
    if (PyBytes_Check(object))
        *out = (slab_value){.kind = SLAB_VALUE_TEXT,
                            .text = {PyBytes_AsString(object), (size_t)PyBytes_Size(object)}};
    else
        *out = (slab_value){.kind = SLAB_VALUE_REAL, .real = PyFloat_AsDouble(object)};
    return PyErr_Occurred() ? -1 : 0;
}

static int parse_indexer(PyObject *tuple, slab_indexer *out)
{
    PyObject *items;
    int by_value, kind;
    if (!PyArg_ParseTuple(tuple, "ypiO", &out->name, &by_value, &kind, &items)) return -1;
    out->by_value = by_value;
    out->kind = (slab_indexer_kind)kind;
    Py_ssize_t count = kind == SLAB_INDEXER_MASK ? PyBytes_Size(items) : PyTuple_Size(items);
    if (count < 0) return -1;
    out->count = (size_t)count;
    if (kind == SLAB_INDEXER_MASK) {
        out->mask = (const bool *)PyBytes_AsString(items);
        return 0;
    }
    slab_value *values = PyMem_Calloc(out->count + 1, sizeof *values);
    if (!(out->values = values)) {
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        if (parse_value(PyTuple_GetItem(items, i), &values[i]) < 0) return -1;
    return 0;
}

static int parse_indexers(PyObject *tuple, const slab_indexer **out, size_t *count)
{
    size_t size = (size_t)PyTuple_Size(tuple);
    slab_indexer *indexers = PyMem_Calloc(size + 1, sizeof *indexers);
    if (!(*out = indexers)) {
        PyErr_NoMemory();
        return -1;
    }
    *count = size;
    for (size_t i = 0; i < size; i++)
        if (parse_indexer(PyTuple_GetItem(tuple, (Py_ssize_t)i), &indexers[i]) < 0) return -1;
    return 0;
}

int ext_selector_parse(PyObject *tuple, slab_selector *out)
{
    PyObject *indexers, *tolerance, *columns;
    Py_ssize_t csv_size = 0;
    slab_selector_init(out, sizeof *out);
    if (!PyArg_ParseTuple(tuple, "O!zOO!z#", &PyTuple_Type, &indexers, &out->method, &tolerance,
                          &PyTuple_Type, &columns, &out->points_csv, &csv_size) ||
        parse_value(tolerance, &out->tolerance) < 0 ||
        parse_indexers(indexers, &out->indexers, &out->indexer_count) < 0)
        return -1;
    out->points_csv_size = (size_t)csv_size;
    return parse_indexers(columns, &out->point_columns, &out->point_column_count);
}

static void free_indexers(const slab_indexer *indexers, size_t count)
{
    for (size_t i = 0; i < count; i++) PyMem_Free((void *)indexers[i].values);
    PyMem_Free((void *)indexers);
}

void ext_selector_release(slab_selector *selector)
{
    free_indexers(selector->indexers, selector->indexer_count);
    free_indexers(selector->point_columns, selector->point_column_count);
}
