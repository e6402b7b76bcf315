format: 1
name: folder
agent: shop_agent:run
tools:
  reads: [find_order]
cases: folder-cases/
