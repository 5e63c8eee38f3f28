// Remembers and recalls over HTTP. `npm start` generates longhold.d.ts from the server, so each call is typed.

import createClient from "openapi-fetch";
import type { paths } from "./longhold.js";

const longhold = createClient<paths>({
  baseUrl: process.env.LONGHOLD_URL ?? "http://localhost:8411",
  headers: { Authorization: `Bearer ${process.env.LONGHOLD_TOKEN}` },
});

/** A call's answer, or its refusal as an exception. */
async function answer<T>(call: Promise<{ data?: T; error?: { error: { message: string } } }>): Promise<T> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(error?.error.message);
  return data;
}

const namespace = "dana";

await answer(
  longhold.POST("/v1/remember", {
    body: { namespace, id: "allergy", text: "Dana is allergic to peanuts", tier: "identity_core" },
  }),
);

const query = "What is Dana allergic to?";
const { hits } = await answer(longhold.POST("/v1/recall", { body: { namespace, query, k: 3 } }));
for (const hit of hits) console.log(hit.score.toFixed(2), hit.memory.text);

// A block of text for the model's prompt.
const context = await answer(longhold.POST("/v1/context", { body: { namespace, query, max_tokens: 500 } }));
console.log(context.text);
