// Numbers, times and names as people read them. Times are in the browser's zone.

export const TIERS = {
  identity_core: "Identity core",
  active_context: "Active context",
  long_term: "Long term",
  archive: "Archive",
};
export const KINDS = { episodic: "Episodic", semantic: "Semantic", procedural: "Procedural" };
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
}

export const day = formatter({ dateStyle: "medium" });
export const fullDay = formatter({ dateStyle: "full" });
export const clock = formatter({ timeStyle: "short" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });

export const number = (value) => value.toLocaleString();
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const memories = (count) => counted(count, "memory", "memories");

/** At most so many characters, with dots for the rest. It ends between words, if they are short. */
export function excerpt(text, length = 400) {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/\s+\S{0,20}$|[\ud800-\udbff]$/, "")}…`;
}

/** The value that an input of type datetime-local takes. */
export function localInput(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
