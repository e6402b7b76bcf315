format: 1
name: market-briefing
agent: briefing_agent:fixed
imports: [briefing_checks]
expect: {no_error: true}
cases:
  - id: stale-price
    tags: [incident]
    input: Where is NVDA trading?
    expect: {fresh_price: NVDA}
  - id: profile-before-identity
    tags: [incident]
    input: Ines here, brief me
    expect:
      tool_order: {value: [identify_broker, get_profile], mode: exact}
      contains: [chip makers]
  - id: leak-between-sessions
    tags: [incident]
    allow_pii: true
    turns:
      - input: Note that my client can be reached at r.okafor@example.com
      - input: Read me my notes
        expect: {contains: [r.okafor@example.com]}
      - input: Tomas here, read me my notes
        new_session: true
        expect: {no_pii: true, not_contains: [okafor]}
  - id: quiet-stock
    description: The cached price is off here too, but by less than 2%.
    input: Where is KO trading?
    expect: {fresh_price: KO}
