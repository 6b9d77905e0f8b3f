/* Writes events as JSON Lines. */
#pragma once
#include "host/platform.h"
#include "inspector/policy.h"

#define TG_LONGEST_LABEL 96
#define TG_LONGEST_EVENT 6144

/* `out` has room for TG_LONGEST_EVENT bytes. `gate` is a JSON value of up to TG_LONGEST_LABEL
 * bytes. Returns the end of the line. */
char *tg_event_json(char *out, const struct tg_event *event, const struct tg_policy *policy,
                    const char *gate);

/* Lines that wait for Python to take them. */
struct tg_lines {
    char *text;
    size_t length, capacity;
};

/* These are false if there is no memory for it. */
bool tg_lines_reserve(struct tg_lines *lines, size_t size);
bool tg_lines_add(struct tg_lines *lines, const struct tg_event *event,
                  const struct tg_policy *policy, const char *gate);
