# Generated from pkg/health/object.go by make generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
