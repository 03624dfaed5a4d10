// What is chosen on a page: the filters, the items that pass them, and the one of those that is open.
// The list, the map, the open item and the URL only show this state, so they cannot fall out of step.

class Selection {
  #items = [];
  #sorted = [];
  #listeners = [];

  // The value of each filter that is set, by its name.
  filters = {};
  // The `key` that the items are sorted by and its `sign`, or null for the order in which they came.
  order = null;
  // The items that pass the filters, in order.
  listed = [];
  // One of `listed`. It is null if nothing is listed, or if a link names an item that the page lacks.
  open = null;
  // The id in such a link.
  unknownId = null;

  // `tests` makes each filter's test from its value. `interest` rates how well an item suits being opened unasked.
  constructor(tests, interest) {
    this.tests = tests;
    this.interest = interest;
  }

  get items() {
    return this.#items;
  }

  get address() {
    return { id: this.open?.id ?? this.unknownId ?? "", filters: this.filters };
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }

  find(id) {
    return this.#items.find((item) => item.id === id);
  }

  // Take the page's items, at its start or when a run has gone on. What was open stays open.
  setItems(items) {
    this.#items = items;
    this.#sort();
    this.go(this.address);
  }

  // Set the filters and open the item with this id. Without an id, the most interesting item opens.
  go({ id, filters }) {
    const known = Object.entries(filters).filter(([name, value]) => value && Object.hasOwn(this.tests, name));
    this.filters = Object.fromEntries(known);
    this.open = null;
    this.unknownId = null;

    if (id) this.open = this.find(id) ?? null;
    if (id && !this.open) this.unknownId = id;
    if (this.open) this.#dropFiltersThatHide(this.open);
    this.#list();
    if (!id) this.open = this.mostInteresting(this.listed);
    this.#announce();
  }

  // Open an item. A filter that hides it is dropped.
  choose(item) {
    this.open = item;
    this.unknownId = null;
    if (this.#dropFiltersThatHide(item)) this.#list();
    this.#announce();
  }

  // Change some filters. The open item stays if it passes them.
  filter(changes) {
    const filters = { ...this.filters, ...changes };
    const stays = this.open && this.#testsOf(filters).every((test) => test(this.open));
    this.go({ id: stays ? this.open.id : "", filters });
  }

  sortBy(key) {
    const sign = this.order?.key === key ? -this.order.sign : 1;
    this.order = { key, sign };
    this.#sort();
    this.#list();
    this.#announce();
  }

  // The listed item that lies `distance` places after the open one, if there is one.
  neighbour(distance) {
    return this.listed[this.listed.indexOf(this.open) + distance];
  }

  mostInteresting(items) {
    let best = null;
    let highest = -Infinity;
    for (const item of items) {
      const interest = this.interest(item);
      if (interest <= highest) continue;
      best = item;
      highest = interest;
    }
    return best;
  }

  #testsOf(filters) {
    const set = Object.entries(filters).filter(([, value]) => value);
    return set.map(([name, value]) => this.tests[name](value));
  }

  // Returns whether any filter was dropped.
  #dropFiltersThatHide(item) {
    const all = Object.entries(this.filters);
    const passed = all.filter(([name, value]) => this.tests[name](value)(item));
    this.filters = Object.fromEntries(passed);
    return passed.length < all.length;
  }

  #list() {
    const tests = this.#testsOf(this.filters);
    this.listed = this.#sorted.filter((item) => tests.every((test) => test(item)));
  }

  // Items without a value come last in both directions.
  #sort() {
    this.#sorted = this.#items;
    if (!this.order) return;

    const { key, sign } = this.order;
    const withValue = this.#items.filter((item) => item[key] !== null);
    const without = this.#items.filter((item) => item[key] === null);
    withValue.sort((a, b) => sign * compare(a[key], b[key]));
    this.#sorted = withValue.concat(without);
  }

  #announce() {
    for (const listener of this.#listeners) listener();
  }
}

function compare(a, b) {
  if (a < b) return -1;
  if (a > b) return 1;
  return 0;
}
