#include "serve/login.h"

#include "base/clock.h"
#include "serve/replies.h"

#define MECHANISM "SCRAM-SHA-256"
#define ITERATIONS "15000"

enum { SALT_BYTES = 28, MAX_PAYLOAD_BYTES = 4096, RECHECK_SECONDS = 10 };

static const mongoc_uri_t *upstream_uri;
static Gsasl *library;
static bool is_required;
/* The password is salted once, so that an attempt costs the front next to nothing. */
static char *salt_text;
static char *keys[2]; /* The server key and the stored key, in base 64. */
static char *basic_credentials;
static _Atomic int64_t is_trusted_until;

static bool has_password(void)
{
    const char *mechanism = mongoc_uri_get_auth_mechanism(upstream_uri);
    return mongoc_uri_get_username(upstream_uri) && mongoc_uri_get_password(upstream_uri) &&
           (!mechanism || strncmp(mechanism, "SCRAM", strlen("SCRAM")) == 0 ||
            strcmp(mechanism, "PLAIN") == 0);
}

static bool has_other_credentials(void)
{
    bool has_any =
        mongoc_uri_get_username(upstream_uri) || mongoc_uri_get_auth_mechanism(upstream_uri) ||
        mongoc_uri_get_option_as_utf8(upstream_uri, MONGOC_URI_TLSCERTIFICATEKEYFILE, NULL);
    for (const mongoc_host_list_t *host = mongoc_uri_get_hosts(upstream_uri); host;
         host = host->next) {
        has_any |= host->family == AF_UNIX;
    }
    return has_any;
}

/* GNU SASL asks for this once it has read the user's name. */
static int give_property(Gsasl *context, Gsasl_session *conversation, Gsasl_property property)
{
    (void)context;
    const char *user = gsasl_property_fast(conversation, GSASL_AUTHID);
    const bool is_user = user && strcmp(user, mongoc_uri_get_username(upstream_uri)) == 0;
    switch (property) {
    case GSASL_SCRAM_ITER:
        return gsasl_property_set(conversation, property, ITERATIONS);
    case GSASL_SCRAM_SALT:
        return gsasl_property_set(conversation, property, salt_text);
    case GSASL_SCRAM_SERVERKEY:
    case GSASL_SCRAM_STOREDKEY:
        return is_user ? gsasl_property_set(conversation, property,
                                            keys[property == GSASL_SCRAM_STOREDKEY])
                       : GSASL_NO_CALLBACK;
    default:
        return GSASL_NO_CALLBACK;
    }
}

static bool derive_keys(void)
{
    char salt[SALT_BYTES];
    char secrets[4][GSASL_HASH_MAX_SIZE];
    char *pair = bson_strdup_printf("%s:%s", mongoc_uri_get_username(upstream_uri),
                                    mongoc_uri_get_password(upstream_uri));
    const bool ok =
        gsasl_nonce(salt, sizeof salt) == GSASL_OK &&
        gsasl_base64_to(salt, sizeof salt, &salt_text, NULL) == GSASL_OK &&
        gsasl_scram_secrets_from_password(GSASL_HASH_SHA256, mongoc_uri_get_password(upstream_uri),
                                          (unsigned)strtoul(ITERATIONS, NULL, 10), salt,
                                          sizeof salt, secrets[0], secrets[1], secrets[2],
                                          secrets[3]) == GSASL_OK &&
        gsasl_base64_to(secrets[2], GSASL_HASH_SHA256_SIZE, &keys[0], NULL) == GSASL_OK &&
        gsasl_base64_to(secrets[3], GSASL_HASH_SHA256_SIZE, &keys[1], NULL) == GSASL_OK &&
        gsasl_base64_to(pair, strlen(pair), &basic_credentials, NULL) == GSASL_OK;
    bson_free(pair);
    return ok;
}

const char *login_start(const mongoc_uri_t *uri, bool is_on_port)
{
    upstream_uri = uri;
    if (!has_password()) {
        return is_on_port && has_other_credentials()
                   ? "the URI reaches MongoDB by a certificate, a ticket or a socket, which a "
                     "client on a port could not "
                     "prove to have; use --socket"
                   : NULL;
    }
    is_required = is_on_port;
    if (gsasl_init(&library) != GSASL_OK || !derive_keys()) {
        return "the URI's password cannot be used with " MECHANISM;
    }
    gsasl_callback_set(library, give_property);
    return NULL;
}

void login_stop(void)
{
    gsasl_free(salt_text);
    gsasl_free(keys[0]);
    gsasl_free(keys[1]);
    gsasl_free(basic_credentials);
    gsasl_done(library);
}

bool login_is_required(void)
{
    return is_required;
}

