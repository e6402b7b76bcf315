format: 1
name: shop
version: "1"
records:
  - id: judged-aceec2f7
    trace:
      id: d264fa23efb0ca31c5c0c398d425e8a9
      session_id: d264fa23efb0ca31c5c0c398d425e8a9
      started_at: "2026-12-31T04:57:37+00:00"
      now: "2026-12-31T04:57:21+00:00"
      turns:
        - input: Where is D422
          output: It is shipped.
          tool_calls:
            - name: find_order
              args: {id: D422}
              result: {status: shipped}
              start_ms: 13.726
              end_ms: 43.633
              replayed: true
          steps:
            - model: gpt-4o-mini
              input_tokens: 9
              output_tokens: 2
              cost_usd: 2.55e-06
          latency_ms: 43.753
      metadata: {suite: shop, run: new, case_id: judged, repetition: 0}
    expect:
      answer:
        value: [It has been sent.]
    passed: true
    case: judged
    check: answer
    judged:
      judge: scripted at http://127.0.0.1:37315/v1, prompts 4dee129f
      passed: true
      score: 1.0
      reason: the same
