// Stands in for libnvidia-ml.so.1, with two cards. The first counts 7 J every 100 ms, and its gauge
// shows 70 W, or 122 W once there is a file named `disagree`. It crashes once there is one named
// `crash`. The second is too old to count, and reads 41.5 W.
//
// As real cards are known to, it gives errors and zeros if it is asked again within 50 ms, and then
// makes a file named `hurried`. It also does so now and then for no reason.
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6 };

static const char *const NAMES[] = {"New Card", "Old Card"};
typedef const char *const *Card;

struct Asked {
    unsigned long long at_ns, times;
};

static unsigned long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

// The first two questions are those of a program that starts up.
static int fails(struct Asked *asked) {
    int is_hurried = asked->times > 1 && now_ns() - asked->at_ns < 49000000;
    if (is_hurried) fclose(fopen("hurried", "w"));
    asked->at_ns = now_ns();
    return ++asked->times % 23 == 0 || is_hurried;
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
    static struct Asked asked;
    int has_failed = fails(&asked);
    *millijoules = has_failed ? 0 : 7000 * (now_ns() / 100000000);
    return has_failed && asked.times % 2 ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetPowerUsage(Card card, unsigned *milliwatts) {
    static struct Asked asked;
    int has_failed = fails(&asked);
    unsigned of_first = access("disagree", F_OK) == 0 ? 122000 : 70000;
    *milliwatts = has_failed ? 0 : card == NAMES ? of_first : 41500;
    return has_failed && asked.times % 2 ? NOT_SUPPORTED : SUCCESS;
}
