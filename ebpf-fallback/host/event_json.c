#include "host/event_json.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NANOSECONDS 1000000000ull
#define PUT(literal) (out = mempcpy(out, literal, sizeof(literal) - 1))

enum parameter { VERSION, SUITE, GROUP, PARAMETERS };

static const char *names[PARAMETERS][TG_CODE_POINTS];

static const char *const transports[] = {"tcp", "quic", "dtls"};
static const char *const engines[] = {"switch", "xdp", "controller", "capture"};
static const char *const verdicts[] = {"compliant", "violation", "undetermined"};
static const char *const checks[] = {"version", "cipher_suite", "group", "dh_bits",
                                     "encrypt_then_mac"};
static const char *const troubles[TG_TROUBLES] = {
    [TG_MALFORMED] = "malformed",
    [TG_FRAGMENTED] = "fragmented",
    [TG_TIMEOUT] = "timeout",
    [TG_GAP] = "gap",
    [TG_TRUNCATED] = "truncated",
    [TG_ABORTED] = "aborted",
    [TG_UNKNOWN_KEY_EXCHANGE] = "unknown_key_exchange",
    [TG_UNSUPPORTED_VERSION] = "unsupported_version",
};

/* The caller keeps `name` alive. */
TG_EXPORT void tg_name_code_point(u32 parameter, u16 code_point, const char *name)
{
    names[parameter][code_point] = name;
}

static char *put_number(char *out, u32 value)
{
    char digits[10], *first = digits + sizeof(digits);
    do
        *--first = '0' + value % 10;
    while (value /= 10);
    while (first < digits + sizeof(digits))
        *out++ = *first++;
    return out;
}

static char *put_optional(char *out, bool present, u32 value)
{
    return present ? put_number(out, value) : stpcpy(out, "null");
}

static char *put_flag(char *out, bool value)
{
    return value ? stpcpy(out, "true") : stpcpy(out, "false");
}

static char *put_word(char *out, const char *word)
{
    PUT("\"");
    out = stpcpy(out, word);
    return PUT("\"");
}

static char *put_time(char *out, u64 time)
{
    static _Thread_local time_t written = -1;
    static _Thread_local char text[sizeof("2027-01-02T08:00:00.")];
    time_t second = time / NANOSECONDS;
    u32 microseconds = time % NANOSECONDS / 1000;

    if (second != written) {
        struct tm parts;
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S.", gmtime_r(&second, &parts));
        written = second;
    }
    out = mempcpy(out, text, sizeof(text) - 1);
    for (int digit = 5; digit >= 0; digit--, microseconds /= 10)
        out[digit] = '0' + microseconds % 10;
    return out + 6;
}

static char *put_address(char *out, const union tg_address *address, bool ipv6)
{
    if (ipv6)
        return out + strlen(inet_ntop(AF_INET6, address, out, INET6_ADDRSTRLEN));
    /* inet_ntop() would take longer than all the rest of the line. */
    for (int i = 12; i < 16; i++) {
        out = put_number(out, address->bytes[i]);
        PUT(".");
    }
    return out - 1;
}

