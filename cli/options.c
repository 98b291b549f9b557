/* Parsing options by table. They may stand anywhere among the sources, until "--". */
#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

slab_status cli_list_add(cli_session *session, cli_list *list, const char *item)
{
    if ((list->count & (list->count - 1)) == 0) { /* full at each power of two */
        void *items = reallocarray((void *)list->items, 2 * list->count + 1, sizeof item);
        if (!items) return cli_fail_memory(session);
        list->items = items;
    }
    list->items[list->count++] = item;
    return SLAB_OK;
}

static slab_status add_pieces(cli_session *session, const cli_option *option, char *text)
{
    CLI_TRY(cli_list_add(session, option->target, text));
    for (char *comma = text; option->kind != CLI_SOURCES && (comma = strchr(comma, ',')); comma++) {
        if (option->kind == CLI_ASSIGNMENTS && comma[1 + strcspn(comma + 1, ",=")] != '=') continue;
        *comma = '\0';
        CLI_TRY(cli_list_add(session, option->target, comma + 1 + strspn(comma + 1, " ")));
    }
    return SLAB_OK;
}

static slab_status set_option(cli_session *session, const cli_option *option, char *text)
{
    char *end = text;
    const char *wanted = "a size such as 256MB";
    bool valid = false;
    errno = 0;
    switch (option->kind) {
    case CLI_TEXT: *(const char **)option->target = text; return SLAB_OK;
    case CLI_SIZE: valid = slab_parse_size(text, option->target, NULL) == SLAB_OK; break;
    case CLI_INT: {
        int64_t number = *(int64_t *)option->target = strtoll(text, &end, 10);
        valid = end != text && !*end && !errno && number >= 0;
        wanted = "a whole number";
        break;
    }
    case CLI_SECONDS: {
        double seconds = *(double *)option->target = strtod(text, &end);
        valid = end != text && !*end && isfinite(seconds) && seconds >= 0;
        wanted = "a number of seconds";
        break;
    }
    default: return add_pieces(session, option, text);
    }
    if (valid) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_ARGUMENT, "--%s needs %s, not '%s'", option->name, wanted,
                    text);
}

/* Also gives the value that is attached, as in --name=VALUE or -oVALUE, or NULL. */
static const cli_option *find_option(const cli_option *const *tables, char *word, char **value)
{
    bool is_long = word[1] == '-';
    size_t size = is_long ? strcspn(word + 2, "=") : 0;
    *value = !word[2 + size] ? NULL : is_long ? word + 3 + size : word + 2;
    for (; *tables; tables++) {
        for (const cli_option *option = *tables; option->name; option++) {
            if (is_long ? strncmp(option->name, word + 2, size) == 0 && !option->name[size]
                        : option->letter == word[1])
                return option;
        }
    }
    return NULL;
}

/* Whether `word`, which follows a value of `option`, is one more of its values and not a source. */
static bool continues(const cli_session *session, const cli_option *option, const char *word)
{
    if (option->kind == CLI_SOURCES) return session->sources.count > 0;
    /* Paths such as year=2001 hold "=" too. */
    return option->kind == CLI_ASSIGNMENTS && strchr(word, '=') && !strpbrk(word, "/*?[") &&
           access(word, F_OK) != 0;
}

/* Takes the unit of a size that was typed as two words, as in "256 MB". */
static bool take_unit(const cli_option *option, const char *number, const char *word)
{
    char text[64];
    int64_t size;
    if (option->kind != CLI_SIZE || !*word || word[strspn(word, "kKMGTPiBmgtpb")] ||
        access(word, F_OK) == 0 ||
        snprintf(text, sizeof text, "%s%s", number, word) >= (int)sizeof text ||
        slab_parse_size(text, &size, NULL) != SLAB_OK)
        return false;
    *(int64_t *)option->target = size;
    return true;
}

slab_status cli_parse(cli_session *session, const cli_option *const *tables, int argc, char **argv)
{
    bool ended = false;
    for (int i = 1; i < argc; i++) {
        char *word = argv[i], *value;
        if (ended || word[0] != '-' || !word[1]) {
            CLI_TRY(cli_list_add(session, &session->sources, word));
            continue;
        }
        if ((ended = strcmp(word, "--") == 0)) continue;
        const cli_option *option = find_option(tables, word, &value);
        if (!option)
            return cli_fail(session, SLAB_ERR_ARGUMENT, "unknown option %.*s",
                            (int)strcspn(word, "="), word);
        if (option->kind == CLI_FLAG) {
            if (value)
                return cli_fail(session, SLAB_ERR_ARGUMENT, "--%s takes no value", option->name);
            *(bool *)option->target = true;
            continue;
        }
        if (!value && (i + 1 == argc || strncmp(argv[i + 1], "--", 2) == 0))
            return cli_fail(session, SLAB_ERR_ARGUMENT, "%s needs a value", word);
        if (!value) value = argv[++i];
        CLI_TRY(set_option(session, option, value));
        if (i + 1 < argc && take_unit(option, value, argv[i + 1])) i++;
        while (i + 1 < argc && argv[i + 1][0] != '-' && continues(session, option, argv[i + 1]))
            CLI_TRY(set_option(session, option, argv[++i]));
    }
    return SLAB_OK;
}

void cli_options_release(const cli_option *const *tables)
{
    for (; *tables; tables++) {
        for (const cli_option *option = *tables; option->name; option++) {
            if (option->kind < CLI_SOURCES) continue;
            cli_list *list = option->target;
            free((void *)list->items);
            *list = (cli_list){0};
        }
    }
}
