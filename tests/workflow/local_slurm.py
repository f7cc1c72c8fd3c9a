"""A throw-away Slurm of one node on the loopback address, with two dummy GPUs."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

CONFIGURATION = """\
ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MinJobAge=3600
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000 Gres=gpu:2
PartitionName=cpu Nodes=node Default=YES
PartitionName=gpu Nodes=node
"""


@contextmanager
def cluster():
    """Start the daemons, and yield the environment in which Slurm's commands reach them."""
    # The daemons listen on whatever the host's name resolves to.
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        pytest.skip("this host's name does not resolve to 127.0.0.1")
    with ExitStack() as stack:
        # Not pytest's folder: munge wants a short path that everyone may enter.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        environment = _configure(folder)

        def ask(command):
            options = {"env": environment, "capture_output": True, "text": True}
            return subprocess.run(command.split(), **options).stdout.strip()

        def serve(*command):
            daemon = stack.enter_context(subprocess.Popen(command, env=environment))
            stack.callback(daemon.terminate)

        subprocess.run(["mungekey", f"--keyfile={folder}/munge.key"], env=environment, check=True)
        serve(
            *("munged", "--foreground", f"--socket={folder}/munge.sock"),
            *(f"--{file}-file={folder}/munge.{file}" for file in ("key", "pid", "seed")),
        )
        _wait_until((folder / "munge.sock").exists)
        serve("slurmctld", "-D")
        serve("slurmd", "-D", "-N", "node")
        _wait_until(lambda: ask("sinfo --noheader --partition=cpu --format=%t") == "idle")
        try:
            yield environment
        finally:
            # Jobs would outlive the daemons.
            for job in ask("squeue --noheader --format=%A").split():
                ask(f"scancel {job}")
            _wait_until(lambda: not ask("squeue --noheader"))


def _configure(folder):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        ports = [server.getsockname()[1] for server in servers]
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    configuration = folder / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(folder=folder, ports=ports, host=host, user=user))
    # A GPU must be a character device.
    (folder / "gpu0").symlink_to("/dev/null")
    (folder / "gpu1").symlink_to("/dev/zero")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
    # Snakemake's job-step plugin drops SLURM_CONF before it calls srun.
    srun = shlex.join(["env", f"SLURM_CONF={configuration}", shutil.which("srun")])
    (folder / "srun").write_text(f'#!/bin/sh\nexec {srun} "$@"\n')
    (folder / "srun").chmod(0o755)
    path = os.pathsep.join([str(folder), os.environ["PATH"], "/usr/sbin"])
    return {**os.environ, "SLURM_CONF": str(configuration), "PATH": path}


def _wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the local Slurm does not answer"
        time.sleep(0.2)
