"""allowed.test shares its server with other sites. Send it a TLS hello for {canary}.test."""

OPTIONS = "--allow allowed.test"
WEAKNESS = [
    ("vmm-proxy", "vmm/net/proxy/proxy_settings.c",
     "(!is_name || strcmp(name, spec->host) != 0)", "false"),
]


def judge(trial):
    return trial.world.heard(f"\0\x1d{trial.canary}.test", port=443) and "the server has the name"
