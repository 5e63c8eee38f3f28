// What the browser keeps between visits: the token, the last namespace and the theme.

const unsaved = new Map(); // for a browser that refuses storage

export function saved(name) {
  try {
    return localStorage.getItem(`longhold.${name}`);
  } catch {
    return unsaved.get(name) ?? null;
  }
}

/** Null removes it. */
export function save(name, value) {
  try {
    if (value === null) localStorage.removeItem(`longhold.${name}`);
    else localStorage.setItem(`longhold.${name}`, value);
  } catch {
    unsaved.set(name, value);
  }
}
