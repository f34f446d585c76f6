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
      - run: .ci/run
