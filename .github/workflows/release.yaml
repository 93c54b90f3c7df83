name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  gate:
    uses: ./.github/workflows/ci.yaml

  vulnerabilities:
    uses: ./.github/workflows/vulnerabilities.yaml

  publish:
    needs: [gate, vulnerabilities]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write # the release
      packages: write # the image and the chart
      id-token: write # signatures without a key
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
          generate-run-shell: false
      - name: Install the versions that the gate has tested
        run: |
          micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$RUNNER_TEMP/tools" \
            kubernetes-helm=4.2.0 goreleaser=2.11.2 syft=1.44.0
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2

      # The runner has docker and gh.
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"

      - name: Build everything, and push the image
        run: make release PUSH="$REGISTRY/lbhealth"

      - name: Push the chart
        shell: bash # for pipefail
        run: helm push "dist/lbhealth-${VERSION#v}.tgz" "oci://$REGISTRY/charts" 2>&1 | tee chart.log

      - name: Sign
        run: |
          cosign sign --yes --recursive "$(cat dist/pushed.txt)"
          cosign attest --yes --type cyclonedx --predicate "dist/lbhealth_$VERSION.cdx.json" "$(cat dist/pushed.txt)"
          cosign sign --yes "$REGISTRY/charts/lbhealth@$(sed -n 's/^Digest: //p' chart.log)"
          cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$VERSION" "${flags[@]}" dist/*
