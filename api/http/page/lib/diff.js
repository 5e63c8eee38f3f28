// What changed between two texts, word by word.

const MOST_CELLS = 1_000_000; // past this, the differing middle counts as replaced whole

/** Runs of [change, text], where change is "same", "removed" or "added". */
export function diff(before, after) {
  const [old, now] = [before, after].map((text) => text.match(/[\p{L}\p{M}\p{N}]+|[^]/gu) ?? []);
  const shortest = Math.min(old.length, now.length);
  let start = 0;
  let end = 0;
  while (start < shortest && old[start] === now[start]) start++;
  while (start + end < shortest && old.at(-1 - end) === now.at(-1 - end)) end++;
  const middle = align(old.slice(start, old.length - end), now.slice(start, now.length - end));
  return joined([
    ["same", old.slice(0, start).join("")],
    ...middle,
    ["same", old.slice(old.length - end).join("")],
  ]);
}

/** By the longest common subsequence. */
function align(old, now) {
  if (old.length * now.length > MOST_CELLS)
    return [
      ["removed", old.join("")],
      ["added", now.join("")],
    ];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] =
        old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const steps = [];
  let i = 0;
  let j = 0;
  while (i < old.length && j < now.length) {
    if (old[i] === now[j]) {
      steps.push(["same", old[i++]]);
      j++;
    } else if (common[i + 1][j] >= common[i][j + 1]) steps.push(["removed", old[i++]]);
    else steps.push(["added", now[j++]]);
  }
  return [...steps, ["removed", old.slice(i).join("")], ["added", now.slice(j).join("")]];
}

/** Makes one removal and one addition of each changed phrase, spaces and all. */
function joined(steps) {
  const runs = [];
  let phrase = { removed: "", added: "" };
  const close = () => {
    runs.push(...Object.entries(phrase).filter(([, text]) => text));
    phrase = { removed: "", added: "" };
  };
  const changes = (step) => step !== undefined && step[0] !== "same";
  steps
    .filter(([, text]) => text)
    .forEach(([change, text], at, all) => {
      if (change !== "same") phrase[change] += text;
      else if (text === " " && changes(all[at - 1]) && changes(all[at + 1])) {
        phrase = { removed: phrase.removed + text, added: phrase.added + text };
      } else {
        close();
        if (runs.at(-1)?.[0] === "same") runs.at(-1)[1] += text;
        else runs.push(["same", text]);
      }
    });
  close();
  return runs;
}
