// The table of the listed items. Only one page of it is ever in the document, which keeps a large run quick.

const ROWS_PER_PAGE = 12;

// A column has the `key` that it sorts by, a `title`, the `classes` of its cells, and `cell`, which fills one.
class ItemList {
  #columns = [];
  #first = 0;
  #shownState = null;

  // `choose` is called with the item of a row, and with `isBrowsing` if an arrow key has led there.
  constructor(selection, choose) {
    this.selection = selection;
    this.choose = choose;

    byId("previous-page").addEventListener("click", (event) => this.#turn(event.currentTarget, -1));
    byId("next-page").addEventListener("click", (event) => this.#turn(event.currentTarget, 1));
    byId("rows").addEventListener("keydown", (event) => this.#browse(event));
    selection.onChange(() => this.#follow());
  }

  setColumns(columns) {
    const keysOf = (list) => list.map((column) => column.key).join();
    if (keysOf(columns) !== keysOf(this.#columns)) setChildren(byId("heads"), ...columns.map((column) => this.#head(column)));
    this.#columns = columns;
  }

  draw() {
    const { listed, open, order } = this.selection;
    const page = listed.slice(this.#first, this.#first + ROWS_PER_PAGE);
    const focusedId = byId("rows").querySelector(":focus")?.dataset.id;

    // The Tab key stops at one row, and the arrow keys lead to the others.
    const stop = page.includes(open) ? open : page[0];
    const rows = page.map((item) => this.#row(item, item === open, item === stop));
    setChildren(byId("rows"), ...rows);
    if (focusedId) {
      const focused = rows.find((row) => row.dataset.id === focusedId);
      focused?.focus({ preventScroll: true });
    }

    for (const head of byId("heads").children) {
      if (head.dataset.key !== order?.key) head.removeAttribute("aria-sort");
      else head.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    }

    const last = this.#first + page.length;
    const range = `${count(this.#first + 1)}–${count(last)} of ${count(listed.length)}`;
    byId("tally").textContent = listed.length ? range : "Nothing matches";
    setUsable(byId("previous-page"), this.#first > 0);
    setUsable(byId("next-page"), last < listed.length);
  }

  // A new order shows its beginning, and a new choice shows the open item. New items alone leave the page as it is.
  #follow() {
    const { listed, open, order, address } = this.selection;
    // A linked item may come after its address is set.
    const state = { order, choice: open && formatAddress(address) };

    let place = Math.min(this.#first, listed.length - 1);
    if (state.choice !== this.#shownState?.choice) place = listed.indexOf(open);
    if (this.#shownState && order !== this.#shownState.order) place = 0;

    this.#first = ROWS_PER_PAGE * Math.floor(Math.max(place, 0) / ROWS_PER_PAGE);
    this.#shownState = state;
    this.draw();
  }

  #turn(button, pages) {
    if (!isUsable(button)) return;
    this.#first += pages * ROWS_PER_PAGE;
    this.draw();
  }

  #browse(event) {
    const { listed, open } = this.selection;
    const place = this.#first + event.target.closest("tr").sectionRowIndex;
    const places = { ArrowUp: place - 1, ArrowDown: place + 1, Home: 0, End: listed.length - 1, Enter: place };
    if (listed[place] !== open) places[" "] = place; // On the open row, Space plays its video.
    if (!Object.hasOwn(places, event.key)) return;

    event.preventDefault();
    const item = listed[places[event.key]];
    if (!item) return;
    this.choose(item, { isBrowsing: item !== listed[place] });
    const openRow = byId("rows").querySelector("[aria-current=true]");
    openRow.focus({ preventScroll: item === listed[place] });
  }

  #head({ key, title, classes = "" }) {
    const button = html("button", { click: () => this.selection.sortBy(key) }, title);
    return html("th", { class: classes, "data-key": key }, button);
  }

  #row(item, isOpen, isTabStop) {
    const attributes = {
      "data-id": item.id,
      "aria-current": isOpen,
      tabindex: isTabStop ? 0 : -1,
      click: () => this.choose(item),
    };
    const cells = this.#columns.map(({ key, classes = "", cell }) => html("td", { class: classes, "data-key": key }, cell(item)));
    return html("tr", attributes, ...cells);
  }
}

// The columns that several pages have.

const EPISODE_COLUMN = { key: "episode", title: "Episode", classes: "number", cell: (item) => String(item.episode) };
const SEED_COLUMN = { key: "seed", title: "Seed", classes: "number", cell: (item) => String(item.seed) };
const PROMPT_COLUMN = {
  key: "prompt",
  title: "Prompt",
  classes: "prompt optional",
  cell: (item) => html("span", { title: item.prompt ?? "" }, item.prompt),
};

// For items whose `videos` are the addresses of those that are drawn. A server can draw any, so it needs no column.
// An item can have `videosEach` videos.
function videoColumns(videosEach = 1) {
  if (site.isLive) return [];
  const cell = ({ videos }) => {
    if (!videos.length) return "";
    if (videos.some(isInMissingFolder)) return "missing";
    return videos.length < videosEach ? `${videos.length} of ${videosEach}` : "yes";
  };
  return [{ key: "videos", title: "Video", classes: "quiet", cell }];
}
