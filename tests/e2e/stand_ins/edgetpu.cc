/* A stand-in for libedgetpu. It has the same C API, and a delegate that runs in the real TFLite.

   It finds its sticks in the made-up host under $WATTRIG_SYSTEM_ROOT. As in the real library:
   - Sticks without firmware are listed first.
   - Opening a stick loads its firmware, which changes its USB id.
   - Only one process at a time can open a stick.
   - The clock setting is logged at verbosity 2.

   The stand-in records its calls in `edgetpu.log` in that folder. The class that it predicts is the
   first byte of the input, plus 1. Two files in that folder inject faults:
   - While `unplug` exists, it aborts, as the real library does when a USB transfer fails.
   - While `too-new` exists, it refuses every model. The real library refuses the models of a newer
     compiler in that way.

   With THROTTLED defined, it acts as the standard build, which limits the clock of a USB stick.
   With MUTE defined, it has no `edgetpu_verbosity`, and so never logs the clock. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include TFLITE_COMMON_H

extern "C" {

enum { PCI, USB, MAX_DEVICES = 8, PATH = 512 };
struct edgetpu_device { int type; const char* path; };
struct edgetpu_option { const char* name; const char* value; };

static int verbosity;
static long inferences;
static char opened[PATH];

static const char* root(void) { return getenv("WATTRIG_SYSTEM_ROOT"); }

static FILE* file(const char* path, const char* suffix, const char* mode) {
  char full[2 * PATH];
  snprintf(full, sizeof full, "%s%s%s", root(), path, suffix);
  return fopen(full, mode);
}

#define WRITE(path, suffix, mode, ...) \
  do { FILE* to = file(path, suffix, mode); fprintf(to, __VA_ARGS__); fclose(to); } while (0)
#define LOG_CALL(...) WRITE("/edgetpu.log", "", "a", __VA_ARGS__)

static int has_vendor(const char* path, const char* vendor) {
  char found[5] = "";
  FILE* from = file(path, "/idVendor", "r");
  if (!from) return 0;
  fgets(found, sizeof found, from);
  fclose(from);
  return !strcmp(found, vendor);
}

static void find(edgetpu_device* list, size_t* count, const char* pattern, const char* vendor) {
  char full[PATH];
  glob_t found;
  snprintf(full, sizeof full, "%s%s", root(), pattern);
  if (glob(full, 0, NULL, &found)) return;
  for (size_t i = 0; i < found.gl_pathc; i++) {
    const char* path = found.gl_pathv[i] + strlen(root());
    if (!vendor || has_vendor(path, vendor))
      list[(*count)++] = {vendor ? USB : PCI, strdup(path)};
  }
  globfree(&found);
}

edgetpu_device* edgetpu_list_devices(size_t* count) {
  auto list = (edgetpu_device*)calloc(MAX_DEVICES + 1, sizeof(edgetpu_device));
  *count = 0;
  find(list, count, "/dev/apex_*", NULL);
  find(list, count, "/sys/bus/usb/devices/*", "1a6e");
  find(list, count, "/sys/bus/usb/devices/*", "18d1");
  if (*count) LOG_CALL("first %s\n", list[0].path);
  else free(list);
  return *count ? list : NULL;
}

void edgetpu_free_devices(edgetpu_device* list) {
  for (edgetpu_device* device = list; device->path; device++) free((char*)device->path);
  free(list);
}

static TfLiteStatus prepare(TfLiteContext* context, TfLiteNode*) {
  if (!file("/too-new", "", "r")) return kTfLiteOk;
  context->ReportError(context, "stand-in: the model needs runtime version 15");
  return kTfLiteError;
}

static TfLiteStatus invoke(TfLiteContext* context, TfLiteNode* node) {
  FILE* unplugged = file("/unplug", "", "r");
  if (unplugged) {
    fprintf(stderr, "F stand-in] a USB transfer failed\n");
    abort();
  }
  const TfLiteTensor* input = &context->tensors[node->inputs->data[0]];
  TfLiteTensor* output = &context->tensors[node->outputs->data[0]];
  memset(output->data.raw, 0, output->bytes);
  if (output->type == kTfLiteUInt8) output->data.uint8[input->data.uint8[0] + 1] = 255;
  if (verbosity) LOG_CALL("logging during an inference\n");
  inferences++;
  usleep(1000);
  return kTfLiteOk;
}

static TfLiteStatus claim_nodes(TfLiteContext* context, TfLiteDelegate* delegate) {
  TfLiteIntArray* plan;
  TfLiteRegistration kernel = {.prepare = prepare, .invoke = invoke, .custom_name = "stand-in", .version = 1};
  context->GetExecutionPlan(context, &plan);
  auto claimed = (TfLiteIntArray*)calloc(1, sizeof(TfLiteIntArray) + plan->size * sizeof(int));
  for (int i = 0; i < plan->size; i++) {
    TfLiteNode* node;
    TfLiteRegistration* op;
    context->GetNodeAndRegistration(context, plan->data[i], &node, &op);
    if (op->custom_name && !strcmp(op->custom_name, "edgetpu-custom-op"))
      claimed->data[claimed->size++] = plan->data[i];
  }
  TfLiteStatus status = context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, claimed, delegate);
  free(claimed);
  return status;
}

static void log_clock(int type, const char* asked) {
  int throttled = 0;
#ifdef THROTTLED
  throttled = type == USB;
#endif
  const char* ending = throttled ? ": High when USB connected EdgeTpu is throttled" : ": Max (default)";
  if (asked && !strcmp(asked, "High")) ending = ": High";
  else if (asked && !throttled) ending = ": Max";
  else if (asked) ending = " level Max is not supported when USB connected EdgeTpu is throttled. Drop to High.";
  if (verbosity >= 2) fprintf(stderr, "I stand-in] Performance expectation%s\n", ending);
}

TfLiteDelegate* edgetpu_create_delegate(int type, const char* path,
                                        const edgetpu_option* options, size_t count) {
  if (type != (strncmp(path, "/dev/", 5) ? USB : PCI)) return NULL;
  FILE* device = file(path, type == USB ? "/speed" : "", "r");
  if (!device || flock(fileno(device), LOCK_EX | LOCK_NB)) return NULL;
  const char* performance = NULL;
  for (size_t i = 0; i < count; i++) {
    LOG_CALL("option %s=%s\n", options[i].name, options[i].value);
    if (!strcmp(options[i].name, "Performance")) performance = options[i].value;
  }
  log_clock(type, performance);
  if (has_vendor(path, "1a6e")) {
    LOG_CALL("booting\n");
    usleep(300000);
    WRITE(path, "/idVendor", "w", "18d1\n");
    WRITE(path, "/idProduct", "w", "9302\n");
    LOG_CALL("booted\n");
  }
  snprintf(opened, sizeof opened, "%s", path);
  /* The extra space is for fields that a TFLite newer than the headers may have. */
  auto delegate = (TfLiteDelegate*)calloc(4, sizeof(TfLiteDelegate));
  delegate->Prepare = claim_nodes;
  delegate->flags = kTfLiteDelegateFlagsAllowDynamicTensors;
  return delegate;
}

void edgetpu_free_delegate(TfLiteDelegate* delegate) {
  LOG_CALL("closed %s after %ld\n", opened, inferences);
  free(delegate);
}

#ifndef MUTE
void edgetpu_verbosity(int level) { verbosity = level; }
#endif

const char* edgetpu_version(void) { return "BuildLabel(stand-in), RuntimeVersion(14)"; }

}  // extern "C"
