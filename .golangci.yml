version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose # a leaked body is a leaked connection
    - copyloopvar
    - depguard # holds the import lines of docs/design/architecture.md
    - errorlint # errors wrap with %w and compare with errors.Is
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [misspelt]
    depguard:
      rules:
        pure:
          files:
            - "**/pkg/{lb,tuning,record,writes,verdict,recovery,gate,needs,plan}/*.go"
            - "**/pkg/plan/*/*.go"
            - "!$test"
          list-mode: strict
          allow:
            - cmp
            - errors
            - fmt
            - maps
            - math
            - net/url
            - slices
            - strconv
            - strings
            - sync
            - time
            - unicode
            - github.com/lbhealth/lbhealth/pkg/verdict
            - github.com/lbhealth/lbhealth/pkg/lb
            - github.com/lbhealth/lbhealth/pkg/plan
            - github.com/lbhealth/lbhealth/pkg/record
            - github.com/lbhealth/lbhealth/pkg/recovery
            - github.com/lbhealth/lbhealth/pkg/writes
            - github.com/lbhealth/lbhealth/pkg/tuning
        openstack:
          files: ["**/pkg/**/*.go", "!**/pkg/octavia/*.go", "!$test"]
          deny:
            - pkg: github.com/gophercloud
              desc: gophercloud types stay inside pkg/octavia
        kubernetes:
          files: ["**/pkg/**/*.go", "!**/pkg/{capo,controller,cli}/*.go", "!**/pkg/{health,incident}/*.go", "!$test"]
          deny:
            - pkg: k8s.io
              desc: Kubernetes types stay inside pkg/capo, pkg/controller, pkg/cli, pkg/health and pkg/incident
        product:
          files: ["**/pkg/**/*.go", "**/cmd/lbhealth/*.go", "!$test"]
          deny:
            - pkg: github.com/lbhealth/lbhealth/testing
              desc: the product does not import its test rigs
  exclusions:
    presets: [std-error-handling]
    rules: # The planners' tables read as sentences, made of the words in testing/plantest.
      - path: pkg/plan/.*_test\.go
        text: dot imports
      - path: testing/plantest/
        text: should have comment
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
