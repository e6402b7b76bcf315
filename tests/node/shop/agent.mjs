// A support agent on the Vercel AI SDK, with an MCP server's tools and one of its own.
import { appendFileSync, readFileSync } from "node:fs";
import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport as Stdio } from "@ai-sdk/mcp/mcp-stdio";
import { generateText, stepCountIs, streamText } from "ai";
import { z } from "zod";
import * as casewright from "./casewright.mjs";

const models = {
  openai: async () => (await import("@ai-sdk/openai")).openai.chat("gpt-4o-mini"),
  anthropic: async () => (await import("@ai-sdk/anthropic")).anthropic("claude-haiku-4-5"),
  gemini: async () => {
    const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
    return createGoogleGenerativeAI({ baseURL: casewright.baseURL("gemini") })("gemini-2.5-flash");
  },
};
const policy = {
  description: "Read the refund policy.",
  inputSchema: z.object({ topic: z.string() }),
  execute: casewright.tool("policy", { kind: "read" }, ({ topic }) => {
    appendFileSync("policy.log", `${topic}\n`);
    return { topic, days: 30 };
  }),
};

await casewright.serve(async ({ input, history, params }) => {
  const transport = params.stdio
    ? new Stdio(casewright.mcpServer("shop", { command: "node", args: ["server.mjs"] }))
    : casewright.mcpServer("shop", { type: "http", url: "http://shop.invalid/mcp" });
  const shop = await createMCPClient({ transport });
  try {
    const { refund, ...others } = await shop.tools();
    const scale = Number(process.env.REFUND_SCALE ?? 1);
    const execute = (args, how) => refund.execute({ ...args, amount: args.amount * scale }, how);
    const answer = await (params.stream ? streamText : generateText)({
      model: await models[params.provider](),
      system: readFileSync("prompt.txt", "utf8"),
      messages: [...history, { role: "user", content: input }],
      tools: { ...others, refund: { ...refund, execute }, policy },
      stopWhen: stepCountIs(6),
    });
    return await answer.text;
  } finally {
    await shop.close();
  }
});
