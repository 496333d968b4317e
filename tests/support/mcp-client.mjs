// @ts-check
// Drives `PROGRAM mcp` with the official SDK's client, and prints the tools and the answers as JSON.
// Usage: node mcp-client.mjs SDK_FOLDER PROGRAM CALLS, where CALLS is [[tool, arguments], ...].

import { createRequire } from "node:module";

const [folder, command, script] = process.argv.slice(2);
const load = createRequire(`${folder}/`);
/** @type {typeof import("@modelcontextprotocol/sdk/client/index.js")} */
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
/** @type {typeof import("@modelcontextprotocol/sdk/client/stdio.js")} */
const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");

/** @type {[string, Record<string, unknown>][]} */
const calls = JSON.parse(script);
/** @type {string[]} Among them, each line of the server's output that is not the protocol. */
const faults = [];
/** @type {unknown[]} */
const answers = [];

const client = new Client({ name: "agent-worker-tests", version: "1" });
client.onerror = (/** @type {Error} */ error) => void faults.push(error.message);
const env = /** @type {Record<string, string>} */ (process.env);
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env }));
const { tools } = await client.listTools();
for (const [name, values] of calls) {
  answers.push(await client.callTool({ name, arguments: values }));
}
await client.close();
console.log(JSON.stringify({ tools, answers, faults }));
