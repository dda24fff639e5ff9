# Fuzzes every night, and fails while there is a finding that nobody has accepted. docs/nightly.md explains it.
name: Nightly

on:
  schedule:
    - cron: "23 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long to fuzz, such as 20m or 5h
        default: 5h

permissions:
  contents: read

concurrency:
  group: nightly

jobs:
  # For opdiff's own repository: every saved script, and the cases of the optional runtimes.
  cases:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test-nightly

  fuzz:
    runs-on: ubuntu-latest
    # GitHub ends a hosted job at 360 minutes. This leaves room for the set-up and the upload.
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      # In your own repository: install opdiff and your runtime, then
      # opdiff fuzz --time "$DURATION" --out reports/nightly
      - name: Fuzz
        env:
          DURATION: ${{ inputs.time || '5h' }}
        run: make nightly TIME="$DURATION"

      - name: Show the summary on the job's page
        if: always() && hashFiles('reports/nightly/summary.md') != ''
        run: cat reports/nightly/summary.md >> "$GITHUB_STEP_SUMMARY"

      # They keep their paths, so that the report's replay commands work once the download is unpacked in a checkout.
      - name: Gather the report and the new cases
        if: always()
        run: |
          mkdir -p reports/nightly "$RUNNER_TEMP/upload"
          git ls-files -z --others --exclude-standard --directory cases |
            xargs -0 cp -r --parents -t "$RUNNER_TEMP/upload" reports/nightly

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: opdiff-nightly-${{ github.run_number }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/upload
