import json
import urllib.request
from pathlib import Path

import casewright


@casewright.tool(kind="read")
def get_order(order_id):
    return {"id": order_id, "state" if Path("renamed").exists() else "status": "shipped"}


def run(text):
    status = get_order(text.split()[-1].rstrip("?"))["status"]
    return f"It has {status}." if Path("fixed").exists() else "You get $99.10 back."


def asking(text):
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": text}]})
    reply = urllib.request.urlopen("http://127.0.0.1/v1/chat/completions", body.encode())
    return json.load(reply)["choices"][0]["message"]["content"]
