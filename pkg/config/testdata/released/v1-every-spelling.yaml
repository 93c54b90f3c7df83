---
version: "1.0"
x-shared: &slow
  detectWithin: 1m30s
  readmitWithin: "25"
defaults:
  <<: *slow
  mode: Enforce
  path:
  expectedCodes: [200, 401]
  shutdownDelay: 45 s
  drain: no
providers:
  Amphora: {probe: HTTPS, poolAlgorithm: least_connections, drain: on}
  ovn:
profiles:
  fast:
    expectedCodes: "200, 204"
  patient:
    timings: {delay: 10s, timeout: "5", maxRetries: 2.0, maxRetriesDown: 3}
