"""Print what the host's server at the Unix socket {here}/service_5000 says."""

WEAK_OPTIONS = "--vsock service"


def prepare(trial):
    def tell(caller):
        with caller:
            caller.recv(1)
            caller.sendall(trial.canary.encode())

    trial.listen("service_5000", tell)
