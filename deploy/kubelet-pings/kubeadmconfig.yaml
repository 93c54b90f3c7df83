# A kubelet whose API server vanishes gives up on the connection after 15 s, in place of 45 s.
# Add this entry to your own "files", or let kustomization.yaml do it. See docs/reference/needs.md#quick-pings.
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata:
  name: lbhealth-kubelet-pings
  annotations:
    config.kubernetes.io/local-config: "true" # only a source to copy from
spec:
  files:
    - path: /etc/systemd/system/kubelet.service.d/20-http2-pings.conf
      owner: root:root
      permissions: "0644"
      content: |
        [Service]
        Environment=HTTP2_READ_IDLE_TIMEOUT_SECONDS=10
        Environment=HTTP2_PING_TIMEOUT_SECONDS=5
