/* Drives the library from commands on standard input, and prints what each one sends as a line of hex. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "turncue.h"

static turncue_badge badge;
static turncue_stream streams[16];
static char units[16][32];
static uint32_t now;

static void print(void *context, const uint8_t *bytes, size_t count) {
    if (context != &badge || !count || count > 256) abort();
    while (count--) printf("%02x", *bytes++);
}

static uint32_t ticks(void *context) { return context == &badge ? now : 0; }

static uint32_t number(void) {
    unsigned long value;
    if (scanf("%lu", &value) != 1) abort();
    return (uint32_t)value;
}

/* Just the right size, so that the sanitizer sees any read past the end. */
static uint8_t *bytes_of(size_t count) {
    uint8_t *bytes = malloc(count);
    for (size_t at = 0; at < count; at++) bytes[at] = (uint8_t)number();
    return bytes;
}

static bool begin(void) {
    turncue_config config = {0, 0, false, streams, 0, print, ticks, &badge};
    config.badge_id = (uint16_t)number();
    config.boot_id = (uint16_t)number();
    config.simulated = number();
    config.stream_count = (uint8_t)number();
    for (int at = 0; at < config.stream_count; at++) {
        streams[at].kind = (turncue_kind)number();
        streams[at].encoding = (turncue_encoding)number();
        streams[at].channels = (uint8_t)number();
        streams[at].millihertz = number();
        if (scanf("%f %31s", &streams[at].scale, units[at]) != 2) abort();
        streams[at].unit = units[at] + 1; /* past a quote, which lets a unit be empty */
    }
    return turncue_begin(&badge, &config);
}

int main(void) {
    char command[16];
    while (scanf("%15s", command) == 1) {
        bool accepted = true;
        if (!strcmp(command, "begin")) accepted = begin();
        if (!strcmp(command, "clock")) now = number();
        if (!strcmp(command, "battery")) turncue_send_battery(&badge, (uint8_t)number());
        if (!strcmp(command, "skip")) {
            uint8_t stream = (uint8_t)number();
            turncue_skip_samples(&badge, stream, number());
        }
        if (!strcmp(command, "samples")) {
            uint8_t stream = (uint8_t)number();
            size_t samples = number();
            uint8_t *values = bytes_of(number());
            accepted = turncue_send_samples(&badge, stream, values, samples, now);
            free(values);
        }
        if (!strcmp(command, "receive")) {
            size_t count = number();
            uint8_t *bytes = bytes_of(count);
            turncue_receive(&badge, bytes, count);
            free(bytes);
        }
        puts(accepted ? "" : "refused");
    }
    return 0;
}
