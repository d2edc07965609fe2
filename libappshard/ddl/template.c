#include "ddl/template.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/open_files.h"
#include "catalog/preflight.h"
#include "ddl/physical.h"
#include "server/time_limit.h"

static status_t read_identity(call_t *call, const char *name, const bson_t **identity)
{
    const bson_t *entry;
    TRY(server_collection_entry(call, name, &entry));
    *identity = doc_only(&call->arena, entry, NAMES("info"));
    return STATUS_OK;
}

static status_t make_template(call_t *call, const char *name, const schema_t *schema,
                              const bson_t **identity)
{
    bson_t *create = DOC(&call->arena, "create", BCON_UTF8(name));
    doc_append_all(create, schema->options);
    TRY(status_tolerate(metadata_write(call, create, NULL), SERVER_NAMESPACE_EXISTS));
    TRY(read_identity(call, name, identity));
    const bson_t *index =
        DOC(&call->arena, "createIndexes", BCON_UTF8(name), "indexes", BCON_ARRAY(schema->indexes));
    return bson_empty(schema->indexes) ? STATUS_OK : metadata_write(call, index, NULL);
}

static status_t with_logical_name(call_t *call, status_t failure, const char *name)
{
    const char *message = failure ? doc_string(failure->reply, "errmsg") : NULL;
    if (!message || !strstr(message, name)) {
        return failure;
    }
    for (const char *at = strstr(message, name); at; at = strstr(message, name)) {
        message = arena_printf(&call->arena, "%.*s%s%s", (int)(at - message), message,
                               call_logical(call), at + strlen(name));
    }
    bson_t *reply = doc_except(&call->arena, failure->reply, NAMES("errmsg"));
    BSON_APPEND_UTF8(reply, "errmsg", message);
    bson_error_t error = failure->error;
    bson_strncpy(error.message, message, sizeof error.message);
    return status_from_error(call, &error, reply);
}

/* The server lists a TTL without its fraction, but rejects the listed index as another one. */
static const bson_t *with_ttls_of(arena_t *arena, const bson_t *listed, const bson_t *asked)
{
    list_t indexes = list_new(arena);
    DOC_EACH (element, listed) {
        const bson_t *index = iter_doc(arena, &element);
        const bson_t *source = index_namesake(arena, asked, index);
        const bson_value_t ttl = doc_value(source, "expireAfterSeconds");
        const double whole = (double)doc_int(index, "expireAfterSeconds");
        if (ttl.value_type == BSON_TYPE_DOUBLE && ttl.value.v_double > whole &&
            ttl.value.v_double < whole + 1) {
            bson_t *exact = doc_except(arena, index, NAMES("expireAfterSeconds"));
            BSON_APPEND_VALUE(exact, "expireAfterSeconds", &ttl);
            index = exact;
        }
        list_add(&indexes, index);
    }
    return indexes.doc;
}

static status_t run_and_read(call_t *call, const char *name, const schema_t *before,
                             const bson_t *command, schema_t *after, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bson_t *made = NULL;
    if (before) {
        TRY(make_template(call, name, before, &made));
    }
    status_t status = run_write_command(call, command_on(arena, command, name), reply);
    /* Only on an empty collection does the server reject a command that names one index twice. */
    if (before && status_has_code(status, SERVER_INDEX_ALREADY_EXISTS)) {
        status_ignore(metadata_write(
            call, DOC(arena, "insert", BCON_UTF8(name), "documents", "[", "{", "}", "]"), NULL));
        status = run_write_command(call, command_on(arena, command, name), reply);
    }
    if (status && !(before && status_is_rejection(status))) {
        return status;
    }
    TRY(preflight_read_schema(call, name, after));
    const bson_t *identity;
    TRY(read_identity(call, name, &identity));
    if (bson_empty(identity) || (made && !bson_equal(made, identity))) {
        return status_overtaken(call);
    }
    after->indexes = with_ttls_of(arena, after->indexes, doc_child(arena, command, "indexes"));
    if (before && !doc_has(command, "index.expireAfterSeconds")) {
        after->indexes = with_ttls_of(arena, after->indexes, before->indexes);
    }
    return status;
}

status_t template_run(call_t *call, const schema_t *before, const bson_t *command, schema_t *after,
                      const bson_t **reply)
{
    const bson_t *asked = doc_child(&call->arena, command, "indexes");
    const int64_t files = open_files_per_collection(call, catalog_layout(call), catalog_log(call));
    TRY(open_files_check(call, 1, files + (asked ? bson_count_keys(asked) : 0)));
    const char *name = inventory_new_aside_name(call, ASIDE_TEMPLATE);
    const status_t status = run_and_read(call, name, before, command, after, reply);
    /* What cannot be dropped now is left to the next purge, repair or drop. */
    time_limit_suspend(call);
    status_ignore(status_is(status, FAILURE_UNREACHABLE) ? STATUS_OK : drop_physical(call, name));
    time_limit_resume(call);
    return with_logical_name(call, status, name);
}
