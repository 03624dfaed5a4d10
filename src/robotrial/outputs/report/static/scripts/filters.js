// The controls above the list. Each sets the selection's filter of its `name`.

// The test of a search. Each word must be the item's episode, or occur in the text that `textOf` gives.
function searchTest(textOf) {
  return (query) => {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const matchesByText = new Map(); // Most items share their text with many others.

    return (item) => {
      const text = textOf(item);
      if (!matchesByText.has(text)) {
        const lowered = text.toLowerCase();
        matchesByText.set(text, words.map((word) => lowered.includes(word)));
      }
      const matches = matchesByText.get(text);
      return words.every((word, place) => matches[place] || word === String(item.episode));
    };
  };
}

// The test of a filter that asks for one value of an item's key.
function equalityTest(key) {
  return (value) => (item) => String(item[key]) === value;
}

function connectFilters(selection, remember) {
  const form = byId("filters");
  const clearButton = byId("clear-filters");

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target: control }) => {
    const isCorrection = ["search", "text"].includes(control.type) && Boolean(selection.filters[control.name]);
    const isUnticked = control.type === "checkbox" && !control.checked;
    selection.filter({ [control.name]: isUnticked ? "" : control.value });
    remember({ replace: isCorrection });
  });

  clearButton.addEventListener("click", () => {
    if (!isUsable(clearButton)) return;
    selection.go({ id: selection.open?.id ?? "", filters: {} });
    remember();
  });

  selection.onChange(() => {
    for (const control of form.querySelectorAll("[name]")) {
      const value = selection.filters[control.name] ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value);
      else if (control.value !== value) control.value = value;
    }
    // A filter that the map or a link has set may have no control.
    const others = Object.entries(selection.filters).filter(([name]) => !form.elements[name]);
    byId("other-filters").textContent = others.map(([name, value]) => `Only ${name} ${value}`).join(". ");
    setUsable(clearButton, Object.keys(selection.filters).length > 0);
  });
}
