#include "store/remote/errors.h"

static bool reply_says(const slab_remote_call *call, const char *words)
{
    return call->reply.size && strcasestr(call->reply.data, words);
}

static slab_status missing(const slab_remote_call *call, slab_error *err)
{
    const slab_object *object = call->download.object;
    if (object && object->pinned && !object->remote.indexed)
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has been removed since it was opened",
                         call->url);
    return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s: no such object", call->url);
}

/* Whether a 403 may mean no more than that the object is absent, rather than bad credentials. */
static bool may_hide_absence(const slab_remote_call *call)
{
    return call->download.object && call->transfer.reply.status == 403 &&
           (!*call->code || strcmp(call->code, "AccessDenied") == 0) &&
           !reply_says(call, "expired");
}

/* What may mend a denial. The reply's own words are not passed on, since they may quote a secret.
 */
static const char *advice(const slab_remote_call *call, bool withheld)
{
    if (withheld)
        return "; the storage options headers and query go only to hosts that you name: add this "
               "one to trusted_hosts";
    if (!call->anonymous) return "";
    if (!call->service->bucket_noun && call->transfer.reply.status == 401)
        return "; no credentials were sent, see storage_options or put a login in ~/.netrc";
    return "; no credentials were sent, see storage_options";
}

static slab_status denied(const slab_remote_call *call, slab_error *err)
{
    const slab_settings *settings = call->credentials->settings;
    bool ambiguous = may_hide_absence(call);
    bool withheld =
        (settings->headers || settings->query) && !slab_remote_is_allowed(call->io, call->url);
    if (ambiguous && !withheld && slab_setting_on(settings->forbidden_is_missing))
        return missing(call, err);
    bool may_be_s3 = call->service->id == SLAB_SERVICE_S3 || !call->service->bucket_noun;
    return slab_fail(err, SLAB_ERR_DENIED, "%s: access denied (HTTP %d%s%s)%s%s%s%s", call->url,
                     call->transfer.reply.status, *call->code ? " " : "", call->code,
                     advice(call, withheld), ambiguous ? ". Without permission to list" : "",
                     ambiguous && may_be_s3 ? " (s3:ListBucket on S3)" : "",
                     ambiguous ? ", a missing object gives 403 too; if that is the case here, set "
                                 "the storage option treat_403_as_missing"
                               : "");
}

/* Google names no code for these. */
static slab_status check_billing(const slab_remote_call *call, slab_error *err)
{
    int status = call->transfer.reply.status;
    if (status != 400 && status != 403) return SLAB_OK;
    if (reply_says(call, "requester pays"))
        return slab_fail(err, SLAB_ERR_DENIED,
                         "%s: the bucket bills its readers (HTTP %d): set the storage option "
                         "requester_pays, and for Google the project to bill",
                         call->url, status);
    if (reply_says(call, "billing account"))
        return slab_fail(err, SLAB_ERR_DENIED,
                         "%s: the project's billing account is disabled or absent (HTTP %d)",
                         call->url, status);
    return SLAB_OK;
}

slab_status slab_remote_error(const slab_remote_call *call, slab_error *err)
{
    int status = call->transfer.reply.status;
    const char *code = call->code;
    const slab_put *condition = call->condition;
    /* A bucket that has gone must not read as a store full of unwritten chunks. */
    if (strcmp(code, "NoSuchBucket") == 0 || strcmp(code, "ContainerNotFound") == 0 ||
        (status == 404 && reply_says(call, "bucket does not exist")))
        return slab_fail(err, SLAB_ERR_STORE, "%s: the %s does not exist", call->url,
                         call->service->bucket_noun ? call->service->bucket_noun : "bucket");
    SLAB_TRY(check_billing(call, err));
    if (condition && condition->if_absent &&
        (status == 412 || strcmp(code, "BlobAlreadyExists") == 0))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s already exists", call->url);
    if (condition && condition->if_match && (status == 412 || status == 404))
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has been changed by another writer", call->url);
    /* Azure hides a private container from strangers behind a 404 or a 409. */
    if (status == 401 || status == 403 || strstr(code, "Token") ||
        strcmp(code, "PublicAccessNotPermitted") == 0 ||
        (call->anonymous && strcmp(code, "ResourceNotFound") == 0))
        return denied(call, err);
    if (status == 404 && *call->method == 'D') return SLAB_OK;
    /* With a hierarchical namespace no name ends in a slash. */
    if (*call->method == 'D' && strcmp(code, "InvalidUri") == 0 && call->key.size &&
        call->key.data[call->key.size - 1] == '/')
        return SLAB_OK;
    if (call->copy_from)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: the server answered a copy with HTTP %d",
                         call->url, status);
    if ((status == 404 || status == 410) && call->download.object) return missing(call, err);
    return slab_fail(err, SLAB_ERR_STORE, "%s: the server answered a %s with HTTP %d%s%s",
                     call->url, call->method, status, *code ? " " : "", code);
}
