name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The script sets up a new Debian machine, and starts a Docker daemon of its own there.
      - run: docker run --rm --privileged --init --volume "$PWD:/source:ro" python:3.11-bookworm
          sh -c 'cp -r /source /project && /project/.ci/run'

  macos:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: macos-15, python: "3.14"}
          - {runner: macos-15-intel, python: "3.11"}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/lint
      # These runners have no container engine, so they run what needs no sandbox.
      - run: scripts/test tests/openapi tests/documents tests/inputs/test_properties.py