/* The time that this takes does not tell how much of the text is right. */
bool login_accepts_header(const char *value)
{
    static const char SCHEME[] = "Basic ";
    if (!value || strncasecmp(value, SCHEME, strlen(SCHEME)) != 0 ||
        strlen(value + strlen(SCHEME)) != strlen(basic_credentials)) {
        return false;
    }
    unsigned difference = 0;
    for (size_t i = 0; basic_credentials[i]; i++) {
        difference |= (unsigned)(basic_credentials[i] ^ value[strlen(SCHEME) + i]);
    }
    return difference == 0;
}

/* The pooled connections stay logged in after the password has been changed, so a new one must
 * tell. */
static bool mongodb_takes_password(arena_t *arena)
{
    if (!clock_passed(is_trusted_until)) {
        return true;
    }
    mongoc_client_t *client = mongoc_client_new_from_uri(upstream_uri);
    mongoc_read_prefs_t *any = mongoc_read_prefs_new(MONGOC_READ_NEAREST);
    bson_error_t error;
    const bool ok = mongoc_client_command_simple(client, "admin", DOC(arena, "ping", BCON_INT32(1)),
                                                 any, NULL, &error);
    mongoc_read_prefs_destroy(any);
    mongoc_client_destroy(client);
    if (ok) {
        is_trusted_until = clock_after_seconds(RECHECK_SECONDS);
    }
    /* A server that is out of reach has not turned it away, and a failover must not lock clients
     * out. */
    return ok || error.domain != MONGOC_ERROR_CLIENT ||
           error.code != MONGOC_ERROR_CLIENT_AUTHENTICATE;
}

void login_end(login_t *login)
{
    gsasl_finish(login->conversation);
    *login = (login_t){.is_logged_in = login->is_logged_in};
}

static const bson_t *fail(arena_t *arena, login_t *login)
{
    login_end(login);
    return reply_error(arena, CODE_AUTHENTICATION_FAILED,
                       "Authentication failed. The front takes " MECHANISM
                       ", and only the user of its own URI.");
}

static const bson_t *step_reply(arena_t *arena, login_t *login, const char *payload, size_t length,
                                bool is_done)
{
    const bson_t *reply =
        DOC(arena, "conversationId", BCON_INT32(1), "done", BCON_BOOL(is_done), "payload",
            BCON_BIN(BSON_SUBTYPE_BINARY, (const uint8_t *)payload, (uint32_t)length), "ok",
            BCON_DOUBLE(1));
    if (is_done) {
        login->is_logged_in = true;
        login_end(login);
    }
    return reply;
}

static const bson_t *take_step(arena_t *arena, login_t *login, const request_t *request)
{
    const bson_value_t payload = doc_value(request->body, "payload");
    if (login->has_proved) {
        return step_reply(arena, login, "", 0, true);
    }
    if (!login->conversation || payload.value_type != BSON_TYPE_BINARY ||
        payload.value.v_binary.data_len == 0 ||
        payload.value.v_binary.data_len > MAX_PAYLOAD_BYTES) {
        return fail(arena, login);
    }
    char *answer = NULL;
    size_t length = 0;
    const size_t given = payload.value.v_binary.data_len;
    const int result = gsasl_step(
        login->conversation, arena_strndup(arena, (const char *)payload.value.v_binary.data, given),
        given, &answer, &length);
    arena_own(arena, answer, gsasl_free);
    login->has_proved = result == GSASL_OK && mongodb_takes_password(arena);
    if (!login->has_proved && result != GSASL_NEEDS_MORE) {
        return fail(arena, login);
    }
    return step_reply(arena, login, answer ? answer : "", length,
                      login->has_proved && login->skips_last_step);
}

/* None of these may reach MongoDB, where it would change who a pooled connection is. */
const bson_t *login_answer(arena_t *arena, login_t *login, const request_t *request)
{
    if (strcmp(request->name, "saslStart") == 0) {
        const char *mechanism = doc_string(request->body, "mechanism");
        login_end(login);
        login->skips_last_step = doc_flag(request->body, "options.skipEmptyExchange");
        if (!library || !mechanism || strcmp(mechanism, MECHANISM) != 0 ||
            gsasl_server_start(library, MECHANISM, &login->conversation) != GSASL_OK) {
            return fail(arena, login);
        }
        return take_step(arena, login, request);
    }
    if (strcmp(request->name, "saslContinue") == 0) {
        return take_step(arena, login, request);
    }
    if (strcmp(request->name, "logout") == 0) {
        login->is_logged_in = false;
        return reply_ok(arena);
    }
    return name_in(request->name, NAMES("authenticate", "getnonce")) ? fail(arena, login) : NULL;
}
