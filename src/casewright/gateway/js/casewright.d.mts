// The types of casewright.mjs. `casewright js-client` wrote this file, and can write it again.

export interface ToolOptions {
  /** Whether the tool only looks things up, or changes the world. */
  kind?: "read" | "write";
  /** JSON Schemas, by which a recording that no longer fits the tool is found. */
  inputSchema?: object;
  outputSchema?: object;
}

/** One message of a trial. */
export interface Turn {
  input: any;
  history: { role: string; content: any }[];
  session_id: string;
  params: Record<string, any>;
  model: string | null;
  /** The case's pinned time, in ISO 8601. */
  now: string | null;
}

type Tool<Given extends unknown[], Result> = (...given: Given) => Result | Promise<Awaited<Result>>;

/**
 * Wrap a tool whose first parameter holds its arguments. In a trial, the call is recorded or
 * replayed, and is always a promise. If the gateway cannot be reached, the tool does not run.
 */
export function tool<Given extends unknown[], Result>(
  name: string,
  options: ToolOptions,
  run: (...given: Given) => Result,
): Tool<Given, Result>;
export function tool<Given extends unknown[], Result>(
  name: string,
  run: (...given: Given) => Result,
): Tool<Given, Result>;

/** Return a model provider's base URL in a trial, and else `otherwise`. */
export function baseURL(
  provider: "openai" | "anthropic" | "gemini",
  otherwise?: string,
): string | undefined;

/** Return the transport options that reach the suite's MCP server `name` in a trial, else `real`. */
export function mcpServer<Options extends { url: string } | { command: string }>(
  name: string,
  real: Options,
): Options;

/** Return the case's `now` in a trial that has one, or else the real time. */
export function now(): Date;

/** Answer each turn of a command agent. It resolves when the trial has no more. */
export function serve(agent: (turn: Turn) => unknown): Promise<void>;

/**
 * Tie a request to its trial, in Express, Connect or `node:http`. It does nothing unless
 * CASEWRIGHT_MIDDLEWARE_TOKEN is set, which it must never be in production.
 */
export function middleware(
  request: { method?: string; headers: Record<string, string | string[] | undefined> },
  response: object,
  next: () => unknown,
): unknown;
