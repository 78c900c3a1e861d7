// The only code that changes the address or starts a drawing. Streamlit hears of either as of a
// press on Back, and draws the page that the address names.
const root = document.documentElement;
root.dataset.page = "drawing";

// Streamlit would put back the address of a drawing that a click has overtaken.
const pushState = history.pushState.bind(history);
history.pushState = () => {};

// The `state` is "drawing" for a new address, which dims the old page, or else "following".
const draw = (state) => dispatchEvent(new PopStateEvent("popstate", { state }));

const go = (address) => {
  if (address.href === location.href) return;
  pushState({}, "", address);
  draw("drawing");
};

// After a link or Back, no box may keep a choice that the address does not have.
const leaveBoxes = () => {
  for (const box of document.querySelectorAll(".zw [data-name]")) {
    box.value = drawnValue(box);
    box.blur();
  }
};

addEventListener("popstate", ({ state }) => {
  root.dataset.page = state === "following" ? state : "drawing";
  if (typeof state !== "string") leaveBoxes();
});

const currentPage = () => {
  const last = location.pathname.split("/").filter(Boolean).pop();
  const pages = document.querySelector("nav[data-pages]")?.dataset.pages.split(" ") ?? [];
  return pages.includes(last) ? last : "overview";
};

// Each drawing ends with a mark that says which address it shows.
const onDrawn = ({ page, query, pinned }) => {
  const normal = (text) => new URLSearchParams(text).toString();
  const meant = [query, pinned ? new URL(pinned, location).search : query].map(normal);
  if (page !== currentPage() || !meant.includes(normal(location.search))) {
    root.dataset.page = "drawing";
    return;
  }
  if (pinned) history.replaceState({}, "", pinned);
  root.dataset.page = "drawn";
};

// Each poll leaves a mark too. The server answers none while it draws, so a drawing that has
// not arrived by then is lost.
const onPolled = ({ due }) => {
  if (root.dataset.page === "drawing") draw("drawing");
  else if (root.dataset.page === "following" || (due && !document.hidden)) draw("following");
};

const readMarks = () => {
  for (const [id, react] of [["drawn", onDrawn], ["polled", onPolled]]) {
    const mark = document.getElementById(id);
    if (mark && !mark.dataset.read) {
      mark.dataset.read = "yes";
      react(mark.dataset);
    }
  }
};
new MutationObserver(readMarks).observe(document.body, { childList: true, subtree: true });
readMarks();

// The navigation takes along a choice that is newer than its links.
const addressOf = (link) => {
  const address = new URL(link.href);
  if (link.closest("nav")?.dataset.page !== currentPage()) return address;
  const chosen = new URLSearchParams(location.search);
  for (const [there, here] of new URLSearchParams(link.dataset.keeps)) {
    if (chosen.has(here)) address.searchParams.set(there, chosen.get(here));
    else address.searchParams.delete(there);
  }
  return address;
};

document.addEventListener("click", (event) => {
  const link = event.target.closest?.('.zw a[href^="/"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (link.pathname !== location.pathname || !link.classList.contains("stay")) {
    document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
  }
  const address = addressOf(link);
  if (address.href !== location.href) leaveBoxes();
  go(address);
});

const choose = (box) => {
  const { name, clears } = box.dataset;
  const address = new URL(location);
  const value = box.value.trim();
  if (value === (address.searchParams.get(name) ?? "")) return;
  // Any other choice may change the rows of any table, and so takes them all to their start.
  const isPager = (key) => key.endsWith("-page");
  for (const key of [...address.searchParams.keys()]) {
    if (clears.split(" ").includes(key) || (isPager(key) && !isPager(name))) {
      address.searchParams.delete(key);
    }
  }
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  go(address);
};

document.addEventListener("change", ({ target }) => {
  // A box that is taken off the page reports a change too, though its text is unfinished.
  queueMicrotask(() => target.isConnected && target.matches(".zw [data-name]") && choose(target));
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".zw input[data-name]") && !target.value) choose(target);
});
