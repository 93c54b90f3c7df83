# lbhealth under Argo CD. docs/gitops.md explains each stage.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: lbhealth
  namespace: argocd
  # Deleting the Application then deletes what it has installed.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: lbhealth-system
  source:
    repoURL: registry.example/charts # where you have pushed the chart, without oci://
    chart: lbhealth
    targetRevision: 0.2.0
    helm:
      valuesObject:
        # Set this to false to enforce on every cluster.
        observeOnly: true
        # Set this to 0 before you run `lbhealth restore`.
        replicas: 2
        podDisruptionBudget:
          enabled: true
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions: [CreateNamespace=true]
