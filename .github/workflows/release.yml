# Builds every platform's files on one machine, tests each wheel on its real platform, and for a tag drafts a release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install ".[cpu,release]"
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(ort-detops --version)" = "ort-detops ${GITHUB_REF_NAME#v}"
      - run: python -m build --sdist --outdir dist
      - run: python -m tools.wheels dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, wheel: manylinux_2_28_x86_64 }
          - { runner: ubuntu-22.04-arm, wheel: manylinux_2_28_aarch64 }
          - { runner: windows-2022, wheel: win_amd64 }
          - { runner: macos-15, wheel: arm64 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      # Without the packages' sources, the tests can import only the wheel.
      - uses: actions/checkout@v5
        with:
          sparse-checkout: |
            models
            tests
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: pip install "$(echo dist/*_${{ matrix.wheel }}.whl)[cpu,decode,video]" pytest hypothesis matplotlib pyarrow
      - run: ort-detops demo
      - run: pytest -q tests/golden tests/ops tests/cli --ignore=tests/cli/test_ray.py --ignore=tests/cli/test_triton.py

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
