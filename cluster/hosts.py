"""Several hosts on one Linux machine, for `trial.py`. It needs root, iproute2 and util-linux.

Each host has its own network, name, processes and `/tmp`, and can write nowhere else. A cable of
its own joins each pair of hosts, so its counters are the bytes between those two. No cable and no
route leads anywhere else.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import psutil

_ISOLATED = "VSRAY_TRIAL_IS_ISOLATED"
_NAMESPACES = ["--net", "--mount", "--uts", "--pid"]
# The kernel ends a namespace's processes with its first one, and that one ends with this script.
_START = ["setpriv", "--pdeathsig", "KILL", "unshare", *_NAMESPACES, "--kill-child", "--mount-proc"]


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    first_pid: int
    """The host's first process, as this machine numbers it."""
    environment: Mapping[str, str]

    def start(self, *command: str | Path, **settings: Any) -> subprocess.Popen:
        """Start a command on this host, in its `/tmp`. The settings are those of `Popen`."""
        enter = ["nsenter", "--target", str(self.first_pid), *_NAMESPACES, "--wdns=/tmp"]
        # In a session of its own, Linux gives each host's work its own turn on a busy machine.
        settings |= {"env": self.environment, "text": True, "start_new_session": True}
        return subprocess.Popen([*enter, *command], **settings)

    def run(self, *command: str | Path) -> str:
        """Run a command to its end, and return its output."""
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"On {self.name}, {shlex.join(map(str, command))} said: {errors}")
        return output

    def write(self, name: str, text: str) -> None:
        """Write a file in the host's `/tmp`, which is also its home."""
        file = Path(f"/proc/{self.first_pid}/root/tmp/{name}")
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)

    def bytes_sent(self) -> dict[str, int]:
        """Return what it has sent to each other host. A cable is named after its far end."""
        lines = Path(f"/proc/{self.first_pid}/net/dev").read_text().splitlines()
        rows = [line.replace(":", " ").split() for line in lines]
        return {row[0].removeprefix("to-"): int(row[9]) for row in rows if row[0].startswith("to-")}

    def processes(self) -> list[psutil.Process]:
        """Return its daemons: the processes that have outlived the command that started them."""
        return psutil.Process(self.first_pid).children(recursive=True)

    def cut_off(self) -> None:
        """Pull its cables. Its processes run on, and nobody is told."""
        for other in self.bytes_sent():
            self.run("ip", "link", "set", f"to-{other}", "down")


def isolate() -> None:
    """Run this script again from its start, on a network of its own that has no route out."""
    if sys.platform != "linux" or os.geteuid():
        raise SystemExit("This makes network and mount namespaces, so run it on Linux as root.")
    if not os.environ.pop(_ISOLATED, ""):
        command = ["unshare", "--net", sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {_ISOLATED: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def start(
    names: Sequence[str], software: Sequence[Path], environment: Mapping[str, str]
) -> dict[str, Host]:
    """Start hosts, which end with this script. Call `isolate` first: the script is the `client`.

    Each host can read the `software` folders, even if they are in /tmp.
    """
    addresses = {name: f"10.77.0.{n}" for n, name in enumerate(["client", *names], 1)}
    hosts = {"client": Host("client", addresses["client"], os.getpid(), environment)}
    for name in names:
        hosts[name] = _boot(name, addresses, software, environment)
    for one, other in combinations(hosts.values(), 2):
        _join(one, other)
    return hosts


def _boot(
    name: str,
    addresses: Mapping[str, str],
    software: Sequence[Path],
    environment: Mapping[str, str],
) -> Host:
    known = ["127.0.0.1 localhost", *(f"{address} {each}" for each, address in addresses.items())]
    # The new /tmp is put together in /mnt, while the old one can still be read.
    steps = ["set -e", "mount -t tmpfs disk /mnt"]
    for folder in software:
        if folder.is_relative_to("/tmp"):
            place = shlex.quote(str("/mnt" / folder.relative_to("/tmp")))
            steps.append(f"mkdir -p {place}")
            steps.append(f"mount --bind -o ro {shlex.quote(str(folder))} {place}")
    steps += [
        "mount --move /mnt /tmp",
        "mount -t tmpfs memory /dev/shm",
        f"printf '%s\\n' {shlex.join(known)} > /tmp/hosts",
        "mount --bind /tmp/hosts /etc/hosts",
        "mount -o remount,bind,ro /",
        f"hostname {name}",
        "ip link set lo up",
        "echo ready",
        "sleep infinity & wait",
    ]
    keeper = subprocess.Popen([*_START, "bash", "-c", "\n".join(steps)], stdout=subprocess.PIPE)
    if not keeper.stdout or not keeper.stdout.readline():
        raise RuntimeError(f"The host {name} did not start.")
    (first,) = psutil.Process(keeper.pid).children()
    return Host(name, addresses[name], first.pid, environment)


def _join(one: Host, other: Host) -> None:
    near_end = ["name", f"to-{other.name}", "netns", str(one.first_pid)]
    far_end = ["name", f"to-{one.name}", "netns", str(other.first_pid)]
    subprocess.run(["ip", "link", "add", *near_end, "type", "veth", "peer", *far_end], check=True)
    for host, peer in ((one, other), (other, one)):
        cable = f"to-{peer.name}"
        host.run("ip", "address", "add", host.address, "peer", peer.address, "dev", cable)
        host.run("ip", "link", "set", cable, "up")
