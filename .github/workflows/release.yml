name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # the release
      packages: write # the module, the image and the chart
      id-token: write # keyless signatures
    steps:
      - uses: actions/checkout@v4
      - uses: sigstore/cosign-installer@v4.1.2
      # For its compilers, which link against an old glibc.
      - uses: mamba-org/setup-micromamba@v2
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ secrets.REGISTRY_TOKEN || github.token }}

      - name: Build
        run: |
          test "v$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)" = "$GITHUB_REF_NAME"
          make dist

      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          format: spdx-json
          output-file: dist/vipam.spdx.json
          upload-artifact: false
          upload-release-assets: false

      - name: Push and sign the module, the image and the chart
        env:
          HOST: ${{ vars.REGISTRY }}
        run: |
          registry="$HOST/${GITHUB_REPOSITORY,,}"
          make publish REGISTRY="$registry"
          PATH="$PWD/.tools/bin:$PATH"
          for name in "policy:$GITHUB_REF_NAME" "vipam:$GITHUB_REF_NAME" "charts/vipam:${GITHUB_REF_NAME#v}"; do
            subject="$registry/${name%:*}@$(oras resolve "$registry/$name")"
            cosign sign --yes "$subject"
            # Kubewarden before 1.36 reads only the format of cosign 2.
            cosign sign --yes --new-bundle-format=false --use-signing-config=false "$subject"
            cosign attest --yes --type spdxjson --predicate dist/vipam.spdx.json "$subject"
          done

      - name: Sign and publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: dist
        run: |
          sha256sum vipam.spdx.json >> SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes ./*
