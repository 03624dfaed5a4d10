// Joins a page's filters, list, open item and URL to its one selection.

// A page gives:
//   prefix     what the ids of its items begin with
//   noun       what an item is called
//   read()     its `items` and its `columns`, from the page's data. An item has an `id` and its drawn `videos`
//   tests      as `Selection` takes them
//   interest   the same
//   show(item, step)   the `heading`, the `parts` and the `viewer` of an open item
//   firstStep(item)    optional: the step at which an item opens, if that is not 0
//   contentOf(item)    optional: all that `show` depends on, if that is not the item itself
//   connect(explorer)  optional: joins more to the selection, such as a map
function startPage(page) {
  const selection = new Selection(page.tests, page.interest);

  // Write the selection into the URL, as a new entry for the back button or in place of the present one.
  const remember = ({ replace = false } = {}) => {
    const hash = formatAddress(selection.address);
    if (hash === location.hash) return;
    if (replace) history.replaceState(null, "", hash);
    else history.pushState(null, "", hash);
  };

  const choose = (item, { isBrowsing = false } = {}) => {
    selection.choose(item);
    remember({ replace: isBrowsing });
    if (!isBrowsing) detail.reveal();
  };

  const list = new ItemList(selection, choose);
  const detail = new DetailPane(selection, page, choose);
  connectFilters(selection, remember);
  page.connect?.({ selection, choose, remember });

  const go = (address) => {
    selection.go(address);
    if (address.step !== undefined) detail.startAt(address.step);
  };

  // The URL has changed under the page: it was loaded, edited, or gone back to.
  const followUrl = () => {
    const address = parseAddress(location.hash, page.prefix);
    if (!address) return;
    go(address);
    if (!location.hash) return;
    remember({ replace: true });
    detail.reveal();
  };

  const followLink = (event) => {
    const link = event.target.closest("a[href^='#']");
    const address = link && parseAddress(link.getAttribute("href"), page.prefix);
    if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(address);
    remember();
    detail.reveal();
  };

  const readItems = () => {
    const { items, columns } = page.read();
    list.setColumns(columns);
    selection.setItems(items);
  };

  // The linked item is set before there are any, so that no other one opens first and asks for its videos.
  const linked = parseAddress(location.hash, page.prefix);
  if (linked) selection.go(linked);
  readItems();
  followUrl();
  addEventListener("hashchange", followUrl);
  document.addEventListener("click", followLink);

  if (site.isLive) followServer(readItems);
  else checkFolders(selection.items.flatMap((item) => item.videos)).then(() => missingFolders.size && list.draw());
}
