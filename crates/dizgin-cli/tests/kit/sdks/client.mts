// Runs tool loops with Anthropic's TypeScript SDK against a server that plays script.json.
//
// Usage: client BASE_URL. It prints what expected.txt holds.

import Anthropic, { BadRequestError } from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const baseURL = process.argv[2];
if (!baseURL) throw new Error("usage: client BASE_URL");
const client = new Anthropic({ baseURL, apiKey: "dummy" });

const model = "claude-opus-5-5";
const task = { role: "user", content: "5000, 100 ve 50 TL için KDV ne tutar?" } as const;
const inputSchema = { type: "object", properties: { amount: { type: "integer" } } } as const;
const description = "Works out VAT.";
const tools: Anthropic.Tool[] = [{ name: "vat", description, input_schema: inputSchema }];

let workedOut: string[] = [];

function vat(input: unknown): string {
  const result = String(((input as { amount: number }).amount * 18) / 100);
  workedOut.push(result);
  return result;
}

function ask(messages: Anthropic.MessageParam[], streamed: boolean): Promise<Anthropic.Message> {
  const request = { model, max_tokens: 1000, tools, messages };
  return streamed
    ? client.messages.stream(request).finalMessage()
    : client.messages.create(request);
}

function words(reply: Anthropic.Message | Anthropic.Beta.BetaMessage): string {
  return reply.content.map((block) => (block.type === "text" ? block.text : "")).join("");
}

async function loop(streamed: boolean, mostResults?: number): Promise<string> {
  const messages: Anthropic.MessageParam[] = [task];
  for (;;) {
    const reply = await ask(messages, streamed);
    if (reply.stop_reason !== "tool_use") return words(reply);
    const results = reply.content
      .filter((block) => block.type === "tool_use")
      .map((call): Anthropic.ToolResultBlockParam => ({
        type: "tool_result",
        tool_use_id: call.id,
        content: vat(call.input),
      }));
    messages.push({ role: "assistant", content: reply.content });
    messages.push({ role: "user", content: results.slice(0, mostResults) });
  }
}

async function runner(streamed: boolean): Promise<string> {
  const tool = betaTool({ name: "vat", description, inputSchema, run: vat });
  const request = { model, max_tokens: 1000, tools: [tool], messages: [task], stream: streamed };
  return words(await client.beta.messages.toolRunner(request).runUntilDone());
}

for (const [manner, streamed] of [["whole", false], ["streamed", true]] as const) {
  for (const drive of [loop, runner]) {
    workedOut = [];
    const answer = await drive(streamed);
    console.log(`${drive.name}, ${manner}: ${workedOut.join(" ")} -> ${answer}`);
  }
  try {
    await loop(streamed, 1);
  } catch (error) {
    if (!(error instanceof BadRequestError)) throw error;
    const text = (error.error as Anthropic.ErrorResponse).error.message;
    console.log(`result left out, ${manner}: ${error.constructor.name} ${error.status} ${text}`);
  }
}

const counted = await client.messages.countTokens({ model, tools, messages: [task] });
const agrees = counted.input_tokens === (await ask([task], false)).usage.input_tokens;
console.log("count_tokens:", agrees ? "agrees" : "differs");
