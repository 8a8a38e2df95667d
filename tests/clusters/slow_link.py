"""A cable with a delay, for kernels without netem: `python slow_link.py NAME NAME SECONDS` joins two new devices."""

import asyncio
import fcntl
import os
import struct
import sys
from contextlib import suppress

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x0002, 0x1000


def device(name):
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TAP | IFF_NO_PI))
    return descriptor


def deliver(end, frame):
    with suppress(OSError):  # the device is down
        os.write(end, frame)


def carry(start, end):
    loop.call_later(float(sys.argv[3]), deliver, end, os.read(start, 2**16))


loop = asyncio.new_event_loop()
left, right = map(device, sys.argv[1:3])
loop.add_reader(left, carry, left, right)
loop.add_reader(right, carry, right, left)
print("linked", flush=True)
loop.run_forever()
