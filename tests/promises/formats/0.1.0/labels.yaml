format: 1
name: shop
version: "1"
records:
  - id: judged-0dead879
    trace:
      id: "153683ac3412710659c03076c2c652e2"
      session_id: "153683ac3412710659c03076c2c652e2"
      started_at: "2026-12-25T20:25:46+00:00"
      now: "2026-12-25T20:25:44+00:00"
      turns:
        - input: Where is D422
          output: It is shipped.
          tool_calls:
            - name: find_order
              args: {id: D422}
              result: {status: shipped}
              start_ms: 0.097
              end_ms: 0.155
              replayed: true
          steps:
            - model: gpt-4o-mini
              input_tokens: 9
              output_tokens: 2
              cost_usd: 2.55e-06
          latency_ms: 0.176
      metadata: {suite: shop, run: new, case_id: judged, repetition: 0}
    expect:
      answer:
        value: [It has been sent.]
    passed: true
    case: judged
    check: answer
    judged:
      judge: scripted at http://127.0.0.1:33449/v1, prompts 4dee129f
      passed: true
      score: 1.0
      reason: the same
