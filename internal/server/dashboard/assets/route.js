// Addresses: #/NAMESPACE/NAME is a policy, and anything else is the overview.

export const pathOf = ({ namespace, name }) => `${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;

export const linkTo = (id) => `#/${pathOf(id)}`;

// policyIn returns the namespace and name in a hash, or null.
export function policyIn(hash) {
  const match = /^#\/([^/]+)\/([^/]+)$/.exec(hash);
  try {
    return match && { namespace: decodeURIComponent(match[1]), name: decodeURIComponent(match[2]) };
  } catch {
    return null; // a stray % in an address typed by hand
  }
}
