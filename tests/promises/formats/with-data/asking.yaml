format: 1
name: asking
agent: asking_agent:run
cases:
  - id: who
    input: Who?
    expect: {matches: "^Ask maria.okafor"}
