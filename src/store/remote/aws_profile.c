#include "store/remote/aws_profile.h"

#include "base/checked.h"
#include "store/url.h"

#include <strings.h>

typedef struct profile_reader {
    slab_arena *arena;
    const char *name;
    slab_settings found;
    bool exists;
} profile_reader;

static bool is_wanted_section(const char *line, const char *name, bool is_config)
{
    line += 1 + strspn(line + 1, " \t");
    bool prefixed = is_config && slab_starts_with(line, "profile") && strspn(line + 7, " \t");
    if (prefixed) line += 7 + strspn(line + 7, " \t\"'");
    if (is_config && !prefixed && strcmp(name, "default") != 0) return false;
    if (!slab_starts_with(line, name)) return false;
    line += strlen(name);
    return line[strspn(line, " \t\"'")] == ']';
}

static const char **field_of(slab_settings *settings, const char *line)
{
    const struct {
        const char *name;
        const char **field;
    } fields[] = {
        {"aws_access_key_id", &settings->key},   {"aws_secret_access_key", &settings->secret},
        {"aws_session_token", &settings->token}, {"region", &settings->region},
        {"endpoint_url", &settings->endpoint},   {"addressing_style", &settings->addressing},
        {"ca_bundle", &settings->verify}};
    size_t size = strcspn(line, " \t=:");
    for (size_t i = 0; i < SLAB_COUNT(fields); i++) {
        if (strncasecmp(line, fields[i].name, size) == 0 && !fields[i].name[size])
            return fields[i].field;
    }
    return NULL;
}

static slab_status read_lines(profile_reader *reader, char *text, bool is_config, slab_error *err)
{
    bool inside = false;
    size_t foreign_indent = SIZE_MAX; /* deeper lines belong to another service, as in "sqs =" */
    for (char *rest, *line = strtok_r(text, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        size_t indent = strspn(line, " \t");
        line += indent;
        if (*line == '[') {
            reader->exists |= inside = is_wanted_section(line, reader->name, is_config);
            foreign_indent = SIZE_MAX;
        }
        const char *value = strpbrk(line, "=:");
        if (!inside || !value || *line == '#' || *line == ';' || indent > foreign_indent) continue;
        value++;
        const char **field = field_of(&reader->found, line);
        bool opens_group = !field && !value[strspn(value, " \t")];
        foreign_indent = opens_group && !slab_starts_with(line, "s3") ? indent : SIZE_MAX;
        if (field && !*field)
            SLAB_TRY(slab_setting_copy(reader->arena, value, strlen(value), field, err));
    }
    return SLAB_OK;
}

static slab_status read_file(profile_reader *reader, const char *variable, const char *fallback,
                             bool is_config, slab_error *err)
{
    char *text;
    SLAB_TRY(slab_setting_from_file(reader->arena, variable, fallback, &text, err));
    return text ? read_lines(reader, text, is_config, err) : SLAB_OK;
}

slab_status slab_aws_profile(slab_arena *arena, const char *profile, bool want_keys,
                             slab_settings *settings, slab_error *err)
{
    profile_reader reader = {.arena = arena, .name = profile ? profile : "default"};
    SLAB_TRY(read_file(&reader, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", false, err));
    SLAB_TRY(read_file(&reader, "AWS_CONFIG_FILE", "~/.aws/config", true, err));
    if (profile && want_keys && !reader.exists)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "there is no AWS profile \"%s\"", profile);
    if (profile && want_keys && !reader.found.key)
        return slab_fail(err, SLAB_ERR_DENIED,
                         "the AWS profile \"%s\" holds no keys: for single sign-on or a role, pass "
                         "hyperslab.credentials.Botocore() as `credentials`",
                         profile);
    if (want_keys) {
        settings->key = reader.found.key;
        settings->secret = reader.found.secret;
        settings->token = reader.found.token;
    }
    if (!settings->region) settings->region = reader.found.region;
    if (!settings->endpoint) settings->endpoint = reader.found.endpoint;
    if (!settings->addressing) settings->addressing = reader.found.addressing;
    if (!settings->verify) settings->verify = reader.found.verify;
    return SLAB_OK;
}
