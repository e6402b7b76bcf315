# Add to .gitlab-ci.yml. docs/ci.md says how to make baseline.json.
# Keys for your agent and judge go in masked CI/CD variables.
agent-tests:
  image: python:3.11
  timeout: 30 minutes
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  before_script:
    - pip install -r requirements.txt
  script:
    - >-
      casewright run suite.yaml --baseline baseline.json
      --save reports/report.json --junit reports/junit.xml --html reports/report.html
  artifacts:
    when: always
    expire_in: 30 days
    expose_as: Agent tests
    paths:
      - reports/
    reports:
      junit: reports/junit.xml
