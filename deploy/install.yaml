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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lbhealth
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
data:
  config.yaml: |
    version: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
  name: loadbalancerhealths.lbhealth.lbhealth.github.io
spec:
  group: lbhealth.lbhealth.github.io
  names:
    categories:
    - cluster-api
    kind: LoadBalancerHealth
    plural: loadbalancerhealths
    shortNames:
    - lbhealth
    singular: loadbalancerhealth
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.api.state
      name: API
      type: string
    - jsonPath: .status.readyMembers
      name: Ready
      type: string
    - jsonPath: .status.api.cause
      name: Cause
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.probe
      name: Probe
      type: string
    - jsonPath: .status.timings
      name: Timings
      type: string
    - jsonPath: .status.lastRead
      name: Last-Read
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.loadBalancer.provider
      name: Provider
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: LoadBalancerHealth is what lbhealth knows of the API load balancer
          of the Cluster of the same name. Editing it changes nothing.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            description: Status is where a cluster stands.
            properties:
              advice:
                description: What to change elsewhere.
                items:
                  type: string
                type: array
              api:
                description: Whether the cluster's API is served.
                properties:
                  cause:
                    description: What is wrong, in a few words, such as the checks
                      of /readyz that fail.
                    type: string
                  message:
                    description: The same with each Machine.
                    type: string
                  readyServers:
                    description: How many servers are ready.
                    type: integer
                  state:
                    description: up, degraded (a server or some new connections fail),
                      down (no new connection is served) or unknown.
                    type: string
                type: object
              checks:
                description: The checks of `lbhealth check` that need no requests
                  of its own.
                items:
                  properties:
                    message:
                      type: string
                    name:
                      type: string
                    status:
                      type: string
                  type: object
                type: array
              conditions:
                description: Ready, Reconciling, Stalled, MembersReady and ProbeUnguarded.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endpointFailing:
                description: The controller's requests through the load balancer fail.
                type: boolean
              incidents:
                description: The last twenty times that the API was degraded or down,
                  newest first.
                items:
                  properties:
                    actions:
                      items:
                        properties:
                          at:
                            format: date-time
                            type: string
                          message:
                            type: string
                          reason:
                            type: string
                        type: object
                      type: array
                    api:
                      type: string
                    cause:
                      type: string
                    downAt:
                      format: date-time
                      type: string
                    end:
                      format: date-time
                      type: string
                    inRotationSeconds:
                      type: number
                    interrupted:
                      type: boolean
                    lostSeconds:
                      type: number
                    machines:
                      items:
                        type: string
                      type: array
                    mode:
                      type: string
                    start:
                      format: date-time
                      type: string
                  type: object
                type: array
              lastRead:
                description: Set only while Octavia cannot be read. The pool, its
                  monitor and the members' statuses are then as they were at this
                  time.
                format: date-time
                type: string
              lease:
                description: The controller's Lease. A controller that is killed cannot
                  say so here. While nobody holds the Lease, this status is not kept
                  up to date.
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              loadBalancer:
                description: LoadBalancer is the cluster's load balancer in Octavia.
                properties:
                  endpoint:
                    description: The host and port that clients use, or that the setting
                      endpoint names.
                    type: string
                  id:
                    type: string
                  idleTimeoutSeconds:
                    description: How long a connection may be quiet before the load
                      balancer ends it. OVN has no such limit.
                    format: int64
                    type: integer
                  name:
                    type: string
                  otherEndpoints:
                    description: The addresses to try if that one is silent.
                    items:
                      type: string
                    type: array
                  provider:
                    type: string
                type: object
              members:
                items:
                  description: Member is one API server.
                  properties:
                    address:
                      type: string
                    backup:
                      type: boolean
                    disabled:
                      type: boolean
                    drained:
                      description: Out of rotation, as its Machine is being deleted
                        or updated, or is in maintenance.
                      type: boolean
                    id:
                      type: string
                    machine:
                      type: string
                    name:
                      type: string
                    port:
                      type: integer
                    problem:
                      description: How it fails by its own answers, such as the checks
                        of /readyz that it names.
                      type: string
                    readinessUnseen:
                      description: Nothing shows whether it is ready.
                      type: boolean
                    ready:
                      description: The monitor passes it, and so do its own answers.
                      type: boolean
                    returning:
                      description: On OVN, enabled again and not yet reached by traffic.
                      type: boolean
                    setAside:
                      description: Out of rotation, as it failed while all others
                        were well.
                      type: boolean
                    since:
                      description: When ready and readinessUnseen were first seen
                        as they are.
                      format: date-time
                      type: string
                    status:
                      description: Its operating status in Octavia.
                      type: string
                  type: object
                type: array
              message:
                description: The same in words, with what to do.
                type: string
              monitor:
                description: The pool's health monitor, if it has one.
                properties:
                  delay:
                    type: integer
                  domainName:
                    type: string
                  enabled:
                    type: boolean
                  expectedCodes:
                    type: string
                  httpVersion:
                    type: string
                  id:
                    type: string
                  inError:
                    type: boolean
                  maxRetries:
                    type: integer
                  maxRetriesDown:
                    type: integer
                  method:
                    type: string
                  path:
                    type: string
                  timeout:
                    type: integer
                  type:
                    type: string
                type: object
              needs:
                description: What a quiet upgrade needs, as `lbhealth doctor` shows
                  it. Each is ok, missing or unknown.
                items:
                  properties:
                    message:
                      type: string
                    name:
                      type: string
                    status:
                      type: string
                    wanted:
                      type: string
                  type: object
                type: array
              pool:
                description: The pool of the API port. Absent if this controller has
                  not read the load balancer, or does not follow it.
                properties:
                  id:
                    type: string
                  name:
                    type: string
                  sticky:
                    description: All connections from one address go to one member.
                    type: boolean
                type: object
              predictedDetectionSeconds:
                description: The longest that the monitor takes to eject a member.
                  Computed, not measured.
                type: number
              probe:
                description: What the monitor asks of a member.
                type: string
              readinessUnseen:
                description: The monitor cannot tell a ready server from another,
                  as the servers refuse anonymous requests or the probe is widened.
                type: boolean
              readyMembers:
                description: Ready members, of all, and for how many readiness is
                  unseen.
                type: string
              reason:
                description: Why the cluster is in that state.
                type: string
              recoveries:
                description: The last five outages that have ended, newest first.
                items:
                  description: Recovery is an outage that has ended.
                  properties:
                    endedAt:
                      format: date-time
                      type: string
                    kind:
                      description: member, pool or endpoint.
                      type: string
                    machine:
                      type: string
                    seconds:
                      type: number
                  type: object
                type: array
              settings:
                description: The value of each config key, and where it comes from.
                items:
                  description: Setting is the value of one config key.
                  properties:
                    from:
                      type: string
                    name:
                      type: string
                    value:
                      type: string
                  type: object
                type: array
              specYAML:
                description: What the owner of the timings would commit to get the
                  recommended ones.
                type: string
              state:
                description: 'That of the monitor: Tuned, Fallback, Progressing, Blocked,
                  Observing, Paused, Disabled or Unknown.'
                type: string
              timings:
                description: The monitor's delay/timeout/down/up.
                type: string
              unseenFaults:
                description: The faults that the monitor never sees.
                items:
                  type: string
                type: array
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbhealth
  labels:
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - openstackclusters.infrastructure.cluster.x-k8s.io
      - clusters.cluster.x-k8s.io
      - machines.cluster.x-k8s.io
      - kubeadmcontrolplanes.controlplane.cluster.x-k8s.io
      - machinedeployments.cluster.x-k8s.io
      - kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io
      - clusterresourcesetbindings.addons.cluster.x-k8s.io
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusteridentities]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [list, watch]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigtemplates]
    verbs: [list, watch]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [clusterresourcesetbindings]
    verbs: [list, watch]
  - apiGroups: [lbhealth.lbhealth.github.io]
    resources: [loadbalancerhealths]
    verbs: [get, list, watch, create, update, delete]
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
  name: lbhealth-metrics-reader
  labels:
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbhealth-view
  labels:
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: "lbhealth"
    app.kubernetes.io/instance: "lbhealth"
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbhealth
  namespace: "lbhealth-system"
  labels:
    app.kubernetes.io/instance: lbhealth
    app.kubernetes.io/name: lbhealth
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: lbhealth
      app.kubernetes.io/name: lbhealth
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: lbhealth
        app.kubernetes.io/name: lbhealth
        app.kubernetes.io/version: 0.2.0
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
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: lbhealth
              app.kubernetes.io/name: lbhealth
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: lbhealth
              app.kubernetes.io/name: lbhealth
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: lbhealth
          image: "lbhealth:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/lbhealth/config.yaml
            - --leader-elect
            - --leader-election-id=lbhealth
            - --leader-election-namespace=lbhealth-system
            - --diagnostics-address=:8443
            - --health-probe-bind-address=:8081
          ports:
            - {name: metrics, containerPort: 8443}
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
