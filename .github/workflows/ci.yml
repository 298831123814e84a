name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        machine: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.machine }}
    # Debian has Chromium as an ordinary package on both architectures. `.ci/run` installs it, Node.js 26 and oxlint.
    container: rust:1.100
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - run: |
          git clone --filter=blob:none https://github.com/tc39/test262 ~/.cache/propfan/test262
          git -C ~/.cache/propfan/test262 checkout be13516f
      - run: .ci/run
