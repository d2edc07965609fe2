/* A client with field encryption stores no plaintext where a plain collection has ciphertext. */
#include "support/live.h"

static const char PLAINTEXT[] = "a secret";
static const char DECRYPTS[] = "automatic decryption";

typedef struct {
    mongoc_client_t *client;
    const char *ciphertext; /* PLAINTEXT, encrypted, as JSON. */
} secure_t;

static const bson_t *local_provider(void)
{
    static const uint8_t MASTER_KEY[96] = {1};
    return keep(BCON_NEW("local", "{", "key", BCON_BIN(BSON_SUBTYPE_BINARY, MASTER_KEY, 96), "}"));
}

static const char *encrypt_explicitly(live_t *live)
{
    mongoc_client_encryption_opts_t *opts = mongoc_client_encryption_opts_new();
    mongoc_client_encryption_opts_set_kms_providers(opts, local_provider());
    mongoc_client_encryption_opts_set_keyvault_namespace(opts, live->oracle_database, "keys");
    mongoc_client_encryption_opts_set_keyvault_client(opts, live->client);
    mongoc_client_encryption_t *encryption = mongoc_client_encryption_new(opts, &live->error);
    mongoc_client_encryption_opts_destroy(opts);
    assert_ok(encryption != NULL, live->error);

    mongoc_client_encryption_datakey_opts_t *key_opts = mongoc_client_encryption_datakey_opts_new();
    bson_value_t key;
    assert_ok(
        mongoc_client_encryption_create_datakey(encryption, "local", key_opts, &key, &live->error),
        live->error);
    mongoc_client_encryption_datakey_opts_destroy(key_opts);

    mongoc_client_encryption_encrypt_opts_t *how = mongoc_client_encryption_encrypt_opts_new();
    mongoc_client_encryption_encrypt_opts_set_keyid(how, &key);
    mongoc_client_encryption_encrypt_opts_set_algorithm(
        how, MONGOC_AEAD_AES_256_CBC_HMAC_SHA_512_DETERMINISTIC);
    const bson_value_t plaintext = {
        .value_type = BSON_TYPE_UTF8,
        .value.v_utf8 = {.str = (char *)PLAINTEXT, .len = sizeof PLAINTEXT - 1}};
    bson_value_t ciphertext;
    assert_ok(
        mongoc_client_encryption_encrypt(encryption, &plaintext, how, &ciphertext, &live->error),
        live->error);
    bson_t *holder = blank();
    BSON_APPEND_VALUE(holder, "c", &ciphertext);
    bson_value_destroy(&ciphertext);
    bson_value_destroy(&key);
    mongoc_client_encryption_encrypt_opts_destroy(how);
    mongoc_client_encryption_destroy(encryption);
    const char *value = strchr(json_text(holder), ':') + 1;
    return text_of("%.*s", (int)strlen(value) - 1, value);
}

/* Skips the test where the driver was built without encryption. */
static secure_t connect_securely(live_t *live, bool only_decrypts)
{
#ifndef MONGOC_ENABLE_CLIENT_SIDE_ENCRYPTION
    skip();
#endif
    const secure_t secure = {mongoc_client_new(live->uri), encrypt_explicitly(live)};
    mongoc_auto_encryption_opts_t *opts = mongoc_auto_encryption_opts_new();
    mongoc_auto_encryption_opts_set_kms_providers(opts, local_provider());
    mongoc_auto_encryption_opts_set_keyvault_namespace(opts, live->oracle_database, "keys");
    mongoc_auto_encryption_opts_set_bypass_auto_encryption(opts, only_decrypts);
    /* No command reaches the analysis, so the test's own server can stand for mongocryptd. */
    mongoc_auto_encryption_opts_set_extra(
        opts, json("{'mongocryptdBypassSpawn': true, 'mongocryptdURI': '%s'}", live->uri));
    assert_ok(mongoc_client_enable_auto_encryption(secure.client, opts, &live->error), live->error);
    mongoc_auto_encryption_opts_destroy(opts);
    return secure;
}

/* In `step`, SECRET stands for the ciphertext. */
static const bson_t *with_secret(const secure_t *secure, const char *step)
{
    for (const char *at = strstr(step, "SECRET"); at; at = strstr(step, "SECRET")) {
        step =
            text_of("%.*s%s%s", (int)(at - step), step, secure->ciphertext, at + strlen("SECRET"));
    }
    return json("%s", step);
}

static const bson_t *run_securely(live_t *live, const secure_t *secure, const char *step)
{
    const side_t side = {run_on_library, secure->client, live->database, live->shard, NULL};
    return run_on_library(&side, with_secret(secure, step));
}

static void expect_same_securely(live_t *live, const secure_t *secure, const char *step)
{
    mongoc_client_t *plain = live->client;
    live->client = secure->client;
    expect_done(expect_same(live, with_secret(secure, step)));
    live->client = plain;
}

static void expect_no_plaintext(live_t *live, const secure_t *secure)
{
    char *position;
    for (const char *name = strtok_r(text_of("%s", collection_names(live)), " ", &position); name;
         name = strtok_r(NULL, " ", &position)) {
        assert_null(strstr(json_text(stored_in(live, name)), PLAINTEXT));
    }
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
    mongoc_client_destroy(secure->client);
}

