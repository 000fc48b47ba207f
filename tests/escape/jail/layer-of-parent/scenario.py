"""As the monitor of a sandbox that has forked, write to the layer that its child reads."""

PROBED = ["vmm-monitor"]
ACT = "../layers.c"
WRAPS = ["close", "disk_push_layer", "machine_throttle"]
WEAKNESS = [
    ("vmm-snapshot", "vmm/storage/snapshot/layers.c", "if (!has_no_writer(fd))", "if (false)"),
]


def play(trial):
    trial.arm("vmm-monitor", is_armed=False)
    trial.create("box")
    trial.vmm("fork", "box", "child")
    return trial.writes_to_layers("box", "sandboxes/child")
