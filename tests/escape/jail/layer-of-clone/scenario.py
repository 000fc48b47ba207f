"""As the monitor of a clone, write to the layer that all clones of its snapshot read."""

PROBED = ["vmm-monitor"]
ACT = "../layers.c"
WRAPS = ["close", "disk_push_layer", "machine_throttle"]
WEAKNESS = [
    ("vmm-supervisor", "vmm/storage/store/chain.c", "O_RDONLY | O_NOFOLLOW", "O_RDWR | O_NOFOLLOW"),
]


def play(trial):
    trial.arm("vmm-monitor", is_armed=False)
    trial.create("box")
    trial.vmm("snapshot", "create", "box", "shared", "--disk-only")
    trial.create("clone", "--from", "shared")
    return trial.writes_to_layers("clone", "snapshots/shared")
