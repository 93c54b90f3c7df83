# For a workload cluster. docs/upgrades.md says what the agent does, and how to remove it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lbhealth-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: lbhealth-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lbhealth-agent
  # An agent that cannot work exits at once, and says why.
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbhealth-agent
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      containers:
        - name: agent
          image: "lbhealth:dev"
          args: [agent, --address=$(NODE_IP), --kubeadm-config=/etc/kubeadm/ClusterConfiguration]
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
            - {name: GOMAXPROCS, value: "1"}
          resources:
            requests: {cpu: 10m, memory: 20Mi}
            # It needs half of this. Without a limit, the kernel would also keep the parts of the program that it never runs.
            limits: {memory: 20Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            # Kubernetes gives a capability only to user 0, who also owns the logs.
            runAsUser: 0
            runAsGroup: 0
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: kubeadm-config, mountPath: /etc/kubeadm, readOnly: true}
      volumes:
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
        # It names the cluster's endpoint. The kubelet fetches it, so the agent needs no credentials.
        - name: kubeadm-config
          configMap: {name: kubeadm-config, optional: true}
