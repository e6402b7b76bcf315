// Refuses a Node process's requests to a model under `replay`, since Node ignores proxy variables.
"use strict";
const http = require("node:http");
const net = require("node:net");

const rules = JSON.parse(process.env.CASEWRIGHT_MODEL_RULES ?? "null");

function asksModel(url, method, body) {
  if (method.toUpperCase() !== "POST" || (rules.own && url.startsWith(rules.own))) return false;
  const path = url.split("?")[0];
  if (new RegExp(rules.paths).test(path)) return true;
  if (!new RegExp(rules.commonPaths).test(path)) return false;
  try {
    const fields = JSON.parse(body);
    return Boolean(fields.model) && rules.promptKeys.some((key) => key in fields);
  } catch {
    return false;
  }
}

if (rules) {
  const { fetch } = globalThis;
  if (fetch) {
    globalThis.fetch = (input, init) =>
      asksModel(String(input?.url ?? input), init?.method ?? input?.method ?? "GET", init?.body)
        ? fetch(rules.refusingUrl)
        : fetch(input, init);
  }

  // Every client ends here, whether it speaks HTTP/1, HTTP/2 or WebSocket.
  const { connect } = net.Socket.prototype;
  const hosts = new RegExp(`^(${rules.hosts})$`, "i");
  net.Socket.prototype.connect = function (...args) {
    const [options] = args.flat();
    if (!hosts.test(`${options?.host}:${options?.port}`)) return connect.apply(this, args);
    const stop = () => this.destroy(new Error("casewright: `replay` never calls a model"));
    this.connecting = true;
    http.get(rules.refusingUrl, { agent: false }, (reply) => (reply.resume(), stop())).on("error", stop);
    return this;
  };
}
