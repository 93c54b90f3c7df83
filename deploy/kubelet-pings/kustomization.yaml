# List this directory under "components", in the kustomization that holds your clusters.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - kubeadmconfig.yaml
# A KubeadmControlPlaneTemplate is immutable, and is left alone. Its kubelets use their own node's server.
# A merge patch would replace the whole list of files, and a JSON patch fails where there is none.
replacements:
  - source: {kind: KubeadmConfig, name: lbhealth-kubelet-pings, fieldPath: spec.files.0}
    targets:
      - select: {kind: KubeadmControlPlane}
        fieldPaths: ["spec.kubeadmConfigSpec.files.[path=/etc/systemd/system/kubelet.service.d/20-http2-pings.conf]"]
        options: {create: true}
      - select: {kind: KubeadmConfigTemplate}
        fieldPaths: ["spec.template.spec.files.[path=/etc/systemd/system/kubelet.service.d/20-http2-pings.conf]"]
        options: {create: true}
