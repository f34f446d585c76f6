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
      packages: write # the module and the image
      id-token: write # keyless signatures
    steps:
      - uses: actions/checkout@v4
      - uses: sigstore/cosign-installer@v3
      - uses: kubewarden/github-actions/kwctl-installer@v7.0.1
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

      - name: Push and sign the module and the image
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          repository="$REGISTRY/${GITHUB_REPOSITORY,,}"
          make push OCI_URL="$repository/policy"
          make image IMAGE="$repository"
          docker push "$repository:$GITHUB_REF_NAME"
          for name in "$repository/policy" "$repository"; do
            digest=$(docker buildx imagetools inspect --raw "$name:$GITHUB_REF_NAME" | sha256sum | cut -d' ' -f1)
            cosign sign --yes "$name@sha256:$digest"
            cosign attest --yes --type spdxjson --predicate dist/vipam.spdx.json "$name@sha256:$digest"
          done

      - name: Sign and publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: dist
        run: |
          sha256sum vipam.spdx.json >> SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes ./*