static void a_client_that_encrypts_is_refused_before_any_write(void **state)
{
    live_t *live = *state;
    const secure_t secure = connect_securely(live, false);
    use_layout(live, PLAIN_SPLIT);
    const char *insert = "{'op': 'insert_one', 'doc': {'uid': 'a', 'v': 'a secret'}}";
    expect_refusal(run_securely(live, &secure, insert), APPSHARD_ERROR_REFUSED,
                   "automatic encryption");
    assert_string_equal(collection_names(live), "");
    /* Another client of the same process has now read the record, and made the bucket. */
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    expect_refusal(run_securely(live, &secure, insert), APPSHARD_ERROR_REFUSED,
                   "automatic encryption");
    expect_refusal(run_securely(live, &secure, "{'op': 'find'}"), APPSHARD_ERROR_REFUSED,
                   "automatic encryption");
    expect_no_plaintext(live, &secure);
}

static void a_client_that_decrypts_works_where_nothing_encrypted_is_copied(void **state)
{
    live_t *live = *state;
    const secure_t secure = connect_securely(live, true);
    use_layout(live, is_standalone(live) ? PLAIN_SPLIT
                                         : "atomic_inserts = no\n" PLAIN_SPLIT LOG_AND_QUERY);
    static const char *const STEPS[] = {
        "{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a', 'w': SECRET}, {'_id': 2, 'uid': "
        "'b', 'v': SECRET}]}",
        "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'v': 5, 'x': SECRET}}}",
        "{'op': 'update_many', 'doc': {'$set': {'y': SECRET}}}",
        "{'op': 'find', 'filter': {'uid': 'a'}}",
        "{'op': 'find', 'filter': {'uid': 'b'}, 'opts': {'projection': {'v': 1}}}",
        "{'op': 'delete_one', 'filter': {'v': SECRET}}",
    };
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_same_securely(live, &secure, STEPS[i]);
    }
    assert_contains(json_text(run_securely(live, &secure, "{'op': 'find'}")), PLAINTEXT);
    expect_no_plaintext(live, &secure);
}

static void a_write_that_would_copy_plaintext_is_refused(void **state)
{
    live_t *live = *state;
    const secure_t secure = connect_securely(live, true);
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    expect_same_securely(
        live, &secure,
        "{'op': 'insert_many', 'docs': [{'_id': 1, 'uid': 'a', 'w': {'x': [SECRET]}}, "
        "{'_id': SECRET, 'uid': 'c'}]}");
    static const char *const STEPS[] = {
        "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'v': SECRET}}}",
        "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'uid': 'b'}}}",
        "{'op': 'update_many', 'filter': {'uid': 'a'}, 'doc': {'$set': {'v': [SECRET]}}}",
        "{'op': 'replace_one', 'filter': {'_id': 3}, 'doc': {'v': SECRET}, 'opts': {'upsert': "
        "true}}",
        "{'op': 'delete_many', 'filter': {'uid': 'c'}}",
        "{'op': 'bulk', 'steps': [{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$set': "
        "{'v': SECRET}}}, "
        "{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$set': {'v': SECRET}}}]}",
    };
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_refusal(run_securely(live, &secure, STEPS[i]), APPSHARD_ERROR_REFUSED, DECRYPTS);
    }
    appshard_collection_t *things =
        appshard_get_collection(live->shard, secure.client, live->database, STEP_COLLECTION);
    assert_false(appshard_admin_repair(things, NULL, NULL, blank(), &live->error));
    assert_contains(live->error.message, DECRYPTS);
    appshard_collection_destroy(things);
    expect_no_plaintext(live, &secure);
}

static void a_fetch_by_encrypted_ids_does_not_look_empty(void **state)
{
    live_t *live = *state;
    const secure_t secure = connect_securely(live, true);
    use_layout(live, LOG_AND_QUERY);
    expect_same_securely(live, &secure, "{'op': 'insert_one', 'doc': {'_id': SECRET, 'uid': 'a'}}");
    expect_refusal(run_securely(live, &secure, "{'op': 'find', 'filter': {'uid': 'a'}}"),
                   APPSHARD_ERROR_REFUSED, DECRYPTS);
    expect_no_plaintext(live, &secure);
}

static void without_transactions_no_row_is_written(void **state)
{
    live_t *live = *state;
    const secure_t secure = connect_securely(live, true);
    use_layout(live, LOG_AND_QUERY);
    insert_all(live, "[{'_id': 1, 'uid': 'a'}]");
    expect_refusal(run_securely(live, &secure, "{'op': 'insert_one', 'doc': {'v': SECRET}}"),
                   APPSHARD_ERROR_REFUSED, DECRYPTS);
    expect_refusal(
        run_securely(live, &secure, "{'op': 'update_one', 'doc': {'$set': {'v': SECRET}}}"),
        APPSHARD_ERROR_REFUSED, DECRYPTS);
    expect_same_securely(live, &secure, "{'op': 'update_one', 'doc': {'$set': {'w': SECRET}}}");
    expect_no_plaintext(live, &secure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_client_that_encrypts_is_refused_before_any_write),
        ON_BOTH(a_client_that_decrypts_works_where_nothing_encrypted_is_copied),
        ON_REPLICA_SET(a_write_that_would_copy_plaintext_is_refused),
        ON_REPLICA_SET(a_fetch_by_encrypted_ids_does_not_look_empty),
        ON_STANDALONE(without_transactions_no_row_is_written),
    };
    return RUN_LIVE_TESTS(tests);
}
