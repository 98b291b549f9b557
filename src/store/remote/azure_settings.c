#include "store/remote/azure_settings.h"

#include "store/url.h"

#include <strings.h>

/* Microsoft publishes these for its emulator. */
#define EMULATOR_KEY                                                                               \
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
#define EMULATOR_ENDPOINT "http://127.0.0.1:10000/" SLAB_AZURE_EMULATOR_ACCOUNT

static slab_status connection_field(slab_arena *arena, const char *text, const char *name,
                                    const char **field, slab_error *err)
{
    size_t size = strlen(name);
    for (; !*field && *(text += strspn(text, "; \"'")); text = strchrnul(text, ';')) {
        if (strncasecmp(text, name, size) == 0 && text[size] == '=')
            SLAB_TRY(slab_setting_copy(arena, text + size + 1, strcspn(text + size + 1, ";\"'"),
                                       field, err));
    }
    return SLAB_OK;
}

static slab_status read_connection(slab_settings *settings, slab_arena *arena, slab_error *err)
{
    const char *text = settings->connection_string, *scheme = NULL, *suffix = NULL,
               *emulator = NULL;
    SLAB_TRY(connection_field(arena, text, "AccountName", &settings->account, err));
    SLAB_TRY(connection_field(arena, text, "AccountKey", &settings->key, err));
    SLAB_TRY(connection_field(arena, text, "SharedAccessSignature", &settings->sas, err));
    SLAB_TRY(connection_field(arena, text, "BlobEndpoint", &settings->endpoint, err));
    SLAB_TRY(connection_field(arena, text, "DefaultEndpointsProtocol", &scheme, err));
    SLAB_TRY(connection_field(arena, text, "EndpointSuffix", &suffix, err));
    SLAB_TRY(connection_field(arena, text, "UseDevelopmentStorage", &emulator, err));
    if (slab_setting_on(emulator)) {
        settings->account = SLAB_AZURE_EMULATOR_ACCOUNT;
        settings->key = EMULATOR_KEY;
        if (!settings->endpoint) settings->endpoint = EMULATOR_ENDPOINT;
    }
    if (settings->endpoint || !settings->account) return SLAB_OK;
    settings->endpoint = slab_arena_sprintf(arena, "%s://%s.blob.%s", scheme ? scheme : "https",
                                            settings->account, suffix ? suffix : SLAB_AZURE_SUFFIX);
    return settings->endpoint ? SLAB_OK : slab_fail_memory(err);
}

bool slab_azure_is_sas(const char *query)
{
    return query && (slab_starts_with(query, "sig=") || strstr(query, "&sig=") ||
                     slab_starts_with(query, "?sig="));
}

/* Variables supply credentials only if the options hold none, and not for another account. */
static slab_status read_variables(slab_settings *settings, slab_arena *arena, slab_error *err)
{
#define FROM_ENV(names, field) SLAB_TRY(slab_setting_from_env(arena, names, field, err))
    slab_settings found = {0};
    FROM_ENV("AZURE_STORAGE_CONNECTION_STRING", &found.connection_string);
    FROM_ENV("AZURE_STORAGE_ENDPOINT", &found.endpoint);
    if (found.connection_string) SLAB_TRY(read_connection(&found, arena, err));
    FROM_ENV("AZURE_STORAGE_ACCOUNT_NAME AZURE_STORAGE_ACCOUNT", &found.account);
    FROM_ENV("AZURE_STORAGE_ACCOUNT_KEY AZURE_STORAGE_ACCESS_KEY AZURE_STORAGE_KEY", &found.key);
    FROM_ENV("AZURE_STORAGE_SAS_TOKEN AZURE_STORAGE_SAS_KEY", &found.sas);
    FROM_ENV("AZURE_STORAGE_TOKEN", &found.token);
    if (settings->account && found.account && strcmp(settings->account, found.account) != 0)
        return SLAB_OK;
    if (!settings->account) settings->account = found.account;
    if (!settings->endpoint) settings->endpoint = found.endpoint;
    if (settings->key || settings->sas || settings->token) return SLAB_OK;
    settings->key = found.key;
    settings->sas = found.sas;
    settings->token = found.token;
    FROM_ENV("AZURE_STORAGE_ANON", &settings->anon);
    return SLAB_OK;
}

slab_status slab_azure_configure(slab_settings *settings, slab_arena *arena, slab_error *err)
{
    if (settings->credential && !settings->key && !settings->sas && !settings->token)
        *(slab_azure_is_sas(settings->credential) ? &settings->sas : &settings->key) =
            settings->credential;
    if (!settings->endpoint) settings->endpoint = settings->account_host;
    if (settings->connection_string) {
        SLAB_TRY(read_connection(settings, arena, err));
    } else {
        SLAB_TRY(read_variables(settings, arena, err));
    }
    if (slab_setting_on(settings->anon)) settings->key = settings->sas = settings->token = NULL;
    if (settings->sas) settings->sas += *settings->sas == '?';
    return SLAB_OK;
}
