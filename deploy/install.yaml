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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancerhealths.lbhealth.lbhealth.github.io
spec:
  group: lbhealth.lbhealth.github.io
  scope: Namespaced
  names:
    kind: LoadBalancerHealth
    singular: loadbalancerhealth
    plural: loadbalancerhealths
    shortNames: [lbhealth]
    categories: [cluster-api]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Probe, type: string, jsonPath: .status.probe}
        - {name: Timings, type: string, jsonPath: .status.timings}
        - {name: Ready, type: string, jsonPath: .status.readyMembers}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Provider, type: string, jsonPath: .status.loadBalancer.provider, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: What lbhealth knows of the API load balancer of the Cluster of the same name. Editing it changes nothing.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              type: object
              properties:
                state: {type: string, description: "Tuned, Fallback, Progressing, Blocked, Observing, Paused, Disabled or Unknown."}
                reason: {type: string, description: Why the cluster is in that state.}
                message: {type: string, description: "The same in words, with what to do."}
                conditions:
                  description: Ready, Reconciling, Stalled and MembersReady.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
                probe: {type: string, description: What the monitor asks of a member.}
                timings: {type: string, description: "The monitor's delay/timeout/down/up."}
                readyMembers: {type: string, description: "Ready members, of all."}
                loadBalancer:
                  type: object
                  properties:
                    id: {type: string}
                    name: {type: string}
                    provider: {type: string}
                    endpoint: {type: string, description: "The host and port that clients use, or that the annotation lbhealth/endpoint names."}
                    otherEndpoints: {type: array, items: {type: string}, description: The addresses to try if that one is silent.}
                pool:
                  description: The pool of the API port. Absent while the load balancer is not read.
                  type: object
                  properties:
                    id: {type: string}
                    name: {type: string}
                    sticky: {type: boolean, description: All connections from one address go to one member.}
                monitor:
                  description: The pool's health monitor, if it has one.
                  type: object
                  properties:
                    id: {type: string}
                    type: {type: string}
                    path: {type: string}
                    expectedCodes: {type: string}
                    method: {type: string}
                    httpVersion: {type: string}
                    domainName: {type: string}
                    delay: {type: integer}
                    timeout: {type: integer}
                    maxRetries: {type: integer}
                    maxRetriesDown: {type: integer}
                    enabled: {type: boolean}
                    inError: {type: boolean}
                predictedDetectionSeconds: {type: number, description: "The longest that the monitor takes to eject a member. Computed, not measured."}
                unseenFaults: {type: array, items: {type: string}, description: The faults that the monitor never sees.}
                members:
                  type: array
                  items:
                    type: object
                    properties:
                      machine: {type: string}
                      id: {type: string}
                      name: {type: string}
                      address: {type: string}
                      port: {type: integer}
                      status: {type: string, description: Its operating status in Octavia.}
                      ready: {type: boolean, description: "The monitor passes it, and so do its own answers."}
                      since: {type: string, format: date-time, description: When ready was first seen as it is.}
                      problem: {type: string, description: "How it fails by its own answers, such as the checks of /readyz that it names."}
                      backup: {type: boolean}
                      disabled: {type: boolean}
                      drained: {type: boolean, description: "Out of rotation, as its Machine is being deleted or updated."}
                      setAside: {type: boolean, description: "Out of rotation, as it failed while all others were well."}
                      returning: {type: boolean, description: "On OVN, enabled again and not yet reached by traffic."}
                endpointFailing: {type: boolean, description: The controller's requests through the load balancer fail.}
                checks:
                  description: The checks of `lbhealth check` that need no requests of its own.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      status: {type: string}
                      message: {type: string}
                recoveries:
                  description: The last five outages that have ended, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      kind: {type: string, description: "member, pool or endpoint."}
                      machine: {type: string}
                      endedAt: {type: string, format: date-time}
                      seconds: {type: number}
                settings:
                  description: The value of each config key, and where it comes from.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      value: {type: string}
                      from: {type: string}
                advice: {type: array, items: {type: string}, description: What to change elsewhere.}
                specYAML: {type: string, description: What the owner of the timings would commit to get the recommended ones.}
                lease:
                  description: The controller's Lease. While nobody holds it, this status is not kept up to date.
                  type: object
                  properties:
                    namespace: {type: string}
                    name: {type: string}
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
  - apiGroups: [lbhealth.lbhealth.github.io]
    resources: [loadbalancerhealths]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbhealth-view
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [lbhealth.lbhealth.github.io]
    resources: [loadbalancerhealths]
    verbs: [get, list, watch]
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
kind: Role
metadata:
  name: lbhealth-lease-reader
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      - lbhealth
    verbs: [get]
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbhealth-lease-reader
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/instance: "lbhealth"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lbhealth-lease-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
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
