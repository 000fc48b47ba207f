"""The deployment files on a real cluster: its control plane here, and its one node in the lab."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import tunnel
from harness import BUILD, TIMEOUT_S, TOP, host, wait_until
from kubernetes_node import IMAGE, SERVICES, TOKEN, write_kubeconfig

pytestmark = pytest.mark.slow
LAB, BIN = TOP / "tools/lab", BUILD / "kubernetes/bin"


def free_ports(count):
    with contextlib.ExitStack() as ending:
        return [ending.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


def shipped(name):
    return (TOP / "deploy" / name).read_text().replace("busybox:1.37", IMAGE)


class Cluster:
    def __init__(self, directory, place):
        self.directory, self.place = directory, place
        self.command = [BIN / "kubectl", "--kubeconfig", directory / "kubeconfig", "--cache-dir",
                        directory / "cache"]

    def attempt(self, *words, **options):
        return subprocess.run([*self.command, *words], capture_output=True, text=True,
                              timeout=TIMEOUT_S, **options)

    def do(self, *words, **options):
        return host(*self.command, *words, **options)

    def wait(self, condition, *words):
        self.do("wait", f"--timeout={TIMEOUT_S - 10}s", f"--for={condition}", *words)

    def get(self, *words):
        return json.loads(self.do("get", "-o", "json", *words))

    def on_node(self, script):
        return host(LAB, "sh", "-ec", f'cd {self.place}; nsenter -n -t "$(cat pid)" sh -ec "$0"',
                    script, stdin=subprocess.DEVNULL)

    def start_control_plane(self, ending, api_port):
        def start(program, *words):
            process = ending.enter_context(subprocess.Popen(
                [BIN / program, *words], cwd=self.directory, stdin=subprocess.DEVNULL,
                stdout=open(self.directory / f"{program}.log", "w"), stderr=subprocess.STDOUT))
            ending.callback(process.kill)

        store, peers = (f"http://127.0.0.1:{port}" for port in free_ports(2))
        write_kubeconfig(self.directory / "kubeconfig", api_port)
        (self.directory / "tokens").write_text(f"{TOKEN},tests,1,system:masters\n")
        host("openssl", "genrsa", "-out", self.directory / "key")
        start("etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
              f"--listen-peer-urls={peers}", "--unsafe-no-fsync")
        start("kube-apiserver", f"--etcd-servers={store}", f"--secure-port={api_port}",
              "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=keys",
              "--endpoint-reconciler-type=none", "--token-auth-file=tokens",
              f"--service-cluster-ip-range={SERVICES}", "--service-account-key-file=key",
              "--service-account-signing-key-file=key", "--service-account-issuer=tests",
              "--kubelet-preferred-address-types=Hostname")
        wait_until(lambda: self.attempt("get", "--raw=/readyz").returncode == 0)
        alone = "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"
        start("kube-controller-manager", *alone, "--root-ca-file=keys/apiserver.crt",
              "--node-monitor-grace-period=10m")
        start("kube-scheduler", *alone)


@pytest.fixture(scope="module")
def cluster(station, tmp_path_factory):
    if subprocess.run([LAB, "printenv", "VMM_LAB"], stdin=subprocess.DEVNULL).returncode:
        pytest.skip("a kubelet changes cgroups and sysctls, so only in the lab")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), f"{station.home}/node")
    api_port, kubelet_port = free_ports(2)
    with contextlib.ExitStack() as ending:
        far = ending.enter_context(subprocess.Popen(
            [LAB, "env", f"PYTHONPATH={TOP}/tests", "unshare", "--net", "--mount",
             "/usr/bin/python3", "-B", Path(__file__).with_name("kubernetes_node.py"), station.home,
             str(api_port), str(kubelet_port)], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        ending.callback(lambda: (far.stdin.close(), far.wait(TIMEOUT_S)))
        near = tunnel.End(far.stdout, far.stdin)
        tunnel.spawn(near.receive, api_port)
        tunnel.spawn(near.accept,
                     ending.enter_context(socket.create_server(("127.0.0.1", kubelet_port))))
        cluster.start_control_plane(ending, api_port)
        cluster.do("apply", "-f-", input=shipped("runtimeclass.yaml"))
        cluster.wait("create", "node/localhost")
        cluster.wait("condition=Ready", "node/localhost")
        yield cluster
        cluster.do("delete", "jobs,pods", "--all", "--now")
        wait_until(lambda: cluster.on_node("VMM_HOME=state ../vmm ls -q") == "")


def assert_job_has_run(cluster):
    cluster.wait("condition=Complete", "job/untrusted")
    assert cluster.do("logs", "job/untrusted").endswith("-vmm\n")
    (pod,) = cluster.get("pods", "-l", "trust=none")["items"]
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"] == "done\n"
    assert set(pod["spec"]["overhead"]) == {"cpu", "memory"}
    assert cluster.get("networkpolicy", "untrusted-deny-all")["spec"]["policyTypes"] == [
        "Ingress",
        "Egress",
    ]


def test_the_example_job_runs(cluster):
    cluster.do("apply", "-f-", input=shipped("job.yaml"))
    assert_job_has_run(cluster)
    cluster.do("delete", "--cascade=foreground", "-f-", input=shipped("job.yaml"))


def test_opentofu_runs_the_same_job(cluster, tmp_path):
    def tofu(*words):
        host(BIN / "tofu", *words, cwd=tmp_path, env={
            **os.environ, "KUBE_CONFIG_PATH": str(cluster.directory / "kubeconfig")})

    # The provider is there under the name of another registry than OpenTofu's.
    (provider,) = (BUILD / "kubernetes").glob("**/hashicorp/kubernetes")
    (tmp_path / "job.tf").write_text(shipped("job.tf").replace(
        '"hashicorp/kubernetes"', '"localhost/hashicorp/kubernetes"'))
    shutil.copytree(provider, tmp_path / "plugins/localhost/hashicorp/kubernetes")
    tofu("init", "-plugin-dir=plugins")
    tofu("apply", "-auto-approve")
    assert_job_has_run(cluster)
    tofu("destroy", "-auto-approve")


def make_pod(cluster, name, *containers, **more):
    cluster.do(
        "apply",
        "-f-",
        input=json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": name, "labels": {"name": name}},
                "spec": {
                    "runtimeClassName": "vmm",
                    "restartPolicy": "Never",
                    "containers": containers,
                    **more,
                },
            }
        ),
    )


def container(name, script, **more):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script],
            "resources": {"limits": {"memory": "128Mi"}}, **more}


def test_a_pod_is_probed_served_entered_and_deleted(cluster):
    cluster.do("create", "configmap", "site", "--from-literal=index.html=page")
    make_pod(cluster, "web", container(
        "web", "trap 'echo ending; exit' TERM; httpd -h /site; hostname; sleep 9999 & wait",
        volumeMounts=[{"name": "site", "mountPath": "/site"}],
        readinessProbe={"httpGet": {"port": 80}, "timeoutSeconds": 30}),
        initContainers=[container("first", "echo before")], terminationGracePeriodSeconds=300,
        volumes=[{"name": "site", "configMap": {"name": "site"}}])
    cluster.do("expose", "pod/web", "--port=8080", "--target-port=80")
    cluster.wait("condition=Ready", "pod/web")
    assert cluster.do("logs", "web", "-c", "first") == "before\n"
    address = cluster.get("service/web")["spec"]["clusterIP"]
    assert (
        cluster.on_node(f"curl -s --noproxy '*' --retry-all-errors --retry 8 -m 20 {address}:8080")
        == "page"
    )
    result = cluster.attempt("exec", "-i", "web", "-c", "web", "--", "sh", "-c", """
        cat - /var/run/secrets/kubernetes.io/serviceaccount/namespace; exit 3""", input="in ")
    assert (result.returncode, result.stdout) == (3, "in default")
    with subprocess.Popen([*cluster.command, "logs", "-f", "web", "-c", "web"], text=True,
                          stdout=subprocess.PIPE) as logs:
        assert logs.stdout.readline() == "web\n"
        cluster.do("delete", "pod/web")
        assert logs.stdout.read() == "ending\n"


def test_a_second_container_is_refused_and_a_failure_is_seen(cluster):
    def ends():
        return [
            one["state"].get("terminated")
            for one in cluster.get("pod/two")["status"].get("containerStatuses", [{"state": {}}])
        ]

    make_pod(cluster, "two", container("a", "until [ -e /end ]; do sleep 1; done; exit 6"),
             container("b", "true"))
    wait_until(lambda: ends()[-1])
    assert "one at a time" in ends()[1]["message"]
    cluster.attempt("exec", "two", "-c", "a", "--", "touch", "/end")
    cluster.wait("jsonpath={.status.phase}=Failed", "pod/two")
    assert ends()[0]["exitCode"] == 6
