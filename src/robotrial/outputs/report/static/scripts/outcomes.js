// How an outcome is shown: `success`, a cause of failure, or one of the ways to have no score.

const UNSCORED = new Set(["error", "left out", "unfinished"]);

function toneOf(outcome) {
  if (outcome === "success") return "success";
  if (UNSCORED.has(outcome)) return "unscored";
  return "failure";
}

// `look` is the classes that give a cause its colour and its shape.
function outcomeLabel(outcome, look) {
  const symbol = look && html("span", { class: `symbol ${look}` });
  return html("span", { class: `outcome ${toneOf(outcome)}` }, symbol, outcome);
}
