format: 1
name: till
agent: till_agent:run
tools:
  writes: [mail, pay]
cases:
  - id: paid
    input: B204
    data: {till: till.db, notes: notes}
    approvals: [{tool: pay, args: {order: B204}, answer: yes}]
    faults: [{tool: pay, kind: lost_reply}]
    expect:
      state: {data: till, query: SELECT order_id FROM payments, rows: [[B204]]}
      changes:
        - {table: payments, added: {id: <id 1>, order_id: B204}}
        - {table: orders, changed: {id: B204}, set: {status: paid}}
  - id: asks-itself
    now: "2026-12-31T05:17:08+00:00"
    input: mail
    approvals: [{tool: mail, answer: no}]
    expect: {effects: []}
    snapshot: c0db11f60bc7059606832c6ed1c2b90c28d494c082fabe47abba954c47923caf
