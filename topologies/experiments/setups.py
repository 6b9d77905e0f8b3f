"""The networks that the paper's evaluation compares."""

from contextlib import ExitStack

from topologies.experiments.results import runnable
from topologies.lab.do_nothing import attach_do_nothing
from topologies.lab.prerequisites import Deployment
from topologies.lab.topology import Lab

BARE, DO_NOTHING = "bare link", "do-nothing XDP"
# The lines of `xdp` and the do-nothing program overlap, so their styles differ too.
STYLES = {
    BARE: "k:",
    DO_NOTHING: "C7--",
    "xdp": "C0-",
    "switch-xdp": "C1-",
    "switch-controller": "C2-",
}


def build_all(stack: ExitStack) -> tuple[dict[str, Lab], dict[str, Lab]]:
    """The two references and the deployments, whose gates are not yet started."""
    deployments = runnable(Deployment.XDP, Deployment.SWITCH_XDP, Deployment.SWITCH_CONTROLLER)
    references = {BARE: stack.enter_context(Lab("bare"))}
    references[DO_NOTHING] = stack.enter_context(Lab("xdp"))
    attach_do_nothing(references[DO_NOTHING])
    return references, {str(each): stack.enter_context(Lab(each)) for each in deployments}
