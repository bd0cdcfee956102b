/* A stand-in for libusb, which the real MYRIAD plugin loads. It lists two NCS2 sticks without
   firmware, at the ports 1-2 and 1-3.4. Neither stick can be opened. Each attempt is recorded in
   `libusb.log` under $WATTRIG_SYSTEM_ROOT. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ERROR_IO = -1, ERROR_ACCESS = -3 };
struct device { const char* name; int depth; uint8_t ports[2]; };

static struct device sticks[] = {{"1-2", 1, {2}}, {"1-3.4", 2, {3, 4}}};
static struct device* list[] = {&sticks[0], &sticks[1], NULL};

long libusb_get_device_list(void* context, struct device*** found) {
  *found = list;
  return 2;
}

/* USB 2.0, section 9.6.1: the descriptor has 18 bytes, with the vendor id at byte 8 and the product
   id at byte 10. */
int libusb_get_device_descriptor(struct device* device, uint16_t* descriptor) {
  memset(descriptor, 0, 18);
  descriptor[4] = 0x03e7;
  descriptor[5] = 0x2485;
  return 0;
}

uint8_t libusb_get_bus_number(struct device* device) { return 1; }

int libusb_get_port_numbers(struct device* device, uint8_t* ports, int room) {
  memcpy(ports, device->ports, device->depth);
  return device->depth;
}

int libusb_open(struct device* device, void** handle) {
  char path[512];
  snprintf(path, sizeof path, "%s/libusb.log", getenv("WATTRIG_SYSTEM_ROOT"));
  FILE* log = fopen(path, "a");
  fprintf(log, "%s\n", device->name);
  fclose(log);
  return ERROR_ACCESS;
}

int libusb_init(void* context) { return 0; }
const char* libusb_strerror(int error) { return "refused by the stand-in"; }
struct device* libusb_ref_device(struct device* device) { return device; }

#define DOES_NOTHING(name) void libusb_##name(void) {}
DOES_NOTHING(close)
DOES_NOTHING(exit)
DOES_NOTHING(free_config_descriptor)
DOES_NOTHING(free_device_list)
DOES_NOTHING(unref_device)

#define FAILS(name) int libusb_##name(void) { return ERROR_IO; }
FAILS(bulk_transfer)
FAILS(claim_interface)
FAILS(detach_kernel_driver)
FAILS(get_config_descriptor)
FAILS(release_interface)
FAILS(set_configuration)
