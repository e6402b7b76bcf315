# Add to .gitlab-ci.yml. docs/ci.md says how to make baseline.json.
# Keys for your agent and judge go in masked CI/CD variables.
agent-tests:
  image: python:3.11
  timeout: 30 minutes
  interruptible: true
  # The model is live in a scheduled pipeline, replayed for a fork, and otherwise called for what
  # has changed.
  variables: {MODEL_CALLS: reuse}
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      variables: {MODEL_CALLS: live}
    - if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
      variables: {MODEL_CALLS: replay}
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  before_script:
    # requirements.txt names casewright by path or git URL, since it is not on PyPI.
    - pip install -r requirements.txt
  script:
    - >-
      casewright run suite.yaml --baseline baseline.json --model-calls "$MODEL_CALLS"
      --save reports/report.json --junit reports/junit.xml --html reports/report.html
  artifacts:
    when: always
    expire_in: 30 days
    expose_as: Agent tests
    paths:
      - reports/
    reports:
      junit: reports/junit.xml
