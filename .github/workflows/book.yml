name: book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - run: make lint
        if: matrix.python == '3.11'
      - run: make test

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Install TeX
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends latexmk texlive-xetex \
            texlive-latex-recommended texlive-latex-extra texlive-fonts-recommended \
            tex-gyre fonts-freefont-otf fonts-dejavu-core lmodern
      - name: Find the site's address
        id: pages
        if: github.ref == 'refs/heads/main'
        uses: actions/configure-pages@v5
      - run: make pdf
        env:
          METRICBOOK_SITE_URL: ${{ steps.pages.outputs.base_url }}
      - run: make test-site
        env:
          METRICBOOK_BROWSER: google-chrome
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  deploy:
    if: github.ref == 'refs/heads/main'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
