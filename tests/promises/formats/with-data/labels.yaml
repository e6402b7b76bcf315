format: 1
name: shop
version: "1"
records:
  - id: judged-2fed2b46
    trace:
      id: c451e0b2c5a0ec40eb18ea71d48ddc2e
      session_id: c451e0b2c5a0ec40eb18ea71d48ddc2e
      started_at: "2026-12-31T05:16:56+00:00"
      now: "2026-12-31T05:16:53+00:00"
      turns:
        - input: Where is D422
          output: It is shipped.
          tool_calls:
            - name: find_order
              args: {id: D422}
              result: {status: shipped}
              start_ms: 1.326
              end_ms: 6.058
              replayed: true
          steps:
            - model: gpt-4o-mini
              input_tokens: 9
              output_tokens: 2
              cost_usd: 2.55e-06
          latency_ms: 6.294
      metadata: {suite: shop, run: new, case_id: judged, repetition: 0}
    expect:
      answer:
        value: [It has been sent.]
    passed: true
    case: judged
    check: answer
    judged:
      judge: scripted at http://127.0.0.1:40143/v1, prompts 4dee129f
      passed: true
      score: 1.0
      reason: the same
