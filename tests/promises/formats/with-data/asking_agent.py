import json
import os
import urllib.request


def run(text):
    system = {"role": "system", "content": "Be brief.\nEscalate to maria.okafor@posteo.de."}
    messages = [system]
    for question in ("Ready?", text):
        messages.append({"role": "user", "content": question})
        body = json.dumps({"model": "gpt-4o-mini", "messages": messages}).encode()
        url = os.environ.get("MODEL_URL", "http://127.0.0.1/v1") + "/chat/completions"
        messages.append(json.load(urllib.request.urlopen(url, body))["choices"][0]["message"])
    return messages[-1]["content"]
