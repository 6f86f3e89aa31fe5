// The tokens that the page holds. Neither is kept in a cookie, which the browser would also send to other users' servers on this host.

// stored keeps a value in the named storage, or in memory where the browser allows the page none.
function stored(storage, key) {
  let unstored = null;
  return {
    get() {
      try {
        return unstored ?? window[storage].getItem(key);
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        window[storage].setItem(key, value);
      } catch {
        unstored = value;
      }
    },
  };
}

// ownerToken arrives in the link that `hpad dashboard` prints, and serves every tab.
export const ownerToken = stored("localStorage", "hpad-owner-token");

// typedToken is the agent's or one of Nomad's. It outlives the agent's run, so it is kept only as long as the tab.
export const typedToken = stored("sessionStorage", "hpad-typed-token");

// keepTokenIn takes the owner token from a hash of the form #token=TOKEN, and returns whether there was one.
export function keepTokenIn(hash) {
  const token = /^#token=(\w+)$/.exec(hash)?.[1];
  if (token) ownerToken.set(token);
  return Boolean(token);
}
