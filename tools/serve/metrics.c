#include "serve/metrics.h"

#include "serve/held.h"
#include "serve/ledger.h"
#include "serve/login.h"
#include "terminal/report.h"

bool metrics_is_request(const uint8_t *start)
{
    return memcmp(start, "GET ", strlen("GET ")) == 0;
}

static void print_of_front(FILE *out)
{
    const struct {
        const char *name;
        const char *help;
        int64_t value;
    } metrics[] = {
        {"connections", "Open connections of clients.", counters.connections},
        {"cursors", "Open cursors.", held_count(HELD_CURSOR)},
        {"transactions", "Open transactions.", held_count(HELD_TRANSACTION)},
        {"sessions", "Sessions whose last write is remembered.", ledger_count()},
        {"commands_total", "Commands of clients.", counters.commands},
        {"failures_total", "Commands that failed as a whole.", counters.failures},
        {"refusals_total", "Requests past one of the limits of the front.", counters.refusals},
        {"merged_inserts_total", "Single inserts that could be merged.", counters.merged_inserts},
        {"merged_batches_total", "The batches in which those were sent.", counters.merged_batches},
        {"retries_total", "Writes and commits that a driver has sent again.", counters.retries},
        {"failed_reloads_total", "Times that shard.ini was wrong when it was read again.",
         counters.failed_reloads},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        const char *name = metrics[i].name;
        fprintf(
            out,
            "# HELP appshard_front_%s %s\n# TYPE appshard_front_%s %s\nappshard_front_%s %" PRId64
            "\n",
            name, metrics[i].help, name, strstr(name, "_total") ? "counter" : "gauge", name,
            metrics[i].value);
    }
}

static void print_of_library(arena_t *arena, FILE *out)
{
    routing_t *routing = routing_current();
    bson_t *all = arena_doc(arena);
    appshard_get_counters(routing->router, all);
    routing_release(routing);
    fputs("# HELP appshard_calls_total The counters of the library, for each logical collection.\n"
          "# TYPE appshard_calls_total counter\n",
          out);
    DOC_EACH (element, doc_child(arena, all, "collections")) {
        const bson_t *entry = iter_doc(arena, &element);
        DOC_EACH (field, doc_except(arena, entry, NAMES("namespace"))) {
            fputs("appshard_calls_total", out);
            print_prometheus_label(out, "{", "namespace", doc_string(entry, "namespace"));
            print_prometheus_label(out, ",", "counter", bson_iter_key(&field));
            fprintf(out, "} %" PRId64 "\n", bson_iter_as_int64(&field));
        }
    }
}

static const char *header_value(arena_t *arena, const char *head, const char *name)
{
    const char *line = strcasestr(head, arena_printf(arena, "\r\n%s:", name));
    if (!line) {
        return NULL;
    }
    const char *value = strchr(line, ':') + 1;
    value += strspn(value, " ");
    return arena_strndup(arena, value, strcspn(value, "\r"));
}

static const char *response(arena_t *arena, const char *status, const char *body)
{
    return arena_printf(
        arena,
        "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: %zu\r\n"
        "Connection: close\r\n\r\n%s",
        status, strlen(body), body);
}

const char *metrics_respond(arena_t *arena, const char *head)
{
    static const char REQUEST[] = "GET /metrics ";
    if (strncmp(head, REQUEST, strlen(REQUEST)) != 0) {
        return response(arena, "404 Not Found",
                        "This is a MongoDB front. Its counters are at /metrics.\n");
    }
    if (login_is_required() && !login_accepts_header(header_value(arena, head, "Authorization"))) {
        return response(arena, "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"appshard\"",
                        "Give the user and the password of the front's URI.\n");
    }
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) {
        return response(arena, "503 Service Unavailable", "");
    }
    print_of_front(out);
    print_of_library(arena, out);
    fclose(out);
    return response(arena, "200 OK", arena_own(arena, text, free));
}