static char *put_server_name(char *out, const struct tg_event *event)
{
    if (!event->name_length)
        return PUT("null");
    PUT("\"");
    for (u32 i = 0; i < event->name_length; i++) {
        u8 byte = event->name[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            out += sprintf(out, "\\u%04x", byte);
        else
            *out++ = byte;
    }
    return PUT("\"");
}

static char *put_name(char *out, enum parameter parameter, bool present, u16 code_point)
{
    const char *name = names[parameter][code_point];
    if (!present)
        return PUT("null");
    return name ? put_word(out, name) : out + sprintf(out, "\"0x%04x\"", code_point);
}

static char *put_connection(char *out, const struct tg_connection *connection)
{
    PUT(",\"transport\":");
    out = put_word(out, transports[connection->transport]);
    PUT(",\"client_ip\":\"");
    out = put_address(out, &connection->client, connection->ipv6);
    PUT("\",\"client_port\":");
    out = put_number(out, connection->client_port);
    PUT(",\"server_ip\":\"");
    out = put_address(out, &connection->server, connection->ipv6);
    PUT("\",\"server_port\":");
    out = put_number(out, connection->server_port);
    PUT(",\"vlan\":");
    return put_optional(out, connection->vlan != TG_NO_VLAN, connection->vlan);
}

static char *put_choice(char *out, const struct tg_findings *findings)
{
    const struct tg_choice *chosen = &findings->chosen;

    PUT(",\"version\":");
    out = put_name(out, VERSION, chosen->has & TG_HAS_VERSION, chosen->version);
    PUT(",\"cipher_suite\":");
    out = put_name(out, SUITE, chosen->has & TG_HAS_SUITE, chosen->suite);
    PUT(",\"group\":");
    out = put_name(out, GROUP, chosen->has & TG_HAS_GROUP, chosen->group);
    PUT(",\"version_id\":");
    out = put_optional(out, chosen->has & TG_HAS_VERSION, chosen->version);
    PUT(",\"cipher_suite_id\":");
    out = put_optional(out, chosen->has & TG_HAS_SUITE, chosen->suite);
    PUT(",\"group_id\":");
    out = put_optional(out, chosen->has & TG_HAS_GROUP, chosen->group);
    PUT(",\"dh_bits\":");
    out = put_optional(out, chosen->has & TG_HAS_DH_BITS, findings->dh_bits);
    PUT(",\"resumed\":");
    return put_flag(out, findings->traits & TG_RESUMED);
}

static char *put_judgement(char *out, const struct tg_event *event)
{
    u8 failed = event->judgement.failed;

    PUT(",\"verdict\":");
    out = put_word(out, verdicts[event->judgement.verdict]);
    PUT(",\"reasons\":[");
    for (u32 bit = 0; failed >> bit; bit++) {
        if (failed >> bit & 1) {
            out =
                put_word(out, 1u << bit == TG_CHECK_UNDETERMINED ? troubles[event->findings.trouble]
                                                                 : checks[bit]);
            PUT(",");
        }
    }
    out -= failed != 0;
    PUT("],\"action\":");
    return put_word(out, event->blocked ? "blocked" : "allowed");
}

static char *put_traits(char *out, u8 traits)
{
    PUT(",\"retried\":");
    out = put_flag(out, traits & TG_RETRIED);
    PUT(",\"encrypt_then_mac\":");
    out = put_flag(out, traits & TG_ENCRYPT_THEN_MAC);
    PUT(",\"ocsp_stapled\":");
    out = put_flag(out, traits & TG_OCSP_STAPLED);
    PUT(",\"explicit_curve\":");
    return put_flag(out, traits & TG_EXPLICIT_CURVE);
}

char *tg_event_json(char *out, const struct tg_event *event, const struct tg_policy *policy,
                    const char *gate)
{
    u16 waiver = event->judgement.waiver;

    PUT("{\"time\":\"");
    out = put_time(out, event->time);
    PUT("Z\"");
    out = put_connection(out, &event->connection);
    PUT(",\"server_name\":");
    out = put_server_name(out, event);
    out = put_choice(out, &event->findings);
    out = put_judgement(out, event);
    PUT(",\"policy\":");
    out = stpcpy(out, policy->text);
    PUT(",\"engine\":");
    out = put_word(out, engines[event->engine]);
    PUT(",\"format\":1");
    out = put_traits(out, event->findings.traits);
    PUT(",\"exception\":");
    out = stpcpy(out, waiver ? policy->text + policy->rules[waiver - 1].reason : "null");
    PUT(",\"gate\":");
    out = stpcpy(out, gate);
    return PUT("}\n");
}

bool tg_lines_reserve(struct tg_lines *lines, size_t size)
{
    if (lines->capacity - lines->length >= size)
        return true;
    size_t capacity = 2 * lines->capacity + size;
    char *text = realloc(lines->text, capacity);
    if (text) {
        lines->text = text;
        lines->capacity = capacity;
    }
    return text;
}

bool tg_lines_add(struct tg_lines *lines, const struct tg_event *event,
                  const struct tg_policy *policy, const char *gate)
{
    if (!tg_lines_reserve(lines, TG_LONGEST_EVENT))
        return false;
    lines->length = tg_event_json(lines->text + lines->length, event, policy, gate) - lines->text;
    return true;
}
