// The part of the URL that names a selection, as in `#trial-11-1?outcome=dropped&step=40`.

// `prefix` begins the id of each item. Returns null for a link to a section of the page, such as `#protocol`.
function parseAddress(hash, prefix) {
  const [id, ...queryParts] = hash.replace(/^#/, "").split("?");
  if (id && !id.startsWith(`${prefix}-`)) return null;

  const { step, ...filters } = Object.fromEntries(new URLSearchParams(queryParts.join("?")));
  const stepNumber = Number.parseInt(step, 10);
  return { id, filters, step: stepNumber >= 0 ? stepNumber : undefined };
}

function formatAddress({ id, filters, step }) {
  const parameters = new URLSearchParams(filters);
  if (step !== undefined) parameters.set("step", step);

  const query = parameters.toString();
  if (!query) return `#${id}`;
  return `#${id}?${query}`;
}
