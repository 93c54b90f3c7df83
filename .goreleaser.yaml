# The archives, the SBOM and the checksums. Use `make dist` or `make release`: they run GoReleaser
# through deploy/release/package, in a copy of the checkout that is made ready for it.
version: 2
project_name: lbhealth

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - main: ./cmd/lbhealth
    # The Makefile's PLATFORMS replace these.
    targets: [linux_amd64]
    # deploy/release/image has the same flags.
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .Env.SOURCE_DATE_EPOCH }}"

archives:
  - name_template: "lbhealth_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    # Nothing may depend on who builds, or when.
    builds_info: {owner: root, group: root}
    files:
      - {src: "kubectl*-lbhealth", info: {owner: root, group: root, mode: 0755, mtime: "{{ .Env.RELEASE_TIME }}"}}
      - {src: "*.md", info: &plain {owner: root, group: root, mode: 0644, mtime: "{{ .Env.RELEASE_TIME }}"}}
      - {src: docs, info: *plain}
      - {src: deploy, info: *plain}

sboms:
  - artifacts: any
    cmd: ../sbom # deploy/release/sbom
    args: [$document]
    env: ["VERSION={{ .Version }}", "RELEASE_TIME={{ .Env.RELEASE_TIME }}"]
    documents: ["lbhealth_{{ .Version }}.cdx.json"]

checksum:
  name_template: checksums.txt
  # The image, the chart and the plain manifests.
  extra_files:
    - glob: out/*
