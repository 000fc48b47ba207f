"""Offer a buffer that begins in RAM and ends past it."""

LOGGED = "points outside RAM"
WEAKNESS = [
    ("vmm-monitor", "vmm/base/guest_memory.c", "&& range_fits(offset, size, region->size)", ""),
]
