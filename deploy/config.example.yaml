# yaml-language-server: $schema=config.schema.json
#
# Every key is optional. Without a profile, this file gives the built-in settings.
# Check yours with "lbhealth config check FILE", and see what it leads to with
# "lbhealth compute --config FILE". The reference is docs/reference/configuration.md.
version: 1

# For every load balancer.
defaults:
  # enforce, observe (measure, never write) or disabled (put back, then leave alone).
  mode: enforce
  # auto (HTTPS where it is safe, else TCP), https or tcp.
  probe: auto
  # What an HTTPS probe asks for, and the statuses that pass. Without 401,
  # turning anonymous access off would eject every server.
  path: /readyz
  expectedCodes: "200,401"
  # Where lbhealth reaches each cluster's API, if not where clients do.
  # endpoint: "{name}.{namespace}.svc"
  # How long kubectl logs -f may be quiet before an amphora ends it. Left alone unless set; Octavia's is 50s.
  # idleTimeout: 1h

# By the load balancer's provider. Overrides defaults.
providers:
  amphora: # also amphorav1, amphorav2 and octavia
    # The longest that a failed member may stay in the pool. Unless it is set, it is 20s where
    # the probe sees readiness, and elsewhere the timings stay CAPO's.
    # detectWithin: 20s
    # The longest that a repaired member may stay out of it, where the probe sees readiness.
    readmitWithin: 10s
    # Stop new connections to a control-plane machine that is being deleted.
    drain: true
    # Stop new connections to a server that fails while all others are well.
    ejectOutliers: true
  ovn:
    detectWithin: 6s
    readmitWithin: 10s
    # Both disable a member, which old OVN providers refuse or ignore. See docs/ovn.md.
    drain: false
    ejectOutliers: false
  # Any other provider is only observed, unless you say how it counts probes:
  # my-haproxy-driver:
  #   model: amphora

# Chosen with --profile, or the annotation lbhealth/profile. Overrides providers.
profiles:
  # For control planes that are often overloaded.
  patient:
    detectWithin: 60s
    readmitWithin: 20s
  # For API servers that run with --shutdown-delay-duration=8s. The controller
  # reads that from a KubeadmControlPlane by itself.
  short-shutdown:
    shutdownDelay: 8s
  # Explicit timings, in place of the solver. All four are needed.
  pinned:
    timings:
      delay: 10
      timeout: 9
      maxRetries: 2 # successes to readmit
      maxRetriesDown: 2 # failures to eject
    # Left alone unless set. OVN has only SOURCE_IP_PORT. Avoid LEAST_CONNECTIONS: it
    # sends nearly every new connection to a server that has just restarted, ready or not.
    # Under it or SOURCE_IP, the member watch often sees only one server.
    # poolAlgorithm: ROUND_ROBIN
