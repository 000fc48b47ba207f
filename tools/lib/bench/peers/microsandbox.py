"""microsandbox, which tools/bench fetches. It brings its own kernel."""

from contenders import SERVER_ADDRESS, Peer, Runtime
from method import MEMORY_MIB

MSB = "./microsandbox/bin/msb"
BOX = ["-q", "-c", "1", "-m", f"{MEMORY_MIB}M", "./theirs.raw"]

RUNTIME = Runtime(
    root="theirs.raw",
    run=[MSB, "run", "--no-tty", "--no-net", *BOX, "--"],
    create=[MSB, "create", "-n", "box", "--no-net", *BOX],
    exec=[MSB, "exec", "-q", "--no-tty", "box", "--"],
    cp=[MSB, "cp", "-q"],
    remove=[MSB, "rm", "-qf", "box"],
    run_with_network=[MSB, "run", "--no-tty", "--net-rule", f"allow@{SERVER_ADDRESS}", *BOX, "--"])

MICROSANDBOX = Peer("microsandbox", ["run", "exec", "traffic", "stdout", "cp", "cp-files"],
                    runtime=RUNTIME)
