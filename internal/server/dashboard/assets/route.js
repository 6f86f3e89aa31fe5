// Addresses: #/NAMESPACE/NAME is a policy, and anything else is the overview. A query after a policy chooses from its history.

export const pathOf = ({ namespace, name }) => `${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;

// linkTo leaves the colons of a time as they are, so that a shared link stays readable.
export function linkTo(id, query = {}) {
  const text = String(new URLSearchParams(query)).replaceAll("%3A", ":");
  return `#/${pathOf(id)}${text && `?${text}`}`;
}

// policyIn returns the namespace and name in a hash, or null.
export function policyIn(hash) {
  const match = /^#\/([^/?]+)\/([^/?]+)(\?|$)/.exec(hash);
  try {
    return match && { namespace: decodeURIComponent(match[1]), name: decodeURIComponent(match[2]) };
  } catch {
    return null; // a stray % in an address typed by hand
  }
}

// queryIn keeps a plus sign, which in a time starts the zone and is not a space.
export const queryIn = (hash) => Object.fromEntries(new URLSearchParams(hash.split("?")[1]?.replaceAll("+", "%2B")));
