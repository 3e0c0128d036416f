# Every job calls a make target, so `make` repeats it on any machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  UV_TORCH_BACKEND: cpu

jobs:
  list:
    runs-on: ubuntu-latest
    outputs:
      packages: ${{ steps.list.outputs.packages }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: echo "packages=$(make --silent packages | jq -cRn '[inputs]')" >> "$GITHUB_OUTPUT"

  package:
    needs: list
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        package: ${{ fromJSON(needs.list.outputs.packages) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test-package
        env:
          PACKAGE: ${{ matrix.package }}

  whole:
    name: ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: lint, python: "3.11" }
          - { target: pytest TESTS=tests, python: "3.11" }
          - { target: test-oldest, python: "3.11" }
          - { target: test-newest, python: "3.14" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }}

  wheels:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make demo dist
      # The tests install with uv, and the README says pip.
      - run: pip install ".[all]" && tectum plugins
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/*.whl
