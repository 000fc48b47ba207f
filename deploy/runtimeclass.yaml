apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: vmm
handler: vmm
# Beside a container's limits. docs/kubernetes.md has the measurements.
overhead:
  podFixed:
    memory: 16Mi
    cpu: 10m
scheduling:
  nodeSelector:
    vmm: "true"
