"""Making sure that a running cluster can do a job, before it starts one."""

import time
from collections.abc import Mapping, Sequence

from vsray.engine import progress, session
from vsray.errors import UserError
from vsray.locations import Location

WAIT_SECONDS = 600


def wait_for(cpus: int, gpus: int, seconds: float) -> None:
    """Ask the autoscaler for these resources, and wait until the cluster has them."""
    ray = session.ray()
    deadline = time.monotonic() + seconds

    def shortfall() -> dict[str, float]:
        have = ray.cluster_resources()
        wanted = {"CPU": cpus, "GPU": gpus}
        return {name: have.get(name, 0) for name in wanted if have.get(name, 0) < wanted[name]}

    if not shortfall():
        return
    progress.say(f"Waiting up to {seconds:g} s for {cpus} CPUs and {gpus} GPUs.")
    # Unlike `request_resources`, a placement group is withdrawn if this job dies, and does not
    # overwrite a colleague's request.
    demand = ray.util.placement_group([{"CPU": 1}] * cpus + [{"GPU": 1}] * gpus)
    try:
        while shortfall() and time.monotonic() < deadline:
            time.sleep(0.5)
    finally:
        ray.util.remove_placement_group(demand)
    if have := shortfall():
        counts = " and ".join(f"{count:g} {name}s" for name, count in have.items())
        raise UserError(
            f"After {seconds:g} s the cluster has {counts}, and the job needs {cpus} CPUs and "
            f"{gpus} GPUs. Ask for less, allow the autoscaler more workers, or wait longer with "
            "--timeout."
        )


def check_shared(
    files: Sequence[Location] | Mapping[Location, int], what: str, wait: bool = True
) -> None:
    """Check that every node sees these files, with the sizes given or as they are here.

    With `wait`, a cluster that has scaled to nothing is first asked for a worker.
    """
    if session.is_inline() or session.is_embedded():
        return
    ray = session.ray()
    wait_for(int(wait), 0, WAIT_SECONDS)
    # A node that can read one object of a folder on S3 is at the right server, and is let in.
    sample = {file if file.is_local else file.parent: file for file in files}.values()
    sizes = {
        file: files[file] if isinstance(files, Mapping) else file.info().size for file in sample
    }
    probe = ray.remote(num_cpus=0, max_retries=0)(_unseen)
    asked = {
        probe.options(label_selector={"ray.io/node-id": node["NodeID"]}).remote(sizes): node
        for node in ray.nodes()
        if node["Alive"]
    }
    answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=WAIT_SECONDS)
    for ref, node in asked.items():
        try:
            unseen = ray.get(ref) if ref in answered else "anything: it did not answer"
        except ray.exceptions.RayError as error:
            if not any(peer["Alive"] and peer["NodeID"] == node["NodeID"] for peer in ray.nodes()):
                continue  # it has left the cluster, and will do no work
            raise UserError(
                f"The node {node['NodeManagerAddress']} cannot run vsray: {error}"
            ) from None
        if unseen:
            raise UserError(
                f"The node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) does not "
                f"see {what}: it cannot read {unseen}. Use s3://, or a volume that every node "
                "mounts at the same path."
            )


def _unseen(sizes: Mapping[Location, int]) -> str:
    for file, size in sizes.items():
        try:
            if file.info().size != size:
                return file.uri
        except OSError:
            return file.uri
    return ""
