# Builds the desktop bundles and runs the demo in each. This workflow has never run, and the
# recipes for Windows and macOS are untested.
name: Bundles

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux bundle needs a glibc at least as new as its builder's, so the builder is old.
          - { system: linux, runner: ubuntu-22.04, programs: dist/casr-studio }
          - { system: windows, runner: windows-latest, programs: dist/casr-studio }
          - system: macos
            runner: macos-latest
            programs: dist/casr-studio/CASR Studio.app/Contents/MacOS
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Set the repository variable TORCH_CPU_INDEX to the index that pytorch.org gives for CPU.
      - name: Install Qt's libraries and torch's CPU build
        if: matrix.system == 'linux'
        run: |
          sh packaging/system-libraries.sh
          python -m pip install --no-deps "$(grep '^torch==' requirements.txt)" \
            --index-url "${{ vars.TORCH_CPU_INDEX }}"
      - name: Install
        run: |
          python -m pip install -r requirements.txt -r packaging/requirements.txt
          python -m pip install --no-deps -e .
      - name: Build
        run: python packaging/build.py
      - name: Run the demo and the commands
        run: python packaging/check.py "${{ matrix.programs }}" build/check
      - uses: actions/upload-artifact@v4
        with:
          name: casr-studio-${{ matrix.system }}
          path: dist/casr-studio-*
          compression-level: 0
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: check-${{ matrix.system }}
          path: |
            build/check/demo.png
            build/check/data/casr-studio.log
