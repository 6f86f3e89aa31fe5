// The owner token, which arrives in the link that `hpad dashboard` prints.
// It is not kept in a cookie, which the browser would also send to other users' servers on this host.

const storageKey = "hpad-owner-token";

// This serves where the browser allows the page no storage.
let unstored = null;

// keepTokenIn takes the token from a hash of the form #token=TOKEN, and returns whether there was one.
export function keepTokenIn(hash) {
  const token = /^#token=(\w+)$/.exec(hash)?.[1];
  if (!token) return false;
  try {
    localStorage.setItem(storageKey, token);
  } catch {
    unstored = token;
  }
  return true;
}

// ownerToken returns the last token that any tab was given, or null.
export function ownerToken() {
  try {
    return unstored ?? localStorage.getItem(storageKey);
  } catch {
    return null;
  }
}
