# Save as .github/workflows/agent-tests.yml. docs/ci.md says how to make baseline.json.
name: Agent tests

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

# A newer push ends the older run, which would go on paying for model calls.
concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  agent-tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # Only for the comment.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip

      # requirements.txt names casewright by path or git URL, since it is not on PyPI.
      - name: Install the agent and casewright
        run: pip install -r requirements.txt

      # The model is live at night, replayed for a fork, and otherwise called for what has changed.
      - name: Run the suite
        env:
          MODEL_CALLS: >-
            ${{ github.event_name == 'schedule' && 'live'
            || github.event.pull_request.head.repo.fork && 'replay' || 'reuse' }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # Whatever your agent and judge need.
        run: >-
          casewright run suite.yaml --baseline baseline.json --model-calls "$MODEL_CALLS"
          --save reports/report.json --junit reports/junit.xml
          --markdown reports/summary.md --html reports/report.html

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('reports/summary.md') != '' }}
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: agent-tests
          path: reports/

      # A fork's token cannot comment. A run that never began must still replace an older pass.
      - name: Comment on the pull request
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          { cat reports/summary.md || echo "The agent tests did not run. See the job's log."; } |
            gh pr comment "$NUMBER" --body-file - --edit-last --create-if-none
