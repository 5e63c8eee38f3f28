// JSON whose integers past 2^53, such as ids in metadata, are shown and sent back digit for digit.

export function parse(text) {
  return JSON.parse(text, (_, value, context) => {
    const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    return rounded && context ? JSON.rawJSON(context.source) : value;
  });
}

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
