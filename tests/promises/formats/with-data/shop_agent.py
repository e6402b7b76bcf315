import casewright


@casewright.tool
def find_order(id):
    if id == "X1":
        raise KeyError(id)
    return {"status": "shipped"}


def run(text, params):
    casewright.record_usage(input_tokens=9, output_tokens=2, model="gpt-4o-mini")
    try:
        status = find_order(text.split()[-1])["status"]
    except KeyError:
        status = "unknown"
    return f"It is {status}. {casewright.tunable('ending', '')}".strip()
