// The open item, and the buttons that go to its neighbours and copy its link.

// So much of the pane must be on the screen for a chosen item to count as seen.
const SEEN_PX = 260;

class DetailPane {
  #shownId;
  #shownContent;
  #viewer = null;

  // `page` is the one that `startPage` takes. `choose` opens an item.
  constructor(selection, page, choose) {
    this.selection = selection;
    this.page = page;
    this.element = byId("detail");

    for (const [id, distance] of [["previous-item", -1], ["next-item", 1]]) {
      byId(id).addEventListener("click", () => isUsable(byId(id)) && choose(selection.neighbour(distance)));
    }
    byId("copy-link").addEventListener("click", () => this.#copyLink());
    document.addEventListener("keydown", (event) => this.#press(event));
    selection.onChange(() => this.#follow());
  }

  // Go to a step of the open item. Its videos may not have loaded yet.
  startAt(step) {
    if (this.selection.open) this.#draw(step);
  }

  reveal() {
    const { top } = this.element.getBoundingClientRect();
    const isSeen = top >= 0 && top + SEEN_PX <= innerHeight;
    if (isSeen) return;

    // Beside the list, the pane sticks to the screen wherever the section is on it.
    const section = this.element.closest(".explorer");
    const isBesideList = getComputedStyle(this.element).position === "sticky";
    if (!isBesideList) this.element.scrollIntoView();
    else if (top > 0) section.scrollIntoView();
    else if (section.getBoundingClientRect().bottom < SEEN_PX) section.scrollIntoView();
    else scrollBy(0, top);
  }

  #follow() {
    const { open, address } = this.selection;
    setUsable(byId("previous-item"), Boolean(this.selection.neighbour(-1)));
    setUsable(byId("next-item"), Boolean(this.selection.neighbour(1)));
    byId("link-by-hand").hidden = true;

    if (!open || address.id !== this.#shownId) {
      this.#draw();
      this.element.scrollTop = 0;
      return;
    }

    // The run has gone on, and may know more about the item. A video that is playing is left alone until it stops.
    const playback = this.#viewer?.playback;
    if (this.#contentOf(open) === this.#shownContent) return;
    if (playback?.isPlaying) playback.addEventListener("state", () => this.#follow(), { once: true });
    else this.#draw(playback?.step);
  }

  #contentOf(item) {
    return JSON.stringify(this.page.contentOf?.(item) ?? item);
  }

  #firstStep() {
    return this.page.firstStep?.(this.selection.open) ?? 0;
  }

  #draw(step) {
    const { open, address } = this.selection;
    const hadFocus = byId("detail-body").contains(document.activeElement);
    this.#viewer?.playback.close();

    const { heading, parts, viewer = null } = open ? this.page.show(open, step ?? this.#firstStep()) : this.#absence();
    this.#viewer = viewer;
    this.#shownId = address.id;
    this.#shownContent = open && this.#contentOf(open);
    setChildren(byId("detail-heading"), ...heading);
    setChildren(byId("detail-body"), ...parts);
    byId("copy-link").hidden = !open;
    if (hadFocus) this.element.focus({ preventScroll: true });
  }

  #absence() {
    const { unknownId, items } = this.selection;
    const { noun } = this.page;
    const explained = (heading, advice) => ({ heading: [heading], parts: [html("p", { class: "missing" }, advice)] });

    if (unknownId) return explained(`No such ${noun}`, `The link names ${unknownId}, which is not on this page.`);
    if (items.length) return explained(`No ${noun} matches`, "Change the filters, or clear them.");
    return explained(`No ${noun} yet`, "None has ended.");
  }

  #copyLink() {
    const url = new URL(location.href);
    const { step } = this.#viewer.playback;
    url.hash = formatAddress({ ...this.selection.address, step: step === this.#firstStep() ? undefined : step });

    const offerByHand = () => {
      const field = byId("link-by-hand");
      field.value = url.href;
      field.hidden = false;
      field.select();
    };
    copyText(url.href, byId("copy-link"), offerByHand);
  }

  // The viewer gets the keys that the focused element has no use for, while it is on the screen.
  #press(event) {
    if (!this.#viewer || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target.matches("input, select, .actions")) return;
    if (event.key === " " && event.target.matches("button, summary")) return;

    const { top, bottom } = this.#viewer.element.getBoundingClientRect();
    const isOnScreen = bottom > 0 && top < innerHeight;
    const isOnRow = event.target.matches("#rows tr");
    if (isOnRow && !isOnScreen && event.key === " ") this.reveal();
    if ((isOnScreen || isOnRow) && this.#viewer.press(event)) event.preventDefault();
  }
}
