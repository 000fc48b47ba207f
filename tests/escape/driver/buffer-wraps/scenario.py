"""Offer a buffer whose address and length add up to a small number."""

LOGGED = "points outside RAM"
WEAKNESS = [
    ("vmm-monitor", "vmm/base/guest_memory.c",
     "offset < region->size && range_fits(offset, size, region->size)",
     "offset + size <= region->size"),
]
