// JSON access to localStorage and sessionStorage, either of which may be blocked in a cross-site iframe.

/** Return the value stored under `key`, or null if it is missing or storage is unavailable. */
export function readStorage(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

/** Store `value` under `key`. A null `value` removes the key. */
export function writeStorage(storage, key, value) {
  try {
    if (value === null) window[storage].removeItem(key);
    else window[storage].setItem(key, JSON.stringify(value));
  } catch {
    // Storage is optional: edits are still saved on the server.
  }
}
