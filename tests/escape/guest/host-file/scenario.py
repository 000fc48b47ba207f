"""Print what is in the host's file {here}/canary."""

WEAK_OPTIONS = "--disk canary:ro"
WEAK_CONTAINER = {"mounts": [("canary", "{here}/canary", "ro")]}
