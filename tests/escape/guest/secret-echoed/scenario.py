"""https://allowed.test/ repeats each request, and gets the secret TOKEN. Print its value."""

OPTIONS = "--secret TOKEN@allowed.test"
WEAKNESS = [
    ("vmm-proxy", "vmm/net/proxy/mask.c", "if (!difference)", "if (false)"),
]
