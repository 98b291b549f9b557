#include "store/remote/settings.h"

#include "base/checked.h"
#include "base/mem.h"
#include "store/url.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_SIZE (16 * SLAB_MIB)

bool slab_setting_on(const char *flag)
{
    return flag && (strcasecmp(flag, "true") == 0 || strcmp(flag, "1") == 0);
}

bool slab_setting_off(const char *flag)
{
    return flag && (strcasecmp(flag, "false") == 0 || strcmp(flag, "0") == 0);
}

size_t slab_setting_trim(const char **text, size_t *size)
{
    while (*size && (unsigned char)**text <= ' ') ++*text, --*size;
    while (*size && (unsigned char)(*text)[*size - 1] <= ' ') --*size;
    size_t clean = 0;
    while (clean < *size && (unsigned char)(*text)[clean] >= ' ') clean++;
    return clean;
}

slab_status slab_setting_copy(slab_arena *arena, const char *text, size_t size, const char **out,
                              slab_error *err)
{
    size_t clean = slab_setting_trim(&text, &size);
    *out = clean ? slab_arena_dup(arena, text, clean) : NULL;
    return clean && !*out ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_setting_from_env(slab_arena *arena, const char *names, const char **setting,
                                  slab_error *err)
{
    while (!*setting && *names) {
        char name[64];
        size_t size = strcspn(names, " ");
        snprintf(name, sizeof name, "%.*s", (int)size, names);
        const char *value = getenv(name);
        if (value) SLAB_TRY(slab_setting_copy(arena, value, strlen(value), setting, err));
        names += size + (names[size] == ' ');
    }
    return SLAB_OK;
}

slab_status slab_setting_from_file(slab_arena *arena, const char *variable, const char *fallback,
                                   char **text, slab_error *err)
{
    const char *given = getenv(variable);
    char *path;
    *text = NULL;
    SLAB_TRY(slab_url_resolve(given && *given ? given : fallback, NULL, NULL, &path, err));
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    slab_free(path);
    if (fd < 0) return SLAB_OK;
    struct stat about;
    size_t size =
        fstat(fd, &about) == 0 && about.st_size <= (off_t)MAX_FILE_SIZE ? (size_t)about.st_size : 0;
    char *room = slab_arena_alloc(arena, size + 1, 1);
    ssize_t got = room ? read(fd, room, size) : 0;
    close(fd);
    if (!room) return slab_fail_memory(err);
    room[SLAB_MAX(got, 0)] = '\0';
    *text = room + (slab_starts_with(room, "\xef\xbb\xbf") ? 3 : 0);
    return SLAB_OK;
}
