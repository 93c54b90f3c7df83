# Generated from chart/ by ./generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: lbhealth-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbhealth
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lbhealth
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
data:
  config.yaml: |
    version: 1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbhealth
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - openstackclusters.infrastructure.cluster.x-k8s.io
      - clusters.cluster.x-k8s.io
      - machines.cluster.x-k8s.io
      - kubeadmcontrolplanes.controlplane.cluster.x-k8s.io
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusteridentities]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbhealth
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lbhealth
subjects:
  - kind: ServiceAccount
    name: lbhealth
    namespace: "lbhealth-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbhealth-lease
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbhealth-lease
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbhealth-lease
subjects:
  - kind: ServiceAccount
    name: lbhealth
    namespace: "lbhealth-system"
---
apiVersion: v1
kind: Service
metadata:
  name: lbhealth-metrics
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbhealth
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: lbhealth
      app.kubernetes.io/instance: "lbhealth"
      app.kubernetes.io/component: "controller"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lbhealth
        app.kubernetes.io/instance: "lbhealth"
        app.kubernetes.io/component: "controller"
    spec:
      serviceAccountName: lbhealth
      # A swap under way is finished before exit, which can take two minutes.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: lbhealth
          image: "lbhealth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/lbhealth/config.yaml
            - --leader-elect
            - --leader-election-id=lbhealth
            - --leader-election-namespace=lbhealth-system
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 150m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # A subPath mount would never see the ConfigMap change.
            - {name: config, mountPath: /etc/lbhealth, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: lbhealth
