format: 1
min_pass_rate: 0.5
max_failed_cases: 1
