"""The addresses that an allowed name must not lead to.

Other private addresses are fine: that is where a company's registry lives.
"""

from __future__ import annotations

import errno
import socket
import sys
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address
OWN_MACHINE = "this machine"
_THIS_NETWORK = ip_network("0.0.0.0/8")
_CARRY_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
# Most clouds use a link-local address. These are the others.
_METADATA = ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254")


def is_on_an_interface(address: Address) -> bool:
    """Only an address of this machine can be bound. Nothing is sent."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
            if address.version == 4 and sys.platform == "linux":
                # With `ip_nonlocal_bind`, as on a load balancer, any can. This is still strict.
                probe.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, address.packed)
    except OSError as error:
        if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            return False
        raise
    return True


def objection(text: str, is_own: Callable[[Address], bool] = is_on_an_interface) -> str | None:
    """What the address is, if it is off limits."""
    address = ip_address(text)
    if any(address in network for network in _CARRY_IPV4):
        address = IPv4Address(address.packed[-4:])
    if address.is_loopback or address.is_unspecified or address in _THIS_NETWORK:
        return OWN_MACHINE
    if address.is_link_local or str(address) in _METADATA:
        return "a link-local or cloud metadata address"
    if address.is_multicast:
        return "a multicast address"
    return OWN_MACHINE if is_own(address) else None
