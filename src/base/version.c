#include "base/version.h"

#include "base/hash.h"
#include "base/system.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file field is three hashes in hexadecimal and a letter. These are their offsets. */
enum { INODE = 0, CHANGED = 8, OWNER = 20, ORIGIN = 26, FILE_FIELD_SIZE = 27 };
/* The file has not been touched since it was written: its change time is its modification time. */
#define AS_WRITTEN 'w'
#define NONCE_SIZE 12
#define SUMMARY_ROOM 20 /* with the tabs before it */

static const char *next_field(const char *field)
{
    field = strchrnul(field, '\t');
    return field + (*field == '\t');
}

static uint64_t short_hash(const void *data, size_t size, int digits)
{
    return slab_hash_of(data, size).low >> (64 - 4 * digits);
}

slab_version slab_version_of_file(const struct stat *about)
{
    int64_t changed[] = {about->st_ctim.tv_sec, about->st_ctim.tv_nsec};
    uint64_t owner[] = {about->st_mode, about->st_uid, about->st_gid, about->st_nlink};
    bool as_written = changed[0] == about->st_mtim.tv_sec && changed[1] == about->st_mtim.tv_nsec;
    slab_version version = {.size = (uint64_t)about->st_size};
    snprintf(version.tag, sizeof version.tag,
             "%ld.%09ld\t%08" PRIx64 "%012" PRIx64 "%06" PRIx64 "%c", about->st_mtim.tv_sec,
             about->st_mtim.tv_nsec, short_hash(&about->st_ino, sizeof about->st_ino, CHANGED),
             short_hash(changed, sizeof changed, OWNER - CHANGED),
             short_hash(owner, sizeof owner, ORIGIN - OWNER), as_written ? AS_WRITTEN : 't');
    return version;
}

static bool same_between(const char *a, const char *b, size_t start, size_t end)
{
    return memcmp(a + start, b + start, end - start) == 0;
}

static bool same_file(const char *a, const char *b)
{
    if (strcspn(a, "\t") != FILE_FIELD_SIZE || strcspn(b, "\t") != FILE_FIELD_SIZE) return true;
    bool same_inode = same_between(a, b, INODE, CHANGED);
    /* Mounted buckets number their inodes anew on each machine, and keep only one time. */
    if (same_between(a, b, CHANGED, OWNER)) return same_inode || a[ORIGIN] == AS_WRITTEN;
    /* chmod, chown, a new link and unlinking set the change time too, and leave a trace. */
    return same_inode && !same_between(a, b, OWNER, ORIGIN);
}

bool slab_version_matches(const slab_version *expected, const slab_version *found)
{
    if (expected->size != found->size) return false;
    if (strcmp(slab_version_portable(expected).tag, SLAB_ANY_TAG) == 0) return true;
    size_t size = strcspn(expected->tag, "\t");
    return size == strcspn(found->tag, "\t") && same_between(expected->tag, found->tag, 0, size) &&
           same_file(next_field(expected->tag), next_field(found->tag));
}

static slab_version cut(const slab_version *version, size_t size)
{
    slab_version start = {.size = version->size};
    while (size && version->tag[size - 1] == '\t') size--;
    memcpy(start.tag, version->tag, size);
    return start;
}

slab_version slab_version_portable(const slab_version *version)
{
    return cut(version, strcspn(version->tag, "\t"));
}

slab_version slab_version_repeatable(const slab_version *version)
{
    return cut(version, (size_t)(next_field(next_field(version->tag)) - version->tag));
}

bool slab_version_has_nonce(const slab_version *version)
{
    return strcspn(next_field(next_field(version->tag)), "\t") > 0;
}

static const char *summary_field(const slab_version *version)
{
    return next_field(next_field(next_field(version->tag)));
}

slab_summary slab_version_summary(const slab_version *version)
{
    const char *field = version ? summary_field(version) : "";
    if (*field != SLAB_SUMMARY_SAMPLE && *field != SLAB_SUMMARY_DESCRIPTION)
        return (slab_summary){0};
    return (slab_summary){(slab_summary_kind)*field, strtoull(field + 1, NULL, 16)};
}

slab_version slab_version_with_summary(const slab_version *version, slab_summary summary)
{
    slab_version out = cut(version, (size_t)(summary_field(version) - version->tag));
    if (!summary.kind) return out;
    /* A validator that leaves no room gives way, and the summary then decides alone. */
    if (strlen(out.tag) + SUMMARY_ROOM >= sizeof out.tag)
        out = (slab_version){out.size, SLAB_ANY_TAG};
    size_t size = strlen(out.tag);
    int tabs = 3;
    for (size_t i = 0; i < size; i++) tabs -= out.tag[i] == '\t';
    snprintf(out.tag + size, sizeof out.tag - size, "%.*s%c%016" PRIx64, tabs, "\t\t\t",
             (char)summary.kind, summary.hash);
    return out;
}

void slab_version_add_nonce(slab_version *version)
{
    static atomic_uint serial;
    double unique[] = {slab_wall_clock(), getpid(), serial++};
    size_t size = strlen(version->tag);
    /* A validator that leaves no room is no mere time. */
    if (size + 2 + NONCE_SIZE >= sizeof version->tag) return;
    snprintf(version->tag + size, sizeof version->tag - size, "%s%012" PRIx64,
             strchr(version->tag, '\t') ? "\t" : "\t\t",
             short_hash(unique, sizeof unique, NONCE_SIZE));
}
