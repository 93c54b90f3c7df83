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
                  description: Ready, Reconciling, Stalled, MembersReady and ProbeUnguarded.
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
                readyMembers: {type: string, description: "Ready members, of all, and for how many readiness is unseen."}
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
                readinessUnseen: {type: boolean, description: "The monitor cannot tell a ready server from another, as the servers refuse anonymous requests or the probe is widened."}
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
                      readinessUnseen: {type: boolean, description: "The monitor passes it, but nothing shows whether it is ready."}
                      since: {type: string, format: date-time, description: When ready and readinessUnseen were first seen as they are.}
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
                  description: The controller's Lease. A controller that is killed cannot say so here. While nobody holds the Lease, this status is not kept up to date.
                  type: object
                  properties:
                    namespace: {type: string}
                    name: {type: string}
