// A stand-in for libnvidia-ml.so.1, with two cards:
// - The first card's energy counter adds 7 J every 100 ms. Its power gauge shows 70 W, or 122 W
//   while a file named `disagree` exists.
// - The second card is old, and has no energy counter. Its gauge shows 41.5 W.
//
// While a file named `crash` exists, a read of an energy counter ends the process.
//
// Real cards are known to return errors and zeros if they are read again within 50 ms. The stand-in
// does the same, and then creates a file named `hurried`. Every 23rd read also fails.
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6 };

static const char *const NAMES[] = {"New Card", "Old Card"};
typedef const char *const *Card;

struct ReadHistory {
    unsigned long long last_ns, reads;
};

static unsigned long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

// Records a read, and returns whether it fails. The first two reads may be close together, because
// a program makes them when it starts.
static int fails(struct ReadHistory *history) {
    int is_too_soon = history->reads > 1 && now_ns() - history->last_ns < 49000000;
    if (is_too_soon) fclose(fopen("hurried", "w"));
    history->last_ns = now_ns();
    return ++history->reads % 23 == 0 || is_too_soon;
}

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "550.54.14");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 2;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card *card) {
    if (index > 1) return INVALID_ARGUMENT;
    *card = &NAMES[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Card *card) {
    return strcmp(uuid, "GPU-old") ? NOT_FOUND : nvmlDeviceGetHandleByIndex_v2(1, card);
}

int nvmlDeviceGetUUID(Card card, char *uuid, unsigned length) {
    snprintf(uuid, length, "GPU-%s", card == NAMES ? "new" : "old");
    return SUCCESS;
}

int nvmlDeviceGetName(Card card, char *name, unsigned length) {
    snprintf(name, length, "%s", *card);
    return SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(Card card, unsigned long long *millijoules) {
    if (access("crash", F_OK) == 0) _exit(1);
    if (card != NAMES) return NOT_SUPPORTED;
    static struct ReadHistory history;
    int has_failed = fails(&history);
    *millijoules = has_failed ? 0 : 7000 * (now_ns() / 100000000);
    return has_failed && history.reads % 2 ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetPowerUsage(Card card, unsigned *milliwatts) {
    static struct ReadHistory history;
    int has_failed = fails(&history);
    unsigned new_card_mw = access("disagree", F_OK) == 0 ? 122000 : 70000;
    *milliwatts = has_failed ? 0 : card == NAMES ? new_card_mw : 41500;
    return has_failed && history.reads % 2 ? NOT_SUPPORTED : SUCCESS;
}
