name: Test and build

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test-and-build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, test: scripts/test, python: .venv/bin/python }
          - { os: macos-15, test: scripts/test, python: .venv/bin/python }
          - { os: windows-2025, test: scripts\test.cmd, python: .venv\Scripts\python.exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Test
        run: ${{ matrix.test }}
      - name: Allow the user namespace that the app's smoke test needs
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build the app
        run: ${{ matrix.python }} scripts/build_app.py
      - uses: actions/upload-artifact@v7
        with:
          name: vqlive-${{ matrix.os }}
          path: dist/*
          if-no-files-found: error
