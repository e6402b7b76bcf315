// casewright for Node 20 and later. `casewright js-client` wrote this file, and can write it again.
// Outside a trial, `tool` just runs your function and the rest return what you give them.

import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { createHash, timingSafeEqual } from "node:crypto";
import { appendFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";

const ADDRESS = /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]+$/;
const env = process.env;
const POST = { method: "POST", agent: new Agent({ keepAlive: true }) };

// Shared by every copy of this file in the process, since a bundler may make several.
const state = (globalThis[Symbol.for("casewright.1")] ??= {
  // Holds {gateway, now, call}. In a server, an ordinary request has no gateway.
  context: new AsyncLocalStorage(),
  tools: new Map(),
  declaring: new Set(),
  hasServedTrial: false,
});

function current() {
  return state.context.getStore() ?? { gateway: env.CASEWRIGHT_GATEWAY, now: env.CASEWRIGHT_NOW };
}

// Work that has lost its request, such as a queue's consumer, may be a replayed trial's.
function gatewayFor(what) {
  if (state.hasServedTrial && !state.context.getStore()) {
    throw new Error(`casewright: ${what} was used outside any request, so its trial is unknown`);
  }
  return current().gateway;
}

// Not `fetch`, which an agent may have replaced or sent through a proxy.
function post(gateway, path, value) {
  return new Promise((resolve, reject) => {
    const fail = (why) => reject(new Error(`casewright: ${why}`));
    const body = JSON.stringify(value, (_, v) => (typeof v === "bigint" ? String(v) : v));
    const sent = request(`${gateway}/${path}`, POST, async (reply) => {
      try {
        let text = "";
        for await (const piece of reply.setEncoding("utf8")) text += piece;
        const answer = JSON.parse(text);
        if (reply.statusCode === 200) resolve(answer);
        else fail(answer.error.message);
      } catch (error) {
        fail(`the gateway's answer cannot be read (${error.message})`);
      }
    });
    sent.on("error", (error) => fail(`the gateway cannot be reached (${error.code})`));
    sent.end(body);
  });
}

// A declaration that is lost makes the trial an error there, so it need not throw here.
function declare(gateway, what) {
  const sent = post(gateway, "tools", what).catch(() => {});
  state.declaring.add(sent);
  return sent.finally(() => state.declaring.delete(sent));
}

function describe(error) {
  return { type: String(error?.name || "Error"), message: String(error?.message ?? error) };
}

async function lastOf(value) {
  if (!value?.[Symbol.asyncIterator]) return value;
  let last;
  for await (last of value);
  return last;
}

export function tool(name, options, run) {
  if (typeof options === "function") [options, run] = [{}, options];
  const { kind, inputSchema, outputSchema } = options;
  state.tools.set(name, { name, kind });
  if (current().gateway) declare(current().gateway, { tools: [{ name, kind }] });

  async function callInTrial(gateway, given, rest) {
    const isMap = given?.constructor === Object || given?.constructor === undefined;
    const args = isMap ? (given ?? {}) : { input: given };
    const context = current();
    const call = { name, kind, args, input_schema: inputSchema, output_schema: outputSchema };
    let step = await post(gateway, "calls", { ...call, inside: context.call });
    let real;
    while (step.run) {
      // Under `--tools extend`, the real tool gets real values in place of masked ones.
      const isSame = JSON.stringify(step.run) === JSON.stringify(args);
      const input = isSame ? given : isMap ? step.run : step.run.input;
      const running = async () => lastOf(await run(input, ...rest));
      real = await state.context.run({ ...context, call: step.call }, running).then(
        (result) => ({ result }),
        (thrown) => ({ thrown, error: describe(thrown) }),
      );
      step = await post(gateway, `calls/${step.call}`, { result: real.result, error: real.error });
    }
    if (!step.error) return step.unchanged ? real.result : step.result;
    if (step.unchanged) throw real.thrown;
    throw Object.assign(new Error(step.error.message), { name: step.error.type });
  }

  return (...given) => {
    const gateway = gatewayFor(name);
    return gateway ? callInTrial(gateway, given[0], given.slice(1)) : run(...given);
  };
}

export function baseURL(provider, otherwise) {
  const gateway = gatewayFor(provider);
  return gateway ? `${gateway}/${provider}` : otherwise;
}

export function mcpServer(name, real) {
  const gateway = gatewayFor(name);
  if (!gateway) return real;
  declare(gateway, { mcp: [name] });
  const url = `${gateway}/mcp/${name}`;
  if (real.url) return { ...real, url, ...(real.type && { type: "http" }) };
  const [command, ...args] = env.CASEWRIGHT_PYTHON
    ? [env.CASEWRIGHT_PYTHON, "-P", "-m", "casewright"]
    : ["casewright"];
  const passed = { CASEWRIGHT_GATEWAY: gateway, PYTHONPATH: env.PYTHONPATH ?? "" };
  return { ...real, command, args: [...args, "mcp", name], env: passed };
}

export function now() {
  return new Date(current().now || Date.now());
}

export async function serve(agent) {
  if (!env.CASEWRIGHT_REPLIES) throw new Error("casewright: `serve` needs `casewright run`");
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    const { id, protocol, ...turn } = JSON.parse(line);
    let reply;
    try {
      reply = JSON.stringify({ id, output: (await agent(turn)) ?? null });
    } catch (error) {
      console.error(error?.stack ?? error);
      const { type, message } = describe(error);
      reply = JSON.stringify({ id, error: `${type}: ${message}` });
    }
    await Promise.all(state.declaring);
    appendFileSync(env.CASEWRIGHT_REPLIES, `${reply}\n`);
  }
}

function hasToken(sent) {
  const [theirs, ours] = [sent, env.CASEWRIGHT_MIDDLEWARE_TOKEN.trim()].map((text) =>
    createHash("sha256").update(text).digest(),
  );
  return timingSafeEqual(theirs, ours);
}

export function middleware(request, response, next) {
  const { "x-casewright": sent, "x-casewright-gateway": gateway } = request.headers;
  if (!env.CASEWRIGHT_MIDDLEWARE_TOKEN?.trim()) return next();
  const enter = (context) =>
    state.context.run(context, () => {
      // Or a listener for the body's "end" would be outside the request.
      request.emit = AsyncResource.bind(request.emit, "casewright", request);
      return next();
    });
  if (!sent) return enter({});
  response.setHeader("x-casewright", "gateway");
  if (request.method === "OPTIONS") return void response.writeHead(204).end();
  if (!hasToken(sent) || !ADDRESS.test(gateway)) {
    return void response.writeHead(412).end("CASEWRIGHT_MIDDLEWARE_TOKEN differs on the two sides");
  }
  state.hasServedTrial = true;
  const context = { gateway, now: request.headers["x-casewright-now"] };
  return post(gateway, "tools", { tools: [...state.tools.values()] }).then(
    () => enter(context),
    (error) => void response.writeHead(412).end(`${error.message}; it serves only this machine`),
  );
}
