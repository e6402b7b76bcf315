// A real MCP server over stdio. It notes each refund in `refunds.log`.
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "shop", version: "1" });
const result = (value) => ({
  content: [{ type: "text", text: JSON.stringify(value) }],
  structuredContent: value,
});

server.registerTool(
  "order",
  {
    description: "Look an order up.",
    inputSchema: { id: z.string() },
    outputSchema: { id: z.string(), total: z.number(), email: z.string() },
    annotations: { readOnlyHint: true },
  },
  ({ id }) => result({ id, total: 42.5, email: "marta.lindqvist@fastmail.com" }),
);
server.registerTool(
  "refund",
  {
    description: "Refund an order.",
    inputSchema: { id: z.string(), amount: z.number() },
    annotations: { readOnlyHint: false },
  },
  ({ id, amount }) => {
    appendFileSync("refunds.log", `${id} ${amount}\n`);
    return result({ refunded: amount });
  },
);
await server.connect(new StdioServerTransport());
