/* Writing NumPy's .npy format, version 1.0. */
#include "slabs.h"
#include "values.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct writer {
    cli_session *session;
    const cli_selection *selection;
    const char *path;
    int64_t shape[SLAB_MAX_RANK]; /* as the scan has it, with dropped axes */
    FILE *file;
    slab_dtype type; /* in the file, where strings have one width */
    int64_t origin;  /* of the data in the file */
    int64_t next;    /* the element that the file is positioned at */
} writer;

static slab_status write_failed(cli_session *session, const writer *w)
{
    return cli_fail(session, SLAB_ERR_STORE, "%s: %s", w->path, strerror(errno));
}

static slab_status widen(void *arg, const slab_scan_box *box, slab_error *err)
{
    (void)err;
    writer *w = arg;
    cli_session *session = w->session;
    const slab_string *strings = box->values;
    for (size_t i = 0; i < box->elements; i++) {
        size_t size = w->type.kind == SLAB_KIND_CHARS ? strings[i].size : 0;
        cli_text text = cli_text_of(w->selection->type, &strings[i]);
        for (; w->type.kind == SLAB_KIND_UTF32 && text.at < text.end; size += 4)
            cli_text_next(&text);
        if (size > INT32_MAX)
            return cli_fail(session, SLAB_ERR_UNSUPPORTED, "a string is too long for a .npy file");
        if (size > w->type.size) w->type.size = (uint32_t)size;
    }
    return SLAB_OK;
}

static slab_status write_string(cli_session *session, writer *w, const slab_string *string)
{
    size_t size = 0;
    if (w->type.kind == SLAB_KIND_CHARS && string->size) {
        size = string->size;
        fwrite(string->data, 1, size, w->file);
    }
    for (cli_text text = cli_text_of(w->selection->type, string);
         w->type.kind == SLAB_KIND_UTF32 && text.at < text.end; size += 4)
        fwrite(&(uint32_t){cli_text_next(&text)}, 4, 1, w->file);
    if (size > w->type.size)
        return cli_fail(session, SLAB_ERR_CHANGED, "%s changed while it was being read",
                        w->selection->info->name);
    for (; size < w->type.size; size++) putc(0, w->file);
    return SLAB_OK;
}

/* Writes each run of the box that is one run of the file. */
static slab_status write_box(void *arg, const slab_scan_box *box, slab_error *err)
{
    (void)err;
    writer *w = arg;
    cli_session *session = w->session;
    const cli_selection *s = w->selection;
    size_t run = 1;
    for (int axis = box->rank; axis--;) {
        run *= (size_t)box->count[axis];
        if (box->count[axis] < w->shape[axis]) break;
    }
    for (size_t done = 0; done < box->elements; done += run) {
        int64_t place = 0, stride = 1, rest = (int64_t)done;
        for (int axis = box->rank; axis--; rest /= box->count[axis]) {
            place += (box->start[axis] + rest % box->count[axis]) * stride;
            stride *= w->shape[axis];
        }
        if (place != w->next && fseeko(w->file, w->origin + place * w->type.size, SEEK_SET) != 0)
            return write_failed(session, w);
        const char *data = (const char *)box->values + done * s->type.size;
        if (!cli_is_variable(s->type)) fwrite(data, s->type.size, run, w->file);
        for (size_t i = 0; cli_is_variable(s->type) && i < run; i++)
            CLI_TRY(write_string(session, w, (const slab_string *)data + i));
        if (ferror(w->file)) return write_failed(session, w);
        w->next = place + (int64_t)run;
    }
    return SLAB_OK;
}

static slab_status write_header(cli_session *session, writer *w)
{
    const cli_selection *s = w->selection;
    char type[32], text[128 + 22 * SLAB_MAX_RANK];
    slab_dtype_name(w->type, type);
    int size = sprintf(text, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type);
    int64_t bytes = w->type.size;
    bool points = false;
    for (int axis = 0, rank = 0; axis < s->info->rank; axis++) {
        if (s->index[axis].pointwise && points) continue;
        points |= s->index[axis].pointwise;
        w->shape[rank++] = s->index[axis].count;
        if (__builtin_mul_overflow(bytes, s->index[axis].count, &bytes) || bytes > INT64_MAX / 2)
            return cli_fail(session, SLAB_ERR_STORE, "%s: the selection is too large", w->path);
        if (!s->dropped[axis]) size += sprintf(text + size, "%" PRId64 ", ", s->index[axis].count);
    }
    size += sprintf(text + size, ")}");
    w->origin = (10 + size + 1 + 63) / 64 * 64;
    int length = (int)w->origin - 10;
    fprintf(w->file, "\x93NUMPY\1%c%c%c%-*s\n", 0, length & 255, length >> 8, length - 1, text);
    return SLAB_OK;
}

static slab_status write_all(cli_session *session, writer *w, bool seekable)
{
    if (cli_is_variable(w->type)) {
        w->type = w->type.kind == SLAB_KIND_BLOB ? (slab_dtype){SLAB_KIND_CHARS, 1, ""}
                                                 : (slab_dtype){SLAB_KIND_UTF32, 4, ""};
        CLI_TRY(cli_scan(session, w->selection, false, widen, w));
    }
    CLI_TRY(write_header(session, w));
    CLI_TRY(cli_scan(session, w->selection, !seekable, write_box, w));
    return fflush(w->file) == 0 ? SLAB_OK : write_failed(session, w);
}

/* Writes beside `target` and renames, so that the file is whole or as it was. */
static slab_status write_atomically(cli_session *session, writer *w, const char *target,
                                    mode_t mode)
{
    const char *slash = strrchr(target, '/');
    char *partial;
    if (asprintf(&partial, "%.*s.hyperslab-partial-XXXXXX", slash ? (int)(slash + 1 - target) : 0,
                 target) < 0)
        return cli_fail_memory(session);
    int fd = mkstemp(partial);
    slab_status rc = fd >= 0 && (w->file = fdopen(fd, "wb")) ? write_all(session, w, true)
                                                             : write_failed(session, w);
    if (rc == SLAB_OK) fchmod(fd, mode); /* some file systems have no modes */
    if (rc == SLAB_OK && fsync(fd) != 0) rc = write_failed(session, w);
    if (w->file && fclose(w->file) != 0 && rc == SLAB_OK) rc = write_failed(session, w);
    if (!w->file && fd >= 0) close(fd);
    if (rc == SLAB_OK && rename(partial, target) != 0) rc = write_failed(session, w);
    if (rc != SLAB_OK && fd >= 0) unlink(partial);
    free(partial);
    return rc;
}

slab_status cli_write_npy(cli_session *session, const cli_selection *selection, const char *path)
{
    writer w = {.session = session, .selection = selection, .path = path, .type = selection->type};
    if (strcmp(path, "-") == 0) {
        w.file = stdout;
        return write_all(session, &w, false);
    }
    struct stat status;
    if (stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return write_atomically(session, &w, path, 0666 & ~mask);
    }
    if (S_ISREG(status.st_mode)) {
        char *target = realpath(path, NULL); /* a link to the file stays a link */
        slab_status rc = target ? write_atomically(session, &w, target, status.st_mode & 0777)
                                : write_failed(session, &w);
        free(target);
        return rc;
    }
    if (!(w.file = fopen(path, "wb"))) return write_failed(session, &w); /* a pipe or a device */
    slab_status rc = write_all(session, &w, false);
    fclose(w.file);
    return rc;
}
