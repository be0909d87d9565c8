"""A network link that delays every packet, for kernels without netem. `benchmarks.nodes` runs it.

It joins two TUN devices, link0 and link1, in the network namespace that it is started in.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def main(seconds: float) -> None:
    ends = [os.open("/dev/net/tun", os.O_RDWR) for _ in range(2)]
    for number, end in enumerate(ends):
        fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", b"link%d" % number, TUN_WITHOUT_HEADER))
    print("ready", flush=True)
    sys.stdin.readline()  # until both devices are up
    packets: deque[tuple[float, int, bytes]] = deque()
    while True:
        wait = max(packets[0][0] - time.monotonic(), 0) if packets else None
        for end in select.select(ends, [], [], wait)[0]:
            packets.append((time.monotonic() + seconds, sum(ends) - end, os.read(end, 65536)))
        while packets and packets[0][0] <= time.monotonic():
            os.write(*packets.popleft()[1:])


if __name__ == "__main__":
    main(float(sys.argv[1]))
