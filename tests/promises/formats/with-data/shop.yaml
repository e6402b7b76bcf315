format: 1
name: shop
agent: shop_agent:run
tools:
  reads: [find_order]
expect: {no_error: true, max_tokens: 100}
cases:
  - id: order
    title: Grüße
    input: Where is B204
    tags: [smoke]
    domain: orders
    params: {customer: "1"}
    now: 2025-06-01
    expect: {tool_args: {find_order: {id: B204}}}
    snapshot: "9d055ce75aa3662027e60bf9f65e87b223aad30971d8183efe411335de674cb9"
  - id: two-turns
    now: "2026-12-31T05:16:53+00:00"
    pass_rule: {passes: 1, of: 2}
    snapshot: "29d8b7104e83a18ba01121181452a436c1fec5af2b6fc98fa837ce8a5ea36a4b"
    without: [no_error]
    turns:
      - {input: Where is X1, expect: {contains: [unknown]}}
      - {input: And C309, new_session: true, expect: {contains: [shipped]}}
  - id: judged
    now: "2026-12-31T05:16:53+00:00"
    input: Where is D422
    expect: {answer: It has been sent.}
    snapshot: "20aaba673fcaa5fec27bf3f141bc969b371cd59d1c6fa13560cc5db0148b49de"
  - id: failing
    now: "2026-12-31T05:16:53+00:00"
    input: Where is A117
    expect: {equals: It is lost.}
    snapshot: "1d307286413b6b7c435527405bf626cc3a6f5d84af2f5269413d4e4a2b4ad2d2"
  - id: disabled
    input: Hello
    disabled: true
