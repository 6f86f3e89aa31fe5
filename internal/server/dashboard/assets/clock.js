// The agent's time. Ages and ranges go by it, since the browser's clock may be wrong.

// The Date header has only whole seconds, so a smaller difference says nothing.
const leastSkewMs = 2000;

let skewMs = 0;

export const now = () => Date.now() + skewMs;

// setClock takes the Date header of an answer.
export function setClock(header) {
  const difference = Date.parse(header) + 500 - Date.now();
  skewMs = Math.abs(difference) > leastSkewMs ? difference : 0;
}
