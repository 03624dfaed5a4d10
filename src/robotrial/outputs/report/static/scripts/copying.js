// Copying a link or a command.

const COPIED_MS = 1500;

// Where the browser keeps the clipboard from the page, `offerByHand` is called to select the text instead.
async function copyText(text, button, offerByHand) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    offerByHand();
    return;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  await delay(COPIED_MS);
  button.textContent = button.dataset.label;
}

// A shell command with a button that copies it.
function commandBox(command, attributes = {}) {
  const text = html("pre", attributes, command);
  const select = () => getSelection().selectAllChildren(text);
  const button = html("button", { click: () => copyText(command, button, select) }, "Copy");
  return html("div", { class: "command" }, text, button);
}
