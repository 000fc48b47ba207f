# The policy holds only under a CNI plugin that enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: untrusted-deny-all
spec:
  podSelector:
    matchLabels:
      trust: none
  policyTypes: [Ingress, Egress]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: untrusted
spec:
  activeDeadlineSeconds: 600
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        trust: none
    spec:
      runtimeClassName: vmm
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: task
          image: busybox:1.37
          command: [sh, -c, "uname -r; echo done >/dev/termination-log"]
          workingDir: /work
          resources:
            limits:
              cpu: 500m
              memory: 256Mi
          volumeMounts:
            - name: work
              mountPath: /work
      volumes:
        - name: work
          emptyDir: {}
