name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/vipam
            ~/.cargo/registry
          key: test-${{ hashFiles('Cargo.lock', 'scripts/tools.sh') }}
      - uses: kubewarden/github-actions/kwctl-installer@v7.0.1
      # The tests with a node need root.
      - run: sudo --preserve-env=HOME,CI env "PATH=$PATH" .ci/run
      - run: sudo chown -R "$USER" ~/.cache/vipam ~/.cargo/registry
