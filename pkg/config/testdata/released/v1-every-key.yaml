version: 1
defaults:
  mode: observe
  probe: tcp
  path: /livez?exclude=etcd
  expectedCodes: 200,401
  detectWithin: 40s
  readmitWithin: 15s
  shutdownDelay: 1m10s
  drain: false
providers:
  amphora:
    mode: enforce
    probe: https
    poolAlgorithm: LEAST_CONNECTIONS
    drain: true
  octavia:
    probe: auto
    poolAlgorithm: SOURCE_IP
  ovn:
    poolAlgorithm: SOURCE_IP_PORT
    timings:
      delay: 3
      timeout: 2
      maxRetries: 4
      maxRetriesDown: 5
  my-haproxy-driver:
    model: amphora
    poolAlgorithm: ROUND_ROBIN
  my-ovn-driver:
    model: ovn
profiles:
  patient:
    detectWithin: 60s
    readmitWithin: 20s
    expectedCodes: 200-204
  retired:
    mode: disabled
