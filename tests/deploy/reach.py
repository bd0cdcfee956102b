"""A `command` device that reports which files and sticks it can open in its sandbox.

The device's output is a copy of its input.
"""

import ctypes
import json
import math
import os
import sys

# The USB ids of a Coral and of an NCS2, each before and after it boots.
STICKS = ["1a6e:089a", "18d1:9302", "03e7:2485", "03e7:f63b"]


def can_open(path, flags):
    try:
        os.close(os.open(path, flags))
    except OSError:
        return False
    return True


def sticks():
    """Yields the ids of the sticks that libusb can open. Both vendors use libusb."""
    usb = ctypes.CDLL("libusb-1.0.so.0")
    usb.libusb_open_device_with_vid_pid.restype = ctypes.c_void_p
    assert usb.libusb_init(None) == 0
    for stick in STICKS:
        vendor, product = (int(number, 16) for number in stick.split(":"))
        if usb.libusb_open_device_with_vid_pid(None, vendor, product):
            yield stick


def reach():
    flags_by_path = {
        "/dev/kmsg": os.O_RDONLY,
        "/var/lib/wattrig/new": os.O_CREAT | os.O_WRONLY,
        # The test has given every user permission to read and write these files.
        "/dev/i2c-1": os.O_RDWR,
        "/home/open": os.O_RDONLY,
        "/srv/open": os.O_WRONLY,
    }
    files = [path for path, flags in flags_by_path.items() if can_open(path, flags)]
    return {"sticks": " ".join(sticks()), "files": " ".join(files)}


for line in sys.stdin.buffer:
    request, reply, payload = json.loads(line), {"type": "done"}, b""
    if request["type"] == "open":
        reply = {"type": "opened", "protocol": 1, "runtime": reach()}
    elif request["type"] == "set_inputs":
        tensors = request["tensors"]
        numbers = sys.stdin.buffer.read(4 * math.prod(tensors[0]["shape"]))
    elif request["type"] == "get_outputs":
        reply, payload = {"type": "outputs", "tensors": tensors}, numbers
    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n" + payload)
    sys.stdout.buffer.flush()
