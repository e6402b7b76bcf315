id: mail
now: "2026-12-31T05:17:01+00:00"
input: Where is user-3ca21529@example.com
stubs:
  - tool: find_order
    args: {id: Z9}
    result: {status: lost}
expect: {contains: shipped}
snapshot: "9f861eed1689cf0c26c535dac9894d52a79f4ff6382f4591fd3e3540b048935b"
lookalikes: [user-3ca21529@example.com]
