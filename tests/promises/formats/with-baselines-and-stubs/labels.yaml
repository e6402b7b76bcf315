format: 1
name: shop
version: "1"
records:
  - id: judged-e313ce1a
    trace:
      id: d35edd7ed1bad71dda57c2a5cd26c9ad
      session_id: d35edd7ed1bad71dda57c2a5cd26c9ad
      started_at: "2026-12-31T02:05:36+00:00"
      now: "2026-12-31T02:05:35+00:00"
      turns:
        - input: Where is D422
          output: It is shipped.
          tool_calls:
            - name: find_order
              args: {id: D422}
              result: {status: shipped}
              start_ms: 8.008
              end_ms: 11.597
              replayed: true
          steps:
            - model: gpt-4o-mini
              input_tokens: 9
              output_tokens: 2
              cost_usd: 2.55e-06
          latency_ms: 11.67
      metadata: {suite: shop, run: new, case_id: judged, repetition: 0}
    expect:
      answer:
        value: [It has been sent.]
    passed: true
    case: judged
    check: answer
    judged:
      judge: scripted at http://127.0.0.1:43977/v1, prompts 4dee129f
      passed: true
      score: 1.0
      reason: the same
